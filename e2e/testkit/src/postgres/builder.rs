//! Makes and configures a server's data directory.

use std::fs;
use std::path::{Path, PathBuf};

use super::Postgres;
use crate::cache::{cache_entry, fingerprint};
use crate::process::read_text;
use crate::scratch::write_private;
use crate::{Authority, Scratch, command, default_major, postgres_program, run};

/// Quick rather than durable, and small enough to run by the dozen.
const TEST_SETTINGS: &str = "
fsync = off
shared_buffers = 16MB
max_connections = 30
autovacuum = off
jit = off
min_wal_size = 32MB
max_wal_size = 256MB
wal_retrieve_retry_interval = 100ms
timezone = UTC
";

/// The choices for a new server. By default it has page checksums and 1 MB WAL
/// segments, and trusts the superuser `postgres`.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresBuilder {
    major: u32,
    initdb_arguments: Vec<String>,
    settings: String,
    hba: String,
    files: Vec<(String, Vec<u8>)>,
    checksums: bool,
    distinct: bool,
    directory: Option<PathBuf>,
}

impl Default for PostgresBuilder {
    fn default() -> Self {
        Self {
            major: default_major(),
            initdb_arguments: Vec::new(),
            settings: String::new(),
            hba: String::new(),
            files: Vec::new(),
            checksums: true,
            distinct: false,
            directory: None,
        }
    }
}

impl PostgresBuilder {
    pub fn major(mut self, major: u32) -> Self {
        self.major = major;
        self
    }

    /// An argument for `initdb`, which overrides the defaults: `--wal-segsize=16`.
    pub fn initdb_arg(mut self, argument: &str) -> Self {
        self.initdb_arguments.push(argument.to_owned());
        self
    }

    pub fn without_checksums(mut self) -> Self {
        self.checksums = false;
        self
    }

    /// A line for `postgresql.conf`.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        let quoted = value.replace('\\', "\\\\").replace('\'', "''");
        self.settings += &format!("{name} = '{quoted}'\n");
        self
    }

    /// A rule for `pg_hba.conf`, ahead of those that trust everyone. [`Postgres::sql`]
    /// uses the Unix socket, so `host` rules never lock it out.
    pub fn hba(mut self, rule: &str) -> Self {
        self.hba += &format!("{rule}\n");
        self
    }

    /// A private file in the data directory.
    pub fn file(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.to_owned(), contents.into()));
        self
    }

    /// Offers TLS as `localhost` and `127.0.0.1`, and accepts the authority's client certificates.
    pub fn tls(self, authority: &Authority) -> Self {
        let identity = authority.loopback();
        self.file("server.crt", read_text(&identity.certificate))
            .file("server.key", read_text(&identity.key))
            .file("root.crt", read_text(authority.certificate()))
            .setting("ssl_ca_file", "root.crt")
            .setting("ssl", "on")
    }

    /// Runs `initdb` afresh. Other servers are copies of a template, and share its system identifier.
    pub fn distinct(mut self) -> Self {
        self.distinct = true;
        self
    }

    /// Puts the data directory at a path that outlives the server.
    pub fn directory(mut self, path: impl Into<PathBuf>) -> Self {
        self.directory = Some(path.into());
        self
    }

    #[track_caller]
    pub fn start(self) -> Postgres {
        let scratch = Scratch::new();
        let data = self
            .directory
            .clone()
            .unwrap_or_else(|| scratch.join("data"));
        if self.distinct {
            self.initdb(&data);
        } else {
            run(command("cp").arg("-a").arg(self.template()).arg(&data));
        }
        let (conf, hba) = (data.join("postgresql.conf"), data.join("pg_hba.conf"));
        write_private(&conf, read_text(&conf) + TEST_SETTINGS + &self.settings);
        write_private(&hba, self.hba + &read_text(&hba));
        for (name, contents) in self.files {
            write_private(&data.join(name), contents);
        }
        Postgres::launch(scratch, data, &[]).expect("PostgreSQL starts")
    }

    fn initdb(&self, data: &Path) {
        let mut initdb = command(postgres_program(self.major, "initdb"));
        initdb.args(["--username=postgres", "--auth=trust", "--no-sync"]);
        initdb.args(["--encoding=UTF8", "--locale=C", "--wal-segsize=1"]);
        if self.checksums {
            initdb.arg("--data-checksums");
        } else if self.major >= 18 {
            initdb.arg("--no-data-checksums");
        }
        run(initdb.args(&self.initdb_arguments).arg(data));
    }

    fn template(&self) -> PathBuf {
        let server = postgres_program(self.major, "postgres");
        let built = server.metadata().unwrap().modified().unwrap();
        let key = fingerprint((server, built, &self.initdb_arguments, self.checksums));
        let (template, _lock) = cache_entry(&format!("initdb-{}-{key}", self.major));
        if !template.exists() {
            // A rename leaves a whole template or none, and cannot cross file systems.
            let staging = Scratch::under(template.parent().unwrap());
            self.initdb(&staging.join("data"));
            fs::rename(staging.join("data"), &template).unwrap();
        }
        template
    }
}
