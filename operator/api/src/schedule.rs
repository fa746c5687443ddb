//! The parts of a `Repository` that are about scheduled backups and drills.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{non_root_id, volume_size};
use crate::{Cause, JobSettings, RestorePlan, Run};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timetable {
    /// Five fields, as in `30 2 * * *`, or a word such as `@daily`.
    #[schemars(length(min = 1, max = 128))]
    pub cron: String,
    /// A name such as `Europe/Lisbon`. The default is `UTC`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Starts nothing, and skips what falls due meanwhile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    #[serde(flatten)]
    pub timetable: Timetable,
    /// How many of its finished Backup resources stay. The default is 5. It has no bearing on the
    /// backups in the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub history: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drill {
    #[serde(flatten)]
    pub timetable: Timetable,
    /// A query whose first value must be there, and be neither false nor null. It runs read-only, as
    /// a role that can read all tables.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16384))]
    pub query: Option<String>,
    /// The query's database. The default is `postgres`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub database: Option<String>,
    /// The name of a superuser of the cluster. The default is `postgres`. It needs no password.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub superuser: Option<String>,
    /// The user that the server runs as. The default is 999.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = non_root_id)]
    pub user: Option<i64>,
    /// The size of the scratch volume. The default is as for a Restore's new claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = volume_size)]
    pub size: Option<Quantity>,
    /// Its storage class. The default is the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
    /// Settings for the Jobs. Each field replaces the same field of the Repository's `job`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobSettings>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NextRun {
    /// When it is due.
    pub at: Time,
    /// The cron expression and the zone that this was computed from.
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastBackup {
    /// Its id.
    pub id: String,
    /// When it ended.
    pub finished_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrillRun {
    /// When it began.
    pub started_at: Time,
    #[serde(flatten)]
    pub run: Run,
    /// The backup that it tries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<RestorePlan>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Cause>,
    /// What `pgthaw drill` reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<DrillResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrillResult {
    /// The backup's id.
    pub backup: String,
    /// From the start of the restore until the server took writes.
    pub seconds_to_recover: f64,
    /// The number of tables and indexes that `amcheck` passed.
    pub relations: i64,
}
