//! Gives a backup the source's hot set, by the best means there is. None of them can fail it.

use jiff::{SignedDuration, Timestamp};
use pgthaw_hibernator::{Capture, Glance, Origin, Summary};
use pgthaw_postgres::{DataPath, Dsn, SystemId};
use pgthaw_repository::HotSetRef;

use crate::{Error, Ingest, Result};

/// The sidecar and autoprewarm both save far more often than this.
const FRESH: SignedDuration = SignedDuration::from_hours(1);

/// Watches the server's files go by, for lists that were saved in its data directory.
#[derive(Default)]
pub struct SavedLists {
    passing: Option<Glance>,
    found: Vec<Summary>,
}

impl SavedLists {
    pub fn begin(&mut self, path: &DataPath, modified: Option<Timestamp>) {
        let is_it = |origin: &Origin| origin.file_name().as_bytes() == path.as_bytes();
        let origin = [Origin::Sidecar, Origin::Autoprewarm]
            .into_iter()
            .find(is_it);
        self.passing = origin.map(|origin| Glance::new(origin, modified));
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.passing
            .iter_mut()
            .for_each(|glance| glance.feed(bytes));
    }

    pub fn end(&mut self) {
        let is_fresh =
            |list: &Summary| Timestamp::now().duration_since(list.captured_at).abs() <= FRESH;
        self.found.extend(
            self.passing
                .take()
                .and_then(|glance| glance.summary())
                .filter(is_fresh),
        );
    }
}

/// The hot set, which is then among the files of `ingest`, or else how to get one.
pub async fn add(
    source: &Dsn,
    system_id: SystemId,
    saved: SavedLists,
    ingest: &mut Ingest,
) -> Result<Result<HotSetRef, String>> {
    let saved = saved.found.into_iter().min_by_key(|list| list.origin);
    let captured = match (Capture::installed(source).await, saved) {
        (Ok(capture), Some(saved)) if capture.is_a_burden() => Ok(saved),
        (Ok(capture), _) => store(capture, system_id, ingest).await,
        (Err(cause), _) => Err(cause.into()),
    };
    let best = match captured {
        Err(Error::Hibernator(cause)) => saved.ok_or_else(|| advice(cause)),
        captured => Ok(captured?),
    };
    Ok(best.map(|list| HotSetRef {
        origin: list.origin.name().to_owned(),
        pages: list.pages,
        captured_at: list.captured_at,
    }))
}

async fn store(capture: Capture, system_id: SystemId, ingest: &mut Ingest) -> Result<Summary> {
    let (origin, captured_at) = (Origin::Buffercache, Timestamp::now());
    ingest
        .begin(DataPath::new(origin.file_name())?, None)
        .await?;
    let pages = capture
        .stream(system_id, async |bytes| ingest.write(&bytes).await)
        .await;
    ingest.end();
    Ok(Summary {
        origin,
        pages: pages?,
        captured_at,
    })
}

fn advice(cause: pgthaw_hibernator::Error) -> String {
    use pgthaw_hibernator::Error::{CannotCapture, Postgres};
    let run = |statement: &str| format!("as a superuser on the primary, run: {statement}");
    match cause {
        CannotCapture { statement } => run(&statement),
        Postgres(error) if error.code() == Some("28000") => format!(
            "let the role connect to a database too, in pg_hba.conf; then, {}",
            run("CREATE EXTENSION pg_buffercache;")
        ),
        other => other.to_string(),
    }
}
