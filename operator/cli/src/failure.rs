//! A command's failure, as people and machines are told of it.

use std::process::ExitCode;

use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

pub const EXIT_CODES: &str = "Exit codes: 0 success; 1 a failure that may pass; 2 wrong usage; 3 a failure that a retry will not cure.";

#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    pub reason: &'static str,
    pub message: String,
    pub permanent: bool,
}

impl Failure {
    pub fn passing(reason: &'static str, message: impl ToString) -> Self {
        Self {
            reason,
            message: message.to_string(),
            permanent: false,
        }
    }

    pub fn permanent(reason: &'static str, message: impl ToString) -> Self {
        Self {
            permanent: true,
            ..Self::passing(reason, message)
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.permanent { 3 } else { 1 })
    }
}

impl<E: Into<pgthaw_engine::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self {
            reason: error.reason(),
            message: error.to_string(),
            permanent: error.is_permanent(),
        }
    }
}

/// A container's first process ignores signals that it has no handler for.
pub async fn interrupted() -> Failure {
    let (Ok(mut terminate), Ok(mut interrupt)) = (
        signal(SignalKind::terminate()),
        signal(SignalKind::interrupt()),
    ) else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Failure::passing(
        "Interrupted",
        "stopped by a signal; it is safe to run the command again",
    )
}
