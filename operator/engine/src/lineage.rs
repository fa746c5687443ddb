//! Decides how a new backup relates to those in the repository.

use pgthaw_postgres::{History, Lsn, SystemId};
use pgthaw_repository::{Catalog, Cluster, Manifest};

use crate::{Error, Result};

/// A new system identifier may be a database that was emptied by accident, so it needs consent.
pub fn admit(catalog: &Catalog, found: SystemId, confirmed: Option<SystemId>) -> Result<()> {
    let known = confirmed == Some(found)
        || catalog
            .backups
            .iter()
            .any(|backup| backup.cluster.system_id == found);
    match catalog.backups.last() {
        Some(newest) if !known => Err(Error::NewCluster {
            found,
            known: newest.cluster.system_id,
        }),
        _ => Ok(()),
    }
}

/// The newest sound backup in the server's own past. Pages are compared by content, so any parent
/// would give a right backup: this rule keeps the recorded lineage true.
///
/// `position` is where a primary is. A standby may lag behind a backup of its primary.
pub fn parent<'a>(
    catalog: &'a Catalog,
    cluster: &Cluster,
    history: &History,
    position: Option<Lsn>,
) -> Option<&'a Manifest> {
    catalog.backups.iter().rfind(|backup| {
        backup.is_sound()
            && backup.cluster == *cluster
            && history.contains(&backup.history, backup.end_lsn)
            && position.is_none_or(|position| backup.end_lsn <= position)
    })
}

/// The backup that an earlier attempt at the same request made.
pub fn already_made<'a>(catalog: &'a Catalog, request_id: Option<&str>) -> Option<&'a Manifest> {
    let request_id = request_id?;
    catalog
        .backups
        .iter()
        .find(|backup| backup.request_id.as_deref() == Some(request_id))
}
