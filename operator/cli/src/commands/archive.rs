//! `pgthaw archive`

use std::time::Duration;

use clap::builder::BoolishValueParser;
use pgthaw_engine::archive::{self, Options};
use pgthaw_postgres::SlotName;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    arguments::{RepositoryArgs, SourceArgs, duration},
    console::Console,
    failure::{self, Failure},
    report::Answer,
};

/// How long a stop waits for the store. The slot keeps what was not stored.
const LAST_UPLOAD: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    #[command(flatten)]
    source: SourceArgs,

    /// The replication slot, which is created if it is absent [default: named after the repository]
    #[arg(long, value_name = "NAME")]
    slot: Option<SlotName>,

    /// How long a commit may take to reach the repository
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s")]
    max_delay: Duration,

    /// Accept a source with no max_slot_wal_keep_size, whose disk fills while the archiver is down
    #[arg(long, env = "PGTHAW_ACCEPT_UNBOUNDED_SLOT", value_parser = BoolishValueParser::new())]
    accept_unbounded_slot: bool,

    /// Archive nothing: drop the slot, so that the source stops keeping WAL for it
    #[arg(long)]
    drop_slot: bool,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let source = self.source.dsn()?;
        if self.drop_slot {
            let (slot, existed) =
                archive::drop_slot(|| self.repository.store(), &source, self.slot).await?;
            let text = format!(
                "{} slot {slot}",
                if existed { "Dropped" } else { "There is no" }
            );
            return Ok(Answer::new(
                text,
                &json!({"slot": slot.to_string(), "dropped": existed}),
            ));
        }
        let options = Options {
            source,
            slot: self.slot,
            max_delay: self.max_delay,
            accept_unbounded_slot: self.accept_unbounded_slot,
            new_cluster: self.source.new_cluster,
        };
        let (stop, stopping) = watch::channel(false);
        let open = || self.repository.store_to_create();
        let interrupted = async {
            let failure = failure::interrupted().await;
            stop.send_replace(true);
            tokio::time::sleep(LAST_UPLOAD).await;
            failure
        };
        tokio::select! {
            stopped = archive::run(open, &options, stopping, |status| console.inform("archive", status)) => stopped?,
            failure = interrupted => return Err(failure),
        }
        Ok(Answer::new(String::new(), &json!({})))
    }

    pub fn runs_until_stopped(&self) -> bool {
        !self.drop_slot
    }
}
