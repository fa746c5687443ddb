//! The command lines of the two tools.

use std::path::{Path, PathBuf};
use std::process::Command;

use pgthaw_testkit::{
    Authority, Minio, Pgthaw, Postgres, Scratch, Store, command, files_under, run, tools,
};
use serde::{Deserialize, Serialize};

/// One figure for each tool.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Pair<T> {
    pub pgthaw: T,
    pub pgbackrest: T,
}

/// Where both tools keep their repositories, each under its own name.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Directory(&'a Path),
    /// A prefix in MinIO's bucket.
    Minio(&'a str),
    /// The same, through the port of a `Link`.
    Distant(&'a str, u16),
}

pub struct Contenders {
    pub pgthaw: Pgthaw,
    pub minio: Minio,
    authority: Authority,
    locks: Scratch,
}

impl Contenders {
    /// MinIO speaks TLS, without which pgBackRest does not use S3.
    pub fn start(pgthaw: Pgthaw, minio_data: &Path) -> Self {
        let authority = Authority::new();
        let minio = Minio::start_with(Some(&authority), Some(minio_data));
        Self {
            pgthaw,
            minio,
            authority,
            locks: Scratch::new(),
        }
    }

    pub fn pgthaw_backup(&self, place: Place, source: &Postgres) -> Command {
        self.pgthaw
            .backup(&self.store(place), &source.dsn())
            .command()
    }

    pub fn pgthaw_restore(&self, place: Place, target: &Path) -> Command {
        self.pgthaw.restore(&self.store(place), target).command()
    }

    pub fn store(&self, place: Place) -> Store {
        match place {
            Place::Directory(parent) => Store::directory(parent.join("pgthaw")),
            Place::Minio(prefix) => self.minio.store(&format!("{prefix}/pgthaw")),
            Place::Distant(prefix, port) => self
                .store(Place::Minio(prefix))
                .with("AWS_ENDPOINT_URL", format!("https://127.0.0.1:{port}")),
        }
    }

    pub fn pgbackrest_create(&self, place: Place, source: &Postgres) {
        run(&mut self.pgbackrest_at_source("stanza-create", place, source));
    }

    /// The first backup is full and later ones incremental, as pgthaw's are. No WAL is archived,
    /// which spares pgBackRest time and space that pgthaw spends.
    pub fn pgbackrest_backup(&self, place: Place, source: &Postgres) -> Command {
        let mut backup = self.pgbackrest_at_source("backup", place, source);
        backup.args(["--compress-type=zst", "--repo1-bundle", "--repo1-block"]);
        backup.args([
            "--type=incr",
            "--start-fast",
            "--no-archive-check",
            "--no-expire-auto",
        ]);
        backup.arg(format!("--process-max={}", crate::cores()));
        backup
    }

    pub fn pgbackrest_restore(&self, place: Place, target: &Path, processes: usize) -> Command {
        let mut restore = self.pgbackrest("restore", place);
        restore.arg("--pg1-path").arg(target);
        restore.arg("--spool-path").arg(self.locks.join("spool"));
        restore.arg(format!("--process-max={processes}"));
        restore
    }

    pub fn pgbackrest_at_source(&self, verb: &str, place: Place, source: &Postgres) -> Command {
        let mut command = self.pgbackrest(verb, place);
        command.arg("--pg1-path").arg(source.data_directory());
        command
            .arg("--pg1-socket-path")
            .arg(source.socket_directory());
        command.args([
            &format!("--pg1-port={}", source.port()),
            "--pg1-user=postgres",
        ]);
        command
    }

    /// Both tools store the same objects in either place, so one repository serves both.
    pub fn upload(&self, repositories: &Path, prefix: &str) {
        for file in files_under(repositories) {
            let name = file.strip_prefix(repositories).unwrap().display();
            self.minio.upload(&format!("{prefix}/{name}"), &file);
        }
    }

    pub fn remove(&self, prefix: &str) {
        let objects = self.minio.objects().into_iter().map(|(key, _)| key);
        objects
            .filter(|key| key.starts_with(prefix))
            .for_each(|key| self.minio.delete(&key));
    }

    pub fn pgbackrest(&self, verb: &str, place: Place) -> Command {
        let port = match place {
            Place::Distant(_, port) => port,
            _ => self.minio.address().port(),
        };
        let mut command = command(pgbackrest());
        command.args([
            verb,
            "--no-config",
            "--stanza=bench",
            "--log-level-file=off",
        ]);
        command.arg("--lock-path").arg(self.locks.path());
        match place {
            Place::Directory(parent) => command.arg("--repo1-path").arg(parent.join("pgbackrest")),
            Place::Minio(prefix) | Place::Distant(prefix, _) => command
                .args([
                    "--repo1-type=s3",
                    "--repo1-s3-endpoint=127.0.0.1",
                    "--repo1-s3-uri-style=path",
                ])
                .arg(format!("--repo1-path=/{prefix}/pgbackrest"))
                .arg(format!("--repo1-storage-port={port}"))
                .arg(format!("--repo1-s3-bucket={}", Minio::BUCKET))
                .arg(format!("--repo1-s3-region={}", Minio::REGION))
                .arg("--repo1-storage-ca-file")
                .arg(self.authority.certificate())
                .env("PGBACKREST_REPO1_S3_KEY", Minio::ACCESS_KEY)
                .env("PGBACKREST_REPO1_S3_KEY_SECRET", Minio::SECRET_KEY),
        };
        command
    }
}

pub fn pgbackrest_version() -> String {
    run(command(pgbackrest()).arg("version"))
}

fn pgbackrest() -> PathBuf {
    tools().join("pgbackrest")
}
