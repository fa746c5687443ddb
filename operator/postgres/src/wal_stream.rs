//! Streams WAL across timelines without ever being in the server's way.

use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep, timeout};

use crate::connection::{Endpoint, Purpose, tag};
use crate::replication::{UNDEFINED_FILE, quote_identifier};
use crate::wal_record::{EPOCH_MICROS, server_time};
use crate::{Error, History, Lsn, Replication, Result, Row, Timeline};

/// The server sends at most 128 KiB a message.
const QUEUED_EVENTS: usize = 32;
const LONGEST_STATUS_INTERVAL: Duration = Duration::from_secs(5);
/// Each status asks for an answer, so this much silence means that the server is gone.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const SHUTDOWN_PROBE_INTERVAL: Duration = Duration::from_secs(3);

const CANNOT_CONNECT_NOW: &str = "57P03";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WalEvent {
    /// The bytes that follow the previous ones. They may cross into the next segment.
    Data {
        timeline: Timeline,
        start: Lsn,
        bytes: Bytes,
    },
    /// The timeline ended at `at`, and anything received past that is void. Data resumes on the
    /// new timeline from the start of the segment that holds `at`.
    Switched { history: History, at: Lsn },
    /// The server is alive, and its clock said this.
    Keepalive { time: Timestamp },
}

/// A running stream of WAL. Dropping it closes the session, and so drops a temporary slot.
pub struct WalStream {
    events: mpsc::Receiver<Result<WalEvent>>,
    acknowledger: Acknowledger,
    task: JoinHandle<()>,
}

/// Moves a stream's slot.
#[derive(Clone)]
pub struct Acknowledger(mpsc::Sender<Lsn>);

impl Acknowledger {
    /// Reports a flush, and takes it back at once, so that a stopping server never waits for the
    /// next one. First make sure that the session cannot be a synchronous standby.
    pub fn acknowledge(&self, stored: Lsn) {
        let _ = self.0.try_send(stored);
    }
}

impl WalStream {
    pub fn acknowledger(&self) -> Acknowledger {
        self.acknowledger.clone()
    }

    /// The next event. Cancel-safe. An error ends the stream.
    pub async fn next(&mut self) -> Result<WalEvent> {
        self.events.recv().await.unwrap_or_else(|| Err(ended()))
    }
}

impl Drop for WalStream {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Replication {
    /// Streams from `start` on. Unasked, it reports nothing as flushed, so the server never takes
    /// it for a synchronous standby, and `slot` does not advance.
    pub async fn stream_wal(
        mut self,
        slot: Option<&str>,
        timeline: Timeline,
        start: Lsn,
    ) -> Result<WalStream> {
        let server_timeout: String = self.show("wal_sender_timeout").await?;
        let mut status_timer = interval(status_interval(&server_timeout));
        status_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let (acknowledger, stored) = mpsc::channel(QUEUED_EVENTS);
        let mut receiver = Receiver {
            stored,
            session: self,
            slot: slot.map(quote_identifier),
            timeline,
            received: start,
            status_timer,
            events: sender.clone(),
        };
        let copying = receiver.start().await?;
        let task = tokio::spawn(async move {
            let Err(error) = receiver.run(copying).await;
            // Hang up first: the server must not wait for the consumer to take the error.
            drop(receiver);
            let _ = sender.send(Err(error)).await;
        });
        Ok(WalStream {
            events,
            acknowledger: Acknowledger(acknowledger),
            task,
        })
    }
}

/// Often enough for the server's `wal_sender_timeout`, which `SHOW` prints with a unit.
fn status_interval(server_timeout: &str) -> Duration {
    match server_timeout.parse::<jiff::SignedDuration>() {
        Ok(limit) if limit.is_positive() => LONGEST_STATUS_INTERVAL.min(limit.unsigned_abs() / 4),
        _ => LONGEST_STATUS_INTERVAL,
    }
}

/// The task that owns the session, so that a slow consumer cannot make the server time out.
struct Receiver {
    session: Replication,
    slot: Option<String>,
    timeline: Timeline,
    received: Lsn,
    status_timer: Interval,
    stored: mpsc::Receiver<Lsn>,
    events: mpsc::Sender<Result<WalEvent>>,
}

impl Receiver {
    /// Whether a COPY began. At the very end of a timeline the server skips it.
    async fn start(&mut self) -> Result<bool> {
        let slot = self.slot.as_ref().map(|name| format!("SLOT {name} "));
        let (slot, lsn, timeline) = (slot.unwrap_or_default(), self.received, self.timeline);
        let command = format!("START_REPLICATION {slot}PHYSICAL {lsn} TIMELINE {timeline}");
        self.session.connection.send_query(&command).await?;
        let answer = promptly(self.session.connection.receive()).await?;
        match answer.tag {
            tag::COPY_BOTH => Ok(true),
            tag::ROW_DESCRIPTION => Ok(false),
            _ => Err(answer.unexpected()),
        }
    }

    async fn run(&mut self, mut copying: bool) -> Result<!> {
        loop {
            if copying {
                self.copy().await.map_err(|error| self.explain(error))?;
            }
            let (history, at) = promptly(self.next_timeline()).await?;
            self.timeline = history.timeline();
            self.received = self.session.server.wal_segment_size.segment_start(at);
            // An idle session has no timeout and holds up no shutdown, so this may wait.
            let switched = Ok(WalEvent::Switched { history, at });
            self.events.send(switched).await.map_err(|_| ended())?;
            copying = self.start().await?;
        }
    }

    /// Passes on WAL until the timeline ends.
    async fn copy(&mut self) -> Result<()> {
        let mut listening_since = Instant::now();
        loop {
            let message = tokio::select! {
                biased;
                Some(stored) = self.stored.recv() => {
                    self.report(stored, false).await?;
                    self.send_status(false).await?;
                    continue;
                }
                message = self.session.connection.receive() => message?,
                _ = self.status_timer.tick() => {
                    if listening_since.elapsed() > SILENCE_LIMIT {
                        return Err(silent());
                    }
                    self.send_status(true).await?;
                    continue;
                }
            };
            match message.tag {
                tag::COPY_DATA => self.accept(message.body).await?,
                tag::COPY_DONE => return self.session.connection.send_copy_done().await,
                tag::COMMAND_COMPLETE => return Err(Error::ServerShutDown),
                _ => return Err(message.unexpected()),
            }
            listening_since = Instant::now();
        }
    }

    async fn accept(&mut self, mut body: Bytes) -> Result<()> {
        match body.try_get_u8()? {
            b'w' => {
                let start = Lsn(body.try_get_u64()?);
                let (_server_end, _time) = (body.try_get_u64()?, body.try_get_u64()?);
                if start != self.received {
                    let problem = format!("WAL from {start} came where {} was due", self.received);
                    return Err(Error::Protocol(problem));
                }
                self.received = start.plus(body.len() as u64);
                let (timeline, bytes) = (self.timeline, body);
                self.deliver(WalEvent::Data {
                    timeline,
                    start,
                    bytes,
                })
                .await
            }
            b'k' => {
                let (_sent, time) = (body.try_get_u64()?, body.try_get_i64()?);
                if let Some(time) = server_time(time) {
                    // A consumer that is behind has no use for it.
                    let _ = self.events.try_send(Ok(WalEvent::Keepalive { time }));
                }
                if body.try_get_u8()? != 0 {
                    self.send_status(false).await?;
                }
                Ok(())
            }
            _ => Err(Error::Protocol("a WAL message of an unknown kind".into())),
        }
    }

    /// Waits for room in the queue, keeping the session alive meanwhile.
    async fn deliver(&mut self, event: WalEvent) -> Result<()> {
        let events = self.events.clone();
        let shutdown = shutdown_of(self.session.connection.endpoint().clone());
        tokio::pin!(shutdown);
        loop {
            tokio::select! {
                biased;
                _ = self.status_timer.tick() => self.send_status(false).await?,
                room = events.reserve() => {
                    room.map_err(|_| ended())?.send(Ok(event));
                    return Ok(());
                }
                () = &mut shutdown => return Err(Error::ServerShutDown),
            }
        }
    }

    /// With nothing flushed, a stopping server waits only until `written` has caught up.
    async fn send_status(&mut self, ask_for_answer: bool) -> Result<()> {
        self.report(Lsn(0), ask_for_answer).await
    }

    async fn report(&mut self, flushed: Lsn, ask_for_answer: bool) -> Result<()> {
        let now = Timestamp::now().as_microsecond() - EPOCH_MICROS;
        let (written, flushed, applied) = (self.received.0, flushed.0, 0);
        let mut status = vec![b'r'];
        for value in [written, flushed, applied, now as u64] {
            status.put_u64(value);
        }
        status.push(ask_for_answer.into());
        match promptly(self.session.connection.send_copy_data(&status)).await {
            // The server has hung up. Its last words, still unread, will say why.
            Err(Error::ConnectionLost(cause)) if cause.kind() != io::ErrorKind::TimedOut => Ok(()),
            outcome => outcome,
        }
    }

    async fn next_timeline(&mut self) -> Result<(History, Lsn)> {
        let mut next = None;
        loop {
            let message = self.session.connection.receive().await?;
            match message.tag {
                tag::DATA_ROW => next = Some(Row::decode(message.body)?),
                // Answers to our last statuses may trail the end of the COPY.
                tag::COPY_DATA | tag::ROW_DESCRIPTION | tag::COMMAND_COMPLETE => {}
                tag::READY => break,
                _ => return Err(message.unexpected()),
            }
        }
        let next = next.ok_or(Error::ServerShutDown)?;
        let (timeline, at): (Timeline, Lsn) = (next.parse(0)?, next.parse(1)?);
        if timeline <= self.timeline || at > self.received {
            let problem = format!("a switch to timeline {timeline} at {at}, which cannot be next");
            return Err(Error::Protocol(problem));
        }
        Ok((self.session.history(timeline).await?, at))
    }

    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Server(error) if error.code == UNDEFINED_FILE => Error::WalRemoved {
                timeline: self.timeline,
                lsn: self.received,
            },
            other => other,
        }
    }
}

/// Returns once the server is shutting down. A stopping server waits until we have read all its
/// WAL, and while the consumer is stalled nothing in the stream can tell us so.
async fn shutdown_of(endpoint: Endpoint) {
    loop {
        sleep(SHUTDOWN_PROBE_INTERVAL).await;
        if let Err(Error::Server(refusal)) = endpoint.connect(Purpose::Replication).await
            && refusal.code == CANNOT_CONNECT_NOW
        {
            return;
        }
    }
}

async fn promptly<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(SILENCE_LIMIT, step)
        .await
        .unwrap_or_else(|_| Err(silent()))
}

fn silent() -> Error {
    let problem = format!("the server has been silent for {SILENCE_LIMIT:?}");
    Error::ConnectionLost(io::Error::new(io::ErrorKind::TimedOut, problem))
}

fn ended() -> Error {
    Error::ConnectionLost(io::Error::other("the WAL stream has ended"))
}
