//! The `Repository` resource: where backups are kept, and of which server.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{data_key, non_root_id, object_name};
use crate::{Health, JobSettings};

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
    printcolumn(name = "URL", type_ = "string", json_path = ".spec.url")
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
]))]
pub struct RepositorySpec {
    /// `s3://bucket/path`, `gs://bucket/path`, `az://container/path`, or `file:///path` for a
    /// directory on `volume`.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches(r'^(?i)((s3|gs|az)://.+|file://(/+[a-z0-9_][-a-z0-9._]*)*/*)\s*$')",
        "message": "must be s3://, gs:// or az:// and a bucket, or file:///path with plain directory names",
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
    /// An existing claim. Jobs on several nodes can share it only if it is `ReadWriteMany`.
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
