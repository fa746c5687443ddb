//! `pgthaw list`

use bytesize::ByteSize;
use comfy_table::{Table, presets};
use jiff::Timestamp;
use pgthaw_postgres::{Lsn, SystemId, Timeline};
use pgthaw_repository::{BackupId, Manifest, Repository};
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
    damaged: bool,
    from_standby: bool,
}

impl From<&Manifest> for Entry {
    fn from(backup: &Manifest) -> Self {
        Self {
            id: backup.id.clone(),
            kind: if backup.parent.is_some() {
                "incremental"
            } else {
                "full"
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
            damaged: !backup.is_sound(),
            from_standby: backup.from_standby,
        }
    }
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let (_, catalog) = Repository::open(self.repository.store()?).await?;
        let backups: Vec<_> = catalog.backups.iter().map(Entry::from).collect();
        Ok(Answer {
            text: table(&backups),
            json: json!({"backups": backups}),
            brief: Some(json!({"backups": backups.len(), "newest": backups.last()})),
        })
    }
}

type Column = (&'static str, fn(&Entry) -> String);

fn table(backups: &[Entry]) -> String {
    let mut columns: Vec<Column> = vec![
        ("ID", |backup| backup.id.to_string()),
        ("TIME", |backup| format!("{:.0}", backup.finished_at)),
        ("KIND", |backup| {
            format!(
                "{}{}",
                backup.kind,
                if backup.damaged { " (damaged)" } else { "" }
            )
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
    ];
    if backups
        .array_windows()
        .any(|[one, next]| one.system_id != next.system_id)
    {
        columns.push(("CLUSTER", |backup| backup.system_id.to_string()));
    }
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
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
