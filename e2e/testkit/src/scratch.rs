//! Temporary directories that the test user owns.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

use crate::process::unprivileged_id;

const ROOMY_BYTES: u64 = 6 << 30;

/// A directory that is removed when dropped.
#[derive(Debug)]
pub struct Scratch(TempDir);

impl Scratch {
    /// In memory, if there is room.
    #[expect(clippy::new_without_default, reason = "it creates a directory")]
    pub fn new() -> Self {
        let roomy = rustix::fs::statvfs("/dev/shm")
            .is_ok_and(|space| space.f_blocks * space.f_frsize >= ROOMY_BYTES);
        match env::var_os("PGTHAW_TEST_TMP") {
            Some(parent) => Self::under(parent),
            None if roomy => Self::under("/dev/shm"),
            None => Self::on_disk(),
        }
    }

    /// In the system's temporary directory, for tests of what only disks do.
    pub fn on_disk() -> Self {
        Self::under(env::temp_dir())
    }

    pub fn under(parent: impl AsRef<Path>) -> Self {
        let parent = parent.as_ref();
        let directory = TempDir::with_prefix_in("pgthaw-", parent)
            .unwrap_or_else(|error| panic!("cannot make a directory in {parent:?}: {error}"));
        give_to_test_user(directory.path());
        Self(directory)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A path inside, at which nothing is created.
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Creates a private directory inside.
    pub fn directory(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir(&path).unwrap_or_else(|error| panic!("cannot create {path:?}: {error}"));
        make_private(&path, 0o700);
        path
    }

    /// Copies a directory's files inside, from where the test user may be unable to read.
    pub fn copy(&self, from: impl AsRef<Path>, name: &str) -> PathBuf {
        for file in files_under(&from) {
            let copy = self.join(name).join(file.strip_prefix(&from).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, &copy).unwrap();
            let inside = copy.ancestors().take_while(|path| *path != self.path());
            inside.for_each(give_to_test_user);
        }
        self.join(name)
    }

    /// Writes a private file inside.
    pub fn file(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        write_private(&path, contents);
        path
    }
}

pub(crate) fn write_private(path: &Path, contents: impl AsRef<[u8]>) {
    fs::write(path, contents).unwrap_or_else(|error| panic!("cannot write {path:?}: {error}"));
    make_private(path, 0o600);
}

fn make_private(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    give_to_test_user(path);
}

/// Hands one file or directory to the user that runs the servers and pgthaw.
pub fn give_to_test_user(path: impl AsRef<Path>) {
    let (path, id) = (path.as_ref(), unprivileged_id());
    lchown(path, id, id).unwrap_or_else(|error| panic!("cannot give away {path:?}: {error}"));
}

/// Every regular file below `root`, sorted; none if it is absent. Links are not followed.
pub fn files_under(root: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut pending = vec![root.as_ref().to_owned()];
    while let Some(directory) = pending.pop() {
        let entries = match fs::read_dir(&directory) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => panic!("cannot list {directory:?}: {error}"),
        };
        for entry in entries.map(Result::unwrap) {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files.sort();
    files
}

/// The summed lengths of [`files_under`].
pub fn size_of_files(root: impl AsRef<Path>) -> u64 {
    let files = files_under(root);
    let found = files.iter().filter_map(|file| file.metadata().ok());
    found.map(|metadata| metadata.len()).sum()
}
