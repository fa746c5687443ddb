//! Where the programs that tests need are installed.

use std::env;
use std::path::PathBuf;

/// Every PostgreSQL major version that pgthaw supports.
pub const MAJORS: [u32; 5] = [14, 15, 16, 17, 18];

/// The major version of tests that name none.
pub fn default_major() -> u32 {
    setting("PGTHAW_TEST_MAJOR", 17) as u32
}

/// The directory that `e2e/setup.sh` fills.
pub fn tools() -> PathBuf {
    env::var_os("PGTHAW_TOOLS").map_or_else(|| "/var/cache/pgthaw/tools".into(), PathBuf::from)
}

/// One of PostgreSQL's programs, such as `pgbench`.
pub fn postgres_program(major: u32, name: &str) -> PathBuf {
    installed(&format!("postgresql-{major}/bin/{name}"))
}

pub(crate) fn installed(relative: &str) -> PathBuf {
    let path = tools().join(relative);
    assert!(path.exists(), "{path:?} is missing; run e2e/setup.sh");
    path
}

/// A number from the environment.
pub fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().expect(variable))
}
