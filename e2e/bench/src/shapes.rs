//! Backs up and restores databases that are unlike the benchmark's, through MinIO.

use std::fs;
use std::path::Path;

use anyhow::Result;
use pgthaw_testkit::{Postgres, Scratch, give_to_test_user, size_of_files};

use crate::chain::{Bench, loading, start_source};
use crate::contenders::Place;
use crate::report::{MIB, fastest, header, peak, row, versus, wall};
use crate::restores::timed;
use crate::{Options, cores};

const PLACE: Place = Place::Minio("shape");
const APPEND: &str = "INSERT INTO events (at, kind, trace) SELECT now(), g % 40, md5(g::text) FROM generate_series(1, 500000) g";

type Fill = fn(&Postgres, &Path) -> Result<()>;

pub fn run(bench: &Bench, options: &Options) -> Result<()> {
    header(&[
        "Data",
        "Size",
        "Backups",
        "Space",
        "Restore",
        "Memory: backup, restore",
    ]);
    let shapes: [(&str, Fill, u32); 6] = [
        ("Small", |source, _| load(source, 8), 0),
        ("200,000 small files", small_files, 0),
        ("Incompressible", incompressible, 0),
        (
            "Append-only, with six increments",
            |source, _| load(source, 8),
            6,
        ),
        ("Large", |source, extra| copies(source, extra, 2 << 30), 0),
        (
            "Ten times as large",
            |source, extra| copies(source, extra, 20 << 30),
            0,
        ),
    ];
    for (title, fill, increments) in shapes
        .into_iter()
        .filter(|shape| shape.0.contains(&options.only))
    {
        let (tools, scratch) = (&bench.contenders, Scratch::under(&bench.home));
        let source = start_source(&scratch.join("source"));
        fill(&source, &scratch.directory("source/extra"))?;
        tools.remove("shape/");
        tools.pgbackrest_create(PLACE, &source);
        let mut backups = vec![bench.back_up(PLACE, &source)];
        for _ in 0..increments {
            source.sql(APPEND);
            backups.push(bench.back_up(PLACE, &source));
        }
        let data = source.data_directory();
        let size = size_of_files(data) - size_of_files(data.join("pg_wal"));
        let rounds = if size > 8 << 30 { 1 } else { 2 };
        let restore = |round: usize| {
            let ours = timed(&bench.home, |data| tools.pgthaw_restore(PLACE, data));
            (
                ours,
                timed(&bench.home, |data| {
                    tools.pgbackrest_restore(PLACE, data, (4 * cores()) >> round)
                }),
            )
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..rounds).map(restore).unzip();
        let (ours, theirs, objects) = (fastest(ours), fastest(theirs), tools.minio.objects());
        let space = |prefix: &str| {
            objects
                .iter()
                .filter(|it| it.0.starts_with(prefix))
                .map(|it| it.1 as f64)
                .sum::<f64>()
        };
        row(&[
            title.into(),
            format!("{:.0} MiB", size as f64 / MIB),
            versus(
                backups.iter().map(|it| wall(it.pgthaw)).sum(),
                backups.iter().map(|it| wall(it.pgbackrest)).sum(),
            ),
            format!("{:.2}", space("shape/pgthaw") / space("shape/pgbackrest")),
            versus(wall(ours), wall(theirs)),
            format!("{}, {}", peak(backups[0].pgthaw), peak(ours)),
        ]);
    }
    bench.contenders.remove("shape/");
    Ok(())
}

fn load(source: &Postgres, mib: u32) -> Result<()> {
    source.sql(&loading(mib));
    Ok(())
}

fn add(path: &Path, content: &[u8]) -> Result<()> {
    fs::write(path, content)?;
    give_to_test_user(path);
    Ok(())
}

fn small_files(source: &Postgres, extra: &Path) -> Result<()> {
    load(source, 8)?;
    let table = fs::read(source.relation_file("orders"))?;
    let mut pages = (0..200_000).zip(table.chunks(8192).cycle());
    pages.try_for_each(|(number, page)| add(&extra.join(number.to_string()), page))
}

fn incompressible(_: &Postgres, extra: &Path) -> Result<()> {
    let mut noise = vec![0; 1 << 30];
    fastrand::fill(&mut noise);
    add(&extra.join("noise"), &noise)
}

/// Further names for one table's file. Neither tool notices that they are the same.
pub fn copies(source: &Postgres, extra: &Path, bytes: u64) -> Result<()> {
    load(source, 256)?;
    let table = source.relation_file("orders");
    for number in 0..bytes / table.metadata()?.len() {
        fs::hard_link(&table, extra.join(number.to_string()))?;
    }
    Ok(())
}
