//! The `Backup` resource: a request for one backup.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::object_name;
use crate::{Health, JobSettings, Run};

/// What to back up. It cannot be changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "pgthaw.dev",
    version = "v1alpha1",
    kind = "Backup",
    shortname = "thawbackup",
    category = "pgthaw",
    namespaced,
    status = "BackupStatus",
    doc = "Takes one backup of a Repository's source. Deleting it leaves the backup in the store, unless it asks otherwise.",
    printcolumn(name = "Repository", type_ = "string", json_path = ".spec.repository"),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.backupId"),
    printcolumn(name = "Kind", type_ = "string", json_path = ".status.result.kind"),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    printcolumn(name = "Stored", type_ = "string", json_path = ".status.stored"),
    printcolumn(
        name = "Progress",
        type_ = "string",
        json_path = ".status.progress.summary"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "a Backup's spec cannot be changed; create another Backup",
}, {
    "rule": "!(has(self.pin) && self.pin && has(self.removeOnDelete) && self.removeOnDelete)",
    "message": "set at most one of pin and removeOnDelete",
}]))]
pub struct BackupSpec {
    /// The Repository, in this namespace.
    #[schemars(transform = object_name)]
    pub repository: String,
    /// Stores every page, rather than those that changed since the previous backup.
    #[serde(default)]
    pub full: bool,
    /// Keeps the backup, marked as damaged, if pages fail their checksums at the source.
    #[serde(default)]
    pub keep_damaged: bool,
    /// Keeps the backup from any expiry, until `pgthaw unpin`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pin: bool,
    /// Removes the backup from the repository when this resource is deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remove_on_delete: bool,
    /// Settings for the Job. Each field replaces the same field of the Repository's `job`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobSettings>>,
}

/// How the backup is going, or went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupStatus {
    #[serde(flatten)]
    pub health: Health,
    #[serde(flatten)]
    pub run: Run,
    /// The backup's id in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_id: Option<String>,
    /// The size of the data, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    /// What the backup added to the store, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    /// What `pgthaw backup` reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<BackupResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupResult {
    /// The backup's id.
    pub id: String,
    /// `full` or `incremental`.
    pub kind: String,
    /// The backup that an incremental one builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// When the backup began.
    pub started_at: Time,
    /// When it ended. A restored server has what was committed by then.
    pub finished_at: Time,
    /// The source's system identifier.
    pub system_id: String,
    /// The source's major version.
    pub postgres_major: i32,
    /// The source's timeline.
    pub timeline: i64,
    /// Where the backup's WAL begins.
    pub start_lsn: String,
    /// Where it ends.
    pub end_lsn: String,
    /// The size of the data.
    pub size_bytes: i64,
    /// What the backup added to the store.
    pub stored_bytes: i64,
    /// The number of files.
    pub files: i64,
    /// Whether pages failed their checksums at the source.
    pub damaged: bool,
    /// Whether the source was a standby.
    pub from_standby: bool,
    /// The pages that were in the source's buffers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hot_set: Option<HotSet>,
    /// If there is no hot set, how to get one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hot_set_advice: Option<String>,
    /// How long it took.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HotSet {
    /// `pg_buffercache`, `sidecar` or `autoprewarm`.
    pub origin: String,
    /// The number of pages.
    pub pages: i64,
    /// Their size.
    pub size_bytes: i64,
    /// How old the list was when the backup ended.
    pub age_seconds: i64,
}
