//! Goes through what a target holds, following no link.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::PathBuf,
};

use pgthaw_postgres::DataPath;
use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt as _};

use super::{claim::MARKER, layout::Layout, outcome::RECEIPT};
use crate::{Error, Result, error::At};

/// Plain files in the target, with their lengths in the backup if it has them.
pub(super) type Files = HashMap<DataPath, Option<u64>>;

/// Those that may be written to. It refuses a target that could not be pruned to `directories`.
pub(super) fn reusable_files(layout: &Layout, directories: &[DataPath]) -> Result<Files> {
    let (mut files, mut mount) = (Files::new(), None);
    let directories: HashSet<_> = directories.iter().collect();
    visit(layout, |path, entry| {
        let is_wanted = path.as_ref().is_some_and(|it| directories.contains(it));
        if entry.file_type().is_dir()
            && !is_wanted
            && entry.metadata()?.dev() != entry.path().join("..").metadata()?.dev()
        {
            mount = Some(entry.path().to_owned());
            return Ok(false);
        }
        // Writing to a file with a second name would change that one too.
        if entry.file_type().is_file() && entry.metadata()?.nlink() == 1 {
            files.extend(path.map(|path| (path, None)));
        }
        Ok(true)
    })?;
    match mount {
        None => Ok(files),
        Some(mount) => Err(Error::CannotOverwrite {
            path: layout.data.path.clone(),
            why: format!(
                "another file system is mounted at {}; unmount it",
                mount.display()
            ),
        }),
    }
}

/// Leaves only `directories`, and the files that have a length, at no more than that.
pub(super) fn prune(layout: &Layout, directories: &[DataPath], files: &Files) -> Result<()> {
    let directories: HashSet<_> = directories.iter().collect();
    visit(layout, |path, entry| {
        let wanted_len = path.as_ref().and_then(|path| *files.get(path)?);
        if entry.file_type().is_dir() {
            let is_wanted = path.is_some_and(|path| directories.contains(&path));
            return if is_wanted {
                Ok(true)
            } else {
                fs::remove_dir_all(entry.path()).map(|()| false)
            };
        }
        match wanted_len {
            Some(len) if entry.metadata()?.len() > len => File::options()
                .write(true)
                .open(entry.path())?
                .set_len(len)?,
            Some(_) => {}
            None => remove(entry)?,
        }
        Ok(false)
    })
}

/// NFS gives such a name to a deleted file that is still open, as our own temporary ones are, and
/// removes it when that is closed.
fn remove(file: &DirEntry) -> io::Result<()> {
    let is_deleted = file.file_name().as_bytes().starts_with(b".nfs");
    match fs::remove_file(file.path()) {
        Err(error) if is_deleted && error.kind() == io::ErrorKind::ResourceBusy => Ok(()),
        outcome => outcome,
    }
}

/// Shows `each` everything in the target, with its path in a backup if it can have one, and enters
/// a directory if that returns true.
fn visit(
    layout: &Layout,
    mut each: impl FnMut(Option<DataPath>, &DirEntry) -> io::Result<bool>,
) -> Result<()> {
    let linked = layout
        .linked
        .iter()
        .map(|(link, root)| (link.clone(), &root.path));
    for (prefix, root) in linked
        .chain([(PathBuf::new(), &layout.data.path)])
        .filter(|(_, root)| root.exists())
    {
        let mut entries = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.at("read", root)?;
            let path = prefix.join(entry.path().strip_prefix(root).unwrap_or(entry.path()));
            let name = entry.file_name().to_string_lossy();
            // Clusters of different versions can share a tablespace's directory.
            let is_anothers = prefix.starts_with("pg_tblspc")
                && !name.starts_with(&format!("PG_{}_", layout.major));
            let is_spared = entry.depth() == 1
                && (is_anothers || [MARKER, RECEIPT, "lost+found"].contains(&&*name));
            let is_in_a_links_place = prefix.as_os_str().is_empty()
                && layout.linked.iter().any(|(link, _)| path.starts_with(link));
            let path = DataPath::new(path.as_os_str().as_bytes())
                .ok()
                .filter(|_| !is_in_a_links_place);
            if (is_spared || !each(path, &entry).at("change", entry.path())?)
                && entry.file_type().is_dir()
            {
                entries.skip_current_dir();
            }
        }
    }
    Ok(())
}
