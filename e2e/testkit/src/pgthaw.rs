//! Runs the pgthaw binary as its users do.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::cache::{cache_entry, fingerprint};
use crate::process::{patience, read_text, unprivileged_id};
use crate::{Scratch, Store, command, run, wait_until};

/// A command line in the making. Each step returns a copy, so one value can start many commands.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pgthaw {
    binary: PathBuf,
    arguments: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
}

impl Pgthaw {
    pub fn new(binary: impl AsRef<Path>) -> Self {
        Self {
            binary: reachable(binary.as_ref()),
            arguments: Vec::new(),
            variables: BTreeMap::new(),
        }
    }

    pub fn arg(&self, argument: impl AsRef<OsStr>) -> Self {
        let mut next = self.clone();
        next.arguments.push(argument.as_ref().to_owned());
        next
    }

    /// An option and its value.
    pub fn option(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.arg(name).arg(value)
    }

    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut next = self.clone();
        next.variables
            .insert(name.into(), value.as_ref().to_owned());
        next
    }

    /// A subcommand that works on a repository.
    pub fn on(&self, subcommand: &str, store: &Store) -> Self {
        let start = self.arg(subcommand).option("--repo", &store.url);
        store
            .variables
            .iter()
            .fold(start, |next, (name, value)| next.env(name, value))
    }

    /// The same with its arguments, between which there are spaces.
    pub fn words(&self, words: &str, store: &Store) -> Self {
        let mut words = words.split_whitespace();
        let start = self.on(words.next().expect("a subcommand"), store);
        words.fold(start, |command, word| command.arg(word))
    }

    pub fn backup(&self, store: &Store, dsn: &str) -> Self {
        self.on("backup", store).option("--source", dsn)
    }

    pub fn restore(&self, store: &Store, target: impl AsRef<Path>) -> Self {
        self.on("restore", store).option("--to", target.as_ref())
    }

    /// Has another program start it, as `nice` does.
    pub fn under<S: AsRef<OsStr>>(&self, program: &str, arguments: &[S]) -> Self {
        let mut wrapped: Vec<_> = arguments.iter().map(OsString::from).collect();
        wrapped.push(self.binary.clone().into());
        wrapped.extend(self.arguments.clone());
        Self {
            binary: program.into(),
            arguments: wrapped,
            variables: self.variables.clone(),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = command(&self.binary);
        command.args(&self.arguments).envs(&self.variables);
        command
    }

    pub fn spawn(&self) -> Running {
        let scratch = Scratch::new();
        let mut command = self.command();
        command.current_dir(scratch.path());
        command.stdout(File::create(scratch.join("stdout")).unwrap());
        command.stderr(File::create(scratch.join("stderr")).unwrap());
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Running {
            child,
            arguments: self.arguments.clone(),
            scratch,
        }
    }

    /// Runs it to its end, whatever that is.
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn succeeds(&self) -> Outcome {
        self.run().expect_code(0)
    }

    /// Runs it with `--output json`, and returns the result of its success.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.option("--output", "json").succeeds().json()
    }
}

/// The unprivileged user may be unable to enter the checkout, so it gets a copy.
fn reachable(binary: &Path) -> PathBuf {
    let binary = binary
        .canonicalize()
        .unwrap_or_else(|error| panic!("no binary at {binary:?}: {error}"));
    if unprivileged_id().is_none() {
        return binary;
    }
    let (directory, _lock) = cache_entry(&format!("binary-{}", fingerprint(&binary)));
    let copy = directory.join("pgthaw");
    let built = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if built(&copy) != built(&binary) {
        // Written by another process: a file that this one had open could be busy when run.
        let staged = directory.join("staged");
        run(Command::new("install")
            .args(["-D", "--preserve-timestamps"])
            .arg(&binary)
            .arg(&staged));
        std::fs::rename(staged, &copy).unwrap();
    }
    copy
}

/// A pgthaw process, which is killed when dropped.
#[derive(Debug)]
pub struct Running {
    child: Child,
    arguments: Vec<OsString>,
    scratch: Scratch,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        read_text(&self.scratch.join("stderr"))
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for something that the process must bring about before it ends.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut done: impl FnMut() -> bool) {
        wait_until(what, || {
            let ended = self.has_ended();
            let done = done();
            assert!(
                done || !ended,
                "pgthaw ended before {what}:\n{}",
                self.stderr()
            );
            done
        });
    }

    pub fn wait(mut self) -> Outcome {
        let started = Instant::now();
        wait_until("pgthaw", || {
            assert!(
                started.elapsed() < patience() * 9 / 10,
                "pgthaw hangs:\n{}",
                self.stderr()
            );
            self.has_ended()
        });
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: read_text(&self.scratch.join("stdout")),
            stderr: self.stderr(),
            arguments: self.arguments.clone(),
        }
    }

    /// Sends SIGKILL, as the loss of a node does.
    pub fn kill(self) -> Outcome {
        self.end_with(Signal::KILL)
    }

    /// Sends SIGTERM, as the deletion of a pod does.
    pub fn terminate(self) -> Outcome {
        self.end_with(Signal::TERM)
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    fn end_with(mut self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a pgthaw process ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    arguments: Vec<OsString>,
}

impl Outcome {
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert!(
            self.code == Some(code),
            "expected exit code {code} from {self}"
        );
        self
    }

    /// Requires stderr to hold `text`, in any letter case.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let found = self.stderr.to_lowercase().contains(&text.to_lowercase());
        assert!(found, "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let found = self.stderr.contains(text) || self.stdout.contains(text);
        assert!(!found, "did not expect {text:?} from {self}");
        self
    }

    /// All of stdout, as one document.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
            arguments,
        } = self;
        write!(
            formatter,
            "pgthaw {arguments:?}, which ended with {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}
