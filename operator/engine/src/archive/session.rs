//! Archives over one connection, until that or its timeline ends.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use pgthaw_postgres::{
    Acknowledger, History, Limits, Lsn, Replication, Server, Timeline, WalEvent, WalStream,
};
use pgthaw_repository::{Catalog, Cluster, Reel, Repository, RunId, Tip};
use tokio::{
    sync::{mpsc, watch},
    time::{interval, sleep, timeout},
};

use super::{
    Options, Status,
    recorder::{Recorder, Upload},
    slot::Slot,
    start::{self, Start},
    stopped,
};
use crate::{Error, Result, lineage, survey::Survey};

const CONTROL_INTERVAL: Duration = Duration::from_secs(1);
const CONTROL_PATIENCE: Duration = Duration::from_secs(30);
/// A stopping server ends its idle sessions first, and then streams its last WAL.
const DRAIN: Duration = Duration::from_secs(5);
const LEAST_FLUSH_MARGIN: SignedDuration = SignedDuration::from_secs(1);

pub(super) struct Session<'a> {
    pub repository: &'a Repository,
    pub options: &'a Options,
    pub status: &'a RefCell<Status>,
    pub stop: &'a watch::Receiver<bool>,
}

/// The source, beside its stream.
struct Source {
    control: Replication,
    slot: Slot,
    history: History,
}

/// What the parts of a running session tell each other.
#[derive(Default)]
struct Notes {
    /// The server's clock, from a keepalive.
    clock: Cell<Option<Timestamp>>,
    /// At that time the server's WAL went no further than this.
    coverage: Cell<Option<(Lsn, Timestamp)>>,
    /// The start of the last stored record, which the next session reads again.
    stored: Cell<Option<Lsn>>,
}

impl Session<'_> {
    /// `Some` if it was told to stop.
    pub async fn run(&self) -> Result<Option<()>> {
        let (mut source, catalog, survey) = tokio::select! {
            prepared = self.prepare() => prepared?,
            () = stopped(self.stop) => return Ok(Some(())),
        };
        // After the survey, which another archiver may have added to.
        let (_, flush_lsn) = source.control.position().await?;
        let server = Server {
            flush_lsn,
            ..source.control.server().clone()
        };
        let cluster = Cluster::from(&server);
        let rewound_at = survey.rewound_at(cluster);
        let resumption = start::resumption(&survey.line(cluster, &source.history, rewound_at));
        let after_backup = start::after_backup(&catalog.backups, &server, &source.history)
            .filter(|start| resumption.is_none_or(|archived| archived.lsn < start.lsn));
        let present = Start::now(&server);
        for start in resumption.into_iter().chain(after_backup).chain([present]) {
            let outcome = match (start.lsn > server.flush_lsn, server.in_recovery) {
                (true, true) => Err(Error::ArchiverInterrupted(
                    "the source is a standby that is behind the archive",
                )),
                (true, false) => Err(Error::Rewound),
                (false, _) => self.archive(&mut source, start, rewound_at).await,
            };
            match outcome {
                Err(Error::Postgres(pgthaw_postgres::Error::WalRemoved { lsn, .. }))
                    if lsn == start.stream_from() =>
                {
                    tracing::warn!("the source has removed its WAL at {lsn}, which leaves a gap");
                }
                // A backup may have been taken since.
                Err(error @ Error::Unlogged) => {
                    tracing::warn!("{error}");
                }
                Err(error @ Error::Rewound) => {
                    tracing::warn!("{error}");
                    break;
                }
                outcome => return outcome,
            }
        }
        let anew = Start {
            continues: false,
            ..present
        };
        self.archive(&mut source, anew, Some(Timestamp::now()))
            .await
    }

    async fn prepare(&self) -> Result<(Source, Catalog, Survey)> {
        let catalog = self.repository.catalog().await?;
        let mut control = Replication::connect(&self.options.source).await?;
        lineage::admit(
            &catalog,
            control.server().system_id,
            self.options.new_cluster,
        )?;
        let slot = Slot::prepare(&mut control, &catalog, self.options).await?;
        let history = control.history(control.server().timeline).await?;
        let survey = Survey::take(self.repository, &catalog).await?;
        Ok((
            Source {
                control,
                slot,
                history,
            },
            catalog,
            survey,
        ))
    }

    async fn archive(
        &self,
        source: &mut Source,
        start: Start,
        rewound_at: Option<Timestamp>,
    ) -> Result<Option<()>> {
        let timeline = source.history.timeline_at(start.stream_from());
        let reel = Reel {
            id: RunId::generate(),
            cluster: source.control.server().into(),
            wal_page_size: source.control.server().wal_block_size,
            history: source.history.as_of(timeline),
            start: start.lsn,
            opened_at: Timestamp::now(),
            rewound_at,
            limits: Limits::default(),
            closed: None,
        };
        let mut stream = source
            .slot
            .stream(&mut source.control, timeline, start.stream_from())
            .await?;
        tracing::info!(%timeline, from = %start.lsn, "archiving");

        let (mut recorder, notes) = (Recorder::new(reel, start), Notes::default());
        let (uploads, queue) = mpsc::channel(1);
        let receiving = async {
            let acknowledger = stream.acknowledger();
            let outcome = tokio::select! {
                ended = self.receive(&mut stream, &mut recorder, &uploads, &notes) => ended.map(|()| None),
                Err(error) = self.control(source, timeline, &acknowledger, &notes) => Err(error),
                () = stopped(self.stop) => Ok(Some(())),
            };
            // The source must not wait for the store.
            drop(stream);
            let is_sound = !matches!(
                outcome,
                Err(Error::Rewound | Error::Postgres(pgthaw_postgres::Error::InvalidWal { .. }))
            );
            if is_sound && recorder.is_due(Duration::ZERO) {
                let _ = uploads.send(recorder.cut(self.repository.keys())).await;
            }
            drop(uploads);
            Ok(outcome)
        };
        tokio::try_join!(receiving, self.store(queue, &notes))?.0
    }

    /// Returns when the timeline ends. Cancel-safe.
    async fn receive(
        &self,
        stream: &mut WalStream,
        recorder: &mut Recorder,
        uploads: &mpsc::Sender<Upload>,
        notes: &Notes,
    ) -> Result<()> {
        // The other half is for the upload.
        let wait = self.options.max_delay / 2;
        let mut ticks = interval((wait / 10).clamp(Duration::from_millis(10), CONTROL_INTERVAL));
        loop {
            tokio::select! {
                event = stream.next() => match event? {
                    WalEvent::Data { start, bytes, .. } => recorder.accept(start, &bytes)?,
                    WalEvent::Keepalive { time } => {
                        notes.clock.set(Some(time));
                        self.status.borrow_mut().problem = None;
                    }
                    WalEvent::Switched { .. } => return Ok(()),
                },
                _ = ticks.tick() => {}
            }
            let pending = notes.coverage.get();
            notes
                .coverage
                .set(pending.filter(|(end, time)| !recorder.cover(*end, *time)));
            if recorder.is_due(wait)
                && let Ok(room) = uploads.reserve().await
            {
                room.send(recorder.cut(self.repository.keys()));
            }
        }
    }

    /// Moves the slot, and finds out how far the source has got.
    async fn control(
        &self,
        source: &mut Source,
        timeline: Timeline,
        stream: &Acknowledger,
        notes: &Notes,
    ) -> Result<!> {
        let mut to_reach = None;
        let mut round = async || {
            if let Some(stored) = notes.stored.take() {
                source
                    .slot
                    .advance(stored, &mut source.control, stream)
                    .await?;
            }
            let (clock, now) = (notes.clock.take(), Timestamp::now());
            // An asynchronous commit is flushed within three times this.
            let delay: SignedDuration = source.control.show("wal_writer_delay").await?;
            let margin = delay.saturating_mul(3).max(LEAST_FLUSH_MARGIN);
            let (current, end) = source.control.position().await?;
            // A standby cannot know that its primary has been idle.
            if current == timeline
                && !source.control.server().in_recovery
                && let Some(time) = clock.and_then(|clock| clock.checked_sub(margin).ok())
            {
                notes.coverage.set(Some((end, time)));
            }
            let status = &mut *self.status.borrow_mut();
            for position in [to_reach.take(), Some((end, now))].into_iter().flatten() {
                if status.lsn >= Some(position.0) {
                    status.caught_up_at = Some(position.1);
                } else {
                    to_reach.get_or_insert(position);
                }
            }
            status.behind_bytes = status
                .lsn
                .map_or(0, |stored| end.0.saturating_sub(stored.0));
            Ok(())
        };
        loop {
            let silent = Error::ArchiverInterrupted("the source does not answer");
            if let Err(error) = timeout(CONTROL_PATIENCE, round())
                .await
                .unwrap_or(Err(silent))
            {
                sleep(DRAIN).await;
                return Err(error);
            }
            sleep(CONTROL_INTERVAL).await;
        }
    }

    /// One piece at a time, so that a kill leaves no hole.
    async fn store(&self, mut queue: mpsc::Receiver<Upload>, notes: &Notes) -> Result<()> {
        let (mut last, mut listed_limits) = (None, Limits::default());
        while let Some(Upload { reel, tip, content }) = queue.recv().await {
            if tip.pieces == 1 {
                self.enter(last.as_ref(), Some(&reel)).await?;
            } else if reel.limits != listed_limits {
                self.enter(None, Some(&reel)).await?;
            }
            listed_limits = reel.limits;
            let name = reel.piece(tip.pieces - 1).to_string();
            self.repository.store().put(&name, content).await?;
            notes.stored.set(tip.last_record.map(|record| record.start));
            let status = &mut *self.status.borrow_mut();
            if last.is_none() {
                // This session may have begun after a gap.
                (status.recoverable_from, status.recoverable_until) = (None, None);
            }
            (status.lsn, status.problem) = (Some(tip.end), None);
            status.recoverable_until = status.recoverable_until.max(tip.covered_until);
            last = Some((reel.id, tip));
        }
        match last {
            Some(last) => self.enter(Some(&last), None).await,
            None => Ok(()),
        }
    }

    /// Closes one reel and lists the next, whose pieces expiry would otherwise take for leftovers.
    async fn enter(&self, closed: Option<&(RunId, Tip)>, opened: Option<&Reel>) -> Result<()> {
        let change = |catalog: &mut Catalog| {
            for reel in &mut catalog.reels {
                if let Some((_, tip)) = closed.filter(|(id, _)| *id == reel.id) {
                    reel.closed = Some(tip.clone());
                }
                if let Some(opened) = opened.filter(|it| it.id == reel.id) {
                    reel.limits = opened.limits;
                }
            }
            let is_new = |new: &&Reel| catalog.reels.iter().all(|reel| reel.id != new.id);
            catalog.reels.extend(opened.filter(is_new).cloned());
            Ok(())
        };
        self.repository.update(change).await
    }
}
