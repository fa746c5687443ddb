//! Flags that several commands share.
//!
//! URLs and DSNs are parsed after clap, which would quote a rejected value, password and all.

use std::{ffi::OsString, num::NonZeroUsize, time::Duration};

use clap::builder::BoolishValueParser;
use pgthaw_engine::Resources;
use pgthaw_postgres::{Dsn, SystemId};
use pgthaw_repository::{Catalog, Credentials, Passphrase, Repository, Result, Store};
use rustix::{fs::Mode, process::umask};

#[derive(clap::Args)]
pub struct RepositoryArgs {
    /// The repository: s3://bucket/path, gs://…, az://…, file://… or a directory
    #[arg(long, value_name = "URL", env = "PGTHAW_REPO", hide_env_values = true)]
    repo: String,

    /// Without keys in the environment, use the cloud's workload identity or instance metadata
    #[arg(long, env = "PGTHAW_AMBIENT_CREDENTIALS", value_parser = BoolishValueParser::new(), display_order = 90)]
    ambient_credentials: bool,
}

impl RepositoryArgs {
    pub fn store(&self) -> Result<Store> {
        let passphrase = passphrase("PGTHAW_PASSPHRASE")?;
        Ok(Store::open(&self.repo.parse()?, &self.credentials())?.with_passphrase(passphrase))
    }

    pub fn store_to_create(&self) -> Result<Store> {
        let passphrase = passphrase("PGTHAW_PASSPHRASE")?;
        keep_others_out();
        Ok(
            Store::open_or_create(&self.repo.parse()?, &self.credentials())?
                .with_passphrase(passphrase),
        )
    }

    /// For a command that changes an existing repository.
    pub async fn open_to_write(&self) -> Result<(Repository, Catalog)> {
        keep_others_out();
        Repository::open(self.store()?).await
    }

    fn credentials(&self) -> Credentials {
        let text = |(name, value): (OsString, OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Credentials::new(
            std::env::vars_os().filter_map(text),
            self.ambient_credentials,
        )
    }
}

/// A directory repository holds all of the database.
fn keep_others_out() {
    umask(umask(Mode::RWXO) | Mode::RWXO);
}

/// Never a flag, since other users can read a command's arguments.
pub fn passphrase(variable: &str) -> Result<Option<Passphrase>> {
    // Bytes that are not text keep their identity: a lossy reading would make many passphrases one.
    let text = |value: OsString| {
        value
            .into_string()
            .unwrap_or_else(|raw| raw.as_encoded_bytes().escape_ascii().to_string())
    };
    std::env::var_os(variable)
        .map(|value| Passphrase::new(&text(value)))
        .transpose()
}

#[derive(clap::Args)]
pub struct SourceArgs {
    /// The server, as a libpq URI or as key=value pairs. The PG* variables fill in the rest
    #[arg(
        long,
        value_name = "DSN",
        env = "PGTHAW_SOURCE",
        hide_env_values = true
    )]
    source: String,

    /// Confirm that the source is now this cluster, after it was recreated or upgraded
    #[arg(long, value_name = "SYSTEM_ID")]
    pub new_cluster: Option<SystemId>,
}

impl SourceArgs {
    pub fn dsn(&self) -> pgthaw_postgres::Result<Dsn> {
        Dsn::parse(&self.source)
    }
}

#[derive(clap::Args)]
pub struct JobsArgs {
    /// Threads that hash and compress [default: every core that the cgroup allows]
    #[arg(long, short, value_name = "N", display_order = 80)]
    jobs: Option<NonZeroUsize>,
}

impl JobsArgs {
    pub fn resources(&self) -> Resources {
        Resources::detect(self.jobs)
    }
}

/// A length of time with its unit, such as `90s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    pgthaw_api::parse_duration(text)
        .ok_or_else(|| "write it with a unit, as in 90s, 12h or 7d".to_owned())
}

/// The flags of the commands that put autoprewarm's list in place.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Only put a list in place for a server that has yet to start, which a standby needs
    #[arg(long)]
    pub before_start: bool,

    /// What to trim that list to, such as 4GB [default: as in the configuration files]
    #[arg(long, value_name = "SIZE", value_parser = buffers)]
    pub shared_buffers: Option<u64>,

    /// Load no hot set that is older than this
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "24h")]
    pub max_age: Duration,
}

fn buffers(text: &str) -> Result<u64, &'static str> {
    pgthaw_postgres::parse_buffers(text).ok_or("write it as in postgresql.conf, such as 4GB")
}

/// A moment, in RFC 3339 or as PostgreSQL prints one. Without an offset it could mean many.
pub fn time(text: &str) -> Result<jiff::Timestamp, &'static str> {
    let text = text
        .trim()
        .to_uppercase()
        .replace(" UTC", "Z")
        .replace(" +", "+")
        .replace(" -", "-");
    text.parse().map_err(|_| {
        "write a date and a time with its offset from UTC, as in 2027-01-04T18:00:00Z or \
         '2027-01-04 19:00:00+01'"
    })
}
