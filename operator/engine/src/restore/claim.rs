//! Takes possession of a restore's directories, if they are empty or an interrupted restore's own.
//!
//! Each directory gets a marker with the same random token. The one in the data directory is
//! locked while the restore runs. Only a marked data directory without `pg_control` is ever
//! cleared, and with it only the directories that bear its token.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::{CONTROL_FILE, layout::Layout, space};
use crate::{Error, Result, error::At};

pub(super) const MARKER: &str = "pgthaw.restoring";

pub(super) struct Claim {
    roots: Vec<PathBuf>,
    _lock: File,
}

impl Claim {
    /// A refusal leaves everything as it was, but for the leftovers of an interrupted restore.
    pub fn take(layout: &Layout) -> Result<Self> {
        let data_dir = &layout.data.path;
        // The official image keeps its database at the root of the volume, and would serve that one.
        let is_database = |above: &&Path| above.join(CONTROL_FILE).exists();
        if let Some(outer) = data_dir.ancestors().skip(1).find(is_database) {
            return Err(Error::TargetNotEmpty {
                path: outer.to_owned(),
                holds: "a database".to_owned(),
            });
        }
        let interrupted = interrupted(data_dir)?;
        let token = interrupted.as_ref().map(|(_, token)| token.as_str());
        let is_ours = |root: &Path| token.is_some_and(|token| bears(root, token));
        for root in layout.roots().filter(|root| !is_ours(&root.path)) {
            require_empty(&root.path)?;
        }
        for root in layout.roots().filter(|root| is_ours(&root.path)) {
            tracing::info!(path = %root.path.display(), "clearing what an interrupted restore left");
            clear(&root.path)?;
        }
        space::check(layout)?;

        for root in layout.roots() {
            make_directory(&root.path)?;
        }
        // The server accepts no looser mode, and only starts in a directory that it owns.
        fs::set_permissions(data_dir, Permissions::from_mode(0o700))
            .at("set the mode of", data_dir)?;
        let (mut lock, mut token) = match interrupted {
            Some(held) => held,
            None => (create_marker(data_dir)?, String::new()),
        };
        if token.is_empty() {
            token = format!("{:032x}\n", fastrand::u128(..));
            lock.write_all(token.as_bytes())
                .and_then(|()| lock.sync_all())
                .at("write to", data_dir)?;
        }
        for (_, root) in &layout.linked {
            // In place, since a temporary file left by a kill would make the directory look used.
            let write = |mut marker: File| {
                marker
                    .write_all(token.as_bytes())
                    .and_then(|()| marker.sync_all())
            };
            File::create(root.path.join(MARKER))
                .and_then(write)
                .at("write to", &root.path)?;
        }
        layout
            .roots()
            .try_for_each(|root| sync_directory(&root.path))?;
        Ok(Self {
            roots: layout.roots().map(|root| root.path.clone()).collect(),
            _lock: lock,
        })
    }

    /// One call for each file system, in place of one for each file.
    pub fn sync(&self) -> Result<()> {
        let sync = |root: &PathBuf| {
            File::open(root)
                .and_then(|root| Ok(rustix::fs::syncfs(root)?))
                .at("sync", root)
        };
        self.roots.iter().try_for_each(sync)
    }

    /// For when `pg_control` is in place.
    pub fn release(self) -> Result<()> {
        for root in self.roots.iter().rev() {
            fs::remove_file(root.join(MARKER)).at("remove the marker in", root)?;
        }
        Ok(())
    }
}

/// The locked marker and the token of an unfinished restore into `data_dir`.
fn interrupted(data_dir: &Path) -> Result<Option<(File, String)>> {
    let mut marker = match File::options()
        .read(true)
        .write(true)
        .open(data_dir.join(MARKER))
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.at("use", data_dir)?,
    };
    lock(&marker, data_dir)?;
    let mut token = String::new();
    marker
        .read_to_string(&mut token)
        .at("read the marker in", data_dir)?;
    let finished = data_dir
        .join(CONTROL_FILE)
        .try_exists()
        .at("use", data_dir)?;
    Ok((!finished).then_some((marker, token)))
}

/// A marker without a token was cut short before anything else was written, so it covers nothing.
fn bears(root: &Path, token: &str) -> bool {
    !token.is_empty() && fs::read(root.join(MARKER)).is_ok_and(|found| found == token.as_bytes())
}

fn create_marker(data_dir: &Path) -> Result<File> {
    let path = data_dir.join(MARKER);
    let marker = match File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)
    {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(busy(data_dir)),
        created => created.at("write to", data_dir)?,
    };
    lock(&marker, data_dir)?;
    // Another restore may have come and gone since the first look.
    require_empty(data_dir).inspect_err(|_| drop(fs::remove_file(&path)))?;
    Ok(marker)
}

fn lock(marker: &File, data_dir: &Path) -> Result<()> {
    match marker.try_lock() {
        Err(TryLockError::WouldBlock) => Err(busy(data_dir)),
        locked => locked.at("lock", data_dir),
    }
}

fn busy(data_dir: &Path) -> Error {
    Error::TargetBusy {
        path: data_dir.to_owned(),
    }
}

/// The names in `root`, less the marker and the `lost+found` of a fresh volume.
fn contents(root: &Path) -> Result<Vec<OsString>> {
    let entries = match fs::read_dir(root) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.at("use", root)?,
    };
    let mut names = entries
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()
        .at("read", root)?;
    names.retain(|name| name != MARKER && name != "lost+found");
    Ok(names)
}

fn require_empty(root: &Path) -> Result<()> {
    let names = contents(root)?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let holds = match names.iter().min() {
        None => return Ok(()),
        Some(_) if has("postmaster.pid") => "a database whose server may be running".to_owned(),
        Some(_) if has("PG_VERSION") => "a database".to_owned(),
        Some(name) => name.display().to_string(),
    };
    Err(Error::TargetNotEmpty {
        path: root.to_owned(),
        holds,
    })
}

fn clear(root: &Path) -> Result<()> {
    for name in contents(root)? {
        let path = root.join(name);
        let is_directory = path.symlink_metadata().at("read", &path)?.is_dir();
        if is_directory {
            fs::remove_dir_all(&path)
        } else {
            fs::remove_file(&path)
        }
        .at("remove", &path)?;
    }
    Ok(())
}

/// Parents get the usual mode, since the server may run as another user than this process.
fn make_directory(path: &Path) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).at("create", parent)?;
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .at("create", path)
}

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

fn sync_directory(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|directory| directory.sync_all())
        .at("sync", path)
}
