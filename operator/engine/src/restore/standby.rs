//! Proves that a standby restored from a backup can stream from its primary.
//!
//! One that cannot would still start and answer queries, with old data and no error.

use pgthaw_postgres::{Dsn, Replication, WalEvent};

use super::Plan;
use crate::{Error, Result};

pub(super) async fn check(primary: &Dsn, plan: &Plan) -> Result<()> {
    let (backup, (own_history, wal_end)) = (&plan.backup, plan.wal_end());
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
    let rewound = !server.in_recovery
        && server.flush_lsn < plan.replay.as_ref().map_or(backup.end_lsn, |_| wal_end);
    if rewound || !history.contains(own_history, wal_end) {
        return Err(Error::CannotFollow(format!(
            "its WAL ends at {wal_end} on timeline {}, which is not in the primary's past; take a new backup",
            own_history.timeline()
        )));
    }
    // A standby asks for whole segments.
    let start = backup.cluster.wal_segment_size.segment_start(wal_end);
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
