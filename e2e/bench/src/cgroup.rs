//! Limits on the disk and on memory, through cgroup v1.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pgthaw_testkit::Pgthaw;

/// A child of this process's own cgroup. Dropping it moves its processes back.
pub struct Cgroup(PathBuf);

impl Cgroup {
    fn new(controller: &str) -> Result<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup")?;
        let own = memberships
            .lines()
            .find_map(|line| line.split_once(&format!(":{controller}:/")));
        let (_, own) =
            own.with_context(|| format!("this needs the {controller} controller of cgroup v1"))?;
        let path = Path::new("/sys/fs/cgroup").join(controller).join(own);
        let path = path.join(format!("pgthaw-bench-{}", std::process::id()));
        fs::create_dir(&path).with_context(|| format!("cannot create {path:?}; run as root"))?;
        Ok(Self(path))
    }

    /// Slows the reads, and the direct writes, of this process and those that it starts, on the disk under `path`.
    pub fn slow_disk(path: &Path, reads_a_second: u64, bytes_a_second: u64) -> Result<Self> {
        let device = path.metadata()?.dev();
        let mut disk = PathBuf::from(format!(
            "/sys/dev/block/{}:{}",
            rustix::fs::major(device),
            rustix::fs::minor(device)
        ));
        if disk.join("partition").exists() {
            disk.push("..");
        }
        let (group, disk) = (Self::new("blkio")?, fs::read_to_string(disk.join("dev"))?);
        for (limit, value) in [
            ("read_iops", reads_a_second),
            ("read_bps", bytes_a_second),
            ("write_bps", bytes_a_second),
        ] {
            group.set(
                &format!("blkio.throttle.{limit}_device"),
                format!("{} {value}", disk.trim()),
            )?;
        }
        group.set("cgroup.procs", std::process::id())?;
        Ok(group)
    }

    pub fn memory_limit(bytes: u64) -> Result<Self> {
        let group = Self::new("memory")?;
        group.set("memory.limit_in_bytes", bytes)?;
        // The test user moves itself in, so that the program finds the limit when it starts.
        pgthaw_testkit::give_to_test_user(group.processes());
        Ok(group)
    }

    /// The words that run a program inside it.
    pub fn prefix(&self) -> [String; 4] {
        [
            "sh",
            "-c",
            r#"echo $$ >"$0" && exec "$@""#,
            &self.processes().to_string_lossy(),
        ]
        .map(str::to_owned)
    }

    pub fn holding(&self, pgthaw: &Pgthaw) -> Pgthaw {
        let [shell, arguments @ ..] = &self.prefix();
        pgthaw.under(shell, arguments)
    }

    fn processes(&self) -> PathBuf {
        self.0.join("cgroup.procs")
    }

    fn set(&self, name: &str, value: impl ToString) -> Result<()> {
        fs::write(self.0.join(name), value.to_string())
            .with_context(|| format!("cannot set {name}"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for process in fs::read_to_string(self.processes())
            .unwrap_or_default()
            .lines()
        {
            let _ = fs::write(self.0.join("../cgroup.procs"), process);
        }
        let _ = fs::remove_dir(&self.0);
    }
}
