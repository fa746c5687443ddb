//! Refuses a restore that its volumes have no room for.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt};

use walkdir::os::unix::MetadataExt as _;

use super::layout::{Layout, Need, existing_ancestor};
use crate::{Error, Result, error::At};

/// Returns the bytes that the data directory's volume has to spare.
pub(super) fn check(layout: &Layout) -> Result<u64> {
    let (mut volumes, mut spare) = (BTreeMap::new(), 0);
    for root in layout.roots() {
        let existing = existing_ancestor(&root.path);
        let device = existing.metadata().at("use", existing)?.dev();
        let (_, need) = volumes
            .entry(device)
            .or_insert((&root.path, Need::default()));
        // What is there will be reused or removed.
        let entries = walkdir::WalkDir::new(&root.path)
            .min_depth(1)
            .into_iter()
            .flatten();
        let held = entries
            .filter_map(|entry| entry.metadata().ok())
            .filter(|file| file.is_dir() || file.nlink() == 1);
        let held = held.fold(Need::default(), |sum, file| {
            sum.plus(Need {
                bytes: file.blocks() * 512,
                files: 1,
            })
        });
        *need = need.plus(root.need.minus(held));
    }
    for (path, need) in volumes.into_values() {
        let volume = rustix::fs::statvfs(existing_ancestor(path)).at("measure", path)?;
        let (path, free) = (
            path.clone(),
            volume.f_bavail.saturating_mul(volume.f_frsize),
        );
        if path == layout.data.path {
            spare = free.saturating_sub(need.bytes);
        }
        // A file system without a fixed size, or without a fixed number of files, reports none.
        if volume.f_blocks > 0 && free < need.bytes {
            return Err(Error::TargetTooSmall {
                path,
                needed: need.bytes,
                free,
            });
        }
        if volume.f_files > 0 && volume.f_favail < need.files {
            return Err(Error::TooFewInodes {
                path,
                needed: need.files,
                free: volume.f_favail,
            });
        }
    }
    Ok(spare)
}
