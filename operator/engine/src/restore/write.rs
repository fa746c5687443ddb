//! Writes directories and chunks into the target at the disk's speed.

use std::{
    fs::{DirBuilder, File},
    hash::{BuildHasher, RandomState},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use pgthaw_postgres::DataPath;
use pgthaw_repository::Extent;
use rustix::fs::{FallocateFlags, OFlags};

use super::layout::Layout;
use crate::{Result, error::At, extract::ALIGNMENT};

/// Below this, waiting for the disk on each file costs more than the page cache does.
const MIN_DIRECT_BYTES: usize = 512 << 10;
const TMPFS_MAGIC: u64 = 0x0102_1994;

pub(super) struct Writer {
    data_dir: PathBuf,
    /// Direct I/O bypasses the page cache, which a container's memory limit would throttle.
    direct: AtomicBool,
    written: AtomicU64,
    /// Threads that wait for a file sleep on these. On the kernel's own lock they would spin.
    turns: [Mutex<()>; 256],
    hasher: RandomState,
}

impl Writer {
    /// Makes the directories. The only links are those to the layout's own roots, so no path from
    /// the repository can lead anywhere else.
    pub fn create(layout: &Layout, directories: &[DataPath]) -> Result<Self> {
        let data_dir = layout.data.path.clone();
        let make = |path: &Path| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path)
                .at("create", path)
        };
        make(&data_dir.join("pg_tblspc"))?;
        for (link, root) in &layout.linked {
            let link = data_dir.join(link);
            symlink(&root.path, &link).at("create", &link)?;
        }
        for directory in directories {
            make(&data_dir.join(directory.as_path()))?;
        }
        let in_memory = |path: &Path| {
            rustix::fs::statfs(path).is_ok_and(|volume| volume.f_type as u64 == TMPFS_MAGIC)
        };
        Ok(Self {
            direct: AtomicBool::new(!layout.roots().all(|root| in_memory(&root.path))),
            data_dir,
            written: AtomicU64::new(0),
            turns: [const { Mutex::new(()) }; _],
            hasher: RandomState::new(),
        })
    }

    /// Whether a write may wait for a disk, leaving its core idle.
    pub fn waits_for_disk(&self) -> bool {
        self.direct.load(Relaxed)
    }

    /// How many files to fill side by side. Buffered writes to one file take turns.
    pub fn lanes(&self) -> usize {
        if self.waits_for_disk() { 1 } else { 4 }
    }

    pub fn written_bytes(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// `bytes` must be aligned in memory. The chunks of a file may come in any order, at once.
    pub fn write(&self, extent: &Extent, bytes: &[u8]) -> Result<()> {
        let path = self.data_dir.join(extent.path.as_path());
        if self.direct.load(Relaxed)
            && bytes.len() >= MIN_DIRECT_BYTES
            && bytes.len().is_multiple_of(ALIGNMENT)
        {
            match self.write_direct(&path, extent, bytes) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                    self.direct.store(false, Relaxed)
                }
                outcome => return outcome.at("write", &path),
            }
        }
        let turn = &self.turns[self.hasher.hash_one(&extent.path) as usize % self.turns.len()];
        let _turn = turn.lock();
        open(&path, OFlags::empty())
            .and_then(|file| self.write_at(&file, extent, bytes))
            .at("write", &path)
    }

    fn write_direct(&self, path: &Path, extent: &Extent, bytes: &[u8]) -> io::Result<()> {
        let file = open(path, OFlags::DIRECT)?;
        // Writes inside a file run side by side; writes that extend it take turns.
        if extent.file_len > bytes.len() as u64 && file.metadata()?.len() < extent.file_len {
            match rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, extent.file_len) {
                Ok(()) | Err(rustix::io::Errno::OPNOTSUPP) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.write_at(&file, extent, bytes)
    }

    fn write_at(&self, file: &File, extent: &Extent, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, extent.offset)?;
        self.written.fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }
}

pub(super) fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .custom_flags(flags.bits() as i32)
        .open(path)
}
