//! Proves that a standby restored from a backup can stream from its primary.
//!
//! One that cannot would still start and answer queries, with old data and no error.

use pgthaw_postgres::{Dsn, Replication, WalEvent};
use pgthaw_repository::Manifest;

use crate::{Error, Result};

pub(super) async fn check(primary: &Dsn, backup: &Manifest) -> Result<()> {
    let mut connection = Replication::connect(primary).await?;
    let server = connection.server().clone();
    if server.system_id != backup.cluster.system_id {
        return Err(Error::CannotFollow(format!(
            "the primary has system identifier {} and the backup has {}; name the right primary, or \
             restore a backup of this one",
            server.system_id, backup.cluster.system_id
        )));
    }
    let history = connection.history(server.timeline).await?;
    let rewound = !server.in_recovery && server.flush_lsn < backup.end_lsn;
    if rewound || !history.contains(&backup.history, backup.wal_end) {
        return Err(Error::CannotFollow(format!(
            "the backup ends at {} on timeline {}, which is not in the primary's past; take a new backup",
            backup.wal_end,
            backup.history.timeline()
        )));
    }
    // A standby asks for whole segments.
    let start = backup
        .cluster
        .wal_segment_size
        .segment_start(backup.wal_end);
    if server.flush_lsn <= start {
        return Ok(());
    }
    let first_bytes = async {
        let mut stream = connection
            .stream_wal(None, history.timeline_at(start), start)
            .await?;
        while !matches!(stream.next().await?, WalEvent::Data { .. }) {}
        Ok(())
    };
    first_bytes.await.map_err(|error| match error {
        pgthaw_postgres::Error::WalRemoved { .. } => Error::CannotFollow(format!(
            "the primary has recycled its WAL from {start}; take a new backup and restore that"
        )),
        other => other.into(),
    })
}
