//! The hot set's file and the tuner, against simple models.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use fastrand::Rng;
use pgthaw_hibernator::{Encoder, Header, HotSet, Page, Relation, warm::Tuner};
use pgthaw_postgres::SystemId;

const HEADER: Header = Header {
    system_id: SystemId(7),
    captured_at: jiff::Timestamp::UNIX_EPOCH,
    has_library: true,
};

fn some_pages(count: usize, random: &mut Rng) -> Vec<Page> {
    let page = |_| {
        let relation = Relation {
            database: random.u32(..3),
            tablespace: 1663,
            filenode: u32::MAX - random.u32(..20),
            fork: random.u8(..3),
        };
        ((relation, random.u32(..)), random.u8(..=5))
    };
    let distinct: BTreeMap<_, _> = (0..count).map(page).collect();
    distinct
        .into_iter()
        .map(|((relation, block), usage)| Page {
            relation,
            block,
            usage,
        })
        .collect()
}

fn encode(pages: &[Page]) -> Vec<u8> {
    let mut encoder = Encoder::new(HEADER);
    let mut bytes: Vec<_> = pages
        .iter()
        .filter_map(|page| encoder.push(*page))
        .flatten()
        .collect();
    bytes.extend(encoder.finish());
    bytes
}

fn open(bytes: &[u8]) -> pgthaw_hibernator::Result<HotSet> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    HotSet::open(file.path())
}

#[test]
fn any_pages_come_back_in_order_and_trimming_keeps_the_hottest() {
    for (seed, count) in (0..).zip([0, 1, 2048, 5000, 600_000]) {
        let mut random = Rng::with_seed(seed);
        let sorted = some_pages(count, &mut random);
        let mut shuffled = sorted.clone();
        random.shuffle(&mut shuffled);
        let set = open(&encode(&shuffled)).unwrap();
        assert_eq!((set.header, set.pages()), (HEADER, sorted.len() as u64));
        assert!(
            set.hottest(u64::MAX).eq(sorted.iter().copied()),
            "seed {seed}"
        );

        let limit = random.usize(..=sorted.len());
        let kept: Vec<_> = set.hottest(limit as u64).collect();
        assert!(kept.len() == limit && kept.is_sorted(), "seed {seed}");
        let left_out = sorted
            .iter()
            .filter(|page| kept.binary_search(page).is_err());
        let coldest_kept = kept.iter().map(|page| page.usage).min().unwrap_or(u8::MAX);
        assert!(
            left_out.map(|page| page.usage).max().unwrap_or(0) <= coldest_kept,
            "seed {seed}"
        );
    }
}

#[test]
fn any_flipped_bit_or_cut_is_noticed() {
    let mut random = Rng::with_seed(1);
    let sound = encode(&some_pages(30, &mut random));
    for position in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[position] ^= 1 << random.u8(..8);
        assert!(
            open(&flipped).is_err() && open(&sound[..position]).is_err(),
            "{position}"
        );
    }
}

/// Seconds to read `batches` from a disk with these limits, merging as `merge` says.
fn simulate(
    batches: &[Vec<Range<u32>>],
    (reads_a_second, pages_a_second): (f64, f64),
    mut merge: impl FnMut(&[Range<u32>], &dyn Fn(&[Range<u32>]) -> f64) -> Vec<Range<u32>>,
) -> f64 {
    let cost = |reads: &[Range<u32>]| {
        let pages: usize = reads.iter().map(Range::len).sum();
        (reads.len() as f64 / reads_a_second).max(pages as f64 / pages_a_second)
    };
    let time = |wanted: &Vec<Range<u32>>| {
        let reads = merge(wanted, &cost);
        assert!(
            wanted
                .iter()
                .all(|page| reads.iter().any(|read| read.contains(&page.start)))
        );
        cost(&reads)
    };
    batches.iter().map(time).sum()
}

#[test]
fn the_tuner_comes_close_to_the_best_fixed_gap_on_any_disk() {
    let mut random = Rng::with_seed(3);
    let wanted: Vec<_> = (0..200_000)
        .filter(|_| random.u8(..4) == 0)
        .map(|page| page..page + 1)
        .collect();
    let batches: Vec<_> = wanted.chunks(128).map(Vec::from).collect();
    for disk in [(3000.0, 16_000.0), (500.0, 5000.0), (16_000.0, 8000.0)] {
        let with_gap = |gap| {
            simulate(&batches, disk, |wanted, _| {
                let mut reads: Vec<Range<u32>> = Vec::new();
                for page in wanted {
                    match reads.last_mut() {
                        Some(last)
                            if page.start - last.end <= gap && page.end - last.start <= 16 =>
                        {
                            last.end = page.end
                        }
                        _ => reads.push(page.clone()),
                    }
                }
                reads
            })
        };
        let best = (0..16).map(with_gap).fold(f64::MAX, f64::min);
        let mut tuner = Tuner::default();
        let tuned = simulate(&batches, disk, |wanted, cost| {
            let reads = tuner.merge(wanted);
            tuner.record(&reads, Duration::from_secs_f64(cost(&reads)));
            reads
        });
        assert!(tuned < 1.15 * best, "{disk:?}: {tuned} against {best}");
    }
}
