//! Decides where a stream begins.

use pgthaw_postgres::{History, Lsn, Server};
use pgthaw_repository::{Cluster, Manifest, Record};

use crate::survey::Line;

#[derive(Debug, Clone, Copy)]
pub(super) struct Start {
    /// A record or a page begins here, unless `after` is set.
    pub lsn: Lsn,
    /// The archive's last record, which the source must repeat exactly.
    pub after: Option<Record>,
    /// Whether its WAL is to continue a backup's or the archive's.
    pub continues: bool,
}

impl Start {
    pub fn at(lsn: Lsn) -> Self {
        Self {
            lsn,
            after: None,
            continues: true,
        }
    }

    pub fn stream_from(&self) -> Lsn {
        self.after.map_or(self.lsn, |record| record.start)
    }

    /// The source always has this.
    pub fn now(server: &Server) -> Self {
        Self::at(server.wal_segment_size.segment_start(server.flush_lsn))
    }
}

/// Where the archive ends, along the source's own history.
pub(super) fn resumption(line: &Line) -> Option<Start> {
    let leg = line.legs.last()?;
    let (archived, end) = (leg.archived, leg.range.end);
    if line.history.timeline_at(end) != archived.reel.history.timeline() {
        return Some(Start::at(end));
    }
    let record = archived.tip.last_record?;
    Some(Start {
        lsn: archived.end_of(record),
        after: Some(record),
        continues: true,
    })
}

/// Where the WAL of the newest backup in the source's past ends.
pub(super) fn after_backup(
    backups: &[Manifest],
    server: &Server,
    history: &History,
) -> Option<Start> {
    let backup = backups.iter().rfind(|backup| {
        backup.is_restorable()
            && backup.cluster == Cluster::from(server)
            && backup.wal_end <= server.flush_lsn
            && history.contains(&backup.history, backup.wal_end)
    })?;
    Some(Start::at(
        server.wal_segment_size.segment_start(backup.wal_end),
    ))
}
