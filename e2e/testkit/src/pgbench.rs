//! Compares a copy of pgbench's tables, at scale 1, with their source.
//!
//! Each transaction locks the one branch, so commit times are in the WAL's order. The source needs
//! `track_commit_timestamp`.

/// When a row of the history was committed.
pub const COMMITTED: &str = "pg_xact_commit_timestamp(xmin)";

/// True if each balance follows from the history.
pub const BALANCES_AGREE: &str = "
SELECT (SELECT count(*) = 100000 AND bool_and(abalance = coalesce(sum, 0)) FROM pgbench_accounts
        LEFT JOIN (SELECT aid, sum(delta) FROM pgbench_history GROUP BY aid) h USING (aid))
   AND (SELECT sum(tbalance) FROM pgbench_tellers) = (SELECT coalesce(sum(delta), 0) FROM pgbench_history)
   AND (SELECT sum(bbalance) FROM pgbench_branches) = (SELECT coalesce(sum(delta), 0) FROM pgbench_history)";

/// A query for a digest of the rows of the history that `clauses` choose.
pub fn digest(clauses: &str) -> String {
    format!(
        "SELECT count(*), sum(hashtext(h::text)) FROM (SELECT * FROM pgbench_history {clauses}) h"
    )
}

/// Requires a copy to hold exactly what the source had committed by `time`.
#[track_caller]
pub fn assert_as_of(source: &crate::Postgres, copy: &crate::Postgres, time: &str) {
    let expected = source.sql(&digest(&format!("WHERE {COMMITTED} <= '{time}'")));
    assert_eq!(copy.sql(&digest("")), expected, "as of {time}");
    assert_eq!(copy.sql(BALANCES_AGREE), "t");
}
