//! Prints what was measured while the chain was built.

use pgthaw_testkit::Usage;

use crate::chain::{Chain, Round};
use crate::contenders::Pair;
use crate::report::{MIB, cpu, header, peak, row, versus, wall};

pub fn print(chain: &Chain) {
    header(&[
        "Backup",
        "pgthaw against pgBackRest",
        "CPU",
        "Space",
        "Memory",
        "`pg_basebackup` to nowhere",
    ]);
    let full = std::slice::from_ref(&chain.full);
    let to_minio = [Round {
        usage: chain.full_to_minio,
        ..chain.full
    }];
    for (title, rounds) in [
        ("Full → directory", full),
        ("Full → MinIO", &to_minio),
        ("Six increments → directory", &chain.increments),
    ] {
        let sum = |figure: &dyn Fn(&Round) -> f64| rounds.iter().map(figure).sum::<f64>();
        let both = |figure: fn(Usage) -> f64| Pair {
            pgthaw: sum(&|round| figure(round.usage.pgthaw)),
            pgbackrest: sum(&|round| figure(round.usage.pgbackrest)),
        };
        let (time, work) = (both(wall), both(cpu));
        let space = sum(&|round| round.stored_bytes.pgthaw as f64);
        let floor = sum(&|round| round.to_nowhere.as_secs_f64());
        let largest = rounds
            .iter()
            .map(|round| round.usage.pgthaw)
            .max_by_key(|usage| usage.peak_bytes);
        row(&[
            title.into(),
            versus(time.pgthaw, time.pgbackrest),
            format!("{:.2}", work.pgthaw / work.pgbackrest),
            format!(
                "{:.0} MiB ({:.2})",
                space / MIB,
                space / sum(&|round| round.stored_bytes.pgbackrest as f64)
            ),
            peak(largest.unwrap_or_default()),
            format!("{floor:.2} s ({:.2})", time.pgthaw / floor),
        ]);
    }
}
