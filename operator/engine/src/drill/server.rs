//! A drill's PostgreSQL, which can reach nothing and be reached only through its own directory.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use pgthaw_postgres::{Postmaster, PostmasterState, override_settings};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use super::Finding;

/// How a server in another container is told to start, and tells that it has ended.
const START: &str = "pgthaw.start";
const EXITED: &str = "pgthaw.exited";
const LOG: &str = "pgthaw.log";
const FIRST_MAJOR_WITH_LOGIN_TRIGGERS: u32 = 17;
const LAST_LINES: usize = 6;

/// On top of what every restore neutralises.
const SETTINGS: [(&str, &str); 12] = [
    ("listen_addresses", ""),
    ("unix_socket_group", ""),
    ("unix_socket_permissions", "0700"),
    ("ssl", "off"),
    // Extensions' background workers run jobs and open connections of their own.
    ("max_worker_processes", "0"),
    ("hot_standby", "off"),
    ("autovacuum", "off"),
    ("shared_buffers", "32MB"),
    ("huge_pages", "off"),
    ("maintenance_work_mem", "16MB"),
    ("logging_collector", "off"),
    ("log_destination", "stderr"),
];

pub(super) struct Server {
    data_dir: PathBuf,
    major: u32,
    child: Option<Child>,
}

impl Server {
    pub fn start(data_dir: &Path, major: u32, program: Option<&Path>) -> Result<Self, Finding> {
        if major >= FIRST_MAJOR_WITH_LOGIN_TRIGGERS {
            override_settings(data_dir, &[("event_triggers", "off")])?;
        }
        override_settings(data_dir, &SETTINGS)?;
        let sockets = format!(
            "\"{}\"",
            data_dir.display().to_string().replace('"', "\"\"")
        );
        override_settings(data_dir, &[("unix_socket_directories", &sockets)])?;
        fs::write(data_dir.join("pg_hba.conf"), "local all all trust\n")?;
        fs::write(data_dir.join(START), "")?;
        let spawn = |program: &Path| {
            let log = File::create(data_dir.join(LOG))?;
            let mut server = Command::new(program);
            // It has no use for the store's keys.
            server
                .env_clear()
                .arg("-D")
                .arg(data_dir)
                .stdout(log.try_clone()?)
                .stderr(log);
            server.spawn().map_err(|error| {
                Finding::from(format!("cannot run {}: {error}", program.display()))
            })
        };
        Ok(Self {
            data_dir: data_dir.to_owned(),
            major,
            child: program.map(spawn).transpose()?,
        })
    }

    /// Waits until it has recovered.
    pub async fn address(&mut self) -> Result<Postmaster, Finding> {
        loop {
            let has_exited = match &mut self.child {
                Some(child) => child.try_wait()?.is_some(),
                None => self.data_dir.join(EXITED).exists(),
            };
            if has_exited {
                let log = String::from_utf8_lossy(&fs::read(self.data_dir.join(LOG))?).into_owned();
                let lines = Vec::from_iter(log.lines());
                return Err(format!(
                    "PostgreSQL, which must be version {}, does not start: {}",
                    self.major,
                    lines[lines.len().saturating_sub(LAST_LINES)..].join(" | ")
                )
                .into());
            }
            match Postmaster::of_directory(&self.data_dir) {
                Some(postmaster) if postmaster.state == PostmasterState::Open => {
                    return Ok(postmaster);
                }
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    fn quit(&self) {
        if let Some(pid) = self
            .child
            .as_ref()
            .and_then(|child| Pid::from_raw(child.id()? as i32))
        {
            let _ = kill_process(pid, Signal::QUIT);
        }
    }

    pub async fn stop(mut self) {
        self.quit();
        if let Some(child) = &mut self.child {
            let _ = child.wait().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.quit();
    }
}
