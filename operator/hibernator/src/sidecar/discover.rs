//! Finds the data directory and the server as the official image sets them up.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use pgthaw_postgres::{Dsn, Postmaster};

use crate::Result;

const HOME: &str = "/var/lib/postgresql";

/// `PGDATA` or, since the image's own variables do not reach another container, its default.
pub(super) fn data_directory() -> PathBuf {
    if let Some(given) = env::var_os("PGDATA").filter(|given| !given.is_empty()) {
        return given.into();
    }
    let majors = fs::read_dir(HOME).into_iter().flatten().flatten();
    let versioned = majors.map(|major| major.path().join("docker"));
    let newest = versioned
        .filter(|path| path.join("PG_VERSION").exists())
        .max();
    newest.unwrap_or_else(|| Path::new(HOME).join("data"))
}

/// Completes `given`. Its host and the `PG*` variables are ignored: in a replica's pod they often
/// name the primary.
pub(super) fn server(given: Option<&str>, postmaster: &Postmaster) -> Result<Dsn> {
    let setting = |name: &str| {
        let from_file = || fs::read_to_string(env::var_os(format!("{name}_FILE"))?).ok();
        env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .or_else(from_file)
    };
    let default = |variable: &str| match variable {
        "PGUSER" => setting("POSTGRES_USER").or(Some("postgres".to_owned())),
        "PGPASSWORD" => setting("POSTGRES_PASSWORD"),
        "PGAPPNAME" => Some("pgthaw hibernator".to_owned()),
        _ => None,
    };
    let given = Dsn::parse_with_env(given.unwrap_or_default(), default)?;
    Ok(given.redirected(&postmaster.host, postmaster.port))
}
