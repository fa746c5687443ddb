//! Writes that survive a crash.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use crate::{Result, error::At};

/// The file appears whole or not at all, and survives a crash.
pub(super) fn write_durably(path: &Path, content: &[u8]) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().at("write", path)?;
    sync_directory(directory)
}

pub(super) fn sync_directory(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|directory| directory.sync_all())
        .at("sync", path)
}
