//! Stores the files that the server sends.

use pgthaw_postgres::{BackupEnd, BackupEvent, BaseBackup};
use pgthaw_repository::Tablespace;

use super::hot_set::SavedLists;
use crate::{Ingest, Progress, Result};

/// Returns when the server has finished, with uploads possibly still under way.
pub async fn receive(
    mut base: BaseBackup,
    ingest: &mut Ingest,
    lists: &mut SavedLists,
    progress: &Progress,
) -> Result<(BackupEnd, Vec<Tablespace>)> {
    let mut tablespaces: Vec<_> = base
        .tablespaces()
        .iter()
        .map(|tablespace| Tablespace {
            oid: tablespace.oid,
            location: tablespace.location.clone(),
            size_bytes: 0,
            files: 0,
        })
        .collect();
    let prefixes: Vec<_> = tablespaces
        .iter()
        .map(|tablespace| format!("pg_tblspc/{}/", tablespace.oid))
        .collect();
    loop {
        match base.next().await? {
            BackupEvent::Directory(path) => ingest.directory(path),
            BackupEvent::File {
                path,
                len,
                modified,
            } => {
                lists.begin(&path, modified);
                if let Some(inside) = prefixes
                    .iter()
                    .position(|prefix| path.as_bytes().starts_with(prefix.as_bytes()))
                {
                    tablespaces[inside].size_bytes += len.unwrap_or(0);
                    tablespaces[inside].files += 1;
                }
                ingest.begin(path, len).await?;
            }
            BackupEvent::Data(bytes) => {
                lists.write(&bytes);
                ingest.write(&bytes).await?;
                progress.advance(bytes.len() as u64);
            }
            BackupEvent::FileEnd => {
                lists.end();
                ingest.end();
            }
            BackupEvent::End(end) => return Ok((end, tablespaces)),
        }
    }
}
