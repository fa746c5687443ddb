//! What can go wrong, whether trying again can help, and what to do about it.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::{Lsn, Timeline};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete by itself, so no variant has a `source`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{text:?} is not a valid {what}: expected {expected}")]
    InvalidValue {
        what: &'static str,
        text: String,
        expected: &'static str,
    },
    #[error("the connection string is not valid: {0}")]
    InvalidDsn(String),
    #[error("the history of timeline {timeline} is damaged: {problem}")]
    InvalidHistory { timeline: Timeline, problem: String },
    #[error(
        "the server has no history file for its timeline {timeline}; copy {:08X}.history into its \
         pg_wal from a replica or from an archive",
        timeline.0
    )]
    MissingHistory { timeline: Timeline },
    #[error("slot {slot} is a logical one, which serves a subscriber; name another")]
    LogicalSlot { slot: String },
    #[error(
        "tablespace {oid} is at a path of more than 99 bytes, which the server cannot put in a \
         backup; while it is stopped, make the link pg_tblspc/{oid} lead there by a shorter path"
    )]
    LongTablespacePath { oid: u32 },
    #[error(
        "cannot reach PostgreSQL at {server}: {cause}; check the host and port, that the server \
         is running, and its listen_addresses"
    )]
    Unreachable { server: String, cause: io::Error },
    #[error("the connection to PostgreSQL was lost: {0}; check the server's log and try again")]
    ConnectionLost(io::Error),
    #[error("cannot set up TLS with PostgreSQL at {server}: {problem}")]
    Tls { server: String, problem: String },
    #[error("cannot authenticate to PostgreSQL: {0}")]
    Authentication(String),
    #[error(
        "PostgreSQL at {server} does not match target_session_attrs={wanted}; list a server that \
         does, or change the option"
    )]
    WrongServerKind {
        server: String,
        wanted: &'static str,
    },
    #[error("none of the servers could be used: {}", list(.0))]
    NoUsableServer(Vec<Error>),
    #[error("{0}")]
    Server(Box<ServerError>),
    #[error("PostgreSQL {version} is not supported: pgthaw works with versions 14 to 18")]
    UnsupportedVersion { version: String },
    #[error(
        "two connections to {server} reached different servers, or the server was promoted; try \
         again, with an address that leads to one server only"
    )]
    ServerChanged { server: String },
    #[error(
        "the server has already removed the WAL at {lsn} on timeline {timeline}; raise \
         max_slot_wal_keep_size if it is set, and take a new backup"
    )]
    WalRemoved { timeline: Timeline, lsn: Lsn },
    #[error("the server is shutting down and ended the WAL stream; try again once it is back")]
    ServerShutDown,
    #[error("the WAL at {lsn} is not valid: {problem}; take a new backup")]
    InvalidWal { lsn: Lsn, problem: &'static str },
    #[error(
        "global/pg_control fails its checksum: the server was writing it while it was copied; \
         take the backup again"
    )]
    TornControlFile,
    #[error("the server's answer makes no sense: {0}; check that it is PostgreSQL, not a pooler")]
    Protocol(String),
    #[error("{} is not valid: {problem}", path.display())]
    InvalidFile { path: PathBuf, problem: String },
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

fn list(errors: &[Error]) -> String {
    let numbered = (1..).zip(errors).map(|(n, error)| format!("({n}) {error}"));
    numbered.collect::<Vec<_>>().join(". ")
}

impl Error {
    /// A stable name for the kind of failure, for status conditions.
    pub fn reason(&self) -> &'static str {
        self.classify().0
    }

    /// Whether the same request will keep failing until someone changes something.
    pub fn is_permanent(&self) -> bool {
        self.classify().1 == Outlook::Permanent
    }

    /// The SQLSTATE, if it is the server's own error.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Server(error) => Some(&error.code),
            _ => None,
        }
    }

    /// Whether the server is away, or on its way up or down.
    pub fn is_disconnection(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::ConnectionLost(_) | Self::ServerShutDown
        ) || matches!(self.code(), Some("57P01" | "57P02" | "57P03"))
    }

    fn classify(&self) -> (&'static str, Outlook) {
        use Outlook::{Passing, Permanent};
        match self {
            Self::InvalidValue { .. } => ("InvalidValue", Permanent),
            Self::InvalidDsn(_) => ("InvalidDsn", Permanent),
            Self::InvalidHistory { .. } | Self::MissingHistory { .. } => {
                ("InvalidTimelineHistory", Permanent)
            }
            Self::LogicalSlot { .. } | Self::LongTablespacePath { .. } => {
                ("SourceMisconfigured", Permanent)
            }
            Self::Unreachable { .. } => ("SourceUnreachable", Passing),
            Self::ConnectionLost(_) => ("SourceConnectionLost", Passing),
            Self::Tls { .. } => ("SourceTlsFailed", Permanent),
            Self::Authentication(_) => ("SourceAuthenticationFailed", Permanent),
            Self::WrongServerKind { .. } | Self::ServerShutDown => ("SourceUnavailable", Passing),
            Self::NoUsableServer(errors) => (errors.iter().map(Self::classify))
                .min_by_key(|(_, outlook)| *outlook)
                .unwrap_or(("SourceUnreachable", Passing)),
            Self::Server(error) => error.diagnose().0,
            Self::UnsupportedVersion { .. } => ("SourceVersionUnsupported", Permanent),
            Self::ServerChanged { .. } => ("SourceChanged", Passing),
            Self::WalRemoved { .. } => ("WalRemoved", Passing),
            Self::InvalidWal { .. } => ("InvalidWal", Permanent),
            Self::TornControlFile => ("TornControlFile", Passing),
            Self::Protocol(_) => ("SourceProtocolError", Permanent),
            Self::InvalidFile { .. } => ("InvalidFile", Permanent),
            Self::File { .. } => ("FileAccessFailed", Permanent),
        }
    }

    pub(crate) fn invalid(what: &'static str, text: impl ToString, expected: &'static str) -> Self {
        let text = text.to_string();
        Self::InvalidValue {
            what,
            text,
            expected,
        }
    }

    /// For `map_err` on a file operation.
    pub(crate) fn file(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File {
            action,
            path: path.into(),
            cause,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    Passing,
    Permanent,
}

/// An error or notice from the server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerError {
    /// `ERROR`, `WARNING` and so on, never translated.
    pub severity: String,
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// The server function that raised it.
    pub routine: String,
}

impl ServerError {
    /// The kind of failure and the way out. `lc_messages` translates the server's words, so this
    /// goes by the code, the routine and the names of settings.
    fn diagnose(&self) -> ((&'static str, Outlook), &'static str) {
        const REFUSED: (&str, Outlook) = ("SourceAuthenticationFailed", Outlook::Permanent);
        const MISCONFIGURED: (&str, Outlook) = ("SourceMisconfigured", Outlook::Permanent);
        const BUSY: (&str, Outlook) = ("SourceBusy", Outlook::Passing);
        const UNAVAILABLE: (&str, Outlook) = ("SourceUnavailable", Outlook::Passing);
        let names = |word: &str| self.message.contains(word);
        match self.code.as_str() {
            "28P01" => (REFUSED, "check the user name and password"),
            "28000" if names("pg_hba.conf") => (
                REFUSED,
                "add a line such as `host replication USER ADDRESS scram-sha-256` to pg_hba.conf \
                 and reload (the database `all` does not cover replication), or match the \
                 sslmode of the line that is there",
            ),
            "28000" => (
                REFUSED,
                "check the user name, that the role has LOGIN, and its method in pg_hba.conf",
            ),
            "42501" if self.routine == "InitPostgres" => {
                (REFUSED, "run `ALTER ROLE name REPLICATION` as a superuser")
            }
            "42501" => (
                MISCONFIGURED,
                "give the role the privilege (a backup needs REPLICATION), or make the file \
                 readable by the server or move it out of the data directory",
            ),
            "53300" if names("max_wal_senders") => (
                if names(" 0)") { MISCONFIGURED } else { BUSY },
                "a backup needs two free WAL senders: raise max_wal_senders, with wal_level at \
                 `replica` or above, and restart the server",
            ),
            code @ ("53400" | "55000") if self.mentions("max_replication_slots") => (
                if code == "53400" { BUSY } else { MISCONFIGURED },
                "a backup needs one free slot: drop an unused one or raise max_replication_slots",
            ),
            "55000" if self.mentions("wal_level") => (
                MISCONFIGURED,
                "set wal_level to `replica` or above and restart the server",
            ),
            "55000" if names("full_page_writes") => (
                MISCONFIGURED,
                "turn full_page_writes on at the primary, or back up the primary",
            ),
            "54000" => (
                MISCONFIGURED,
                "give the file a path of at most 99 bytes, or move it out of the data directory",
            ),
            "53300" => (BUSY, "try again later"),
            code if code.starts_with("57") => (UNAVAILABLE, "try again once the server is up"),
            code if code.starts_with("42") || code.starts_with("3D") || code.starts_with("22") => {
                (MISCONFIGURED, "")
            }
            _ => (("SourceFailed", Outlook::Passing), ""),
        }
    }

    fn mentions(&self, setting: &str) -> bool {
        let mut texts = [&self.message].into_iter().chain(&self.hint);
        texts.any(|text| text.contains(setting))
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL says: {}", self.message)?;
        if let Some(detail) = &self.detail {
            write!(f, " ({detail})")?;
        }
        match (self.diagnose().1, &self.hint) {
            ("", None) => Ok(()),
            ("", Some(hint)) => write!(f, "; {hint}"),
            (advice, _) => write!(f, "; {advice}"),
        }
    }
}

impl From<ServerError> for Error {
    fn from(error: ServerError) -> Self {
        Self::Server(Box::new(error))
    }
}
