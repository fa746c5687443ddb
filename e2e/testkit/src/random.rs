//! Seeded input for property tests and fuzzing.

use fastrand::Rng;

use crate::setting;

/// Runs `check` with `count` generators, times `PGTHAW_TEST_FUZZ`, and prints the seed of one that fails.
pub fn for_seeds(count: u64, mut check: impl FnMut(&mut Rng)) {
    struct Report(u64);
    impl Drop for Report {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed with seed {}", self.0);
            }
        }
    }
    for seed in 0..count * setting("PGTHAW_TEST_FUZZ", 1) {
        let _report = Report(seed);
        check(&mut Rng::with_seed(seed));
    }
}

/// Damages `bytes` in a few places, favouring what makes lengths and counts extreme.
pub fn mutate(random: &mut Rng, bytes: &mut Vec<u8>) {
    const EXTREMES: [&[u8]; 9] = [
        &[0; 8],
        &[0xff; 8],
        &[0x7f, 0xff, 0xff, 0xff],
        &[0xff, 0xff, 0xff, 0x7f],
        // The largest variable-length u32 and u64.
        &[0xff, 0xff, 0xff, 0xff, 0x0f],
        &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
        b"18446744073709551615",
        b"FFFFFFFF/FFFFFFFF",
        b"../",
    ];
    for _ in 0..random.choice([1, 1, 1, 2, 4]).unwrap() {
        // Headers come first.
        let reach = bytes.len().min(1 << random.usize(3..24));
        let at = random.usize(..=reach);
        let span = |len: usize| at..bytes.len().min(at + len);
        let extreme = random.choice(EXTREMES).unwrap().to_vec();
        let (replaced, new) = match random.u8(..8) {
            0..3 => (span(1), vec![random.u8(..)]),
            3 => (span(extreme.len()), extreme),
            4 => (span(1), extreme),
            5 => (span(random.usize(..16)), Vec::new()),
            6 => (span(0), bytes[span(random.usize(..64))].to_vec()),
            _ => (span(bytes.len()), Vec::new()),
        };
        bytes.splice(replaced, new);
    }
}
