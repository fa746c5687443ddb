//! The figures as a Markdown table, beside their targets.

use pgthaw_testkit::Usage;

use crate::chain::Chain;
use crate::contenders::{Pair, pgbackrest_version};
use crate::restores::{Restores, Scenario};

const MIB: f64 = (1 << 20) as f64;
const MEMORY_TARGET_MIB: f64 = 256.0;

/// The most that pgthaw's figure may be.
#[derive(Clone, Copy)]
enum Target {
    None,
    Ratio(f64),
    Absolute(f64),
}

struct Row {
    measure: String,
    unit: &'static str,
    pgthaw: f64,
    other: f64,
    target: Target,
}

pub fn render(chain: &Chain, restores: &[Restores], size_bytes: u64) -> String {
    let rows = restores
        .iter()
        .flat_map(restore_rows)
        .chain(backup_rows(chain));
    let table: String = rows.map(|row| row.render()).collect();
    let processes: Vec<_> = restores
        .iter()
        .map(|restores| format!("{} for {}", restores.process_max, restores.scenario.title()))
        .collect();
    format!(
        "| Measure | pgthaw | pgBackRest | Ratio | Target |\n|---|--:|--:|--:|---|\n{table}\n\
         A chain of {links} backups of {size:.0} MiB, on {cores} cores. pgthaw's restore starts and equals the source.\n\
         Restore times are medians of {rounds} alternating rounds; each backup ran once.\n\
         CPU is the tool's own, not MinIO's or PostgreSQL's. Memory is the peak of its largest process.\n\
         {peer} uses zstd, bundles and block incrementals, with process-max {cores} for backups, {processes}.\n",
        links = chain.increments.len() + 1,
        size = size_bytes as f64 / MIB,
        cores = crate::cores(),
        rounds = restores.first().map_or(0, |restores| restores.rounds.len()),
        peer = pgbackrest_version(),
        processes = processes.join(", "),
    )
}

fn restore_rows(restores: &Restores) -> Vec<Row> {
    let (title, rounds) = (restores.scenario.title(), &restores.rounds[..]);
    let target = match restores.scenario {
        Scenario::MinioToMemory => Target::Ratio(0.5),
        _ => Target::None,
    };
    let time = each(rounds, wall, median);
    let mut rows = vec![
        Row::new(format!("{title}: time"), "s", time, target),
        Row::new(
            format!("{title}: CPU"),
            "s",
            each(rounds, cpu, median),
            target,
        ),
        memory_row(title, rounds),
    ];
    if !restores.direct_writes.is_empty() {
        rows.push(Row {
            measure: format!("{title}: time, beside a direct write in pgBackRest's place"),
            unit: "s",
            pgthaw: time.pgthaw,
            other: median(
                restores
                    .direct_writes
                    .iter()
                    .map(|time| time.as_secs_f64())
                    .collect(),
            ),
            target: Target::Ratio(1.25),
        });
    }
    rows
}

fn backup_rows(chain: &Chain) -> Vec<Row> {
    let mib = |bytes: &u64| *bytes as f64 / MIB;
    let space: Vec<_> = chain
        .increments
        .iter()
        .map(|link| link.stored_bytes)
        .collect();
    let increments: Vec<_> = chain.increments.iter().map(|link| link.usage).collect();
    let mut rows = vec![
        Row::new(
            "Full backup: space".into(),
            "MiB",
            each(&[chain.full.stored_bytes], mib, sum),
            Target::None,
        ),
        Row::new(
            "Increments: space".into(),
            "MiB",
            each(&space, mib, sum),
            Target::Ratio(1.0 / 3.0),
        ),
    ];
    for (title, usage) in [
        ("Full backup → MinIO", &[chain.full_to_minio][..]),
        ("Full backup → directory", &[chain.full.usage]),
        ("Increments → directory", &increments),
    ] {
        rows.extend([
            Row::new(
                format!("{title}: time"),
                "s",
                each(usage, wall, sum),
                Target::None,
            ),
            Row::new(
                format!("{title}: CPU"),
                "s",
                each(usage, cpu, sum),
                Target::None,
            ),
            memory_row(title, usage),
        ]);
    }
    rows
}

fn memory_row(title: &str, runs: &[Pair<Usage>]) -> Row {
    let largest = |peaks: Vec<f64>| peaks.into_iter().fold(0.0, f64::max);
    let peaks = each(runs, |usage| usage.peak_bytes as f64 / MIB, largest);
    Row::new(
        format!("{title}: memory"),
        "MiB",
        peaks,
        Target::Absolute(MEMORY_TARGET_MIB),
    )
}

impl Row {
    fn new(measure: String, unit: &'static str, figures: Pair<f64>, target: Target) -> Self {
        Self {
            measure,
            unit,
            pgthaw: figures.pgthaw,
            other: figures.pgbackrest,
            target,
        }
    }

    fn render(&self) -> String {
        let Self {
            measure,
            unit,
            pgthaw,
            other,
            target,
        } = self;
        let ratio = pgthaw / other;
        let verdict = |met| if met { "met" } else { "**missed**" };
        let target = match *target {
            Target::None => String::new(),
            Target::Ratio(most) => format!("at most {most:.2}: {}", verdict(ratio <= most)),
            Target::Absolute(most) => format!("under {most} {unit}: {}", verdict(*pgthaw < most)),
        };
        let digits = if *unit == "s" { 2 } else { 0 };
        format!(
            "| {measure} | {pgthaw:.digits$} {unit} | {other:.digits$} {unit} | {ratio:.2} | {target} |\n"
        )
    }
}

/// Takes one figure from every run, and combines them for each tool.
fn each<T>(
    runs: &[Pair<T>],
    figure: impl Fn(&T) -> f64,
    combine: impl Fn(Vec<f64>) -> f64,
) -> Pair<f64> {
    Pair {
        pgthaw: combine(runs.iter().map(|run| figure(&run.pgthaw)).collect()),
        pgbackrest: combine(runs.iter().map(|run| figure(&run.pgbackrest)).collect()),
    }
}

fn wall(usage: &Usage) -> f64 {
    usage.wall.as_secs_f64()
}

fn cpu(usage: &Usage) -> f64 {
    usage.cpu.as_secs_f64()
}

fn sum(figures: Vec<f64>) -> f64 {
    figures.into_iter().sum()
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}
