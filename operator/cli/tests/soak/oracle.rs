//! Compares a copy with what the source had committed at some time.

use std::path::Path;

use pgthaw_testkit::{Postgres, verify_backup};

/// At scale 1 each transaction locks the one branch, so commit times are in the WAL's order.
const HISTORY: &str = "SELECT count(*), sum(hashtext(h::text)) FROM pgbench_history h";
const COMMITTED: &str = "pg_xact_commit_timestamp(xmin)";

/// Each balance follows from the history.
const BALANCES_AGREE: &str = "
SELECT (SELECT count(*) = 100000 AND bool_and(abalance = coalesce(sum, 0)) FROM pgbench_accounts
        LEFT JOIN (SELECT aid, sum(delta) FROM pgbench_history GROUP BY aid) h USING (aid))
   AND (SELECT sum(tbalance) FROM pgbench_tellers) = (SELECT sum(delta) FROM pgbench_history)
   AND (SELECT sum(bbalance) FROM pgbench_branches) = (SELECT sum(delta) FROM pgbench_history)";

pub enum Expected {
    /// All that had committed by then, and then more in order.
    AtLeast(String),
    Exactly(String),
}

pub fn now(source: &Postgres) -> String {
    source.sql("SELECT clock_timestamp()")
}

pub fn compare(source: &Postgres, data: &Path, expected: &Expected) {
    verify_backup(data);
    let copy = Postgres::start_restored(data);
    let until = match expected {
        Expected::Exactly(time) => time.clone(),
        Expected::AtLeast(time) => copy.sql(&format!(
            "SELECT greatest(max({COMMITTED}), '{time}') FROM pgbench_history"
        )),
    };
    let at_source = source.sql(&format!("{HISTORY} WHERE {COMMITTED} <= '{until}'"));
    assert_eq!(copy.sql(HISTORY), at_source, "until {until}");
    assert_eq!(copy.sql(BALANCES_AGREE), "t");
    copy.amcheck();
}
