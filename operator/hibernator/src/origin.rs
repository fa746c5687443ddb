//! The kinds of list that a hot set can be taken from.

/// Where a backup's hot set came from, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Buffercache,
    Sidecar,
    Autoprewarm,
}

impl Origin {
    pub const ALL: [Self; 3] = [Self::Buffercache, Self::Sidecar, Self::Autoprewarm];

    /// The file among a backup's data that holds it.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Buffercache => "pgthaw.hotset.captured",
            Self::Sidecar => "pgthaw.hotset",
            Self::Autoprewarm => "autoprewarm.blocks",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Buffercache => "pg_buffercache",
            Self::Sidecar => "sidecar",
            Self::Autoprewarm => "autoprewarm",
        }
    }
}
