//! `pgthaw backup`

use std::time::Instant;

use bytesize::ByteSize;
use pgthaw_engine::{Progress, backup};
use serde::Serialize;

use super::list::Entry;
use crate::{
    arguments::{JobsArgs, RepositoryArgs, SourceArgs},
    console::Console,
    failure::Failure,
    report::Answer,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: RepositoryArgs,

    #[command(flatten)]
    source: SourceArgs,

    /// Store every page, sharing none with earlier backups
    #[arg(long)]
    full: bool,

    /// Keep a backup whose pages fail their checksums at the source, marked as damaged
    #[arg(long)]
    keep_damaged: bool,

    /// Keep this backup from any expiry
    #[arg(long)]
    pin: bool,

    /// Any text. If a backup was made with the same text, return that one and take no other
    #[arg(long, value_name = "TOKEN")]
    request_id: Option<String>,

    #[command(flatten)]
    jobs: JobsArgs,
}

#[derive(Serialize)]
struct Taken {
    #[serde(flatten)]
    backup: Entry,
    seconds: f64,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let began = Instant::now();
        let options = backup::Options {
            source: self.source.dsn()?,
            full: self.full,
            new_cluster: self.source.new_cluster,
            keep_damaged: self.keep_damaged,
            pin: self.pin,
            request_id: self.request_id,
            resources: self.jobs.resources(),
        };
        let (store, progress) = (self.repository.store_to_create()?, Progress::default());
        let manifest = console
            .following(&progress, backup::run(store, &options, &progress))
            .await?;
        let seconds = began.elapsed().as_secs_f64();

        let kind = manifest
            .parent
            .as_ref()
            .map_or("Full backup".to_owned(), |parent| {
                format!("Incremental backup on {parent}")
            });
        let (size, stored) = (
            ByteSize(manifest.size_bytes()),
            ByteSize(manifest.stored_bytes),
        );
        let mut lines = vec![format!(
            "{kind}: {size}, stored as {stored}, in {seconds:.1} s"
        )];
        if !manifest.is_sound() {
            lines.push(format!(
                "Marked as damaged: pages fail their checksums in {}",
                manifest.checksum_failures.join(", ")
            ));
        }
        let entry = Entry::from(&manifest);
        lines.extend(entry.hot_set.iter().map(|set| format!("Hot set: {set}")));
        lines.extend(
            manifest
                .hot_set_advice
                .iter()
                .map(|advice| format!("No hot set, so a copy will start cold; {advice}")),
        );
        lines.push(manifest.id.to_string());
        Ok(Answer::new(
            lines.join("\n"),
            &Taken {
                backup: entry,
                seconds,
            },
        ))
    }
}
