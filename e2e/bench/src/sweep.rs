//! Holds self-tuned transfers against the best fixed request size and concurrency.

use anyhow::Result;
use pgthaw_testkit::{Scratch, measured};

use crate::chain::{Bench, start_source};
use crate::contenders::Place;
use crate::link::Link;
use crate::report::{header, row, wall};
use crate::restores::timed;
use crate::{Options, shapes};

/// MiB a request, and requests at once.
const FIXED: [&str; 6] = ["2,4", "2,16", "2,64", "8,4", "8,16", "16,8"];

pub fn run(bench: &Bench, options: &Options) -> Result<()> {
    let (tools, scratch) = (&bench.contenders, Scratch::under(&bench.home));
    let source = start_source(&scratch.join("source"));
    shapes::copies(&source, &scratch.directory("source/extra"), 1 << 30)?;
    let port = Link::LIKE_S3.open(tools.minio.address())?;
    header(&["Transfer", "Self-tuned", "Best fixed", "Worst fixed"]);
    for (title, place) in [
        ("directory", Place::Directory(scratch.path())),
        ("MinIO", Place::Minio("sweep")),
        ("S3-like", Place::Distant("sweep", port)),
    ]
    .into_iter()
    .filter(|store| store.0.contains(&options.only))
    {
        let store = |setting: &str| tools.store(place).with("PGTHAW_FIXED_TRANSFER", setting);
        let back_up = |setting: &str| {
            rustix::fs::sync();
            wall(
                measured(
                    &tools
                        .pgthaw
                        .backup(&store(setting), &source.dsn())
                        .arg("--full")
                        .command(),
                )
                .1,
            )
        };
        let restore = |setting: &str| {
            wall(timed(&bench.home, |data| {
                tools.pgthaw.restore(&store(setting), data).command()
            }))
        };
        for (verb, measure) in [
            ("Backup to", &back_up as &dyn Fn(&str) -> f64),
            ("Restore from", &restore),
        ] {
            let mut fixed = FIXED.map(|setting| (measure(setting), setting));
            fixed.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ((mut best, setting), mut tuned) = (fixed[0], measure(""));
            for _ in 1..options.rounds {
                best = best.min(measure(setting));
                tuned = tuned.min(measure(""));
            }
            row(&[
                format!("{verb} {title}"),
                format!("{tuned:.2} s ({:.2})", tuned / best),
                format!("{best:.2} s at {setting}"),
                format!("{:.2} s", fixed[FIXED.len() - 1].0),
            ]);
        }
        tools.remove("sweep/");
    }
    Ok(())
}
