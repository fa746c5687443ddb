//! Compares a copy with what the source had committed at some time.

use std::path::Path;

use pgthaw_testkit::pgbench::{COMMITTED, assert_as_of};
use pgthaw_testkit::{Postgres, verify_backup};

pub enum Expected {
    /// All that had committed by then, and then more in order.
    AtLeast(String),
    Exactly(String),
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
    assert_as_of(source, &copy, &until);
    copy.amcheck();
}
