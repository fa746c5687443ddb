//! Runs programs as the test user, in a clean environment.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::Scratch;

const NOBODY: u32 = 65534;

/// Far beyond what anything takes on a loaded machine: reaching it means a hang.
pub(crate) fn patience() -> Duration {
    Duration::from_secs(crate::setting("PGTHAW_TEST_PATIENCE", 120))
}

/// The user and group to switch to, if the tests run as root.
pub(crate) fn unprivileged_id() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

/// A command that runs as the test user and inherits no variable but `PATH`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir("/").stdin(Stdio::null());
    command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
    if let Some(id) = unprivileged_id() {
        command.uid(id).gid(id);
    }
    command
}

/// Runs a command that must succeed, and returns its trimmed output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    match try_run(command) {
        Ok(stdout) => stdout,
        Err(problem) => panic!("{command:?} failed: {problem}"),
    }
}

pub(crate) fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| error.to_string())?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        return Ok(stdout.trim().to_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(format!("{}\n{stdout}{stderr}", output.status))
}

/// Has another program start it.
pub fn under(prefix: &[impl AsRef<str>], inner: &Command) -> Command {
    let mut outer = command(prefix[0].as_ref());
    outer
        .args(prefix[1..].iter().map(AsRef::as_ref))
        .arg(inner.get_program())
        .args(inner.get_args());
    outer.envs(
        inner
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    outer
}

/// What a finished process used.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Usage {
    pub wall: Duration,
    /// User and system time, its children's included.
    pub cpu: Duration,
    /// The peak resident memory of its largest process.
    pub peak_bytes: u64,
}

/// Like [`run`], under GNU time.
#[track_caller]
pub fn measured(measured: &Command) -> (String, Usage) {
    let scratch = Scratch::new();
    let report = scratch.join("usage");
    let output = format!("--output={}", report.display());
    let mut time = under(&["/usr/bin/time", "--format=%U %S %M", &output], measured);
    let started = Instant::now();
    let stdout = run(&mut time);
    let wall = started.elapsed();
    let report = fs::read_to_string(report).unwrap();
    let figures: Vec<f64> = report.split_whitespace().flat_map(str::parse).collect();
    let [user, system, peak_kib] = figures[..] else {
        panic!("unexpected report from time: {report}");
    };
    let cpu = Duration::from_secs_f64(user + system);
    let peak_bytes = peak_kib as u64 * 1024;
    (
        stdout,
        Usage {
            wall,
            cpu,
            peak_bytes,
        },
    )
}

/// Polls until `done` holds. `what` completes the sentence "timed out waiting for".
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(
            started.elapsed() < patience(),
            "timed out waiting for {what}"
        );
        thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        );
    }
}

/// A server that logs to a file, and is ended when dropped.
#[derive(Debug)]
pub(crate) struct Daemon {
    child: Child,
    log: PathBuf,
    quit: Signal,
}

impl Daemon {
    pub fn spawn(command: &mut Command, log: &Path, quit: Signal) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            child,
            log: log.to_owned(),
            quit,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for `ready`, or returns the log if the server ends first.
    pub fn await_ready(&mut self, mut ready: impl FnMut() -> bool) -> Result<(), String> {
        let mut ended = false;
        wait_until(&format!("the server that logs to {:?}", self.log), || {
            ended = self.has_ended();
            ended || ready()
        });
        if ended {
            Err(read_text(&self.log))
        } else {
            Ok(())
        }
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn stop(&mut self, signal: Signal) {
        // Once it has been reaped, its id may be another process's.
        if !self.has_ended() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop(self.quit);
        if thread::panicking() {
            let log = read_text(&self.log);
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- the end of {:?}\n{tail}", self.log);
        }
    }
}

/// A file's text, which is empty if there is no such file.
pub(crate) fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
