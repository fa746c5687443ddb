//! A running PostgreSQL server.

mod builder;
mod checks;

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

pub use builder::PostgresBuilder;
pub use checks::{Contents, verify_backup};

use crate::process::{Daemon, read_text, try_run};
use crate::{Port, Scratch, command, postgres_program, run, wait_until};

/// A server on loopback and on a Unix socket, with the superuser `postgres`.
#[derive(Debug)]
pub struct Postgres {
    // Fields drop in order: the server ends before its port and files are released.
    daemon: Daemon,
    server: Command,
    major: u32,
    port: Port,
    data: PathBuf,
    scratch: Scratch,
}

impl Postgres {
    /// A new server with [`PostgresBuilder`]'s defaults.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> PostgresBuilder {
        PostgresBuilder::default()
    }

    /// Starts an existing directory, and waits until it has recovered and takes writes or, if it
    /// is a standby's, reads. Only its addresses are overridden, and it is not removed on drop.
    #[track_caller]
    pub fn start_restored(data: impl AsRef<Path>) -> Self {
        match Self::try_start_restored(data, &[]) {
            Ok(server) => server,
            Err(log) => panic!("the restored server does not start:\n{log}"),
        }
    }

    /// Like [`Self::start_restored`], with `name=value` settings. The error is the server's log.
    pub fn try_start_restored(data: impl AsRef<Path>, settings: &[&str]) -> Result<Self, String> {
        Self::launch(Scratch::new(), data.as_ref().to_owned(), settings)
    }

    fn launch(scratch: Scratch, data: PathBuf, settings: &[&str]) -> Result<Self, String> {
        let major = major_of(&data)?;
        let port = Port::reserve();
        let mut server = command(postgres_program(major, "postgres"));
        server.arg("-D").arg(&data).arg("-k").arg(scratch.path());
        server.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
        server.args(settings.iter().flat_map(|&setting| ["-c", setting]));
        let daemon = Daemon::spawn(&mut server, &scratch.join("postgres.log"), Signal::QUIT);
        let mut postgres = Self {
            daemon,
            server,
            major,
            port,
            data,
            scratch,
        };
        postgres.await_ready()?;
        Ok(postgres)
    }

    fn await_ready(&mut self) -> Result<(), String> {
        let id = self.daemon.id().to_string();
        let is_standby = self.data.join("standby.signal").exists();
        let mut in_recovery = self.psql();
        in_recovery.args(["-c", "SELECT pg_is_in_recovery()"]);
        self.daemon.await_ready(|| {
            let status = read_text(&self.data.join("postmaster.pid"));
            let lines: Vec<_> = status.lines().map(str::trim).collect();
            // A server that is still recovering says "ready" as soon as it can be read.
            lines.first() == Some(&id.as_str())
                && lines.get(7) == Some(&"ready")
                && (is_standby || try_run(&mut in_recovery).is_ok_and(|answer| answer == "f"))
        })
    }

    /// A fast, clean shutdown. The files stay until the value is dropped.
    pub fn stop(&mut self) {
        self.daemon.stop(Signal::INT);
    }

    /// An immediate shutdown, with no checkpoint.
    pub fn crash(&mut self) {
        self.daemon.stop(Signal::QUIT);
    }

    /// Stops the server if it is running, then starts it on the same port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        let log = self.scratch.join("postgres.log");
        self.daemon = Daemon::spawn(&mut self.server, &log, Signal::QUIT);
        self.await_ready().expect("PostgreSQL restarts");
    }

    /// A new standby that streams from this server, which must have no tablespaces.
    #[track_caller]
    pub fn standby(&self) -> Self {
        let scratch = Scratch::new();
        let data = scratch.join("data");
        let mut copy = self.client("pg_basebackup");
        copy.args([
            "--checkpoint=fast",
            "--no-sync",
            "--no-manifest",
            "--write-recovery-conf",
        ]);
        // Without a slot, a checkpoint could recycle WAL that the standby has yet to receive.
        copy.args([
            "--create-slot",
            &format!("--slot=standby_{}", fastrand::u32(..)),
        ]);
        run(copy.arg("--pgdata").arg(&data));
        Self::launch(scratch, data, &[]).expect("the standby starts")
    }

    /// Waits until this standby has replayed all that `primary` has written.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Self) {
        let end = primary.sql("SELECT pg_current_wal_flush_lsn()");
        self.wait_for(&format!("SELECT pg_last_wal_replay_lsn() >= '{end}'"));
    }

    #[track_caller]
    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote(wait_seconds => 300)"), "t");
    }

    pub fn major(&self) -> u32 {
        self.major
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn data_directory(&self) -> &Path {
        &self.data
    }

    pub fn socket_directory(&self) -> &Path {
        self.scratch.path()
    }

    /// The superuser's connection string over TCP, as keywords, so that more can be appended.
    pub fn dsn(&self) -> String {
        format!("host=127.0.0.1 port={} user=postgres", self.port)
    }

    /// The same as a URI.
    pub fn uri(&self) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn log(&self) -> String {
        read_text(&self.scratch.join("postgres.log"))
    }

    /// The time by the server's clock.
    pub fn now(&self) -> String {
        self.sql("SELECT clock_timestamp()")
    }

    pub fn system_id(&self) -> String {
        self.sql("SELECT system_identifier FROM pg_control_system()")
    }

    /// The first file of a relation in the database `postgres`.
    pub fn relation_file(&self, relation: &str) -> PathBuf {
        self.data
            .join(self.sql(&format!("SELECT pg_relation_filepath('{relation}')")))
    }

    /// A client program such as `pgbench`, set up to connect as the superuser.
    pub fn client(&self, program: &str) -> Command {
        let mut client = command(postgres_program(self.major, program));
        client
            .env("PGHOST", self.socket_directory())
            .env("PGPORT", self.port.to_string());
        client
            .env("PGUSER", "postgres")
            .env("PGCLIENTENCODING", "UTF8");
        client
    }

    /// Runs a psql script in the database `postgres`, each statement in its own transaction.
    /// Returns a line for each row, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, script: &str) -> String {
        self.sql_in("postgres", script)
    }

    #[track_caller]
    pub fn sql_in(&self, database: &str, script: &str) -> String {
        match self.try_sql_in(database, script) {
            Ok(rows) => rows,
            Err(problem) => panic!("{script}\nfailed: {problem}"),
        }
    }

    pub fn try_sql(&self, script: &str) -> Result<String, String> {
        self.try_sql_in("postgres", script)
    }

    fn try_sql_in(&self, database: &str, script: &str) -> Result<String, String> {
        let mut input: File = tempfile::tempfile().unwrap();
        input.write_all(script.as_bytes()).unwrap();
        input.rewind().unwrap();
        try_run(self.psql().env("PGDATABASE", database).stdin(input))
    }

    /// Repeats a query until it returns true.
    #[track_caller]
    pub fn wait_for(&self, query: &str) {
        wait_until(query, || self.sql(query) == "t");
    }

    fn psql(&self) -> Command {
        let mut psql = self.client("psql");
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
        psql.args(["--no-password", "--set=ON_ERROR_STOP=1"]);
        psql
    }
}

fn major_of(data: &Path) -> Result<u32, String> {
    let version = read_text(&data.join("PG_VERSION"));
    version
        .trim()
        .parse()
        .map_err(|_| format!("{data:?} has no valid PG_VERSION"))
}
