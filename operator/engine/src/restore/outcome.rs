//! What a restore did, and the receipt that lets a repeated request find that out.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use pgthaw_postgres::{CONTROL_FILE, Lsn, Timeline};
use pgthaw_repository::BackupId;
use serde::{Deserialize, Serialize};

use super::{Replay, durable::write_durably, goal::Stop};
use crate::{Result, error::At};

pub(super) const RECEIPT: &str = "pgthaw.restored";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub backup: BackupId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    pub postgres_major: u32,
    pub data_directory: PathBuf,
    pub size_bytes: u64,
    pub fetched_bytes: u64,
    pub written_bytes: u64,
    /// What the target held already.
    pub reused_bytes: u64,
    pub files: u64,
    pub seconds: f64,
    pub bytes_per_second: u64,
    /// Restored bytes over written bytes.
    pub write_efficiency: f64,
    /// Needed bytes over fetched bytes.
    pub fetch_efficiency: f64,
    /// The inherited settings that were changed to make the copy safe.
    pub neutralised: Vec<String>,
    /// The size of the hot set that was handed on.
    pub hot_set_pages: Option<u64>,
    /// What to know before starting the server.
    pub warnings: Vec<String>,
}

/// The archived WAL that the server replays when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub timeline: Timeline,
    pub lsn: Lsn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<Timestamp>,
    pub wal_bytes: u64,
}

impl From<&Replay> for Recovery {
    fn from(replay: &Replay) -> Self {
        Self {
            timeline: replay.history.timeline(),
            lsn: match replay.stop {
                Some(Stop::Before { lsn, .. }) => lsn,
                _ => replay.range.end,
            },
            last_commit: replay.last_commit,
            wal_bytes: replay.bytes(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Receipt {
    request_id: Option<String>,
    /// Every token that an overwrite of this directory has been given.
    overwrite_tokens: Vec<String>,
    outcome: Outcome,
}

impl Receipt {
    fn read(data_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(data_dir.join(RECEIPT)).ok()?).ok()
    }

    /// Read by themselves, so that they outlive any change to the rest.
    pub fn used_tokens(data_dir: &Path) -> Vec<String> {
        let read = || {
            let mut receipt: serde_json::Value =
                serde_json::from_slice(&fs::read(data_dir.join(RECEIPT)).ok()?).ok()?;
            serde_json::from_value(receipt.get_mut("overwriteTokens")?.take()).ok()
        };
        read().unwrap_or_default()
    }
}

impl Outcome {
    pub(super) fn took(&mut self, elapsed: std::time::Duration) {
        self.seconds = elapsed.as_secs_f64();
        self.bytes_per_second = (self.size_bytes as f64 / self.seconds) as u64;
    }

    /// Returns whether there was anything to record.
    pub(super) fn record(&self, request_id: Option<&str>, token: Option<&str>) -> Result<bool> {
        let path = self.data_directory.join(RECEIPT);
        if request_id.or(token).is_none() && !path.exists() {
            return Ok(false);
        }
        let mut overwrite_tokens = Receipt::used_tokens(&self.data_directory);
        overwrite_tokens.extend(token.map(str::to_owned));
        let receipt = Receipt {
            request_id: request_id.map(str::to_owned),
            overwrite_tokens,
            outcome: self.clone(),
        };
        write_durably(&path, &serde_json::to_vec(&receipt).at("write", &path)?).map(|()| true)
    }

    /// The outcome of this very request, if it has been carried out in `data_dir`.
    pub fn recorded(data_dir: &Path, request_id: &str) -> Option<Self> {
        let receipt =
            Receipt::read(data_dir).filter(|it| it.request_id.as_deref() == Some(request_id))?;
        data_dir
            .join(CONTROL_FILE)
            .exists()
            .then_some(receipt.outcome)
    }
}
