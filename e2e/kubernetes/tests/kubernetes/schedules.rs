//! Scheduled Backups.

use serde_json::json;

use crate::shop::*;

#[test]
fn two_weeks_away_give_one_backup_and_the_history_stays_short_under_the_longest_name() {
    let (namespace, _shared) = enter();
    let name = [
        "n".repeat(63),
        "i".repeat(63),
        "g".repeat(63),
        "h".repeat(61),
    ]
    .join(".");
    let repo = &format!("thawrepo/{name}");
    let spec = json!({"url": "s3://backups/nightly", "source": {"secretName": "shop-source"}, "schedule": {"cron": "61 * * * *"}});
    namespace.apply(repository(&name, spec));
    let created = namespace.reason(repo, "InvalidSchedule");
    let schedule = json!({"cron": "0 0 29 2 *", "timeZone": "Asia/Tokyo", "history": 1});
    namespace.patch(repo, json!({"spec": {"schedule": schedule}}));
    let mut last = namespace.ready(repo)["status"]["lastBackup"].clone();
    let own = || namespace.kubectl(&["get", "thawbackup", &workers_of(&created), "--output=name"]);
    for since in ["2020-01-01T00:00:00Z", "2020-01-15T00:00:00Z"] {
        make_due(namespace, repo, "nextBackup", since);
        let found = namespace.until(repo, "back up", |it| {
            it["status"]["lastBackup"] != last && it["status"]["stored"].is_string()
        });
        assert!(
            found["status"]["nextBackup"]["at"]
                .as_str()
                .unwrap()
                .ends_with("-02-28T15:00:00Z")
        );
        last = found["status"]["lastBackup"].clone();
        pgthaw_testkit::wait_until("one Backup to be left", || own().lines().count() == 1);
    }
    namespace.until(repo, "hold two", |it| {
        it["status"]["maintenance"]["result"]["kept"] == 2
    });
}
