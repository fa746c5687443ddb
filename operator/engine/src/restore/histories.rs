//! Chooses the timeline history files that a copy gets.

use pgthaw_postgres::{History, Timeline};
use pgthaw_repository::{Catalog, Cluster};

/// Far above the failovers and restores of any cluster.
const MAX_FILES: u32 = 10_000;
const UNKNOWN: &[u8] = b"# This timeline is not in the cluster's past.\n";

pub(super) fn of_standby(own: &History) -> Vec<History> {
    without_holes(&[own])
}

/// Shown the timelines that other copies have taken, it takes an unused number.
pub(super) fn of_primary(own: &History, cluster: Cluster, catalog: &Catalog) -> Vec<History> {
    let reels = catalog.reels.iter().map(|it| (it.cluster, &it.history));
    let backups = catalog.backups.iter().map(|it| (it.cluster, &it.history));
    let others = reels.chain(backups).filter(|(of, _)| *of == cluster);
    let mut known = vec![own];
    known.extend(others.map(|(_, history)| history));
    known.dedup();
    without_holes(&known)
}

/// A server's search for the newest timeline ends at the first number that has no file, and a
/// standby asks its primary for every number. The first of `known` that has a number supplies it.
fn without_holes(known: &[&History]) -> Vec<History> {
    let newest = known.iter().map(|it| it.timeline().0).max().unwrap_or(1);
    let file = |timeline: Timeline| {
        let has_it = |it: &&&History| {
            it.timeline() == timeline || it.ancestors().any(|(past, _)| past == timeline)
        };
        let found = known.iter().find(has_it).map(|it| it.as_of(timeline));
        found.or_else(|| History::parse(timeline, UNKNOWN).ok())
    };
    let oldest = newest.saturating_sub(MAX_FILES).max(2);
    (oldest..=newest).map(Timeline).filter_map(file).collect()
}
