//! `pgthaw pin` and `pgthaw unpin`

use pgthaw_repository::BackupId;

use crate::{arguments::RepositoryArgs, failure::Failure, report::Answer};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    /// The backup
    #[arg(long, value_name = "ID")]
    backup: BackupId,
}

impl Args {
    pub async fn run(self, pinned: bool) -> Result<Answer, Failure> {
        let (repository, _) = self.repository.open_to_write().await?;
        repository
            .update(|catalog| catalog.get_mut(&self.backup).map(|it| it.pinned = pinned))
            .await?;
        let text = format!(
            "Backup {} is {}pinned",
            self.backup,
            if pinned { "" } else { "not " }
        );
        Ok(Answer::new(
            text,
            &serde_json::json!({"backup": self.backup, "pinned": pinned}),
        ))
    }
}
