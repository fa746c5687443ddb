//! Where a server is and how to connect to it, as libpq understands that.

mod host;
mod parameters;
mod passfile;
mod syntax;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, fs};

pub(crate) use self::host::Host;
pub(crate) use self::parameters::{File, Parameters, Preference, ServerKind, SslMode};
use self::syntax::{KEYWORDS, invalid};
use crate::{Error, Result};

/// Options with the major version whose libpq first knew them.
const NEWER_OPTIONS: [(&str, u32); 6] = [
    ("gssdelegation", 16),
    ("load_balance_hosts", 16),
    ("require_auth", 16),
    ("sslcertmode", 16),
    ("sslnegotiation", 17),
    ("max_protocol_version", 18),
];
const FIRST_MAJOR_WITH_SYSTEM_ROOTS: u32 = 16;
const PATH_OPTIONS: [&str; 4] = ["passfile", "sslcert", "sslkey", "sslrootcert"];

/// A checked connection string. It never prints its password.
#[derive(Clone)]
pub struct Dsn(pub(crate) Arc<Parameters>);

impl Dsn {
    /// Reads either of libpq's forms. The `PG*` variables supply what it leaves out.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with_env(text, |name| std::env::var(name).ok())
    }

    /// Like [`Dsn::parse`], with `env` in place of the process's environment.
    pub fn parse_with_env(text: &str, env: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut options = syntax::parse(text)?;
        for &(keyword, variable) in KEYWORDS {
            // A Secret's value often ends in a newline.
            if let Some(value) = variable.and_then(&env) {
                let value = value.trim_end_matches(['\r', '\n']);
                options.entry(keyword).or_insert_with(|| value.into());
            }
        }
        options.retain(|_, value| !value.is_empty());
        if env("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            options.entry("sslmode").or_insert_with(|| "require".into());
        }
        let user = || system_user().or_else(|| env("USER"));
        let user = options.get("user").cloned().or_else(user);
        let user = user.ok_or_else(|| invalid("it names no user"))?;
        let settings = Parameters::check(options, user, env("HOME").map(PathBuf::from))?;
        Ok(Self(Arc::new(settings)))
    }

    pub(crate) fn narrowed_to(&self, host: &Host) -> Self {
        let mut narrowed = Parameters::clone(&self.0);
        narrowed.options.remove("hostaddr");
        let address = host
            .address
            .map(|address| ("hostaddr", address.to_string()));
        let place = [("host", host.name.clone()), ("port", host.port.to_string())];
        narrowed.options.extend(place.into_iter().chain(address));
        narrowed.hosts = vec![host.clone()];
        Self(Arc::new(narrowed))
    }

    /// The same role and settings, at another place.
    pub fn redirected(&self, host: &str, port: u16) -> Self {
        self.narrowed_to(&Host {
            name: host.to_owned(),
            address: None,
            port,
        })
    }

    pub fn database(&self) -> Option<&str> {
        self.0.get("dbname")
    }

    /// Why the libpq of that major version could not connect where pgthaw can, and what to do.
    pub fn fault_for_libpq(&self, major: u32) -> Option<String> {
        let is_given = |(name, since): &(&str, u32)| *since > major && self.0.get(name).is_some();
        let has_system_roots = self.0.get("sslrootcert") == Some("system");
        let unknown = NEWER_OPTIONS
            .into_iter()
            .find(is_given)
            .map(|(name, _)| name);
        let unknown = unknown.or((has_system_roots && major < FIRST_MAJOR_WITH_SYSTEM_ROOTS)
            .then_some("sslrootcert=system"));
        if let Some(name) = unknown {
            return Some(format!(
                "the libpq of PostgreSQL {major} may not know `{name}`; leave it and its PG* variable unset"
            ));
        }
        let is_exposed = |path: &PathBuf, may_be_roots: bool| {
            path.metadata().is_ok_and(|file| {
                let forbidden = if may_be_roots && file.uid() == 0 {
                    0o037
                } else {
                    0o077
                };
                file.mode() & forbidden != 0
            })
        };
        let has_password = |host| matches!(self.0.password(host, "replication"), Ok(Some(_)));
        let needs_passfile =
            self.0.get("password").is_none() && self.0.hosts.iter().any(has_password);
        let passfile = self
            .0
            .file(File::PASSWORDS)
            .filter(|path| needs_passfile && is_exposed(path, false));
        let has_certificate =
            self.0.ssl_mode != SslMode::Disable && self.0.file(File::CERTIFICATE).is_some();
        let key = self.0.file(File::KEY).filter(|_| has_certificate);
        let path = passfile.or(key.filter(|path| is_exposed(path, true)))?;
        Some(format!(
            "PostgreSQL does not use {}, since others can read it; run `chmod 600` on it",
            path.display()
        ))
    }

    /// The `keyword=value` form, password included, as `primary_conninfo` takes it.
    pub fn to_conninfo(&self) -> String {
        let mut options = self.0.options.clone();
        options.insert("user", self.0.user.clone());
        options.remove("replication");
        // The server would resolve a relative path against its data directory.
        for (keyword, value) in &mut options {
            if PATH_OPTIONS.contains(keyword)
                && value != "system"
                && let Ok(path) = std::path::absolute(&value)
            {
                *value = path.display().to_string();
            }
        }
        syntax::write(options.iter().map(|(key, value)| (*key, value.as_str())))
    }
}

impl FromStr for Dsn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Dsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.0.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}@{}", self.0.user, hosts.join(","))
    }
}

impl fmt::Debug for Dsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dsn({self})")
    }
}

/// The name of the user this process runs as.
fn system_user() -> Option<String> {
    let uid = rustix::process::geteuid().as_raw().to_string();
    let passwd = fs::read_to_string("/etc/passwd").ok()?;
    let line = passwd.lines().find(|l| l.split(':').nth(2) == Some(&uid))?;
    line.split(':').next().map(String::from)
}
