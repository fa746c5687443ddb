//! The parts of a `Repository` that are about its WAL archive.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::duration;
use crate::{Cause, Connection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WalArchive {
    /// The default is true. Turning it off drops the slot, and keeps what has been archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// How long a commit may take to reach the repository. The default is `5s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration)]
    pub max_delay: Option<String>,
    /// Accepts a source with no `max_slot_wal_keep_size`, whose disk fills while the archiver is down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accept_unbounded_slot: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WalArchiveStatus {
    /// The replication slot.
    pub slot: String,
    /// The server that has the slot.
    pub source: Connection,
    /// When this was read. While all is well, that is twice a minute.
    pub at: Time,
    /// All that the source had written by then is stored.
    pub caught_up_at: Time,
    /// The time between those two.
    pub lag_seconds: i64,
    /// When archiving was turned off, if the slot has yet to be dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopping_since: Option<Time>,
    #[serde(flatten)]
    pub reading: ArchiverReading,
}

/// What the archiver says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArchiverReading {
    /// Where the stored WAL ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lsn: Option<String>,
    /// How much more the source has.
    #[serde(default)]
    pub behind_bytes: i64,
    /// The earliest time of the newest window that can be restored to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recoverable_from: Option<String>,
    /// Its latest time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recoverable_until: Option<String>,
    /// Where WAL begins that no backup leads into, as after a gap. A Backup is started for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_backup_from: Option<String>,
    /// Why nothing is being archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Cause>,
}
