//! Hands a backup's hot set on to the copy. Whatever goes wrong here only leaves the copy cold.

use std::path::Path;

use jiff::Timestamp;
use pgthaw_hibernator::{DataDirectory, HotSet, LIBRARY, MAX_AGE, Origin};
use pgthaw_postgres::{DataPath, Prepared, Settings};
use pgthaw_repository::Manifest;

use crate::Result;

pub(super) struct Handover {
    directory: DataDirectory,
    list: Result<Option<HotSet>>,
}

impl Handover {
    /// Makes the backup's hot set the directory's only list. It describes the restored data however
    /// old that is, so its age counts from now.
    pub fn begin(data_dir: &Path, backup: &Manifest, wanted: bool) -> Result<Self> {
        let directory = DataDirectory {
            path: data_dir.to_owned(),
            max_age: MAX_AGE,
        };
        let carried = backup.hot_set.as_ref().filter(|_| wanted);
        let origin =
            carried.and_then(|set| Origin::ALL.into_iter().find(|it| it.name() == set.origin));
        let adopt =
            |origin| Ok(directory.adopt(origin, backup.cluster.system_id, Timestamp::now())?);
        let list = origin.map(adopt).transpose();
        for origin in Origin::ALL {
            if origin != Origin::Sidecar || !matches!(list, Ok(Some(_))) {
                directory.remove(origin)?;
            }
        }
        Ok(Self { directory, list })
    }

    /// For when the copy's configuration is final. Returns the number of pages handed on.
    pub fn finish(self, standby: bool, prepared: &mut Prepared) -> Result<Option<u64>> {
        for origin in Origin::ALL {
            prepared.changed.push(DataPath::new(origin.file_name())?);
        }
        let list = match self.list {
            Ok(Some(list)) => list,
            Ok(None) => return Ok(None),
            Err(cause) => {
                prepared
                    .notes
                    .push(format!("the copy will start cold: {cause}"));
                return Ok(None);
            }
        };
        let settings = Settings::read(&self.directory.path)?;
        // A library that is not installed would stop the server.
        if standby && list.header.has_library && !settings.preloads(LIBRARY) {
            prepared.changed.push(settings.preload(LIBRARY)?);
            prepared.notes.push(format!(
                "{LIBRARY} was added to shared_preload_libraries, so the server needs it installed, \
                 as the source has; if it is not, remove it there or restore with --no-prewarm"
            ));
        }
        // A list that the files give no room for shows that the source had more, by other means.
        let buffers = self.directory.configured_buffers().max(list.pages());
        if let Err(cause) = self.directory.place(&list, buffers) {
            prepared
                .notes
                .push(format!("autoprewarm has no list: {cause}"));
        }
        Ok(Some(list.pages()))
    }
}
