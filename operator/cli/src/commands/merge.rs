//! `pgthaw merge`

use bytesize::ByteSize;
use pgthaw_engine::{
    Progress,
    merge::{self, Merged},
};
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

    /// The backup to merge [default: the newest]
    #[arg(long, value_name = "ID")]
    backup: Option<BackupId>,

    #[command(flatten)]
    jobs: JobsArgs,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let (repository, catalog) = self.repository.open_to_write().await?;
        let (backup, progress) = (catalog.choose(self.backup.as_ref())?, Progress::default());
        let merging = merge::run(
            &repository,
            &catalog,
            backup,
            self.jobs.resources(),
            &progress,
        );
        let merged = console.following(&progress, merging).await?;
        Ok(Answer::new(describe(&merged), &merged))
    }
}

pub fn describe(merged: &Merged) -> String {
    format!(
        "Merged backup {}, writing {}: fetch efficiency {:.0} %, from {:.0} %",
        merged.backup,
        ByteSize(merged.written_bytes),
        100.0 * merged.fetch_efficiency,
        100.0 * merged.fetch_efficiency_before
    )
}
