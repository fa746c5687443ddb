//! Turns the statuses of resources into Prometheus metrics.

use std::sync::{Arc, atomic::AtomicU64};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pgthaw_api::{Health, Repository, RepositoryStatus, Restore};
use prometheus_client::encoding::text;
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::{ConstGauge, Gauge},
};
use prometheus_client::registry::Registry;

/// A name, its help, and its value if the status has one.
type Metric<Status> = (&'static str, &'static str, fn(&Status) -> Option<f64>);

const REPOSITORY: &[Metric<RepositoryStatus>] = &[
    (
        "repository_ready",
        "Whether the Repository is Ready",
        |it| holds(&it.health, "Ready"),
    ),
    (
        "next_backup_timestamp_seconds",
        "When the next scheduled Backup is due",
        |it| Some(seconds(it.next_backup.as_ref()?.at.0)),
    ),
    (
        "stored_bytes",
        "What the store held after the last expiry",
        |it| Some(it.maintenance.as_ref()?.result.as_ref()?.stored_bytes as f64),
    ),
    (
        "drill_passed",
        "Whether the last drill passed, and the next is not stuck",
        |it| holds(&it.health, "Drilled"),
    ),
    (
        "drill_recovery_seconds",
        "How long the last drill took to recover",
        |it| Some(it.last_drill.as_ref()?.result.as_ref()?.seconds_to_recover),
    ),
    (
        "archive_healthy",
        "Whether WAL is being archived, and follows a backup",
        |it| it.wal_archive.as_ref().and(holds(&it.health, "Archiving")),
    ),
    (
        "archive_caught_up_timestamp_seconds",
        "All that the source had written by then is stored",
        |it| Some(seconds(it.wal_archive.as_ref()?.caught_up_at.0)),
    ),
    (
        "archive_lag_seconds",
        "How long ago that was, when it was read",
        |it| Some(it.wal_archive.as_ref()?.lag_seconds as f64),
    ),
    (
        "archive_lag_bytes",
        "WAL that the source has and the repository lacks",
        |it| Some(it.wal_archive.as_ref()?.reading.behind_bytes as f64),
    ),
    (
        "recoverable_from_timestamp_seconds",
        "The start of the newest recoverable window",
        |it| parsed(&it.wal_archive.as_ref()?.reading.recoverable_from),
    ),
    (
        "recoverable_until_timestamp_seconds",
        "The end of the newest recoverable window",
        |it| parsed(&it.wal_archive.as_ref()?.reading.recoverable_until),
    ),
];

/// Only of those that have a source.
const BACKED_UP: &[Metric<RepositoryStatus>] = &[(
    "last_backup_timestamp_seconds",
    "When the newest sound backup ended, or 0",
    |it| {
        Some(
            it.last_backup
                .as_ref()
                .map_or(0.0, |last| seconds(last.finished_at.0)),
        )
    },
)];

const RESTORE: &[Metric<Health>] = &[
    ("restore_ready", "Whether the Restore is Ready", |it| {
        holds(it, "Ready")
    }),
    (
        "restore_stalled",
        "Whether the Restore needs someone to act",
        |it| holds(it, "Stalled"),
    ),
];

fn holds(health: &Health, type_: &str) -> Option<f64> {
    Some(f64::from(health.condition(type_)?.status == "True"))
}

fn seconds(time: Timestamp) -> f64 {
    time.as_second() as f64
}

fn parsed(time: &Option<String>) -> Option<f64> {
    time.as_ref()?.parse().ok().map(seconds)
}

#[derive(Default)]
pub struct Snapshot {
    pub repositories: Vec<Arc<Repository>>,
    pub restores: Vec<Arc<Restore>>,
    pub failures: Counter,
    pub is_leading: bool,
}

impl Snapshot {
    pub fn render(self) -> String {
        let mut registry = Registry::with_prefix("pgthaw");
        registry.register(
            "reconcile_failures",
            "Reconciliations that ended in an error",
            self.failures,
        );
        register(
            &mut registry,
            "repository",
            &self.repositories,
            |it| it.status.as_ref(),
            REPOSITORY,
        );
        register(
            &mut registry,
            "restore",
            &self.restores,
            |it| Some(&it.status.as_ref()?.health),
            RESTORE,
        );
        register(
            &mut registry,
            "repository",
            &self.repositories,
            |it| it.spec.source.as_ref().and(it.status.as_ref()),
            BACKED_UP,
        );
        registry.register(
            "leader",
            "Whether this replica does the work",
            ConstGauge::new(f64::from(self.is_leading)),
        );
        let mut body = String::new();
        let _ = text::encode(&mut body, &registry);
        body
    }
}

fn register<K: ResourceExt, Status>(
    registry: &mut Registry,
    label: &'static str,
    objects: &[Arc<K>],
    status: fn(&K) -> Option<&Status>,
    metrics: &[Metric<Status>],
) {
    for (name, help, value) in metrics {
        let family = Family::<[(&str, String); 2], Gauge<f64, AtomicU64>>::default();
        for object in objects {
            if let Some(value) = status(object).and_then(value) {
                let namespace = object.namespace().unwrap_or_default();
                family
                    .get_or_create(&[("namespace", namespace), (label, object.name_any())])
                    .set(value);
            }
        }
        registry.register(*name, *help, family);
    }
}
