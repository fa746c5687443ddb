//! Proves a backup: restores it, starts PostgreSQL on it, and has that check it.

mod checks;
mod server;

use std::{fs, path::PathBuf, time::Instant};

use pgthaw_repository::{BackupId, Repository};
use serde::Serialize;

use self::server::Server;
use crate::{
    Error, Progress, Resources, Result,
    restore::{self, Destination, Plan},
};

pub struct Options {
    /// It must be empty or absent.
    pub data_dir: PathBuf,
    /// The server's program. Without one, another container runs it.
    pub postgres: Option<PathBuf>,
    pub superuser: String,
    pub query: Option<String>,
    pub database: String,
    pub resources: Resources,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drilled {
    pub backup: BackupId,
    pub seconds_to_recover: f64,
    pub relations: usize,
}

/// Why a backup is no good.
type Finding = Box<dyn std::error::Error>;

pub async fn run(
    repository: &Repository,
    plan: &Plan,
    options: &Options,
    progress: &Progress,
) -> Result<Drilled> {
    let began = Instant::now();
    let restoring = restore::Options {
        destination: Destination {
            data_dir: options.data_dir.clone(),
            ..Default::default()
        },
        overwrite: None,
        sync: true,
        prewarm: false,
        request_id: None,
        resources: options.resources,
    };
    let data_dir = restore::run(repository, plan, &restoring, progress)
        .await?
        .data_directory;
    let backup = plan.backup.id.clone();
    let tried = async {
        let mut server = Server::start(
            &data_dir,
            plan.backup.cluster.major,
            options.postgres.as_deref(),
        )?;
        let checked = async {
            let address = server.address().await?;
            let seconds_to_recover = began.elapsed().as_secs_f64();
            let relations = checks::run(&address, &plan.backup, options).await?;
            Ok::<_, Finding>(Drilled {
                backup: backup.clone(),
                seconds_to_recover,
                relations,
            })
        };
        let checked = checked.await;
        server.stop().await;
        checked
    };
    let outcome = tried.await.map_err(|why| Error::DrillFailed {
        backup: backup.clone(),
        why: why.to_string(),
    });
    // A volume may outlive its pod. A server in another container may still be adding files.
    let remove = || fs::remove_dir_all(&data_dir);
    if let Err(error) = remove().or_else(|_| remove()) {
        tracing::warn!("cannot remove {}: {error}", data_dir.display());
    }
    outcome
}
