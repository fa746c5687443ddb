//! `pgthaw list`

use std::fmt;

use bytesize::ByteSize;
use comfy_table::{Table, presets};
use jiff::Timestamp;
use pgthaw_engine::survey::Survey;
use pgthaw_postgres::{Lsn, SystemId, Timeline};
use pgthaw_repository::{BackupId, HotSetRef, Manifest, Repository};
use serde::Serialize;
use serde_json::json;

use crate::{arguments::RepositoryArgs, failure::Failure, report::Answer};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,
}

/// A backup, as machines are told of it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    id: BackupId,
    kind: &'static str,
    parent: Option<BackupId>,
    started_at: Timestamp,
    finished_at: Timestamp,
    system_id: SystemId,
    postgres_major: u32,
    timeline: Timeline,
    start_lsn: Lsn,
    end_lsn: Lsn,
    size_bytes: u64,
    stored_bytes: u64,
    compression_ratio: f64,
    files: u64,
    fetch_efficiency: f64,
    damaged: bool,
    pinned: bool,
    from_standby: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hot_set: Option<HotSet>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hot_set_advice: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HotSet {
    #[serde(flatten)]
    stored: HotSetRef,
    size_bytes: u64,
    /// At the end of the backup.
    age_seconds: u64,
}

impl fmt::Display for HotSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {} s old",
            ByteSize(self.size_bytes),
            self.age_seconds
        )
    }
}

impl From<&Manifest> for Entry {
    fn from(backup: &Manifest) -> Self {
        Self {
            id: backup.id.clone(),
            kind: match backup.parent {
                Some(_) => "incremental",
                None if backup.merged => "merged",
                None => "full",
            },
            parent: backup.parent.clone(),
            started_at: backup.started_at,
            finished_at: backup.finished_at,
            system_id: backup.cluster.system_id,
            postgres_major: backup.cluster.major,
            timeline: backup.history.timeline(),
            start_lsn: backup.start_lsn,
            end_lsn: backup.end_lsn,
            size_bytes: backup.size_bytes(),
            stored_bytes: backup.stored_bytes,
            compression_ratio: backup.size_bytes() as f64 / backup.stored_bytes as f64,
            files: backup.files(),
            fetch_efficiency: backup.data.totals.fetch_efficiency(),
            damaged: !backup.is_restorable(),
            pinned: backup.pinned,
            from_standby: backup.from_standby,
            hot_set: backup.hot_set.clone().map(|stored| HotSet {
                size_bytes: stored.pages * u64::from(backup.cluster.block_size),
                age_seconds: backup
                    .finished_at
                    .duration_since(stored.captured_at)
                    .as_secs()
                    .max(0) as u64,
                stored,
            }),
            hot_set_advice: backup.hot_set_advice.clone(),
        }
    }
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let (repository, catalog) = Repository::open(self.repository.store()?).await?;
        let backups: Vec<_> = catalog.backups.iter().map(Entry::from).collect();
        let windows = Survey::take(&repository, &catalog)
            .await?
            .windows(&catalog.backups);
        let mut text = table(&backups);
        for window in &windows {
            if let Some(from) = window.gap_from_lsn {
                text += &format!(
                    "\nGap: the WAL from {from} to {} is missing",
                    window.start_lsn
                );
            }
            text += &format!("\nRecoverable: {window}");
        }
        Ok(Answer {
            text,
            json: json!({"backups": backups, "windows": windows, "encrypted": repository.is_encrypted()}),
            failure: None,
            brief: Some(
                json!({"backups": backups.len(), "newest": backups.iter().rfind(|it| !it.damaged)}),
            ),
        })
    }
}

type Column = (&'static str, fn(&Entry) -> String);

fn table(backups: &[Entry]) -> String {
    let mut columns: Vec<Column> = vec![
        ("ID", |backup| backup.id.to_string()),
        ("TIME", |backup| format!("{:.0}", backup.finished_at)),
        ("KIND", |backup| {
            let mark = |holds, text| if holds { text } else { "" };
            [
                backup.kind,
                mark(backup.damaged, " (damaged)"),
                mark(backup.pinned, " (pinned)"),
            ]
            .concat()
        }),
        ("PARENT", |backup| {
            backup
                .parent
                .as_ref()
                .map_or("-".to_owned(), ToString::to_string)
        }),
        ("TIMELINE", |backup| backup.timeline.to_string()),
        ("START LSN", |backup| backup.start_lsn.to_string()),
        ("END LSN", |backup| backup.end_lsn.to_string()),
        ("SIZE", |backup| ByteSize(backup.size_bytes).to_string()),
        ("STORED", |backup| ByteSize(backup.stored_bytes).to_string()),
        ("RATIO", |backup| {
            format!("{:.1}x", backup.compression_ratio)
        }),
        ("FETCH", |backup| {
            format!("{:.0}%", 100.0 * backup.fetch_efficiency)
        }),
        ("HOT SET", |backup| {
            backup
                .hot_set
                .as_ref()
                .map_or("-".to_owned(), ToString::to_string)
        }),
    ];
    if backups
        .array_windows()
        .any(|[one, next]| one.system_id != next.system_id)
    {
        columns.push(("CLUSTER", |backup| backup.system_id.to_string()));
    }
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(columns.iter().map(|(title, _)| title));
    table.add_rows(
        backups
            .iter()
            .map(|backup| columns.iter().map(|(_, cell)| cell(backup))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
