//! Files that are made once, for many test processes.

use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

/// A path that outlives the test process, with a lock that is held while it is filled.
pub(crate) fn cache_entry(name: &str) -> (PathBuf, File) {
    let user = rustix::process::geteuid().as_raw();
    let cache = env::temp_dir().join(format!("pgthaw-testkit-{user}"));
    fs::create_dir_all(&cache).unwrap();
    let owner = cache.symlink_metadata().unwrap().uid();
    assert_eq!(owner, user, "{cache:?} belongs to another user");
    fs::set_permissions(&cache, Permissions::from_mode(0o755)).unwrap();
    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    (cache.join(name), lock)
}

/// A short name for whatever identifies a cache entry.
pub(crate) fn fingerprint(identity: impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
    format!("{hash:016x}")
}
