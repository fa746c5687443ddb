//! How far an operation has come, for another task to show.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// A cheap handle. It counts bytes of the data directory.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    pub fn done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// For a backup this is an estimate, which is never shown below what is done.
    pub fn total(&self) -> Option<u64> {
        let total = self.0.total.load(Relaxed);
        (total > 0).then(|| total.max(self.done()))
    }

    pub fn expect(&self, bytes: u64) {
        self.0.total.store(bytes, Relaxed);
    }

    pub fn advance(&self, bytes: u64) {
        self.0.done.fetch_add(bytes, Relaxed);
    }
}
