//! How figures are summed up and printed.

use pgthaw_testkit::Usage;

pub const MIB: f64 = (1 << 20) as f64;

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

/// Other work on the machine only ever adds time.
pub fn fastest(runs: impl IntoIterator<Item = Usage>) -> Usage {
    runs.into_iter()
        .min_by_key(|run| run.wall)
        .unwrap_or_default()
}

pub fn wall(usage: Usage) -> f64 {
    usage.wall.as_secs_f64()
}

pub fn cpu(usage: Usage) -> f64 {
    usage.cpu.as_secs_f64()
}

pub fn peak(usage: Usage) -> String {
    format!("{:.0} MiB", usage.peak_bytes as f64 / MIB)
}

/// Both times, and how many times as fast the first is.
pub fn versus(ours: f64, theirs: f64) -> String {
    format!("{ours:.2} s against {theirs:.2} s ({:.1}x)", theirs / ours)
}

pub fn header(titles: &[&str]) {
    println!(
        "| {} |\n|---|{}",
        titles.join(" | "),
        "--:|".repeat(titles.len() - 1)
    );
}

pub fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// The most memory that a running process has had, in MiB.
pub fn peak_of(process: u32) -> anyhow::Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status
        .split_once("VmHWM:")
        .and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(kib.unwrap_or_default().parse::<u64>()? / 1024)
}
