//! Why a hot set could not be captured or loaded.

use std::{
    io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Postgres(#[from] pgthaw_postgres::Error),

    #[error("there is no hot set in {}", .0.display())]
    Absent(PathBuf),

    #[error("the hot set is from {0:.0}, too long ago to be of use")]
    Stale(Timestamp),

    #[error("the hot set is of another cluster")]
    Foreign,

    #[error("the hot set in {} is damaged; the next one to be saved replaces it", .0.display())]
    Damaged(PathBuf),

    #[error("the hot set has more than {0} pages")]
    TooLarge(u64),

    #[error("the server does not run on {}; give its own data directory", .0.display())]
    OtherServer(PathBuf),

    #[error(
        "the server's buffers cannot be listed; as a superuser on the primary, run: {statement}"
    )]
    CannotCapture { statement: String },

    #[error(
        "a standby can only be warmed with pg_prewarm in shared_preload_libraries and the list in \
         place before it starts (`pgthaw prewarm --before-start`), or after `CREATE EXTENSION \
         pg_prewarm` in each database of its primary"
    )]
    NoRoute,

    #[error(
        "autoprewarm did not load the list; see the server's log, and leave it two of max_worker_processes"
    )]
    AutoprewarmFellShort,

    #[error("cannot {action} {}: {source}; run as the server's user", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn file(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File {
            action,
            path: path.to_owned(),
            source,
        }
    }

    /// Whether there merely is no list to load, as after one has been used.
    pub fn is_nothing_to_load(&self) -> bool {
        matches!(self, Self::Absent(_) | Self::Stale(_) | Self::Foreign)
    }

    /// Whether trying again unchanged is pointless.
    pub fn is_permanent(&self) -> bool {
        !matches!(self, Self::Postgres(error) if !error.is_permanent())
    }

    /// A stable name for machines.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Postgres(error) => error.reason(),
            Self::Absent(_) => "NoHotSet",
            Self::Stale(_) | Self::Foreign => "HotSetStale",
            Self::Damaged(_) | Self::TooLarge(_) => "HotSetDamaged",
            Self::OtherServer(_) => "OtherServer",
            Self::CannotCapture { .. } => "CannotCapture",
            Self::NoRoute | Self::AutoprewarmFellShort => "CannotWarmStandby",
            Self::File { .. } => "FileAccessFailed",
        }
    }
}
