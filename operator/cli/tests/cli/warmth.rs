//! A source with hot and cold tables, and the judgement of a server's buffers.

use std::collections::BTreeSet;

use pgthaw_testkit::{Postgres, PostgresBuilder};

use crate::support::{Site, pgthaw};

const TABLES: &str = "
CREATE TABLE hot AS SELECT g AS id, repeat('x', 800) AS body FROM generate_series(1, 3000) g;
ALTER TABLE hot ADD PRIMARY KEY (id);
CREATE TABLE mild AS SELECT * FROM hot;
CREATE TABLE cold AS SELECT * FROM hot;
VACUUM (FREEZE, ANALYZE);
";

/// Only the database `postgres` has an extension.
pub fn warm_site(builder: PostgresBuilder) -> Site {
    let mut source = builder.setting("shared_buffers", "64MB").start();
    source.sql("CREATE DATABASE \"other's\"; CREATE EXTENSION pg_buffercache");
    source.sql(TABLES);
    source.sql_in("other's", TABLES);
    source.restart();
    heat(&source);
    Site::of(source)
}

pub fn heat(server: &Postgres) {
    let reads = format!(
        "SET enable_seqscan = off; {} SELECT count(body) FROM mild",
        "SELECT count(body) FROM hot WHERE id > 0;".repeat(6)
    );
    server.sql(&reads);
    server.sql_in("other's", &reads);
}

/// The buffered pages of users' relations that meet a condition.
pub fn buffered_where(server: &Postgres, condition: &str) -> BTreeSet<String> {
    let query = format!(
        "SELECT reldatabase, relfilenode, relforknumber, relblocknumber FROM pg_buffercache
         WHERE relfilenode >= 16384 AND {condition}"
    );
    server.sql(&query).lines().map(str::to_owned).collect()
}

pub fn buffered(server: &Postgres) -> BTreeSet<String> {
    buffered_where(server, "true")
}

#[track_caller]
pub fn assert_holds(server: &Postgres, pages: &BTreeSet<String>) {
    assert!(pages.len() > 300, "too few pages to prove anything");
    let missing = pages.difference(&buffered(server)).count();
    assert_eq!(missing, 0, "of {} pages", pages.len());
}

pub fn prewarm(server: &Postgres) -> pgthaw_testkit::Pgthaw {
    let command = pgthaw()
        .arg("prewarm")
        .option("--data-dir", server.data_directory());
    command.option("--server", server.dsn())
}
