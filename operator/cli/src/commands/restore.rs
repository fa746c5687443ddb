//! `pgthaw restore`

use std::path::PathBuf;

use bytesize::ByteSize;
use pgthaw_engine::{
    Progress,
    restore::{self, Destination, Need, Outcome, Overwrite, Plan, Recovery, Target},
};
use pgthaw_postgres::{Dsn, Lsn};
use pgthaw_repository::BackupId;
use serde_json::json;

use crate::{
    arguments::{JobsArgs, RepositoryArgs, time},
    console::Console,
    failure::Failure,
    report::{self, Answer},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    /// The data directory to fill. It must be empty or absent, unless --overwrite is given
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    to: Option<PathBuf>,

    /// The backup to restore. By itself it replays no archived WAL [default: the newest that leads to the target]
    #[arg(long, value_name = "ID")]
    backup: Option<BackupId>,

    /// Stop after the last transaction that committed by this time, such as 2027-01-04T18:00:00Z
    #[arg(long, value_name = "RFC3339", value_parser = time, group = "target")]
    time: Option<jiff::Timestamp>,

    /// Stop at this position in the WAL
    #[arg(long, group = "target")]
    lsn: Option<Lsn>,

    /// Stop at this restore point, from pg_create_restore_point()
    #[arg(long, group = "target")]
    name: Option<String>,

    /// Go to the end of the archive, which is the default without --backup
    #[arg(long, group = "target")]
    latest: bool,

    /// Replay no archived WAL, which is the default with --backup
    #[arg(long, group = "target")]
    no_replay: bool,

    /// Make the copy a standby of this primary, which must be reachable and have the WAL that the archive lacks
    #[arg(
        long,
        value_name = "DSN",
        group = "target",
        env = "PGTHAW_STANDBY",
        hide_env_values = true
    )]
    standby: Option<String>,

    /// Put a tablespace, named by its old path or its oid, in NEW [default: inside the data directory]
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_mapping)]
    tablespace: Vec<(String, PathBuf)>,

    /// Put pg_wal in this directory
    #[arg(long, value_name = "DIR")]
    wal_dir: Option<PathBuf>,

    /// Bring a stopped copy of the same cluster back to the backup. A token works only once
    #[arg(long, value_name = "TOKEN", require_equals = true)]
    overwrite: Option<Option<String>>,

    /// Take a postmaster.pid that is older than this for a crashed server's
    #[arg(long, value_name = "RFC3339", value_parser = time, requires = "overwrite")]
    stopped_before: Option<jiff::Timestamp>,

    /// Do not wait for the files to reach the disk. A crash soon after can then corrupt the copy
    #[arg(long)]
    no_sync: bool,

    /// Do not hand the backup's hot set on to the copy
    #[arg(long)]
    no_prewarm: bool,

    /// Say which backup would be restored and how much room it needs, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Any text. If the directory was restored with the same text, succeed without touching it
    #[arg(long, value_name = "TOKEN")]
    request_id: Option<String>,

    #[command(flatten)]
    jobs: JobsArgs,
}

fn parse_mapping(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.trim().split('=').collect::<Vec<_>>()[..] {
        [old, new] if !old.is_empty() && !new.is_empty() => Ok((old.to_owned(), new.into())),
        _ => Err(
            "write OLD=NEW with one '='; name the tablespace by its oid if its path has another",
        ),
    }
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let data_dir = self.to.filter(|_| !self.dry_run);
        if let (Some(data_dir), Some(request_id)) = (&data_dir, &self.request_id)
            && let Some(outcome) = Outcome::recorded(data_dir, request_id)
        {
            tracing::info!("this restore has been done already");
            return Ok(restored(&outcome));
        }
        let standby = self.standby.as_deref().map(Dsn::parse).transpose()?;
        let target = (standby.map(Target::Standby))
            .or(self.time.map(Target::Time))
            .or(self.lsn.map(Target::Lsn))
            .or(self.name.map(Target::Name))
            .unwrap_or(match self.backup {
                Some(_) if !self.latest => Target::EndOfBackup,
                _ if self.no_replay => Target::EndOfBackup,
                _ => Target::EndOfArchive,
            });
        let (repository, plan) =
            Plan::make(self.repository.store()?, self.backup.as_ref(), target).await?;
        let Some(data_dir) = data_dir else {
            return Ok(planned(&plan));
        };
        let options = restore::Options {
            destination: Destination {
                data_dir,
                wal_dir: self.wal_dir,
                tablespaces: self.tablespace,
            },
            overwrite: self.overwrite.map(|token| Overwrite {
                token,
                stopped_before: self.stopped_before,
            }),
            sync: !self.no_sync,
            prewarm: !self.no_prewarm,
            request_id: self.request_id,
            resources: self.jobs.resources(),
        };
        let progress = Progress::default();
        let outcome = console
            .following(
                &progress,
                restore::run(&repository, &plan, &options, &progress),
            )
            .await?;
        Ok(restored(&outcome))
    }
}

fn describe(recovery: &Recovery) -> String {
    let last_commit = recovery
        .last_commit
        .map(|time| format!("; its last commit was at {time}"));
    format!(
        "The server replays {} of archived WAL, up to {} on timeline {}{}",
        ByteSize(recovery.wal_bytes),
        recovery.lsn,
        recovery.timeline,
        last_commit.unwrap_or_default()
    )
}

fn planned(plan: &Plan) -> Answer {
    let (backup, required) = (&plan.backup, Need::all(plan).bytes);
    let recovery = plan.replay.as_ref().map(Recovery::from);
    let mut lines = vec![format!(
        "Would restore backup {} of PostgreSQL {}: {}, needing {} free",
        backup.id,
        backup.cluster.major,
        ByteSize(plan.size_bytes()),
        ByteSize(required)
    )];
    lines.extend(recovery.iter().map(describe));
    let mut tablespaces = Vec::new();
    for tablespace in &backup.tablespaces {
        lines.push(format!(
            "Tablespace {} was at {}: {}",
            tablespace.oid,
            tablespace.location,
            ByteSize(tablespace.size_bytes)
        ));
        tablespaces.push(json!({"oid": tablespace.oid, "location": tablespace.location, "sizeBytes": tablespace.size_bytes}));
    }
    let result = json!({
        "backup": backup.id,
        "postgresMajor": backup.cluster.major,
        "sizeBytes": plan.size_bytes(),
        "requiredBytes": required,
        "files": backup.files(),
        "walBytes": Need::wal(plan).bytes,
        "recovery": recovery,
        "tablespaces": tablespaces,
    });
    Answer::new(lines.join("\n"), &result)
}

fn restored(outcome: &Outcome) -> Answer {
    let mut lines = vec![
        format!(
            "Restored backup {} of PostgreSQL {} to {}",
            outcome.backup,
            outcome.postgres_major,
            outcome.data_directory.display()
        ),
        format!(
            "{} in {} files, in {:.2} s ({}/s)",
            ByteSize(outcome.size_bytes),
            outcome.files,
            outcome.seconds,
            ByteSize(outcome.bytes_per_second)
        ),
        format!(
            "Write efficiency {:.0} %, fetch efficiency {:.0} % ({} fetched)",
            100.0 * outcome.write_efficiency,
            100.0 * outcome.fetch_efficiency,
            ByteSize(outcome.fetched_bytes)
        ),
    ];
    lines.extend(outcome.recovery.iter().map(describe));
    if outcome.reused_bytes > 0 {
        lines.push(format!(
            "{} was there already",
            ByteSize(outcome.reused_bytes)
        ));
    }
    if !outcome.neutralised.is_empty() {
        lines.push(format!("Neutralised: {}", outcome.neutralised.join(", ")));
    }
    lines.extend(outcome.hot_set_pages.map(|pages| {
        format!("Hot set of {pages} pages handed on; `pgthaw prewarm` loads it once the server has started")
    }));
    let brief = Outcome {
        warnings: report::abridged(&outcome.warnings),
        ..outcome.clone()
    };
    Answer {
        brief: serde_json::to_value(brief).ok(),
        ..Answer::new(lines.join("\n"), outcome)
    }
}
