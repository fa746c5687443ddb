//! Loads a hot set into a running server's buffers.

mod read_ahead;
mod sql;
mod tuner;

use std::time::{Duration, Instant};

use pgthaw_postgres::{Connection, Dsn, Postmaster, SystemId};
use serde::Serialize;
use tokio::time::sleep;

pub use self::tuner::Tuner;
use self::{
    read_ahead::{Files, ReadAhead},
    sql::Loader,
};
use crate::{
    DataDirectory, Error, HotSet, Result, autoprewarm,
    hot_set::capacity,
    session::{Facts, allocated, databases, first_session, session},
};

const POLL: Duration = Duration::from_millis(25);
/// Autoprewarm has no worker for a moment between two databases.
const QUIET: Duration = Duration::from_millis(150);
/// What autoprewarm needs, for each page, to read and sort its list before the first worker starts.
const SORTING: Duration = Duration::from_micros(2);
/// Autoprewarm takes cached pages faster than this, so reads at this pace never leave it behind.
const CACHED_PAGE: Duration = Duration::from_micros(30);

const STATISTICS_LAG: Duration = Duration::from_secs(15);

/// It needs no extension: few of its pages are ever hot.
const TEMPLATE: &str = "template1";
const LAYOUT: &str = "SELECT system_identifier, current_setting('server_version_num')::int / 10000,
    current_setting('block_size'), (SELECT setting FROM pg_settings WHERE name = 'segment_size')
    FROM pg_control_system()";
const WORKERS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'autoprewarm worker'";

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Warmed {
    pub listed_pages: u64,
    /// The coldest, which the server has no room for.
    pub trimmed_pages: u64,
    pub loaded_pages: u64,
    /// Of relations that were dropped, rewritten or shortened, or that could not be read.
    pub skipped_pages: u64,
    /// Whether the server's own worker loaded them.
    pub by_autoprewarm: bool,
    pub seconds: f64,
}

pub struct Warmer<'a> {
    pub directory: &'a DataDirectory,
    pub server: &'a Dsn,
    /// Whether a memory limit would evict pages that are read long before they are loaded.
    pub confined: bool,
}

impl Warmer<'_> {
    /// Loads the list that the server was started with, once it has recovered.
    pub async fn after_start(&self, list: &HotSet, report: impl Fn(Warmed)) -> Result<Warmed> {
        let mut connection = first_session(self.server).await?;
        let recovering = "SELECT CASE WHEN pg_is_in_recovery() THEN (NOT pg_is_wal_replay_paused())::int ELSE 0 END";
        // A restored primary answers queries before it can create a function.
        while !self.directory.is_standby()
            && connection.query_one(recovering).await?.parse::<u8>(0)? > 0
        {
            sleep(POLL).await;
        }
        let placed = self
            .directory
            .placed_pages()
            .filter(|_| self.directory.is_standby());
        self.warm(connection, list, placed, report).await
    }

    /// Loads any list, through SQL.
    pub(crate) async fn at_any_time(&self, list: &HotSet) -> Result<Warmed> {
        self.warm(first_session(self.server).await?, list, None, drop)
            .await
    }

    async fn warm(
        &self,
        mut connection: Connection,
        list: &HotSet,
        placed: Option<u64>,
        report: impl Fn(Warmed),
    ) -> Result<Warmed> {
        let began = Instant::now();
        let facts = Facts::of(&mut connection).await?;
        let layout = connection.query_one(LAYOUT).await?;
        let is_elsewhere = facts.is_superuser && !self.is_this_server(&mut connection).await?;
        if is_elsewhere || SystemId(layout.parse::<i64>(0)? as u64) != list.header.system_id {
            return Err(Error::OtherServer(self.directory.path.clone()));
        }
        let files = Files {
            data_dir: self.directory.path.clone(),
            major: layout.parse(1)?,
            block_bytes: layout.parse(2)?,
            segment_blocks: layout.parse(3)?,
        };
        let databases = databases(&mut connection).await?;
        let by_autoprewarm = placed.is_some()
            && facts.runs_autoprewarm
            && !self.all_have_extension(&databases).await;
        let mut limit = capacity(facts.buffers).min(list.pages());
        if by_autoprewarm {
            limit = autoprewarm::limit(limit).min(placed.unwrap_or(0) + autoprewarm::MOST_LEFT_OUT);
        }
        let mut warmed = Warmed {
            listed_pages: list.pages(),
            trimmed_pages: list.pages() - limit,
            by_autoprewarm,
            ..Default::default()
        };
        let count = |loaded: u64, of: u32| {
            warmed.loaded_pages += loaded;
            warmed.skipped_pages += u64::from(of).saturating_sub(loaded);
            warmed.seconds = began.elapsed().as_secs_f64();
            report(warmed);
        };
        let reads = ReadAhead::start(files, list.hottest(limit));
        if by_autoprewarm {
            self.lead_autoprewarm(connection, reads, SORTING * limit as u32, count)
                .await?;
        } else {
            drop(connection);
            self.load(&databases, reads, count).await?;
        }
        warmed.seconds = began.elapsed().as_secs_f64();
        Ok(warmed)
    }

    /// A primary and its copies have the same system identifier, but each its own pid file.
    async fn is_this_server(&self, connection: &mut Connection) -> Result<bool> {
        let theirs: String = connection
            .query_one("SELECT pg_read_file('postmaster.pid')")
            .await?
            .parse(0)?;
        let ours = std::fs::read_to_string(self.directory.path.join(Postmaster::FILE_NAME));
        Ok(ours.is_ok_and(|ours| ours.lines().take(7).eq(theirs.lines().take(7))))
    }

    /// If so, loading through SQL works on a standby too, and can be counted.
    async fn all_have_extension(&self, databases: &[(u32, String)]) -> bool {
        for (_, name) in databases.iter().filter(|(_, name)| name != TEMPLATE) {
            let look = async { sql::installed(&mut session(self.server, Some(name)).await?).await };
            if !matches!(look.await, Ok(Some(_))) {
                return false;
            }
        }
        true
    }

    /// What fails in one relation or database is skipped. It is an error only if all fails.
    async fn load(
        &self,
        databases: &[(u32, String)],
        mut reads: ReadAhead,
        mut count: impl FnMut(u64, u32),
    ) -> Result<()> {
        let (mut current, mut loader) = (None, None);
        let (mut first_error, mut any_loaded, mut failed) = (None, false, None);
        let mut skip = |error: Error| {
            if matches!(&error, Error::Postgres(error) if error.is_disconnection()) {
                return Err(error);
            }
            tracing::warn!("skipping some pages: {error}");
            first_error.get_or_insert(error);
            Ok(())
        };
        while let Some(batch) = reads.batches.recv().await {
            let database = match batch.relation.database {
                0 => databases
                    .iter()
                    .find(|(_, name)| name == "postgres")
                    .or(databases.first()),
                oid => databases.iter().find(|database| database.0 == oid),
            };
            if database != current {
                (current, loader) = (database, None);
                if let Some((_, name)) = database {
                    match Loader::open(self.server, name).await {
                        Ok(opened) => loader = Some(opened),
                        Err(Error::NoRoute) if name == TEMPLATE => {}
                        Err(error) => skip(error)?,
                    }
                }
            }
            let mut loaded = 0;
            // A locked relation would otherwise be waited for once for each of its batches.
            if let Some(loader) = loader.as_mut().filter(|_| failed != Some(batch.relation)) {
                match loader.load(&batch).await {
                    Ok(pages) => loaded = pages,
                    Err(error) => {
                        failed = Some(batch.relation);
                        skip(error)?;
                    }
                }
            }
            any_loaded |= loaded > 0;
            count(loaded, batch.pages());
        }
        first_error.filter(|_| !any_loaded).map_or(Ok(()), Err)
    }

    /// Reads ahead of the server's own worker, until that has finished.
    async fn lead_autoprewarm(
        &self,
        mut connection: Connection,
        mut reads: ReadAhead,
        sorting: Duration,
        mut count: impl FnMut(u64, u32),
    ) -> Result<()> {
        let (working, mut is_working) = tokio::sync::watch::channel(false);
        let watch = async move {
            let mut deadline = Instant::now() + sorting + 2 * QUIET;
            while Instant::now() < deadline {
                if connection.query_one(WORKERS).await?.parse::<u32>(0)? > 0 {
                    working.send_replace(true);
                    deadline = Instant::now() + QUIET;
                }
                sleep(POLL).await;
            }
            Ok::<_, Error>(connection)
        };
        let mut present = 0;
        let lead = async {
            let _ = is_working.wait_for(|working| *working).await;
            let mut due = Instant::now();
            while let Some(batch) = reads.batches.recv().await {
                count(batch.present.into(), batch.pages());
                present += u64::from(batch.present);
                if is_working.has_changed().is_err() {
                    reads.stop_reading();
                } else if self.confined {
                    due = (due + CACHED_PAGE * batch.present).max(Instant::now() - POLL);
                    tokio::time::sleep_until(due.into()).await;
                }
            }
            Ok(())
        };
        let (mut connection, ()) = tokio::try_join!(watch, lead)?;
        // Autoprewarm reports only to the log, but every page that it loads takes a buffer.
        let deadline = Instant::now() + STATISTICS_LAG;
        while allocated(&mut connection).await? < present / 2 {
            if Instant::now() > deadline {
                return Err(Error::AutoprewarmFellShort);
            }
            sleep(POLL).await;
        }
        Ok(())
    }
}
