//! Finds how large reads should be on this disk, and merges pages into such reads.
//!
//! A disk limits both requests and bytes a second. Reading through the gaps between wanted pages
//! trades one for the other, and is best where both limits are met at once. The tuner keeps the
//! highest recent rate of each, and now and then leans either way to see if there is more.

use std::{collections::VecDeque, ops::Range, time::Duration};

/// The kernel cuts advice to read ahead at 128 KiB on some devices.
const MAX_READ_PAGES: u32 = 16;
/// What a batch may read in all, which bounds the page cache that it takes.
const MAX_BATCH_PAGES: u32 = 512;
const EPOCH: Duration = Duration::from_millis(200);
const FIRST_READ_PAGES: f64 = 4.0;
const FIRST_LEANINGS: [f64; 2] = [0.25, 4.0];
const LEANINGS: [f64; 8] = [0.7, 1.4, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
const REMEMBERED_EPOCHS: usize = 10;

#[derive(Debug, Default)]
pub struct Tuner {
    /// Reads and pages a second.
    rates: VecDeque<(f64, f64)>,
    epochs: usize,
    reads: usize,
    pages: u32,
    elapsed: Duration,
}

impl Tuner {
    /// Notes reads that ended `elapsed` after those before them.
    pub fn record(&mut self, reads: &[Range<u32>], elapsed: Duration) {
        self.reads += reads.len();
        self.pages += pages_in(reads);
        self.elapsed += elapsed;
        if self.elapsed >= EPOCH {
            let seconds = self.elapsed.as_secs_f64();
            self.rates.truncate(REMEMBERED_EPOCHS - 1);
            self.rates
                .push_front((self.reads as f64 / seconds, f64::from(self.pages) / seconds));
            (self.reads, self.pages, self.elapsed) = Default::default();
            self.epochs += 1;
        }
    }

    /// The mean size of a read to aim for.
    fn read_pages(&self) -> f64 {
        if let Some(leaning) = FIRST_LEANINGS.get(self.epochs) {
            return FIRST_READ_PAGES * leaning;
        }
        let highest =
            |(reads, pages): (f64, f64), rate: &(f64, f64)| (reads.max(rate.0), pages.max(rate.1));
        let (reads, pages) = self.rates.iter().fold((1.0, 1.0), highest);
        pages / reads * LEANINGS[self.epochs % LEANINGS.len()]
    }

    /// Reads that cover `wanted`, which ascends, through the smallest of its gaps.
    pub fn merge(&self, wanted: &[Range<u32>]) -> Vec<Range<u32>> {
        let cut = |range: &Range<u32>| {
            let end = range.end;
            let piece = move |start: u32| start..end.min(start.saturating_add(MAX_READ_PAGES));
            range.clone().step_by(MAX_READ_PAGES as usize).map(piece)
        };
        let mut reads: Vec<_> = wanted.iter().flat_map(cut).collect();
        let (target, mut pages) = (self.read_pages(), pages_in(&reads));
        loop {
            let pairs = reads.array_windows().enumerate();
            let joinable = pairs.filter(|(_, [one, next])| next.end - one.start <= MAX_READ_PAGES);
            let Some((gap, at)) = joinable
                .map(|(at, [one, next])| (next.start - one.end, at))
                .min()
            else {
                return reads;
            };
            pages += gap;
            if pages > MAX_BATCH_PAGES || f64::from(pages) > target * (reads.len() - 1) as f64 {
                return reads;
            }
            reads[at].end = reads.remove(at + 1).end;
        }
    }
}

pub(super) fn pages_in(ranges: &[Range<u32>]) -> u32 {
    ranges.iter().map(|range| range.end - range.start).sum()
}
