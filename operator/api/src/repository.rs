//! The `Repository` resource: where backups are kept, and of which server.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{data_key, duration, non_root_id, object_name};
use crate::{
    Cause, Drill, DrillRun, Health, JobSettings, LastBackup, NextRun, Run, Schedule, WalArchive,
    WalArchiveStatus,
};

/// The store, and how to reach it and the source.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "pgthaw.dev",
    version = "v1alpha1",
    kind = "Repository",
    plural = "repositories",
    shortname = "thawrepo",
    category = "pgthaw",
    namespaced,
    status = "RepositoryStatus",
    doc = "A place that holds the backups of one PostgreSQL cluster. Deleting it deletes no backup.",
    printcolumn(name = "URL", type_ = "string", json_path = ".spec.url"),
    printcolumn(
        name = "Last backup",
        type_ = "date",
        json_path = ".status.lastBackup.finishedAt"
    ),
    printcolumn(
        name = "Next backup",
        type_ = "string",
        json_path = ".status.nextBackup.at"
    ),
    printcolumn(name = "Stored", type_ = "string", json_path = ".status.stored")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.volume) == self.url.matches('^(?i)file:')",
        "message": "a file:// url needs volume, and no other url takes it",
    },
    {
        "rule": "has(self.volume) != has(self.credentials)",
        "message": "a bucket needs credentials, and a volume takes none",
    },
    {
        "rule": "has(self.source) || !(has(self.walArchive) || has(self.schedule))",
        "message": "walArchive or schedule needs a source",
    },
]))]
pub struct RepositorySpec {
    /// `s3://bucket/path`, `gs://bucket/path`, `az://container/path`, or `file:///path` for a
    /// directory on `volume`.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches(r'^(?i)((s3|gs|az)://+[-a-z0-9._]+(/[^?#]*)?|file://(/+[a-z0-9_][-a-z0-9._]*)*/*)\s*$')",
        "message": "must be s3://, gs:// or az:// and a bucket, with no credentials, or file:///path with plain directory names",
    }]))]
    pub url: String,
    /// How Jobs identify themselves to the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// The certificate authority of a store whose certificate is not publicly trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<CertificateAuthority>,
    /// The claim that holds a `file://` repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<RepositoryVolume>,
    /// The server to back up. Without it the repository is read-only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Encrypts all that is stored. It must be set before the first backup, and stay set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
    /// Which backups stay. It is applied after each successful Backup. Without it, all stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// When to take Backups. One never overlaps another, and missed ones are caught up with one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// When to restore the newest backup onto a scratch volume, start it and check it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drill: Option<Box<Drill>>,
    /// Streams the source's WAL into the repository, for restores to any time. `{}` turns it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wal_archive: Option<WalArchive>,
    /// Defaults for every Job that uses this repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobSettings>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.secretName) || (has(self.ambient) && self.ambient)",
    "message": "set secretName, or ambient: true",
}]))]
pub struct Credentials {
    /// A Secret whose keys are the store's variables, such as `AWS_ACCESS_KEY_ID`,
    /// `AWS_SECRET_ACCESS_KEY`, `AWS_REGION` and `AWS_ENDPOINT_URL`. Other keys have no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub secret_name: Option<String>,
    /// Allows the cloud identity of the Job's service account or node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ambient: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.secretName) != has(self.configMapName)",
    "message": "set one of secretName and configMapName",
}]))]
pub struct CertificateAuthority {
    /// The Secret that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub secret_name: Option<String>,
    /// The ConfigMap that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub config_map_name: Option<String>,
    /// The key of the PEM file. The default is `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = data_key)]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryVolume {
    /// An existing claim. Unless it is `ReadWriteMany`, its Jobs must fit on one node, which they
    /// prefer. If its driver ignores `fsGroup`, as for NFS, make the directory for `user` first.
    #[schemars(transform = object_name)]
    pub claim_name: String,
    /// The user and group that own the repository's files. The default is 999.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = non_root_id)]
    pub user: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde(flatten)]
    pub connection: Connection,
    /// Confirms that the source is meant to be a new cluster, as after `initdb` or `pg_upgrade`.
    /// The value is its system identifier, in quotes; the refused Backup's message gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 20), regex(pattern = "^[0-9]+$"))]
    pub new_cluster: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// The Secret that holds the passphrase. Keep a copy outside the cluster: without it nothing
    /// can be restored.
    #[schemars(transform = object_name)]
    pub secret_name: String,
    /// Its key in that Secret. The default is `passphrase`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = data_key)]
    pub key: Option<String>,
}

/// A backup stays if any rule keeps it. So do pinned ones, and the newest of each cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// Keeps this many of the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_last: Option<i32>,
    /// Keeps those that are younger than this, such as `7d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration)]
    pub keep_within: Option<String>,
    /// Keeps the last of each of the newest so many hours that have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_hourly: Option<i32>,
    /// The same for days, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_daily: Option<i32>,
    /// The same for weeks, from Monday.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_weekly: Option<i32>,
    /// The same for months.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_monthly: Option<i32>,
    /// Keeps what restores to any time this far back, such as `7d`, and no older WAL. By default,
    /// all WAL after the oldest backup stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration)]
    pub keep_wal: Option<String>,
    /// How long unneeded objects stay. It must be longer than any Job takes. The default is `24h`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration)]
    pub grace: Option<String>,
    /// The newest backup is merged when its fetch efficiency falls below this percentage. The
    /// default is 80, and 0 means never.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 95))]
    pub merge_below: Option<i32>,
}

/// A replication connection to a PostgreSQL server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// A Secret whose key `uri` is a connection string, in either libpq form, for a role that may
    /// replicate.
    #[schemars(transform = object_name)]
    pub secret_name: String,
    /// Further keys of that Secret, which hold TLS files. `sslmode` belongs in the `uri`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsKeys>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.sslcert) == has(self.sslkey)",
    "message": "sslcert and sslkey go together",
}]))]
pub struct TlsKeys {
    /// The key of the authority that signed the server's certificate, such as `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = data_key)]
    pub sslrootcert: Option<String>,
    /// The key of the client's certificate, such as `tls.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = data_key)]
    pub sslcert: Option<String>,
    /// The key of the client's private key, such as `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = data_key)]
    pub sslkey: Option<String>,
}

/// Whether the store could be read. Backups and Restores do not wait for this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryStatus {
    #[serde(flatten)]
    pub health: Health,
    /// The last finished check. One runs when the spec changes, and is repeated until it passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_check: Option<Check>,
    /// The expiry, and perhaps merge, that follows each successful Backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<Maintenance>,
    /// The newest sound backup that the operator knows of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_backup: Option<LastBackup>,
    /// What the store held after the last expiry, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    /// The next scheduled Backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_backup: Option<NextRun>,
    /// The next drill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_drill: Option<NextRun>,
    /// The drill that is under way. Its fields are those of `lastDrill`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drill: Option<Box<DrillRun>>,
    /// The last finished drill. The condition `Drilled` sums it up, and does not bear on `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drill: Option<Box<DrillRun>>,
    /// The archiver. The condition `Archiving` sums it up, and does not bear on `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wal_archive: Option<WalArchiveStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// The id of the backup that it follows.
    pub after: String,
    /// The ids of the backups that it removes because their Backups were deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removing: Vec<String>,
    #[serde(flatten)]
    pub run: Run,
    /// Why it failed. It is tried again after the next Backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Cause>,
    /// What `pgthaw expire` last reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<MaintenanceResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceResult {
    /// The number of backups that stay.
    pub kept: i64,
    /// The number that went.
    pub removed: i64,
    /// The id of the backup that was merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<String>,
    /// Bytes deleted from the store.
    pub deleted_bytes: i64,
    /// Unneeded bytes that wait for the grace period.
    pub waiting_bytes: i64,
    /// What the store holds.
    pub stored_bytes: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// The generation that was checked.
    pub generation: i64,
    /// When the check ended.
    pub at: Time,
    /// How many checks of this generation have failed in a row; 0 once one has passed.
    pub failures: i32,
}
