//! What the tests of the WAL archive share.

use std::path::PathBuf;

use pgthaw_postgres::Lsn;
use pgthaw_testkit::{Outcome, Pgthaw, Postgres, PostgresBuilder, Running};
use serde_json::Value;

use crate::support::{PERMANENT, Site, is_absent_or_empty, shop};

pub fn bounded() -> PostgresBuilder {
    Postgres::builder().setting("max_slot_wal_keep_size", "1GB")
}

pub fn position(server: &Postgres) -> Lsn {
    server
        .sql("SELECT pg_current_wal_flush_lsn()")
        .parse()
        .unwrap()
}

/// Writes WAL, and has the server remove all that no slot keeps.
pub fn recycle_wal(primary: &Postgres) {
    for _ in 0..3 {
        crate::support::trade(primary);
        primary.sql("SELECT pg_switch_wal(); CHECKPOINT");
    }
}

impl Site {
    /// A shop with a backup, and its running archiver.
    pub fn archived(builder: PostgresBuilder) -> (Self, Running) {
        let site = Self::of(shop(builder));
        site.take();
        let archiver = site.start_archiver(&site.source);
        (site, archiver)
    }

    pub fn archive(&self, dsn: &str) -> Pgthaw {
        self.command("archive --max-delay 200ms")
            .option("--source", dsn)
    }

    #[track_caller]
    pub fn start_archiver(&self, server: &Postgres) -> Running {
        let mut archiver = self.archive(&server.dsn()).spawn();
        let streams = "SELECT count(*) > 0 FROM pg_stat_replication WHERE application_name = 'pgthaw' AND state = 'streaming'";
        archiver.wait_until("it streams", || server.sql(streams) == "t");
        archiver
    }

    pub fn windows(&self) -> Vec<Value> {
        self.command("list").json()["windows"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Commits once more, and waits until the archive has all that the server has written.
    #[track_caller]
    pub fn await_archived(&self, server: &Postgres, archiver: &mut Running) {
        server.sql("SELECT pg_logical_emit_message(true, 'test', '')");
        let end = position(server);
        let timeline = server
            .sql("SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int");
        let time: jiff::Timestamp = server.now().parse().unwrap();
        server.sql("SELECT pg_logical_emit_message(true, 'test', '')");
        let has_it = |window: &Value| {
            let field = |name: &str| window[name].as_str().unwrap_or_default();
            window["timeline"].as_u64() == timeline.parse().ok()
                && field("endLsn").parse::<Lsn>().unwrap() >= end
                && field("until")
                    .parse()
                    .is_ok_and(|until: jiff::Timestamp| until >= time)
        };
        archiver.wait_until("the WAL is archived", || {
            self.windows().last().is_some_and(has_it)
        });
    }

    pub fn fresh_directory(&self) -> PathBuf {
        self.scratch.join(format!("copy-{:x}", fastrand::u64(..)))
    }

    /// Restores with these arguments, and starts the copy.
    #[track_caller]
    pub fn recover(&self, arguments: &[&str]) -> Postgres {
        let data = self.fresh_directory();
        arguments
            .iter()
            .fold(self.restore(&data), |command, word| command.arg(word))
            .succeeds();
        pgthaw_testkit::verify_backup(&data);
        Postgres::start_restored(data)
    }

    /// Requires a refusal that has written nothing.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str]) -> Outcome {
        let data = self.fresh_directory();
        let outcome = arguments
            .iter()
            .fold(self.restore(&data), |command, word| command.arg(word))
            .run();
        assert!(is_absent_or_empty(&data), "{outcome}");
        outcome.expect_code(PERMANENT)
    }
}
