//! Listing and deleting in a directory. `object_store` hides the `name#1` that a killed write
//! leaves, and so could never reclaim it.

use std::{io, path::Path};

use super::Listed;

pub(super) async fn list(root: &Path, directory: &str) -> io::Result<Vec<Listed>> {
    let (root, start) = (root.to_owned(), root.join(directory));
    let describe = move |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry?;
        let (file, name) = (
            entry.metadata()?,
            entry.path().strip_prefix(&root).unwrap_or(entry.path()),
        );
        let name = name.to_string_lossy().into_owned();
        Ok(file.is_file().then_some(Listed {
            name,
            bytes: file.len(),
        }))
    };
    let has_gone = |found: &io::Result<_>| {
        found
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    };
    let walk = move || {
        let entries = walkdir::WalkDir::new(start).into_iter().map(describe);
        entries
            .filter_map(Result::transpose)
            .filter(|found| !has_gone(found))
            .collect()
    };
    crate::joined(tokio::task::spawn_blocking(walk).await).await
}

pub(super) async fn delete(root: &Path, name: &str) -> io::Result<()> {
    tokio::fs::remove_file(root.join(name)).await?;
    // A run's own directory goes with its last object.
    for directory in Path::new(name)
        .ancestors()
        .skip(1)
        .filter(|it| it.components().count() > 1)
    {
        let _ = tokio::fs::remove_dir(root.join(directory)).await;
    }
    Ok(())
}
