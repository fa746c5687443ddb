//! `pgthaw prewarm`

use std::path::PathBuf;

use pgthaw_engine::{Progress, cgroup_memory_limit};
use pgthaw_hibernator::{
    DataDirectory, Origin,
    warm::{Warmed, Warmer},
};
use pgthaw_postgres::Dsn;
use serde_json::json;

use crate::{arguments::ListArgs, console::Console, failure::Failure, report::Answer};

const PAGE_BYTES: u64 = pgthaw_repository::PAGE_BYTES as u64;

#[derive(clap::Args)]
pub struct Args {
    /// The server's data directory, which holds the hot set
    #[arg(long, value_name = "DIR", env = "PGDATA")]
    data_dir: PathBuf,

    /// The server, for a superuser, as a libpq URI or as key=value pairs
    #[arg(
        long,
        value_name = "DSN",
        env = "PGTHAW_SERVER",
        hide_env_values = true,
        required_unless_present = "before_start"
    )]
    server: Option<String>,

    #[command(flatten)]
    list: ListArgs,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<Answer, Failure> {
        let directory = DataDirectory {
            path: self.data_dir,
            max_age: self.list.max_age,
        };
        // A mistyped path must not pass for a directory without a list.
        pgthaw_postgres::SystemId::of_directory(&directory.path)?;
        let outcome = match self.server.filter(|_| !self.list.before_start) {
            Some(server) => warm(&directory, &Dsn::parse(&server)?, console).await,
            None => place(&directory, self.list.shared_buffers),
        };
        match outcome {
            Err(cause) if cause.is_nothing_to_load() => Ok(Answer::new(
                format!("Nothing to load: {cause}"),
                &json!({"loadedPages": 0, "coldBecause": cause.to_string()}),
            )),
            outcome => Ok(outcome?),
        }
    }
}

fn place(directory: &DataDirectory, buffers: Option<u64>) -> pgthaw_hibernator::Result<Answer> {
    let pages =
        directory.before_start(buffers.unwrap_or_else(|| directory.configured_buffers()))?;
    Ok(Answer::new(
        format!("Listed {pages} pages for autoprewarm"),
        &json!({"listedPages": pages}),
    ))
}

async fn warm(
    directory: &DataDirectory,
    server: &Dsn,
    console: &Console,
) -> pgthaw_hibernator::Result<Answer> {
    let (list, progress) = (directory.fresh_list()?, Progress::default());
    let warmer = Warmer {
        directory,
        server,
        confined: cgroup_memory_limit().is_some(),
    };
    let report = |warmed: Warmed| {
        progress.expect((warmed.listed_pages - warmed.trimmed_pages) * PAGE_BYTES);
        progress
            .advance((warmed.loaded_pages + warmed.skipped_pages) * PAGE_BYTES - progress.done());
    };
    let warmed = console
        .following(&progress, warmer.after_start(&list, report))
        .await?;
    directory.remove(Origin::Sidecar)?;
    directory.remove(Origin::Autoprewarm)?;
    let text = format!(
        "Loaded {} of {} pages in {:.1} s{}; {} no longer exist, and {} do not fit",
        warmed.loaded_pages,
        warmed.listed_pages,
        warmed.seconds,
        if warmed.by_autoprewarm {
            ", ahead of autoprewarm"
        } else {
            ""
        },
        warmed.skipped_pages,
        warmed.trimmed_pages,
    );
    Ok(Answer::new(text, &warmed))
}
