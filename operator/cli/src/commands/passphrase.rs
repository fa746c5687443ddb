//! `pgthaw passphrase`

use crate::{
    arguments::{RepositoryArgs, passphrase},
    failure::Failure,
    report::Answer,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let new = passphrase("PGTHAW_NEW_PASSPHRASE")?;
        let new = new.ok_or(Failure::permanent(
            "NoPassphrase",
            "give the new passphrase in PGTHAW_NEW_PASSPHRASE",
        ))?;
        let (repository, _) = self.repository.open_to_write().await?;
        if !repository.is_encrypted() {
            let message = "the repository is not encrypted; start an encrypted one at a new URL";
            return Err(Failure::permanent("NotEncrypted", message));
        }
        repository.change_passphrase(&new).await?;
        Ok(Answer::new(
            "The passphrase has been changed".to_owned(),
            &serde_json::json!({"changed": true}),
        ))
    }
}
