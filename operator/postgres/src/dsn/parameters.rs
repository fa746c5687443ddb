//! What a connection string's options mean.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::host::{Host, hosts};
use super::passfile;
use super::syntax::{Options, invalid};
use crate::{Error, Result};

/// libpq waits for ever, which would leave a scheduled backup hanging.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Ignoring one of these would connect elsewhere, or less safely, than was asked.
const UNSUPPORTED: [&str; 13] = [
    "service",
    "requirepeer",
    "sslcrl",
    "sslcrldir",
    "sslpassword",
    "sslkeylogfile",
    "min_protocol_version",
    "scram_client_key",
    "scram_server_key",
    "oauth_issuer",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_scope",
];
const METHODS: [&str; 7] = [
    "password",
    "md5",
    "scram-sha-256",
    "gss",
    "sspi",
    "oauth",
    "none",
];

#[derive(Clone)]
pub(crate) struct Parameters {
    pub(super) options: Options,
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

/// An option that names a file, and where under the home directory libpq looks without it.
#[derive(Clone, Copy)]
pub(crate) struct File {
    keyword: &'static str,
    default: &'static str,
}

impl File {
    pub const PASSWORDS: Self = Self::new("passfile", ".pgpass");
    pub const CERTIFICATE: Self = Self::new("sslcert", ".postgresql/postgresql.crt");
    pub const KEY: Self = Self::new("sslkey", ".postgresql/postgresql.key");
    pub const ROOTS: Self = Self::new("sslrootcert", ".postgresql/root.crt");
    pub const REVOCATIONS: Self = Self::new("sslcrl", ".postgresql/root.crl");

    const fn new(keyword: &'static str, default: &'static str) -> Self {
        Self { keyword, default }
    }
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

impl Parameters {
    pub(super) fn check(mut options: Options, user: String, home: Option<PathBuf>) -> Result<Self> {
        if let Some(keyword) = UNSUPPORTED.iter().find(|k| options.contains_key(**k)) {
            return Err(invalid(format!(
                "pgthaw does not support `{keyword}`; leave it and its PG* variable unset"
            )));
        }
        if let Some((keyword, _)) = options.iter().find(|(_, value)| value.contains('\0')) {
            return Err(invalid(format!("`{keyword}` contains a NUL byte")));
        }
        check_methods(&options)?;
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
    pub fn file(&self, File { keyword, default }: File) -> Option<PathBuf> {
        let default = || Some(self.home.as_ref()?.join(default)).filter(|path| path.exists());
        self.get(keyword).map(PathBuf::from).or_else(default)
    }

    /// The password to give `host`. Replication has the database `replication` in a password file.
    pub fn password(&self, host: &Host, database: &str) -> Result<Option<String>> {
        if let Some(password) = self.get("password") {
            return Ok(Some(password.into()));
        }
        let Some(path) = self.file(File::PASSWORDS) else {
            return Ok(None);
        };
        let content = fs::read(&path).map_err(Error::file("read the password file", &path))?;
        let content = String::from_utf8_lossy(&content);
        let port = host.port.to_string();
        let find = |name| passfile::find(&content, [name, &port, database, &self.user]);
        Ok(find(&host.name).or_else(|| find("localhost").filter(|_| host.is_default_socket())))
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

/// A mistyped `!password` would allow what it was to forbid.
fn check_methods(options: &Options) -> Result<()> {
    let Some(list) = options.get("require_auth") else {
        return Ok(());
    };
    let sign = if list.starts_with('!') { "!" } else { "" };
    let is_known = |entry: &str| {
        entry
            .trim()
            .strip_prefix(sign)
            .is_some_and(|name| METHODS.contains(&name))
    };
    list.split(',').all(is_known).then_some(()).ok_or_else(|| {
        invalid(format!(
            "`require_auth` must list some of {}, either all or none of them after `!`",
            METHODS.join(", ")
        ))
    })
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
    // Under `prefer`, a certificate that fails its check would lead to a plain connection.
    if options.contains_key("sslrootcert") || options.contains_key("sslcert") {
        options.entry("sslmode").or_insert_with(|| "require".into());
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
