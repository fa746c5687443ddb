//! When Backups and drills start.

use std::sync::Arc;

use pgthaw_api::Repository;
use pgthaw_controller::repository::Observed;
use serde_json::json;

use crate::support::*;

const DAY: i64 = 86400;

fn next(repository: &Repository) -> String {
    json!(repository.status)["nextBackup"]["at"]
        .as_str()
        .unwrap_or("none")
        .into()
}

#[test]
fn missed_runs_are_caught_up_once_and_never_beside_another_backup() {
    let mut repository =
        checked(json!({"schedule": {"cron": " 30 2 * * *\n", "timeZone": "europe/berlin"}}));
    let (idle, busy) = (
        Observed::default(),
        Observed {
            backups: vec![backup().into()],
            ..Default::default()
        },
    );
    assert!(changes(&advance(&mut repository, &idle, 0)).is_empty());
    assert_eq!(next(&repository), "2026-01-01T01:30:00Z");
    assert!(changes(&advance(&mut repository, &busy, 14 * DAY)).is_empty());
    let refused = advance(&mut repository, &idle, 14 * DAY);
    let caught_up = advance(&mut repository, &idle, 14 * DAY + 5);
    assert_eq!(changes(&caught_up), ["Create Backup"]);
    assert_eq!(caught_up.actions.changes, refused.actions.changes);
    let created = Observed {
        backups: vec![Arc::new(parse(caught_up.actions.changes[0].body.clone()))],
        ..Default::default()
    };
    assert!(changes(&advance(&mut repository, &created, 14 * DAY + 9)).is_empty());
    assert_eq!(next(&repository), "2026-01-15T01:30:00Z");

    // On 29 March, Berlin has no 02:30.
    repository.status.as_mut().unwrap().next_backup = None;
    advance(&mut repository, &idle, 87 * DAY);
    assert_eq!(next(&repository), "2026-03-29T01:00:00Z");
    for (suspend, day, expected) in [(true, 100, "none"), (false, 200, "2026-07-20T00:30:00Z")] {
        repository.spec.schedule.as_mut().unwrap().timetable.suspend = suspend;
        assert!(changes(&advance(&mut repository, &idle, day * DAY)).is_empty());
        assert_eq!(next(&repository), expected);
    }
}

#[test]
fn a_backup_that_cannot_start_does_not_hold_up_the_schedule() {
    let mut stuck = backup();
    let ready = json!({"type": "Ready", "status": "False", "reason": "Unschedulable", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    stuck.status = Some(parse(json!({"conditions": [ready]})));
    let seen = Observed {
        backups: vec![stuck.into()],
        ..Default::default()
    };
    let mut repository = checked(json!({"schedule": {"cron": "@daily"}}));
    advance(&mut repository, &seen, 0);
    assert_eq!(
        changes(&advance(&mut repository, &seen, DAY)),
        ["Create Backup"]
    );
}

#[test]
fn a_timetable_that_could_be_misread_or_never_fires_is_refused() {
    for timetable in [
        json!({"cron": "0 30 2 * * *"}),
        json!({"cron": "0 0 30 2 *"}),
        json!({"cron": "nightly"}),
        json!({"cron": "@daily", "timeZone": "Mars/Olympus"}),
    ] {
        let decision = advance(
            &mut checked(json!({"drill": timetable})),
            &Observed::default(),
            0,
        );
        assert_eq!(
            verdict(&decision),
            "Stalled: InvalidSchedule",
            "{timetable}"
        );
    }
}

#[test]
fn a_drills_server_has_only_its_volume_and_its_pod_nothing_of_the_source() {
    for major in [17, 14] {
        let (mut repository, mut seen) = (
            checked(json!({"drill": {"cron": "@daily", "query": "SELECT $$a$$"}})),
            Observed::default(),
        );
        advance(&mut repository, &seen, 0);
        advance(&mut repository, &seen, DAY);
        let plan = json!({"backup": "b7", "postgresMajor": major, "requiredBytes": 1 << 30, "walBytes": 0});
        seen.jobs = with_pods(
            &started(&advance(&mut repository, &seen, DAY)),
            &[succeeded(plan)],
        );
        advance(&mut repository, &seen, DAY);
        let decision = advance(&mut repository, &seen, DAY);
        if major == 14 {
            assert_eq!(aspect(&decision, "Drilled"), "NoDrillImage");
            continue;
        }
        let pod = pod_spec(&started(&decision));
        assert!(!pod.to_string().contains("shop-source"));
        let server = &pod["initContainers"][0];
        assert!(
            server["image"] == "postgres:17"
                && server["env"].is_null()
                && server["envFrom"].is_null()
        );
        assert_eq!(
            server["volumeMounts"],
            json!([{"name": "volume-0", "mountPath": "/pgthaw/drill"}])
        );
        assert!(has_arg(&started(&decision), "--query=SELECT $$$$a$$$$"));
        seen.jobs = with_pods(&started(&decision), &[running()]);
        assert_eq!(
            aspect(&advance(&mut repository, &seen, 3 * DAY), "Drilled"),
            "DrillTimedOut"
        );
    }
}
