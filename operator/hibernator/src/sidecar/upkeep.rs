//! Keeps the saved list current, and a standby's buffers like its primary's.

use std::time::{Duration, Instant};

use pgthaw_postgres::{Dsn, SystemId};

use crate::{
    Capture, DataDirectory, Origin, Result,
    directory::Draft,
    hot_set::capacity,
    session::{Facts, allocated, first_session},
    warm::Warmer,
};

/// Even an unchanged list is saved this often, so that backups take it as fresh.
const REFRESH: Duration = Duration::from_secs(900);

#[derive(Default)]
pub(super) struct Saver {
    /// When the list was last saved, and how many pages the server had read in by then.
    last: Option<(Instant, u64)>,
}

impl Saver {
    /// Returns the number of pages, if it saved a list.
    pub async fn save(&mut self, directory: &DataDirectory, server: &Dsn) -> Result<Option<u64>> {
        let mut connection = first_session(server).await?;
        let allocated = allocated(&mut connection).await?;
        // A capture writes a little WAL, which an idle server is spared.
        if self
            .last
            .is_some_and(|(at, before)| before == allocated && at.elapsed() < REFRESH)
        {
            return Ok(None);
        }
        let facts = Facts::of(&mut connection).await?;
        drop(connection);
        let (draft, pages) = match capture(directory, server).await {
            // Autoprewarm keeps a list of its own.
            Err(crate::Error::CannotCapture { .. }) if facts.runs_autoprewarm => {
                return Ok(None);
            }
            captured => captured?,
        };
        // A list that was never loaded is better than a cache that has yet to fill.
        if self.last.is_none() && directory.file(Origin::Sidecar).exists() {
            let unused = directory.fresh_list().map_or(0, |list| list.pages());
            if pages < unused.min(capacity(facts.buffers)) / 10 * 9 {
                return Ok(None);
            }
        }
        draft.keep_as(&directory.file(Origin::Sidecar))?;
        self.last = Some((Instant::now(), allocated));
        Ok(Some(pages))
    }
}

async fn capture(directory: &DataDirectory, server: &Dsn) -> Result<(Draft, u64)> {
    let system_id = SystemId::of_directory(&directory.path)?;
    let capture = Capture::by_any_means(server).await?;
    let mut draft = directory.draft()?;
    let pages = capture
        .stream(system_id, async |bytes| draft.write(&bytes))
        .await?;
    Ok((draft, pages))
}

/// Loads the primary's hot set into a standby. On a primary it does nothing.
pub(super) async fn follow(warmer: &Warmer<'_>) -> Result<()> {
    let query = "SELECT current_setting('primary_conninfo') WHERE pg_is_in_recovery()";
    let row = first_session(warmer.server)
        .await?
        .query(query)
        .await?
        .next()
        .await?;
    let Some(row) = row else { return Ok(()) };
    // The standby's own libpq finds its credentials there too.
    let credentials = |name: &str| {
        let is_one = name == "HOME" || name.starts_with("PGPASS") || name.starts_with("PGSSL");
        std::env::var(name).ok().filter(|_| is_one)
    };
    let primary = Dsn::parse_with_env(&row.parse::<String>(0)?, credentials)?;
    let (draft, _) = capture(warmer.directory, &primary).await?;
    warmer.at_any_time(&draft.open()?).await.map(drop)
}
