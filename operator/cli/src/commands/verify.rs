//! `pgthaw verify`

use bytesize::ByteSize;
use itertools::Itertools;
use pgthaw_engine::{Progress, verify};
use pgthaw_repository::BackupId;

use crate::{
    arguments::{JobsArgs, RepositoryArgs},
    console::Console,
    failure::Failure,
    report::Answer,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    /// Check only this backup [default: all, and the WAL archive]
    #[arg(long, value_name = "ID")]
    backup: Option<BackupId>,

    /// Check only that each object is there, and long enough
    #[arg(long)]
    quick: bool,

    #[command(flatten)]
    jobs: JobsArgs,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let (repository, catalog) = self.repository.open_to_write().await?;
        let options = verify::Options {
            backup: self.backup,
            quick: self.quick,
            resources: self.jobs.resources(),
        };
        let progress = Progress::default();
        let verified = console
            .following(
                &progress,
                verify::run(&repository, &catalog, &options, &progress),
            )
            .await?;

        let describe = |damage: &verify::Damage| {
            let effect = match damage.backups.len() {
                0 if damage.wal => "no recovery can pass that point of the WAL".to_owned(),
                0 => "no restore needs that part".to_owned(),
                _ => format!("it affects {}", damage.backups.iter().join(", ")),
            };
            format!("{}: {}; {effect}", damage.object, damage.fault)
        };
        let wal = (verified.wal_pieces > 0)
            .then(|| format!(" and {} pieces of WAL", verified.wal_pieces));
        let summary = format!(
            "Checked {} backups{}, reading {}: {} damaged objects",
            verified.backups,
            wal.unwrap_or_default(),
            ByteSize(verified.read_bytes),
            verified.damaged.len()
        );
        let failure = verified.damaged.first().map(|first| {
            let message = format!(
                "{} objects are damaged ({}). Put them back from a copy of the bucket, or take a new \
                 backup, which will not build on them",
                verified.damaged.len(),
                describe(first)
            );
            Failure::permanent("ObjectDamaged", message)
        });
        let text = verified
            .damaged
            .iter()
            .map(describe)
            .chain([summary])
            .join("\n");
        Ok(Answer {
            failure,
            ..Answer::new(text, &verified)
        })
    }
}
