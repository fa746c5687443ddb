//! A command's result, and the short form of it that a Job leaves for the operator.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::Failure;

/// Kubernetes cuts a termination message short, and a pod's containers share what it allows.
const MAX_MESSAGE_BYTES: usize = 1500;

pub struct Answer {
    pub text: String,
    pub json: Value,
    /// Stands for `json` in a report, if that can be long.
    pub brief: Option<Value>,
    /// The result is printed, and the command fails all the same.
    pub failure: Option<Failure>,
}

impl Answer {
    pub fn new(text: String, result: &impl Serialize) -> Self {
        Self {
            text,
            // Only a path that is not UTF-8 has no JSON form.
            json: serde_json::to_value(result).unwrap_or_default(),
            brief: None,
            failure: None,
        }
    }
}

/// The beginnings of the first few messages, which fit in a report beside a result.
pub fn abridged(messages: &[String]) -> Vec<String> {
    let beginning = |message: &String| message[..message.floor_char_boundary(200)].to_owned();
    messages.iter().take(6).map(beginning).collect()
}

pub fn write(path: &Path, outcome: &Result<Answer, Failure>) -> std::io::Result<()> {
    let report = match outcome {
        Ok(answer) => {
            json!({"version": 1, "result": answer.brief.as_ref().unwrap_or(&answer.json)})
        }
        Err(failure) => {
            let mut failure = failure.clone();
            failure
                .message
                .truncate(failure.message.floor_char_boundary(MAX_MESSAGE_BYTES));
            json!({"version": 1, "error": failure})
        }
    };
    std::fs::write(path, report.to_string())
}
