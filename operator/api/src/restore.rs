//! The `Restore` resource: a request to fill claims from a backup.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{mount_path, non_root_id, object_name, relative_path, volume_size};
use crate::{Cause, Connection, Health, JobSettings, Run};

/// What to restore, and where. It cannot be changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "pgthaw.dev",
    version = "v1alpha1",
    kind = "Restore",
    shortname = "thawrestore",
    category = "pgthaw",
    namespaced,
    status = "RestoreStatus",
    doc = "Restores a backup onto a claim, once, or onto every new claim that names it as its data source. It overwrites nothing unless asked to, and deleting it leaves the claims.",
    printcolumn(name = "Repository", type_ = "string", json_path = ".spec.repository"),
    printcolumn(name = "Claim", type_ = "string", json_path = ".spec.target.claimName"),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    printcolumn(name = "Speed", type_ = "string", json_path = ".status.speed"),
    printcolumn(
        name = "Progress",
        type_ = "string",
        json_path = ".status.progress.summary"
    ),
    printcolumn(
        name = "Backup",
        type_ = "string",
        json_path = ".status.backupId",
        priority = 1
    ),
    printcolumn(
        name = "PGDATA",
        type_ = "string",
        json_path = ".status.pgdata",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self == oldSelf",
        "message": "a Restore's spec cannot be changed; delete it and create another",
    },
    {
        "rule": "!(has(self.backup) && has(self.backupId))",
        "message": "set at most one of backup and backupId",
    },
    {
        "rule": "[has(self.time), has(self.lsn), has(self.name), has(self.latest) && self.latest, has(self.standby)].filter(given, given).size() <= 1",
        "message": "set at most one of time, lsn, name, latest and standby",
    },
    {
        "rule": "has(self.target) || !(has(self.wal) || has(self.tablespaces) || has(self.overwrite))",
        "message": "wal, tablespaces and overwrite need a target",
    },
    {
        "rule": "!(has(self.allowEmpty) && self.allowEmpty) || ![has(self.target), has(self.standby), has(self.backup), has(self.backupId), has(self.time), has(self.lsn), has(self.name)].exists(given, given)",
        "message": "allowEmpty is for a data source that restores the newest state of a primary",
    },
    {
        "rule": "!has(self.target) || !has(self.wal) || self.wal.claimName != self.target.claimName",
        "message": "wal needs a claim of its own",
    },
    {
        "rule": "!has(self.target) || !has(self.tablespaces) || self.tablespaces.all(t, t.claimName != self.target.claimName && (!has(self.wal) || t.claimName != self.wal.claimName) && self.tablespaces.exists_one(u, u.claimName == t.claimName))",
        "message": "each tablespace needs a claim of its own",
    },
]))]
pub struct RestoreSpec {
    /// The Repository, in this namespace.
    #[schemars(transform = object_name)]
    pub repository: String,
    /// A Backup in this namespace, which is waited for. With neither this nor `backupId`, the
    /// newest backup that leads to the target is restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub backup: Option<String>,
    /// A backup's id, as `pgthaw list` shows it. It needs no Backup resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub backup_id: Option<String>,
    /// Stops after the last transaction that committed by this time, such as `2027-01-04T18:00:00Z`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches(r'(?i)[t ][0-9:.,]+ ?(z|utc|[-+][0-9:]+)\s*$')",
        "message": "write a date and a time with its offset from UTC, as in 2027-01-04T18:00:00Z",
    }]))]
    pub time: Option<String>,
    /// Stops at this position in the WAL, such as `16/B374D848`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 32),
        regex(pattern = r"^\s*[0-9A-Fa-f]{1,8}/[0-9A-Fa-f]{1,8}\s*$")
    )]
    pub lsn: Option<String>,
    /// Stops at this restore point, from `pg_create_restore_point()`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    /// Goes to the end of the WAL archive. That is the default, unless a backup is named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub latest: bool,
    /// The claim for the data directory. Without it the Restore is a data source: each claim that
    /// names it in `dataSourceRef` arrives filled with what is newest at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Claim>,
    /// Leaves such a claim empty if the store answers and holds no backup, as at a first install.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_empty: bool,
    /// The data directory's path on that claim. The default is `pgdata` or, from PostgreSQL 18,
    /// `<major>/docker`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = relative_path)]
    pub path: Option<String>,
    /// The user that the server will run as, and so the owner of the files. The default is 999.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = non_root_id)]
    pub user: Option<i64>,
    /// The `fsGroup` of the server's pod. The default is the same number as `user`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = non_root_id)]
    pub group: Option<i64>,
    /// A separate claim for `pg_wal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wal: Option<LinkedClaim>,
    /// Separate claims for tablespaces. One that is not listed goes inside the data directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 32),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["source"])
    )]
    pub tablespaces: Vec<TablespaceClaim>,
    /// Makes the copy a standby of this primary, instead of a server of its own. The server looks
    /// for the files of `tls` in `/pgthaw/tls/`, as `sslrootcert`, `sslcert` and `sslkey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standby: Option<Connection>,
    /// Any text, which allows the claim to hold a stopped copy of the same cluster: that is brought
    /// back to the backup. The volume remembers the text, and never accepts it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub overwrite: Option<String>,
    /// Whether to hand the backup's hot set on, for the hibernator to load. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prewarm: Option<bool>,
    /// Settings for the Jobs. Each field replaces the same field of the Repository's `job`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobSettings>>,
}

/// A claim to fill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// The claim, in this namespace. It is created if it is absent, and never deleted.
    #[schemars(transform = object_name)]
    pub claim_name: String,
    /// The size of a new claim. The default is what the backup needs plus a quarter, in whole GiB,
    /// and 2 GiB more for the claim that holds the WAL.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = volume_size)]
    pub size: Option<Quantity>,
    /// The storage class of a new claim. The default is the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
    /// The access modes of a new claim. The default is `ReadWriteOnce`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 3),
        inner(length(max = 16), regex(pattern = "^ReadWrite(Once|OncePod|Many)$"))
    )]
    pub access_modes: Vec<String>,
}

/// A claim that the data directory reaches through a symbolic link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkedClaim {
    #[serde(flatten)]
    pub claim: Claim,
    /// Where the server's pod will mount this claim. The data directory links to a directory
    /// below this path.
    #[schemars(transform = mount_path)]
    pub mount_path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TablespaceClaim {
    /// The tablespace's path at the source, or its oid in quotes.
    #[schemars(length(max = 1024), regex(pattern = "^([0-9]+|/[^=]*)$"))]
    pub source: String,
    #[serde(flatten)]
    pub linked: LinkedClaim,
}

/// How the restore is going, or went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreStatus {
    #[serde(flatten)]
    pub health: Health,
    #[serde(flatten)]
    pub run: Run,
    /// The backup that is restored. Once set, a newer backup does not replace it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_id: Option<String>,
    /// What `pgthaw restore --dry-run` reported, if the path or a claim's size depended on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<RestorePlan>,
    /// The data directory's path on the target claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Where the official image of this major version expects the target claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount_path: Option<String>,
    /// The `PGDATA` of a server that mounts the target claim at `mountPath`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pgdata: Option<String>,
    /// The size of the restored data, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    /// The speed of the restore, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<String>,
    /// What `pgthaw restore` reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<RestoreResult>,
    /// For a data source: up to 50 of the claims that name it, those in trouble first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<ClaimStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimStatus {
    /// The claim's name.
    pub name: String,
    #[serde(flatten)]
    pub cause: Cause,
    /// Why the last attempt failed, until one has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestorePlan {
    /// The backup's id.
    pub backup: String,
    /// Its major version.
    pub postgres_major: i32,
    /// The room that the restore needs if everything is on one volume.
    pub required_bytes: i64,
    /// The part of that which is for WAL.
    pub wal_bytes: i64,
    /// The number of files.
    #[serde(default)]
    pub files: i64,
    /// The backup's tablespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tablespaces: Vec<PlannedTablespace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedTablespace {
    /// Its oid.
    pub oid: i64,
    /// Its path at the source.
    pub location: String,
    /// Its size.
    pub size_bytes: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreResult {
    /// The backup's id.
    pub backup: String,
    /// The archived WAL that the server replays when it starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// The major version of the server to run.
    pub postgres_major: i32,
    /// The size of the restored data.
    pub size_bytes: i64,
    /// Bytes read from the store.
    pub fetched_bytes: i64,
    /// Bytes written to the volumes.
    pub written_bytes: i64,
    /// Bytes that the volumes held already.
    #[serde(default)]
    pub reused_bytes: i64,
    /// The number of files.
    pub files: i64,
    /// How long it took.
    pub seconds: f64,
    /// Restored bytes a second.
    pub bytes_per_second: f64,
    /// Restored bytes over written bytes, from 0 to 1.
    pub write_efficiency: f64,
    /// Needed bytes over fetched bytes, from 0 to 1.
    pub fetch_efficiency: f64,
    /// The source's settings that were turned off, because they make a copy dangerous.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neutralised: Vec<String>,
    /// The size, in pages, of the hot set that was handed on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hot_set_pages: Option<i64>,
    /// What to know before starting the server.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// The timeline that replay ends on.
    pub timeline: i64,
    /// Where it ends.
    pub lsn: String,
    /// The time of its last commit, if the target was a time or the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<String>,
    /// The amount of WAL.
    pub wal_bytes: i64,
}
