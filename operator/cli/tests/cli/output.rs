//! What the commands print, for people and for machines.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{PERMANENT, Site, number, pgthaw, trade};

/// Kubernetes cuts a termination message off beyond this.
const REPORT_LIMIT: usize = 2048;

fn read_report(path: &Path) -> Value {
    let report = fs::read(path).unwrap();
    assert!(
        report.len() < REPORT_LIMIT,
        "the report has {} bytes",
        report.len()
    );
    serde_json::from_slice(&report).unwrap()
}

#[test]
fn people_get_the_id_last_a_table_of_backups_and_a_summary_of_the_restore() {
    let site = Site::new();
    let backup = pgthaw()
        .arg("backup")
        .env("PGTHAW_REPO", &site.store.url)
        .env("PGTHAW_SOURCE", site.source.uri());
    let ids = [(); 2].map(|()| {
        trade(&site.source);
        let outcome = backup.succeeds();
        outcome.never_says("\x1b");
        outcome.stdout.lines().last().unwrap().to_owned()
    });
    assert_eq!(site.ids(), ids);

    let table = pgthaw().on("list", &site.store).succeeds().stdout;
    let rows: Vec<_> = table
        .lines()
        .filter(|line| line.contains(&ids[0]))
        .collect();
    for (row, backup) in rows.iter().zip(site.list()) {
        for field in ["id", "kind", "startLsn", "endLsn"] {
            assert!(
                row.contains(backup[field].as_str().unwrap()),
                "no {field} in {row}"
            );
        }
    }
    assert_eq!(
        rows.len(),
        2,
        "the full backup is a row and a parent:\n{table}"
    );
    for heading in ["kind", "parent", "timeline", "size", "stored", "ratio"] {
        assert!(
            table.to_lowercase().contains(heading),
            "no {heading} in\n{table}"
        );
    }

    let summary = site.restore(&site.scratch.join("data")).succeeds().stdout;
    for word in [
        &ids[1],
        "MiB",
        "/s",
        "efficiency",
        "max_logical_replication_workers",
    ] {
        assert!(summary.contains(word), "no {word} in\n{summary}");
    }
}

#[test]
fn machines_get_one_document_json_lines_and_the_same_result_in_the_report() {
    let site = Site::new();
    let report = site.scratch.join("report");
    let commands = [site.backup(), site.restore(&site.scratch.join("data"))];
    let [mut backup, restore] = commands.map(|command| {
        let outcome = command
            .option("--output", "json")
            .option("--report", &report)
            .succeeds();
        for line in outcome.stderr.lines() {
            assert!(
                serde_json::from_str::<Value>(line).is_ok(),
                "not JSON: {line}"
            );
        }
        assert_eq!(
            read_report(&report),
            json!({"version": 1, "result": outcome.json()})
        );
        outcome.json()
    });

    let time = |field: &str| {
        backup[field]
            .as_str()
            .unwrap()
            .parse::<Timestamp>()
            .unwrap()
    };
    assert!(time("startedAt") <= time("finishedAt"));
    assert!(number(&backup, "storedBytes") < number(&backup, "sizeBytes"));
    assert!(number(&restore, "fetchedBytes") < number(&restore, "writtenBytes"));
    assert!(backup.as_object_mut().unwrap().remove("seconds").is_some());
    assert_eq!(site.list(), [backup.clone()]);

    pgthaw()
        .on("list", &site.store)
        .option("--report", &report)
        .succeeds();
    assert_eq!(
        read_report(&report)["result"],
        json!({"backups": 1, "newest": backup})
    );
}

#[test]
fn a_failure_is_reported_with_its_reason_however_long_its_message() {
    let scratch = pgthaw_testkit::Scratch::new();
    let report = scratch.join("report");
    let absent = scratch.join(format!("{}/", "é".repeat(100)).repeat(15));
    let list = pgthaw()
        .arg("list")
        .option("--repo", absent)
        .option("--report", &report);
    let outcome = list.option("--output", "json").run().expect_code(PERMANENT);
    assert_eq!(outcome.stdout, "");

    let error = &read_report(&report)["error"];
    assert_eq!(error["reason"], "RepositoryNotFound");
    assert_eq!(error["permanent"], true);
    assert!(error["message"].as_str().unwrap().contains("éé"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let site = Site::new();
    site.take();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = pgthaw()
        .on("list", &site.store)
        .command()
        .stdout(writer)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
