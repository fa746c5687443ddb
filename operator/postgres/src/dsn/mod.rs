//! Where a server is and how to connect to it, as libpq understands that.

mod passfile;
mod syntax;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use self::syntax::{KEYWORDS, Options, invalid};
use crate::{Error, Result};

/// libpq waits for ever, which would leave a scheduled backup hanging.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_PORT: u16 = 5432;
/// Debian and the official image use the first, a build from source the second.
const SOCKET_DIRS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// Ignoring one of these would connect elsewhere, or less safely, than was asked.
const UNSUPPORTED: [&str; 5] = [
    "service",
    "requirepeer",
    "sslcrl",
    "sslcrldir",
    "sslpassword",
];
const PATH_OPTIONS: [&str; 4] = ["passfile", "sslcert", "sslkey", "sslrootcert"];

/// A checked connection string. It never prints its password.
#[derive(Clone)]
pub struct Dsn(pub(crate) Arc<Settings>);

#[derive(Clone)]
pub(crate) struct Settings {
    options: Options,
    home: Option<PathBuf>,
    pub hosts: Vec<Host>,
    pub user: String,
    pub ssl_mode: SslMode,
    pub direct_tls: bool,
    pub tls_versions: Vec<&'static rustls::SupportedProtocolVersion>,
    pub channel_binding: Preference,
    pub client_certificate: Preference,
    pub server_kind: ServerKind,
    pub connect_timeout: Duration,
    pub keepalive: Option<socket2::TcpKeepalive>,
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// A host name, an IP address, or the directory of a Unix socket.
    pub name: String,
    /// `hostaddr`, which spares the look-up of the name.
    pub address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Preference {
    Disable,
    Prefer,
    Require,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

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
        let user = || system_user().or_else(|| env("USER"));
        let user = options.get("user").cloned().or_else(user);
        let user = user.ok_or_else(|| invalid("it names no user"))?;
        let settings = Settings::check(options, user, env("HOME").map(PathBuf::from))?;
        Ok(Self(Arc::new(settings)))
    }

    pub(crate) fn narrowed_to(&self, host: &Host) -> Self {
        let hosts = vec![host.clone()];
        Self(Arc::new(Settings {
            hosts,
            ..Settings::clone(&self.0)
        }))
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

impl Settings {
    fn check(mut options: Options, user: String, home: Option<PathBuf>) -> Result<Self> {
        if let Some(keyword) = UNSUPPORTED.iter().find(|k| options.contains_key(**k)) {
            return Err(invalid(format!(
                "pgthaw does not support `{keyword}`; leave it and its PG* variable unset"
            )));
        }
        if let Some((keyword, _)) = options.iter().find(|(_, value)| value.contains('\0')) {
            return Err(invalid(format!("`{keyword}` contains a NUL byte")));
        }
        use Preference::{Disable, Prefer, Require};
        let checked = &mut options;
        choose(checked, "gssencmode", &[("prefer", ()), ("disable", ())])?;
        let bindings = [
            ("prefer", Prefer),
            ("disable", Disable),
            ("require", Require),
        ];
        let certificates = [
            ("allow", Prefer),
            ("disable", Disable),
            ("require", Require),
        ];
        let negotiations = [("postgres", false), ("direct", true)];
        let settings = Self {
            hosts: hosts(checked)?,
            ssl_mode: ssl_mode(checked)?,
            direct_tls: choose(checked, "sslnegotiation", &negotiations)?,
            tls_versions: tls_versions(checked)?,
            channel_binding: choose(checked, "channel_binding", &bindings)?,
            client_certificate: choose(checked, "sslcertmode", &certificates)?,
            server_kind: choose(checked, "target_session_attrs", &ServerKind::NAMES)?,
            connect_timeout: seconds(checked, "connect_timeout")?
                .unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            keepalive: keepalive(checked)?,
            options,
            user,
            home,
        };
        if settings.direct_tls && settings.ssl_mode < SslMode::Require {
            return Err(invalid(
                "sslnegotiation=direct needs sslmode=require or stricter",
            ));
        }
        Ok(settings)
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.options.get(keyword).map(String::as_str)
    }

    /// The file an option names, or else its default under the home directory if that exists.
    pub fn file(&self, keyword: &str, default: &str) -> Option<PathBuf> {
        let default = || Some(self.home.as_ref()?.join(default)).filter(|path| path.exists());
        self.get(keyword).map(PathBuf::from).or_else(default)
    }

    /// The password to give `host`. Replication has the database `replication` in a password file.
    pub fn password(&self, host: &Host, database: &str) -> Result<Option<String>> {
        if let Some(password) = self.get("password") {
            return Ok(Some(password.into()));
        }
        let Some(path) = self.file("passfile", ".pgpass") else {
            return Ok(None);
        };
        let content = fs::read(&path).map_err(Error::file("read the password file", &path))?;
        let content = String::from_utf8_lossy(&content);
        let port = host.port.to_string();
        let find = |name| passfile::find(&content, [name, &port, database, &self.user]);
        let is_default_socket = SOCKET_DIRS.contains(&host.name.as_str());
        Ok(find(&host.name).or_else(|| find("localhost").filter(|_| is_default_socket)))
    }

    /// Whether `require_auth` lets the server ask for this method.
    pub fn allows_authentication(&self, method: &str) -> bool {
        let Some(list) = self.get("require_auth") else {
            return true;
        };
        let mut entries = list.split(',').map(str::trim);
        if list.starts_with('!') {
            entries.all(|entry| entry.trim_start_matches('!') != method)
        } else {
            entries.any(|entry| entry == method)
        }
    }
}

impl Host {
    pub fn socket_path(&self) -> Option<PathBuf> {
        let is_socket = self.address.is_none() && self.name.starts_with('/');
        is_socket.then(|| socket_path(&self.name, self.port))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.socket_path() {
            Some(path) => path.display().fmt(f),
            None if self.name.contains(':') => write!(f, "[{}]:{}", self.name, self.port),
            None => write!(f, "{}:{}", self.name, self.port),
        }
    }
}

impl ServerKind {
    const NAMES: [(&str, Self); 6] = [
        ("any", Self::Any),
        ("read-write", Self::ReadWrite),
        ("read-only", Self::ReadOnly),
        ("primary", Self::Primary),
        ("standby", Self::Standby),
        ("prefer-standby", Self::PreferStandby),
    ];

    pub fn name(self) -> &'static str {
        let entry = Self::NAMES.iter().find(|(_, kind)| *kind == self);
        entry.map_or("any", |(name, _)| name)
    }
}

fn socket_path(directory: &str, port: u16) -> PathBuf {
    Path::new(directory).join(format!(".s.PGSQL.{port}"))
}

/// Reads an option with fixed choices, the first by default, and respells it as libpq needs it.
fn choose<T: Copy>(options: &mut Options, keyword: &str, choices: &[(&str, T)]) -> Result<T> {
    let Some(value) = options.get_mut(keyword) else {
        return Ok(choices[0].1);
    };
    let matches = |(name, _): &&(&str, T)| name.eq_ignore_ascii_case(value.trim());
    let &(name, choice) = choices.iter().find(matches).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        invalid(format!("`{keyword}` must be one of {}", names.join(", ")))
    })?;
    *value = name.into();
    Ok(choice)
}

/// A number above zero. To libpq, zero and below mean "not set".
fn positive(options: &Options, keyword: &str) -> Result<Option<u32>> {
    match options.get(keyword).map(|text| text.trim().parse::<i32>()) {
        Some(Err(_)) => Err(invalid(format!("`{keyword}` must be a whole number"))),
        Some(Ok(number @ 1..)) => Ok(Some(number as u32)),
        _ => Ok(None),
    }
}

fn seconds(options: &Options, keyword: &str) -> Result<Option<Duration>> {
    Ok(positive(options, keyword)?.map(|number| Duration::from_secs(number.into())))
}

/// A base backup can be silent for minutes, so only TCP can tell that its server is gone.
fn keepalive(options: &Options) -> Result<Option<socket2::TcpKeepalive>> {
    if options.contains_key("keepalives") && positive(options, "keepalives")?.is_none() {
        return Ok(None);
    }
    let idle = seconds(options, "keepalives_idle")?;
    let interval = seconds(options, "keepalives_interval")?;
    let keepalive = socket2::TcpKeepalive::new()
        .with_time(idle.unwrap_or(Duration::from_secs(30)))
        .with_interval(interval.unwrap_or(Duration::from_secs(10)))
        .with_retries(positive(options, "keepalives_count")?.unwrap_or(3));
    Ok(Some(keepalive))
}

fn ssl_mode(options: &mut Options) -> Result<SslMode> {
    // Anyone can get a certificate from a public authority: only the name in it proves anything.
    if options.get("sslrootcert").is_some_and(|r| r == "system") {
        return choose(options, "sslmode", &[("verify-full", SslMode::VerifyFull)])
            .map_err(|_| invalid("sslrootcert=system needs sslmode=verify-full"));
    }
    let modes = [
        ("prefer", SslMode::Prefer),
        ("disable", SslMode::Disable),
        ("allow", SslMode::Allow),
        ("require", SslMode::Require),
        ("verify-ca", SslMode::VerifyCa),
        ("verify-full", SslMode::VerifyFull),
    ];
    choose(options, "sslmode", &modes)
}

fn tls_versions(options: &mut Options) -> Result<Vec<&'static rustls::SupportedProtocolVersion>> {
    let lowest = [("TLSv1.2", 2), ("TLSv1.3", 3), ("TLSv1.1", 1), ("TLSv1", 0)];
    let lowest = choose(options, "ssl_min_protocol_version", &lowest)?;
    let highest = [("TLSv1.3", 3), ("TLSv1.2", 2)];
    let highest = choose(options, "ssl_max_protocol_version", &highest)?;
    if lowest > highest {
        return Err(invalid(
            "ssl_min_protocol_version is above ssl_max_protocol_version",
        ));
    }
    let known = [(3, &rustls::version::TLS13), (2, &rustls::version::TLS12)].into_iter();
    let allowed = known.filter(|(minor, _)| (lowest..=highest).contains(minor));
    Ok(allowed.map(|(_, version)| version).collect())
}

fn hosts(options: &Options) -> Result<Vec<Host>> {
    let list = |keyword| -> Vec<&str> {
        let entries = options.get(keyword).map(|list| list.split(','));
        entries.into_iter().flatten().map(str::trim).collect()
    };
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !fits(&names) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err(invalid(
            "`host`, `hostaddr` and `port` list different numbers of servers",
        ));
    }
    let host = |index: usize| {
        let port = ports.get(index).or(ports.first());
        let port = match port
            .filter(|port| !port.is_empty())
            .map(|port| port.parse())
        {
            None => DEFAULT_PORT,
            Some(Ok(port @ 1..)) => port,
            Some(_) => return Err(invalid("a port must be a number from 1 to 65535")),
        };
        let address = addresses.get(index).filter(|address| !address.is_empty());
        let name = names.get(index).filter(|name| !name.is_empty()).or(address);
        let in_use = |dir: &&str| socket_path(dir, port).exists();
        let default = || SOCKET_DIRS.into_iter().find(in_use);
        Ok(Host {
            name: name
                .copied()
                .or_else(default)
                .unwrap_or(SOCKET_DIRS[0])
                .into(),
            address: (address.map(|address| address.parse()).transpose())
                .map_err(|_| invalid("`hostaddr` must be an IP address"))?,
            port,
        })
    };
    (0..count).map(host).collect()
}

/// The name of the user this process runs as.
fn system_user() -> Option<String> {
    let uid = rustix::process::geteuid().as_raw().to_string();
    let passwd = fs::read_to_string("/etc/passwd").ok()?;
    let line = passwd.lines().find(|l| l.split(':').nth(2) == Some(&uid))?;
    line.split(':').next().map(String::from)
}
