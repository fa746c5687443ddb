//! How many threads and how much memory an operation takes.

use std::{fs, num::NonZeroUsize, path::Path};

use pgthaw_repository::CHUNK_BYTES;

const MIB: u64 = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Resources {
    /// Threads that hash, compress or decompress.
    pub jobs: usize,
    /// For data in transit. Buffers of fixed size come on top.
    pub memory_bytes: u64,
}

impl Resources {
    /// What the cgroup allows, unless `jobs` says otherwise.
    pub fn detect(jobs: Option<NonZeroUsize>) -> Self {
        let jobs = jobs.or_else(|| std::thread::available_parallelism().ok());
        Self::within(jobs.map_or(1, NonZeroUsize::get), cgroup_memory_limit())
    }

    pub fn within(jobs: usize, memory_limit: Option<u64>) -> Self {
        // Enough to keep every thread fed across a cloud store's latency.
        let wanted = (jobs as u64)
            .saturating_mul(48 * MIB)
            .clamp(96 * MIB, 2048 * MIB);
        // Connections, threads and the allocator take nearly twice as much again.
        let allowed = memory_limit.map_or(u64::MAX, |limit| limit / 4);
        let memory_bytes = wanted.min(allowed).max(16 * MIB);
        Self {
            jobs: jobs
                .min((memory_bytes / (4 * CHUNK_BYTES as u64)) as usize)
                .max(1),
            memory_bytes,
        }
    }

    /// How many chunks fit in the `1 / share` part of the memory.
    pub(crate) fn chunks_in(&self, share: u64) -> usize {
        ((self.memory_bytes / share) as usize / CHUNK_BYTES).max(1)
    }
}

/// The lowest limit on this process's cgroup and those above it, under cgroup v1 or v2.
pub fn cgroup_memory_limit() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| {
            fs::read_to_string(Path::new(root).join(group).join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(path).ancestors().filter_map(read).min()
    });
    // Version 1 gives "no limit" as a huge number.
    limits.min().filter(|limit| *limit < 1 << 60)
}
