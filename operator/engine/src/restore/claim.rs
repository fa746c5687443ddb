//! Takes possession of a restore's directories: empty ones, an interrupted restore's own, or those
//! of a database that may be overwritten.
//!
//! Each directory gets a marker with the same random token. The one in the data directory is
//! locked while the restore runs. Unasked, only a marked data directory without `pg_control` is
//! ever changed, and with it only the directories that bear its token.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Read},
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use pgthaw_postgres::CONTROL_FILE;
use pgthaw_repository::Manifest;

use super::{Overwrite, durable::sync_directory, layout::Layout, space};
use crate::{Error, Result, error::At};

pub(super) const MARKER: &str = "pgthaw.restoring";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Nothing,
    UnfinishedRestore,
    Database,
}

pub(super) struct Claim {
    pub found: Found,
    /// What the data directory's volume has beyond the restore's needs.
    pub spare_bytes: u64,
    /// The data directory first.
    roots: Vec<PathBuf>,
    marker: File,
    /// Empty until something is changed.
    token: String,
}

impl Claim {
    /// A refusal leaves everything as it was, and so does dropping the claim before `begin`.
    pub fn take(layout: &Layout, backup: &Manifest, overwrite: Option<&Overwrite>) -> Result<Self> {
        let data_dir = &layout.data.path;
        // The official image keeps its database at the root of the volume, and would serve that one.
        let is_database = |above: &&Path| above.join(CONTROL_FILE).exists();
        if let Some(outer) = data_dir.ancestors().skip(1).find(is_database) {
            return Err(Error::TargetNotEmpty {
                path: outer.to_owned(),
                holds: "a database".to_owned(),
            });
        }
        let (marker, mut token) = existing_marker(data_dir)?.unzip();
        let has_control_file = data_dir
            .join(CONTROL_FILE)
            .try_exists()
            .at("use", data_dir)?;
        token.take_if(|token| has_control_file || token.is_empty());
        let found = match overwrite.filter(|_| has_control_file) {
            Some(overwrite) => overwrite.permit(layout, backup).map(|()| Found::Database)?,
            None if token.is_some() => Found::UnfinishedRestore,
            None => require_empty(data_dir).map(|()| Found::Nothing)?,
        };
        for (link, root) in &layout.linked {
            let is_ours = match &token {
                Some(token) => {
                    fs::read(root.path.join(MARKER)).is_ok_and(|found| found == token.as_bytes())
                }
                None => found == Found::Database && leads_to(&data_dir.join(link), &root.path),
            };
            if !is_ours {
                require_empty(&root.path)?;
            }
        }
        let spare_bytes = space::check(layout)?;
        make_directory(data_dir)?;
        let claim = Self {
            found,
            spare_bytes,
            roots: layout.roots().map(|root| root.path.clone()).collect(),
            marker: marker.map_or_else(|| create_marker(data_dir), Ok)?,
            token: token.unwrap_or_default(),
        };
        // Another restore may have come and gone since the first look.
        if found == Found::Nothing {
            require_empty(data_dir)?;
        }
        Ok(claim)
    }

    /// From here on the directories are an unfinished restore, which no server starts on.
    /// `require_untouched` is shown the old control file once no server can reach it any more.
    pub fn begin(&mut self, require_untouched: impl Fn(&Path) -> Result<()>) -> Result<()> {
        let data_dir = &self.roots[0];
        self.roots
            .iter()
            .try_for_each(|root| make_directory(root))?;
        // The server accepts no looser mode, and only starts in a directory that it owns.
        fs::set_permissions(data_dir, Permissions::from_mode(0o700))
            .at("set the mode of", data_dir)?;
        if self.token.is_empty() {
            self.token = format!("{:032x}\n", fastrand::u128(..));
        }
        // In place, since a temporary file left by a kill would make the directory look used.
        let write = |marker: &File| {
            marker
                .write_all_at(self.token.as_bytes(), 0)
                .and_then(|()| marker.sync_all())
        };
        write(&self.marker).at("write to", data_dir)?;
        for root in &self.roots[1..] {
            File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(root.join(MARKER))
                .and_then(|marker| write(&marker))
                .at("write to", root)?;
        }
        self.roots
            .iter()
            .try_for_each(|root| sync_directory(root))?;
        if self.found == Found::Database {
            let control_file = data_dir.join(CONTROL_FILE);
            let aside = control_file.with_extension("old");
            fs::rename(&control_file, &aside).at("move", &control_file)?;
            if let Err(refusal) = require_untouched(&aside) {
                fs::rename(&aside, &control_file).at("put back", &control_file)?;
                return self.release().and(Err(refusal));
            }
            fs::remove_file(&aside).at("remove", &aside)?;
            sync_directory(&data_dir.join("global"))?;
        }
        Ok(())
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
    pub fn release(&self) -> Result<()> {
        for root in self.roots.iter().rev() {
            fs::remove_file(root.join(MARKER)).at("remove the marker in", root)?;
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.token.is_empty() {
            let _ = fs::remove_file(self.roots[0].join(MARKER));
        }
    }
}

/// The marker in `data_dir`, locked, with its token.
fn existing_marker(data_dir: &Path) -> Result<Option<(File, String)>> {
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
    Ok(Some((marker, token)))
}

fn leads_to(link: &Path, directory: &Path) -> bool {
    link.canonicalize()
        .is_ok_and(|target| directory.canonicalize().is_ok_and(|it| it == target))
}

fn create_marker(data_dir: &Path) -> Result<File> {
    let marker = match File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(data_dir.join(MARKER))
    {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(busy(data_dir)),
        created => created.at("write to", data_dir)?,
    };
    lock(&marker, data_dir)?;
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
