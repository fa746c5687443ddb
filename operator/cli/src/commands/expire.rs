//! `pgthaw expire`

use std::time::Duration;

use bytesize::ByteSize;
use pgthaw_engine::{
    Progress,
    expire::{self, Expired, Policy, Verdict},
};
use pgthaw_repository::BackupId;
use serde_json::json;

use crate::{
    arguments::{JobsArgs, RepositoryArgs, duration},
    console::Console,
    failure::Failure,
    report::Answer,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    /// Keep the newest N backups
    #[arg(long, value_name = "N")]
    keep_last: Option<usize>,

    /// Keep every backup that is younger than this, such as 7d
    #[arg(long, value_name = "TIME", value_parser = duration)]
    keep_within: Option<Duration>,

    /// Keep the last backup of each of the newest N hours that have one
    #[arg(long, value_name = "N")]
    keep_hourly: Option<usize>,

    /// The same for days, in UTC
    #[arg(long, value_name = "N")]
    keep_daily: Option<usize>,

    /// The same for weeks, from Monday
    #[arg(long, value_name = "N")]
    keep_weekly: Option<usize>,

    /// The same for months
    #[arg(long, value_name = "N")]
    keep_monthly: Option<usize>,

    /// Keep what restores to any time this far back, and no older WAL [default: all WAL after the oldest backup that stays]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    keep_wal: Option<Duration>,

    /// Remove this backup, whatever the policy
    #[arg(long, value_name = "ID")]
    backup: Vec<BackupId>,

    /// Pass over a --backup that is gone already
    #[arg(long)]
    missing_ok: bool,

    /// How long unneeded objects stay. It must be longer than any backup, merge, verification or restore takes
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "24h")]
    grace: Duration,

    /// Also merge the newest backup if its fetch efficiency is below this
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=95), default_value_t = 0)]
    merge_below: u8,

    /// Print the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsArgs,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let (repository, catalog) = self.repository.open_to_write().await?;
        for id in self.backup.iter().filter(|_| !self.missing_ok) {
            catalog.get(id)?;
        }
        let options = expire::Options {
            policy: Policy {
                last: self.keep_last,
                within: self.keep_within,
                hourly: self.keep_hourly,
                daily: self.keep_daily,
                weekly: self.keep_weekly,
                monthly: self.keep_monthly,
            },
            keep_wal: self.keep_wal,
            remove: self.backup,
            grace: self.grace,
            merge_below: f64::from(self.merge_below) / 100.0,
            dry_run: self.dry_run,
            resources: self.jobs.resources(),
        };
        let progress = Progress::default();
        let expired = console
            .following(
                &progress,
                expire::run(&repository, catalog, &options, &progress),
            )
            .await?;
        let removed = expired
            .backups
            .iter()
            .filter(|it| it.kept_by.is_empty())
            .count();
        let brief = json!({
            "kept": expired.backups.len() - removed,
            "removed": removed,
            "merged": expired.to_merge,
            "deletedBytes": expired.deleted_bytes,
            "waitingBytes": expired.waiting_bytes,
            "storedBytes": expired.stored_bytes,
        });
        Ok(Answer {
            brief: Some(brief),
            ..Answer::new(describe(&expired, self.dry_run), &expired)
        })
    }
}

fn describe(expired: &Expired, dry_run: bool) -> String {
    let verdict = |Verdict { id, kept_by, .. }: &Verdict| match kept_by[..] {
        [] => format!("remove  {id}"),
        _ => format!("keep    {id}  ({})", kept_by.join(", ")),
    };
    let mut lines: Vec<_> = expired.backups.iter().map(verdict).collect();
    lines.extend(expired.merged.iter().map(super::merge::describe));
    lines.extend(
        expired
            .to_merge
            .iter()
            .filter(|_| dry_run)
            .map(|id| format!("Would merge backup {id}")),
    );
    let [moving, deleting] = if dry_run {
        ["Would move", "delete"]
    } else {
        ["Moved", "deleted"]
    };
    lines.push(format!(
        "{moving} {} out of wasteful packs and {deleting} {}, leaving {}, of which {} waits for the grace period",
        ByteSize(expired.moved_bytes),
        ByteSize(expired.deleted_bytes),
        ByteSize(expired.stored_bytes),
        ByteSize(expired.waiting_bytes),
    ));
    lines.join("\n")
}
