//! Runs beside a server for all its life: warms it after each start, and saves its hot set.
//!
//! No failure ends it, since its pod would then turn unready. It keeps no connection open between
//! tasks, since a smart shutdown would wait for one.

mod discover;
mod status;
mod upkeep;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use pgthaw_postgres::{Dsn, Postmaster, PostmasterState};
use tokio::{sync::watch, time::sleep};

use self::{
    discover::data_directory,
    status::{Phase, Status},
    upkeep::Saver,
};
use crate::{DataDirectory, Error, Origin, Result, warm::Warmer};

const POLL_WHILE_DOWN: Duration = Duration::from_millis(20);
const POLL_WHILE_UP: Duration = Duration::from_millis(200);
const SETTLING: Duration = Duration::from_secs(10);
/// Upkeep takes at most one part in this many of the time, unless that means a very long pause.
const DUTY_CYCLE: u32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(1800);

pub struct Options {
    /// `None` looks where the official image keeps it.
    pub data_dir: Option<PathBuf>,
    pub max_age: Duration,
    /// A connection string. What it leaves out is found.
    pub server: Option<String>,
    /// In pages. `None` takes it from the configuration files.
    pub shared_buffers: Option<u64>,
    /// How long traffic is kept out. The server's own recovery does not count.
    pub deadline: Duration,
    pub interval: Duration,
    pub follow: bool,
    pub port: u16,
    /// Remembers readiness across restarts of the sidecar.
    pub ready_file: Option<PathBuf>,
    pub confined: bool,
}

impl Options {
    /// Looked for each time, since the server may have yet to create it.
    fn directory(&self) -> DataDirectory {
        DataDirectory {
            path: self.data_dir.clone().unwrap_or_else(data_directory),
            max_age: self.max_age,
        }
    }

    /// Puts autoprewarm's list in place, or takes a stale one away.
    pub fn before_start(&self) {
        let directory = self.directory();
        let buffers = self
            .shared_buffers
            .unwrap_or_else(|| directory.configured_buffers());
        match directory.before_start(buffers) {
            Ok(pages) => tracing::debug!(pages, "ready for the server to start"),
            Err(error) => tracing::debug!("no list for the server to start with: {error}"),
        }
    }
}

pub async fn run(options: Options) -> ! {
    let ready = options
        .ready_file
        .as_ref()
        .is_some_and(|file| file.exists());
    let (status, reader) = watch::channel(Status {
        ready,
        ..Default::default()
    });
    let port = options.port;
    tokio::spawn(async move {
        while let Err(error) = status::serve(port, reader.clone()).await {
            tracing::error!("cannot listen on port {port}: {error}; choose another");
            sleep(Duration::from_secs(5)).await;
        }
    });
    let sidecar = Sidecar { options, status };
    tokio::join!(sidecar.keep_deadline(), sidecar.attend()).1
}

struct Sidecar {
    options: Options,
    status: watch::Sender<Status>,
}

impl Sidecar {
    fn let_traffic_in(&self) {
        if self
            .status
            .send_if_modified(|status| !std::mem::replace(&mut status.ready, true))
            && let Some(file) = &self.options.ready_file
            && let Err(error) = std::fs::write(file, "")
        {
            tracing::warn!("cannot write {}: {error}", file.display());
        }
    }

    fn give_up(&self, cause: &Error) {
        tracing::warn!(reason = cause.reason(), "the server is left cold: {cause}");
        self.status.send_modify(|status| {
            (status.phase, status.cold_because) = (Phase::Cold, Some(cause.to_string()));
        });
        self.let_traffic_in();
    }

    fn enter(&self, phase: Phase) {
        self.status.send_modify(|status| status.phase = phase);
    }

    async fn keep_deadline(&self) {
        let mut left = self.options.deadline;
        while !self.status.borrow().ready && !left.is_zero() {
            let began = Instant::now();
            sleep(POLL_WHILE_UP.min(left)).await;
            if self.status.borrow().phase != Phase::Recovering {
                left = left.saturating_sub(began.elapsed());
            }
        }
        if !self.status.borrow().ready {
            tracing::info!(
                "letting traffic in before the server is warm, as the deadline has come"
            );
            self.let_traffic_in();
        }
    }

    fn postmaster(&self) -> Option<Postmaster> {
        Postmaster::of_directory(&self.options.directory().path)
    }

    async fn attend(&self) -> ! {
        if let Err(cause) = self.options.directory().fresh_list() {
            self.give_up(&cause);
        }
        loop {
            let postmaster = self.await_server().await;
            let stopped = async {
                while self.postmaster().as_ref() == Some(&postmaster) {
                    sleep(POLL_WHILE_UP).await;
                }
            };
            tokio::select! {
                () = stopped => self.enter(Phase::WaitingForServer),
                never = self.serve(&postmaster) => never,
            }
        }
    }

    async fn await_server(&self) -> Postmaster {
        let mut placed = false;
        loop {
            match self.postmaster() {
                Some(found) if found.state == PostmasterState::Open => return found,
                Some(found) if found.state == PostmasterState::Starting => {
                    self.enter(Phase::Recovering)
                }
                Some(_) => self.enter(Phase::WaitingForServer),
                // On its way down the server has saved a list, however cold it was.
                None if !std::mem::replace(&mut placed, true) => self.options.before_start(),
                None if self.status.borrow().phase == Phase::Recovering => {
                    self.enter(Phase::WaitingForServer)
                }
                None => {}
            }
            sleep(POLL_WHILE_DOWN).await;
        }
    }

    /// One life of the server.
    async fn serve(&self, postmaster: &Postmaster) -> ! {
        let directory = self.options.directory();
        let server: Dsn = match discover::server(self.options.server.as_deref(), postmaster) {
            Ok(server) => server,
            Err(cause) => {
                self.give_up(&cause);
                std::future::pending().await
            }
        };
        let warmer = Warmer {
            directory: &directory,
            server: &server,
            confined: self.options.confined,
        };
        if let Err(cause) = self.warm(&warmer).await {
            self.give_up(&cause);
        }
        let mut saver = Saver::default();
        loop {
            let began = Instant::now();
            let followed = if self.options.follow {
                upkeep::follow(&warmer).await
            } else {
                Ok(())
            };
            let saved = saver.save(&directory, &server).await;
            let pages = *saved.as_ref().unwrap_or(&None);
            let failure = followed.and(saved).err().map(|error| error.to_string());
            self.status.send_modify(|status| {
                if let Some(failure) = failure
                    .as_ref()
                    .filter(|_| failure != status.upkeep_failure)
                {
                    tracing::warn!("cannot keep the hot set current: {failure}");
                }
                status.upkeep_failure = failure;
                if let Some(pages) = pages {
                    (status.saved_at, status.saved_pages) = (Some(Timestamp::now()), pages);
                }
            });
            sleep(
                (began.elapsed() * DUTY_CYCLE)
                    .min(LONGEST_PAUSE)
                    .max(self.options.interval)
                    .max(POLL_WHILE_UP),
            )
            .await;
        }
    }

    async fn warm(&self, warmer: &Warmer<'_>) -> Result<()> {
        let list = warmer.directory.fresh_list()?;
        let report = |warmed| {
            self.status.send_modify(|status| {
                (status.phase, status.warmed, status.cold_because) = (Phase::Warming, warmed, None);
            });
        };
        let warmed = loop {
            match warmer.after_start(&list, report).await {
                // A server that was killed leaves its pid file behind.
                Err(Error::Postgres(error)) if error.is_disconnection() => {
                    self.status.send_modify(|status| {
                        (status.phase, status.cold_because) =
                            (Phase::WaitingForServer, Some(error.to_string()));
                    });
                    sleep(POLL_WHILE_UP).await;
                }
                outcome => break outcome?,
            }
        };
        report(warmed);
        self.enter(Phase::Warm);
        tracing::info!(
            loaded = warmed.loaded_pages,
            skipped = warmed.skipped_pages,
            trimmed = warmed.trimmed_pages,
            "the server is warm after {:.1} s",
            warmed.seconds
        );
        self.let_traffic_in();
        // The first clients have the cores to themselves before the next list is made.
        sleep(SETTLING.min(self.options.interval)).await;
        warmer.directory.remove(Origin::Sidecar)
    }
}
