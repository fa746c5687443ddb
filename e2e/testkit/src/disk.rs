//! A file system that a test can fill.

use std::fs::{self, File};
use std::path::PathBuf;

use rustix::fs::FallocateFlags;
use rustix::process::Signal;

use crate::process::Daemon;
use crate::{Pgthaw, Scratch, command};

/// It is mounted in namespaces of its own, so it needs no root and cannot be left behind.
#[derive(Debug)]
pub struct SmallDisk {
    holder: Daemon,
    root: PathBuf,
    scratch: Scratch,
}

impl SmallDisk {
    pub fn new(mib: u64) -> Self {
        const HOLD: &str =
            r#"mount -t tmpfs -o "size=$1m" small "$0" && : >"$0/ballast" && exec sleep infinity"#;
        let scratch = Scratch::new();
        let mount = scratch.directory("mount");
        let mut holder = command("unshare");
        holder.args(["--map-current-user", "--keep-caps", "--mount"]);
        holder.args(["sh", "-c", HOLD]).arg(&mount);
        holder.arg(mib.to_string());
        let mut holder = Daemon::spawn(&mut holder, &scratch.join("log"), Signal::KILL);
        let root = PathBuf::from(format!("/proc/{}/root{}", holder.id(), mount.display()));
        holder
            .await_ready(|| root.join("ballast").exists())
            .expect("the disk is mounted");
        Self {
            holder,
            root,
            scratch,
        }
    }

    /// Runs a restore where the disk is mounted, into `name` on it.
    pub fn receiving(&self, restore: &Pgthaw, name: &str) -> Pgthaw {
        let target = format!("--target={}", self.holder.id());
        let restore = restore.option("--to", self.scratch.join("mount").join(name));
        restore.under(
            "nsenter",
            &[&target, "--user", "--mount", "--preserve-credentials"],
        )
    }

    /// A path that works from outside.
    pub fn join(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Takes all the room that is left.
    pub fn fill(&self) {
        let ballast = File::options().write(true).open(self.join("ballast"));
        let (ballast, mut len) = (ballast.unwrap(), 0);
        for step in [1 << 24, 1 << 18, 1 << 12] {
            while rustix::fs::fallocate(&ballast, FallocateFlags::empty(), len, step).is_ok() {
                len += step;
            }
        }
    }

    pub fn make_room(&self) {
        fs::write(self.join("ballast"), "").unwrap();
    }
}
