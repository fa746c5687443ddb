//! Repositories of each released format, which `e2e/make-fixture.sh` wrote. They never change.

use pgthaw_testkit::{Postgres, Scratch, Store, verify_backup};

use crate::support::pgthaw;

const STATE: &str = "SELECT array_agg(day ORDER BY day), (SELECT count(*) FROM orders WHERE md5 = md5(id::text)) FROM days";

#[test]
fn repositories_of_format_1_restore_and_can_be_kept_up() {
    for (kind, passphrase) in [("plain", None), ("encrypted", Some("fixture"))] {
        let scratch = Scratch::new();
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
        let mut store = Store::directory(scratch.copy(format!("{fixtures}/{kind}"), kind));
        if let Some(passphrase) = passphrase {
            store = store.with("PGTHAW_PASSPHRASE", passphrase);
        }
        let command = |words: &str| pgthaw().words(words, &store);
        let restores = |arguments: &str, expected: &str| {
            let room = Scratch::new();
            let data = room.join("data");
            let restore = command(&format!("restore {arguments} --to")).arg(&data);
            assert!(restore.json()["hotSetPages"].as_u64() > Some(0));
            verify_backup(&data);
            assert_eq!(Postgres::start_restored(&data).sql(STATE), expected);
        };
        command("verify").succeeds();
        let listing = command("list").json();
        let first = format!("--backup {}", listing["backups"][0]["id"].as_str().unwrap());
        restores(&first, "{1}|2000");
        restores("--no-replay", "{1,2}|1996");
        restores("--name before-the-last", "{1,2,3}|1996");

        command("merge").succeeds();
        command("expire --keep-last 1 --grace 0s").succeeds();
        restores(&first, "{1}|2000");
        restores("", "{1,2,3,4}|1996");
    }
}
