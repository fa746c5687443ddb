//! Keeps scattered pages from when an overwrite proves them until it writes them.
//!
//! A lone page comes with its whole frame and often costs a request, so fetching it twice would
//! be most of the work. What is not kept, for whatever reason, is fetched again.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::patch::Patch;

/// Its files have no names, so they go with the process.
pub(super) struct Stash {
    /// Each patch's runs, end to end.
    pages: File,
    /// By a patch's number, one more than where its pages are. A file, since there can be millions.
    places: File,
    used_bytes: AtomicU64,
    room_bytes: u64,
}

fn len_of(patch: &Patch) -> usize {
    patch.runs().iter().map(ExactSizeIterator::len).sum()
}

fn place_of(patch: &Patch) -> Option<u64> {
    Some((patch.number? * size_of::<u64>()) as u64)
}

impl Stash {
    pub fn new(directory: &Path, room_bytes: u64) -> io::Result<Self> {
        Ok(Self {
            pages: tempfile::tempfile_in(directory)?,
            places: tempfile::tempfile_in(directory)?,
            used_bytes: AtomicU64::new(0),
            room_bytes,
        })
    }

    /// Finds room for a patch whose pages are smaller than the frames that they come in.
    pub fn reserve(&self, patch: &Patch) -> Option<u64> {
        let len = len_of(patch) as u64;
        if patch.number.is_none() || len == 0 || len > patch.chunk.stored_bytes() {
            return None;
        }
        let at = self.used_bytes.fetch_add(len, Relaxed);
        (at + len <= self.room_bytes).then_some(at)
    }

    /// `chunk` is the rebuilt chunk, which is left in disorder.
    pub fn keep(&self, patch: &Patch, at: u64, chunk: &mut [u8]) {
        let mut len = 0;
        for run in patch.runs() {
            chunk.copy_within(run.clone(), len);
            len += run.len();
        }
        if let (Some(place), Ok(())) = (place_of(patch), self.pages.write_all_at(&chunk[..len], at))
        {
            let _ = self.places.write_all_at(&(at + 1).to_ne_bytes(), place);
        }
    }

    /// Spares a patch its frames, if its pages are here.
    pub fn supply(&self, mut patch: Patch) -> Patch {
        let mut at = [0; size_of::<u64>()];
        let is_read =
            place_of(&patch).is_some_and(|place| self.places.read_exact_at(&mut at, place).is_ok());
        patch.stashed_at = u64::from_ne_bytes(at).checked_sub(1).filter(|_| is_read);
        if patch.stashed_at.is_some() {
            patch.chunk.frames.clear();
        }
        patch
    }

    /// Puts each run of a patch that was kept `at` in its place in `chunk`.
    pub fn unpack(&self, patch: &Patch, mut at: u64, chunk: &mut [u8]) -> io::Result<()> {
        for run in patch.runs() {
            let len = run.len() as u64;
            self.pages.read_exact_at(&mut chunk[run], at)?;
            at += len;
        }
        Ok(())
    }
}
