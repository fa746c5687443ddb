//! Finds the socket read size that moves the most bytes a second.

use std::time::Instant;

/// Small reads cost system calls; large ones push the data out of the CPU's cache before use.
const SMALLEST: usize = 32 << 10;
const LARGEST: usize = 1 << 20;
const FIRST: usize = 128 << 10;
/// Enough bytes that one slow read does not decide a trial.
const TRIAL_BYTES: usize = 32 << 20;

/// A hill climb that never ends, since the link and the load change: it keeps doubling or halving
/// while that helps, and turns round when it does not.
pub(super) struct ReadSize {
    bytes: usize,
    growing: bool,
    previous_rate: f64,
    trial_start: Instant,
    trial_bytes: usize,
}

impl ReadSize {
    pub fn new() -> Self {
        Self {
            bytes: FIRST,
            growing: true,
            previous_rate: 0.0,
            trial_start: Instant::now(),
            trial_bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn record(&mut self, received: usize) {
        self.trial_bytes += received;
        if self.trial_bytes >= TRIAL_BYTES {
            self.conclude(self.trial_bytes as f64 / self.trial_start.elapsed().as_secs_f64());
            (self.trial_start, self.trial_bytes) = (Instant::now(), 0);
        }
    }

    fn conclude(&mut self, rate: f64) {
        self.growing = match self.bytes {
            SMALLEST => true,
            LARGEST => false,
            _ => self.growing == (rate >= self.previous_rate),
        };
        self.bytes = if self.growing {
            self.bytes * 2
        } else {
            self.bytes / 2
        };
        self.previous_rate = rate;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_around_the_best_size_and_follows_it_when_it_moves() {
        let mut size = ReadSize::new();
        for best in [512 << 10, SMALLEST, LARGEST, 64 << 10] {
            for trial in 0..20 {
                let steps_away = size.bytes().ilog2().abs_diff(best.ilog2());
                assert!(trial < 10 || steps_away <= 1, "{} for {best}", size.bytes());
                size.conclude(1.0 / f64::from(1 + steps_away));
            }
        }
    }
}
