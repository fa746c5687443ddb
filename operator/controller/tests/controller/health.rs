//! What kstatus and Argo CD make of each state.

use std::process::Command;

use pgthaw_api::{Cause, Health};
use pgthaw_controller::State;
use serde_json::{Value, json};

use crate::support::at;

fn lua(value: &Value) -> String {
    let table = |items: Vec<String>| format!("{{{}}}", items.join(", "));
    match value {
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(name, field)| format!("{name} = {}", lua(field)))
                .collect(),
        ),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Null => "nil".into(),
        other => other.to_string(),
    }
}

fn argo_cd(object: &Value) -> String {
    let check = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../deploy/argocd/health.lua"
    );
    let script = format!("obj = {}; io.write(dofile({check:?}).status)", lua(object));
    let output = Command::new("lua5.1")
        .args(["-e", &script])
        .output()
        .expect("lua5.1 runs");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// kstatus's rules for a kind that it does not know.
fn kstatus(object: &Value) -> &'static str {
    let status = &object["status"];
    let has = |type_: &str, value: &str| {
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["type"] == type_ && it["status"] == value)
    };
    let is_stale = status
        .get("observedGeneration")
        .is_some_and(|it| *it != object["metadata"]["generation"]);
    match () {
        () if is_stale || has("Reconciling", "True") => "InProgress",
        () if has("Stalled", "True") => "Failed",
        () if has("Ready", "False") => "InProgress",
        () => "Current",
    }
}

#[test]
fn both_read_every_state_rightly() {
    let cause = || Cause::new("Reason", "a \"message\"");
    let seen =
        |state: State, generation| json!(state.health(&Health::default(), Some(generation), at(0)));
    for (status, expected) in [
        (
            json!({"observedGeneration": -1}),
            ("InProgress", "Progressing"),
        ),
        (
            seen(State::Working(cause()), 2),
            ("InProgress", "Progressing"),
        ),
        (
            seen(State::Hindered(cause()), 2),
            ("InProgress", "Progressing"),
        ),
        (seen(State::Stalled(cause()), 2), ("Failed", "Degraded")),
        (seen(State::Ready(cause()), 2), ("Current", "Healthy")),
        (
            seen(State::Ready(cause()), 1),
            ("InProgress", "Progressing"),
        ),
        (
            seen(State::Stalled(cause()), 1),
            ("InProgress", "Progressing"),
        ),
    ] {
        let object = json!({"metadata": {"generation": 2}, "status": status});
        assert_eq!((kstatus(&object), &*argo_cd(&object)), expected, "{object}");
    }
}
