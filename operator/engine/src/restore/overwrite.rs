//! Decides whether an existing database may be brought back to a backup.

use std::{fs, path::Path};

use jiff::Timestamp;
use pgthaw_postgres::{CONTROL_FILE, Postmaster, SystemId};
use pgthaw_repository::Manifest;

use super::{layout::Layout, outcome::Receipt};
use crate::{Error, Result, error::At};

#[derive(Debug, Clone, Default)]
pub struct Overwrite {
    /// The directory remembers it, and refuses it a second time.
    pub token: Option<String>,
    /// The caller knows that any server which started before this has gone.
    pub stopped_before: Option<Timestamp>,
}

fn refuse<T>(data_dir: &Path, why: impl Into<String>) -> Result<T> {
    Err(Error::CannotOverwrite {
        path: data_dir.to_owned(),
        why: why.into(),
    })
}

impl Overwrite {
    pub(super) fn permit(&self, layout: &Layout, backup: &Manifest) -> Result<()> {
        let data_dir = &layout.data.path;
        if self
            .token
            .as_ref()
            .is_some_and(|token| Receipt::used_tokens(data_dir).contains(token))
        {
            return refuse(
                data_dir,
                "this token has been used on it before; to overwrite it again, give a new one",
            );
        }
        let (found, wanted) = (SystemId::of_directory(data_dir)?, backup.cluster.system_id);
        if found != wanted {
            let why = format!(
                "it is cluster {found}, and the backup is of {wanted}; empty it yourself if it may go"
            );
            return refuse(data_dir, why);
        }
        self.require_stopped(data_dir)?;
        // A copy of a directory keeps its links, which lead to the original's files.
        let tablespaces = backup.tablespaces.iter().map(|it| {
            (
                format!("pg_tblspc/{}", it.oid),
                format!("--tablespace {}=", it.oid),
            )
        });
        for (link, flag) in tablespaces.chain([("pg_wal".to_owned(), "--wal-dir ".to_owned())]) {
            let is_named = layout
                .linked
                .iter()
                .any(|(named, _)| named == Path::new(&link));
            if let Some(target) = fs::read_link(data_dir.join(&link))
                .ok()
                .filter(|_| !is_named)
            {
                let target = target.display();
                return refuse(
                    data_dir,
                    format!(
                        "{link} leads to {target}; if that may be overwritten too, say so with {flag}{target}"
                    ),
                );
            }
        }
        Ok(())
    }

    /// The process in the pid file may be in another container, so its absence here proves nothing.
    fn require_stopped(&self, data_dir: &Path) -> Result<()> {
        let Ok(file) = data_dir.join(Postmaster::FILE_NAME).symlink_metadata() else {
            return Ok(());
        };
        let written = file
            .modified()
            .ok()
            .and_then(|time| Timestamp::try_from(time).ok());
        match written.zip(self.stopped_before) {
            Some((written, bound)) if written < bound => Ok(()),
            _ => refuse(
                data_dir,
                "its server may be running; stop it or, if it has crashed, remove postmaster.pid",
            ),
        }
    }

    /// Returns a check, given the control file, that no server has run on the directory since this call.
    pub(super) fn watch<'a>(
        &'a self,
        data_dir: &'a Path,
    ) -> Result<impl Fn(&Path) -> Result<()> + 'a> {
        let before = fs::read(data_dir.join(CONTROL_FILE)).at("read", data_dir)?;
        Ok(move |control_file: &Path| {
            self.require_stopped(data_dir)?;
            if fs::read(control_file).at("read", data_dir)? != before {
                return refuse(
                    data_dir,
                    "a server ran on it while it was compared; keep it stopped",
                );
            }
            Ok(())
        })
    }
}
