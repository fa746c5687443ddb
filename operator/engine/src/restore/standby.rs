//! Proves that a standby restored from a backup can stream from its primary.
//!
//! One that cannot would still start and answer queries, with old data and no error.

use pgthaw_postgres::{Dsn, Limits, Lsn, Replication, WalEvent};

use super::{Plan, segments::Segments};
use crate::{Error, Result};

/// Returns the primary's limits, below which replay would pause.
pub(super) async fn check(primary: &Dsn, plan: &Plan) -> Result<Limits> {
    let (backup, (own_history, wal_end)) = (&plan.backup, plan.wal_end());
    if let Some(fault) = primary.fault_for_libpq(backup.cluster.major) {
        return Err(Error::CannotFollow(fault));
    }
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
        return Err(has_diverged(plan));
    }
    let limits = connection.limits().await?;
    // A standby asks for whole segments.
    let start = backup.cluster.wal_segment_size.segment_start(wal_end);
    if server.flush_lsn <= start {
        return Ok(limits);
    }
    let first_bytes = async {
        let mut stream = connection
            .stream_wal(None, history.timeline_at(start), start)
            .await?;
        while !matches!(stream.next().await?, WalEvent::Data { .. }) {}
        Ok(limits)
    };
    first_bytes.await.map_err(|error| match error {
        pgthaw_postgres::Error::WalRemoved { .. } => Error::CannotFollow(format!(
            "the primary has recycled its WAL from {start}; take a new backup and restore that"
        )),
        other => other.into(),
    })
}

/// Compares the copy's last segment with the primary's, if that still has it. Histories cannot tell
/// apart two copies of one backup, or a volume from its rolled-back self.
pub(super) async fn compare_wal(primary: &Dsn, plan: &Plan, segments: &Segments) -> Result<()> {
    let (history, wal_end) = plan.wal_end();
    let last_byte = Lsn(wal_end.0 - 1);
    let connection = Replication::connect(primary).await?;
    let end = wal_end.min(connection.server().flush_lsn);
    let mut at = plan
        .backup
        .cluster
        .wal_segment_size
        .segment_start(last_byte);
    let compare = async {
        if at >= end || connection.server().timeline < history.timeline() {
            return Ok(());
        }
        let mut stream = connection
            .stream_wal(None, history.timeline_at(last_byte), at)
            .await?;
        while at < end {
            match stream.next().await? {
                WalEvent::Data { bytes, .. } => {
                    let len = bytes.len().min((end.0 - at.0) as usize);
                    if bytes[..len] != segments.read(at, len)? {
                        return Err(has_diverged(plan));
                    }
                    at = at.plus(len as u64);
                }
                WalEvent::Switched { .. } => return Err(has_diverged(plan)),
                WalEvent::Keepalive { .. } => {}
            }
        }
        Ok(())
    };
    match compare.await {
        Err(Error::Postgres(pgthaw_postgres::Error::WalRemoved { .. })) => Ok(()),
        outcome => outcome,
    }
}

fn has_diverged(plan: &Plan) -> Error {
    let (history, wal_end) = plan.wal_end();
    Error::CannotFollow(format!(
        "its WAL ends at {wal_end} on timeline {}, which is not in the primary's past; take a new backup",
        history.timeline()
    ))
}
