//! `pgthaw drill`

use std::path::PathBuf;

use pgthaw_engine::{
    Progress, drill,
    restore::{Plan, Target},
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

    /// A directory to restore into, which must be empty or absent, and is removed afterwards
    #[arg(long, value_name = "DIR")]
    to: PathBuf,

    /// The backup to try [default: the newest]
    #[arg(long, value_name = "ID")]
    backup: Option<BackupId>,

    /// The server's program, of the backup's major version
    #[arg(
        long,
        value_name = "FILE",
        required_unless_present = "started_elsewhere"
    )]
    postgres: Option<PathBuf>,

    /// Leave the server to another container, as the operator's Jobs do
    #[arg(long, hide = true, conflicts_with = "postgres")]
    started_elsewhere: bool,

    /// A superuser of the cluster. It needs no password
    #[arg(long, value_name = "ROLE", default_value = "postgres")]
    superuser: String,

    /// A read-only query whose first value must be there, and be neither false nor null
    #[arg(long, value_name = "SQL")]
    query: Option<String>,

    /// The query's database
    #[arg(long, value_name = "NAME", default_value = "postgres")]
    database: String,

    #[command(flatten)]
    jobs: JobsArgs,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let (repository, plan) = Plan::make(
            self.repository.store()?,
            self.backup.as_ref(),
            Target::EndOfBackup,
        )
        .await?;
        let options = drill::Options {
            data_dir: self.to,
            postgres: self.postgres,
            superuser: self.superuser,
            query: self.query,
            database: self.database,
            resources: self.jobs.resources(),
        };
        let progress = Progress::default();
        let drilled = console
            .following(
                &progress,
                drill::run(&repository, &plan, &options, &progress),
            )
            .await?;
        let text = format!(
            "Backup {} recovered in {:.1} s, and its {} tables and indexes are sound",
            drilled.backup, drilled.seconds_to_recover, drilled.relations
        );
        Ok(Answer::new(text, &drilled))
    }
}
