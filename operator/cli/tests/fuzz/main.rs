//! Mutated input for each parser: none may panic, hang or allocate without bound.
//!
//! Checksums are put right after each change, so that it reaches the code behind them.
//! `PGTHAW_TEST_FUZZ=50` runs fifty times as many cases.

mod files;
mod forge;
mod replication;
mod repository;

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;
use rustix::process::{Resource, Rlimit, setrlimit};

/// For this process and each that it starts. An allocation beyond it aborts.
const MEMORY_LIMIT: u64 = 1 << 30;

/// Runs seeded cases, each of which says whether its input was accepted. Both must happen.
fn fuzz(cases: u64, mut is_accepted: impl FnMut(&mut Rng) -> bool) {
    // A task's panic would otherwise pass for an error.
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    static SET_UP: Once = Once::new();
    SET_UP.call_once(|| {
        let (current, maximum) = (Some(MEMORY_LIMIT), Some(MEMORY_LIMIT));
        setrlimit(Resource::Data, Rlimit { current, maximum }).unwrap();
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let is_ours = |place: &std::panic::Location| place.file().contains("/tests/");
            HAS_PANICKED.fetch_or(!panic.location().is_some_and(is_ours), Relaxed);
            report(panic);
        }));
    });
    let mut counts = [0; 2];
    pgthaw_testkit::for_seeds(cases, |random| {
        counts[usize::from(is_accepted(random))] += 1;
        assert!(!HAS_PANICKED.swap(false, Relaxed), "a task has panicked");
    });
    assert!(!counts.contains(&0), "refused and accepted: {counts:?}");
}
