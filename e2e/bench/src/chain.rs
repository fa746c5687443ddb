//! Builds the benchmark chain with both tools, and keeps it for later runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use pgthaw_testkit::{
    Contents, Pgthaw, Postgres, Scratch, Usage, give_to_test_user, measured, run, size_of_files,
    under,
};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::contenders::{Contenders, Pair, Place};

const LOAD: &str = include_str!("../../workload/load.sql");
pub const CHURN: &str = include_str!("../../workload/churn.sql");

/// The share of the largest table's pages that changes before each incremental backup.
const CHURN_PERCENT: [u32; 6] = [21, 14, 2, 3, 2, 2];

/// The chain's prefix in MinIO.
pub const PREFIX: &str = "chain";

/// Written last, so a chain without it is unfinished.
const RECORD: &str = "chain.json";

/// What was measured while the chain was built.
#[derive(Deserialize, Serialize)]
pub struct Chain {
    pub full: Round,
    pub increments: Vec<Round>,
    pub full_to_minio: Pair<Usage>,
    /// The source's tables at the last backup.
    pub contents: Contents,
}

/// One backup by each tool into its directory.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Round {
    /// What the server needs just to send its files.
    pub to_nowhere: Duration,
    pub usage: Pair<Usage>,
    pub stored_bytes: Pair<u64>,
}

/// The tools, and the directory that keeps one size of chain.
pub struct Bench {
    pub contenders: Contenders,
    pub home: PathBuf,
    pub repositories: PathBuf,
}

impl Bench {
    pub fn open(options: &Options, pgthaw: Pgthaw) -> Result<Self> {
        let home = std::path::absolute(options.cache.join(format!("chain-{}-mib", options.mib)))?;
        if home.exists() && (options.rebuild || !home.join(RECORD).exists()) {
            fs::remove_dir_all(&home)?;
        }
        let (repositories, minio) = (home.join("repositories"), home.join("minio"));
        for directory in [&repositories, &minio, &home.join("native")] {
            fs::create_dir_all(directory)
                .with_context(|| format!("cannot create {directory:?}; choose another --cache"))?;
            give_to_test_user(directory);
        }
        Ok(Self {
            contenders: Contenders::start(pgthaw, &minio),
            home,
            repositories,
        })
    }

    /// The kept chain, which is built first if there is none.
    pub fn chain(&self, mib: u32) -> Result<Chain> {
        let record = self.home.join(RECORD);
        if record.exists() {
            eprintln!(
                "reusing the chain in {:?}; --rebuild builds it again",
                self.home
            );
        } else {
            fs::write(&record, serde_json::to_vec_pretty(&self.build(mib)?)?)?;
        }
        serde_json::from_slice(&fs::read(&record)?)
            .with_context(|| format!("cannot read {record:?}; use --rebuild"))
    }

    fn build(&self, mib: u32) -> Result<Chain> {
        let scratch = Scratch::under(&self.home);
        let source = start_source(&scratch.join("source"));
        eprintln!("loading {mib} MiB");
        source.sql(&loading(mib));
        source.sql("ALTER SYSTEM SET summarize_wal = on; SELECT pg_reload_conf()");

        let directory = Place::Directory(&self.repositories);
        self.contenders.pgbackrest_create(directory, &source);
        let full = self.round(&source);
        let full_to_minio = self.full_to_minio(&source);
        let mut increments = Vec::new();
        for (day, percent) in (1..).zip(CHURN_PERCENT) {
            eprintln!("day {day}: changing {percent} %");
            source.sql(&format!(
                "\\set day {day}\n\\set percent {percent}\n{CHURN}"
            ));
            increments.push(self.round(&source));
        }

        eprintln!("copying the repositories to MinIO");
        self.contenders.upload(&self.repositories, PREFIX);
        Ok(Chain {
            full,
            increments,
            full_to_minio,
            contents: source.contents(),
        })
    }

    fn round(&self, source: &Postgres) -> Round {
        let size = |tool| size_of_files(self.repositories.join(tool));
        let before = Pair {
            pgthaw: size("pgthaw"),
            pgbackrest: size("pgbackrest"),
        };
        let usage = self.back_up(Place::Directory(&self.repositories), source);
        let stored_bytes = Pair {
            pgthaw: size("pgthaw") - before.pgthaw,
            pgbackrest: size("pgbackrest") - before.pgbackrest,
        };
        let mut to_nowhere = source.client("pg_basebackup");
        to_nowhere.args([
            "--host=127.0.0.1",
            "--checkpoint=fast",
            "--wal-method=none",
            "--format=tar",
            "--pgdata=-",
        ]);
        let to_nowhere = measured(&under(
            &["sh", "-c", r#"exec "$@" >/dev/null"#, "sh"],
            &to_nowhere,
        ))
        .1
        .wall;
        self.native_backup(source);
        Round {
            to_nowhere,
            usage,
            stored_bytes,
        }
    }

    /// The directories of `pg_basebackup`'s own chain, oldest first.
    pub fn native_chain(&self) -> Vec<PathBuf> {
        let rounds = (0..).map(|round| self.home.join(format!("native/{round}")));
        rounds.take_while(|round| round.exists()).collect()
    }

    fn native_backup(&self, source: &Postgres) {
        let earlier = self.native_chain();
        let mut backup = source.client("pg_basebackup");
        backup
            .args(["--checkpoint=fast", "--no-sync", "--pgdata"])
            .arg(self.home.join(format!("native/{}", earlier.len())));
        if let Some(parent) = earlier.last() {
            backup
                .arg("--incremental")
                .arg(parent.join("backup_manifest"));
        }
        run(&mut backup);
    }

    fn full_to_minio(&self, source: &Postgres) -> Pair<Usage> {
        let place = Place::Minio("full");
        self.contenders.pgbackrest_create(place, source);
        let usage = self.back_up(place, source);
        self.contenders.remove("full/");
        usage
    }

    pub fn back_up(&self, place: Place, source: &Postgres) -> Pair<Usage> {
        let timed = |command| {
            source.sql("CHECKPOINT");
            // Neither tool pays for writes that came before it.
            rustix::fs::sync();
            measured(&command).1
        };
        let pgthaw = timed(self.contenders.pgthaw_backup(place, source));
        let pgbackrest = timed(self.contenders.pgbackrest_backup(place, source));
        eprintln!(
            "backup: pgthaw {:.1?}, pgBackRest {:.1?}",
            pgthaw.wall, pgbackrest.wall
        );
        Pair { pgthaw, pgbackrest }
    }
}

/// Debian 13's pgBackRest knows PostgreSQL up to 17.
pub fn start_source(data: &Path) -> Postgres {
    Postgres::builder()
        .major(17)
        .directory(data)
        .initdb_arg("--wal-segsize=16")
        .setting("shared_buffers", "512MB")
        .setting("maintenance_work_mem", "512MB")
        .setting("work_mem", "64MB")
        .setting("max_wal_size", "2GB")
        .start()
}

/// The script that makes a database of about this size.
pub fn loading(mib: impl std::fmt::Display) -> String {
    format!("\\set mib {mib}\n{LOAD}")
}
