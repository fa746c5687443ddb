//! Finds the request size and concurrency that suit a link, from the requests made over it.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, SemaphorePermit};

const MIB: f64 = 1024.0 * 1024.0;
const FIRST_CONCURRENCY: usize = 8;
const MAX_CONCURRENCY: usize = 512;
/// Shorter transfers say more about the timer than about the link.
const MEASURABLE_BYTES: u64 = 256 * 1024;

/// What is known of a link. It holds no clock, so that a test can play any link to it.
#[derive(Debug, Clone)]
pub struct LinkModel {
    concurrency: usize,
    /// Seconds until a reply starts. It falls at once and rises slowly: queueing is not latency.
    latency: Option<f64>,
    /// Bytes a second that one request moves.
    bandwidth: Option<f64>,
    round: Round,
    /// The whole link's bytes a second when concurrency was last raised. It fades, to probe again.
    plateau: f64,
    /// The concurrency to go back to if the last raise gains nothing.
    before_probe: Option<usize>,
    /// How much of its concurrency it has given up to refusals.
    withheld: usize,
    /// A request size that never changes, and nor does concurrency then.
    fixed_bytes: Option<u64>,
}

/// As many requests as may run at once: the period over which throughput is judged.
#[derive(Debug, Clone, Default)]
struct Round {
    began: Option<Duration>,
    requests: usize,
    refusals: usize,
    bytes: u64,
    queued: bool,
}

/// A finished request. Times count from any fixed moment.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub began: Duration,
    /// When the reply began, for a download.
    pub answered: Option<Duration>,
    pub ended: Duration,
    pub bytes: u64,
    /// Whether it had to wait for its turn.
    pub queued: bool,
}

impl Default for LinkModel {
    fn default() -> Self {
        Self {
            concurrency: FIRST_CONCURRENCY,
            latency: None,
            bandwidth: None,
            round: Round::default(),
            plateau: 0.0,
            before_probe: None,
            withheld: 0,
            fixed_bytes: None,
        }
    }
}

impl LinkModel {
    /// From `MIB,CONCURRENCY`. Benchmarks hold the tuning against the best of these.
    pub(super) fn fixed(setting: &str) -> Option<Self> {
        let (mib, concurrency) = setting.split_once(',')?;
        Some(Self {
            concurrency: concurrency.parse::<usize>().ok()?.clamp(1, MAX_CONCURRENCY),
            fixed_bytes: Some(u64::from(mib.parse::<u8>().ok()?.max(1)) << 20),
            ..Self::default()
        })
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    /// Large enough to spend most of a request moving bytes, and no larger, since memory that one
    /// request holds cannot feed another.
    pub fn request_bytes(&self) -> u64 {
        let tuned = self.bytes_per_latency().map_or(2.0 * MIB, |bytes| {
            (2.0 * bytes).clamp(2.0 * MIB, 32.0 * MIB)
        });
        self.fixed_bytes.unwrap_or(tuned as u64)
    }

    /// A gap is read through if that is quicker than asking again after it.
    pub fn gap_bytes(&self) -> u64 {
        self.bytes_per_latency()
            .map_or(MIB / 4.0, |bytes| bytes.clamp(MIB / 16.0, MIB)) as u64
    }

    fn bytes_per_latency(&self) -> Option<f64> {
        Some(self.latency? * self.bandwidth?)
    }

    pub fn record(&mut self, sample: Sample) {
        if let Some(answered) = sample.answered {
            let latency = (answered - sample.began).as_secs_f64();
            self.latency = Some(
                self.latency
                    .map_or(latency, |known| latency.min(known * 1.01)),
            );
        }
        if sample.bytes >= MEASURABLE_BYTES {
            let moving = sample.ended - sample.answered.unwrap_or(sample.began);
            let rate = sample.bytes as f64 / moving.as_secs_f64().max(1e-4);
            self.bandwidth = Some(
                self.bandwidth
                    .map_or(rate, |known| 0.8 * known + 0.2 * rate),
            );
        }
        let began = *self.round.began.get_or_insert(sample.began);
        self.round.requests += 1;
        self.round.bytes += sample.bytes;
        self.round.queued |= sample.queued;
        if self.round.requests >= self.concurrency {
            let round = std::mem::take(&mut self.round);
            self.round.began = Some(sample.ended);
            // A store may refuse a few whatever the load.
            let is_calm = round.refusals <= round.requests / 16;
            if is_calm {
                let regained = self.withheld.min(self.concurrency.div_ceil(8));
                self.concurrency += regained;
                self.withheld -= regained;
            }
            if round.queued && self.withheld == 0 && self.fixed_bytes.is_none() {
                self.judge(
                    round.bytes as f64 / sample.ended.saturating_sub(began).as_secs_f64().max(1e-4),
                );
            }
        }
    }

    fn judge(&mut self, throughput: f64) {
        let before_probe = self.before_probe.take();
        if throughput < 1.1 * self.plateau {
            self.concurrency = before_probe.unwrap_or(self.concurrency);
            self.plateau *= 0.98;
            return;
        }
        self.plateau = throughput;
        self.before_probe = Some(self.concurrency);
        self.concurrency = (2 * self.concurrency).min(MAX_CONCURRENCY);
    }

    /// Gives up one request for each that is refused, which ends at the store's limit.
    pub fn throttled(&mut self) {
        self.round.refusals += 1;
        if self.concurrency > 1 {
            self.concurrency -= 1;
            self.withheld += 1;
        }
    }
}

/// Admits as many requests as its model allows.
pub(super) struct Gate {
    epoch: Instant,
    slots: Semaphore,
    state: Mutex<State>,
}

struct State {
    model: LinkModel,
    /// Permits in existence, free or held. Held ones are retired as they come back.
    permits: usize,
}

pub(super) struct Slot<'a> {
    gate: &'a Gate,
    permit: Option<SemaphorePermit<'a>>,
    began: Duration,
    queued: bool,
}

/// What a successful request moved.
#[derive(Default)]
pub(super) struct Moved {
    pub bytes: u64,
    pub answered: Option<Instant>,
}

impl Gate {
    pub fn new(model: LinkModel) -> Self {
        let permits = model.concurrency();
        Self {
            epoch: Instant::now(),
            slots: Semaphore::new(permits),
            state: Mutex::new(State { model, permits }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn model(&self) -> LinkModel {
        self.state().model.clone()
    }

    /// How long `bytes` should take, once anything has been measured.
    pub fn expected_time(&self, bytes: u64) -> Option<Duration> {
        self.state()
            .model
            .bandwidth
            .map(|rate| Duration::from_secs_f64(bytes as f64 / rate))
    }

    /// An upload's latency cannot be told from its transfer, so uploads borrow that of downloads.
    pub fn adopt_latency(&self, other: &Gate) {
        let latency = other.state().model.latency;
        self.state().model.latency = latency;
    }

    pub async fn enter(&self) -> Slot<'_> {
        let queued = self.slots.available_permits() == 0;
        let permit = self.slots.acquire().await.ok();
        Slot {
            gate: self,
            permit,
            began: self.epoch.elapsed(),
            queued,
        }
    }
}

impl Slot<'_> {
    pub fn succeeded(self, moved: Moved) {
        let epoch = self.gate.epoch;
        self.gate.state().model.record(Sample {
            began: self.began,
            answered: moved.answered.map(|at| at - epoch),
            ended: epoch.elapsed(),
            bytes: moved.bytes,
            queued: self.queued,
        });
    }

    pub fn throttled(self) {
        let mut state = self.gate.state();
        state.model.throttled();
        tracing::debug!(
            concurrency = state.model.concurrency(),
            "the store is throttling"
        );
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.gate.state();
        let wanted = state.model.concurrency();
        if state.permits <= wanted {
            self.gate.slots.add_permits(wanted - state.permits);
            state.permits = wanted;
        } else if let Some(permit) = self.permit.take() {
            permit.forget();
            state.permits -= 1 + self.gate.slots.forget_permits(state.permits - 1 - wanted);
        }
    }
}
