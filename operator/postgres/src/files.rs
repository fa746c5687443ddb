//! Changes to single files of a data directory, which never follow a link.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::{Error, Result};

/// Removes a file, and says whether it was there.
pub(crate) fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(Error::file("remove", path)(cause)),
    }
}

/// A new file that only its owner can read, in place of any that was there.
pub(crate) fn create_private(path: &Path) -> Result<File> {
    remove(path)?;
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    file.map_err(Error::file("create", path))
}

pub(crate) fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let written = create_private(path)?.write_all(content);
    written.map_err(Error::file("write", path))
}
