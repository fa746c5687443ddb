//! The lists that are kept in a data directory.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use pgthaw_postgres::{Settings, SystemId, parse_buffers};
use tempfile::NamedTempFile;

use crate::{Encoder, Error, Header, HotSet, Origin, Page, Result, autoprewarm, hot_set::capacity};

pub const LIBRARY: &str = "pg_prewarm";
/// An older list is more likely to be in a copy of the volume than to describe today's load.
pub const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
/// Base backups leave out files whose names start with `pgsql_tmp`.
const DRAFT_PREFIX: &str = "pgsql_tmp.pgthaw.";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// PostgreSQL's default, of 128 MB.
const DEFAULT_BUFFERS: u64 = 16384;

#[derive(Debug, Clone)]
pub struct DataDirectory {
    pub path: PathBuf,
    pub max_age: Duration,
}

/// A list being written. It leaves nothing behind unless it is kept.
pub(crate) struct Draft(NamedTempFile);

impl Draft {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.0.as_file_mut().write_all(bytes);
        written.map_err(Error::file("write", self.0.path()))
    }

    pub fn open(&self) -> Result<HotSet> {
        HotSet::open(self.0.path())
    }

    pub fn keep_as(self, path: &Path) -> Result<()> {
        let synced = self.0.as_file().sync_all();
        let kept = synced.and_then(|()| Ok(self.0.persist(path)?));
        kept.map(drop).map_err(Error::file("write", path))
    }
}

impl DataDirectory {
    pub(crate) fn file(&self, origin: Origin) -> PathBuf {
        self.path.join(origin.file_name())
    }

    pub(crate) fn is_standby(&self) -> bool {
        self.path.join("standby.signal").exists()
    }

    /// The length of autoprewarm's list, if it has one.
    pub(crate) fn placed_pages(&self) -> Option<u64> {
        let text = BufReader::new(File::open(self.file(Origin::Autoprewarm)).ok()?.take(32));
        autoprewarm::count(&text.lines().next()?.ok()?)
    }

    pub(crate) fn draft(&self) -> Result<Draft> {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let is_draft = entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(DRAFT_PREFIX.as_bytes());
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if is_draft && age() > Some(ABANDONED_AFTER) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let file = NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.path);
        file.map(Draft).map_err(Error::file("write to", &self.path))
    }

    pub fn remove(&self, origin: Origin) -> Result<()> {
        match fs::remove_file(self.file(origin)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(Error::file("remove", &self.file(origin))),
        }
    }

    /// The list to load: our own or, failing that, a copy of autoprewarm's, which the server
    /// would replace with a cold one if it stopped now.
    pub fn fresh_list(&self) -> Result<HotSet> {
        let exists = |origin| {
            self.file(origin)
                .try_exists()
                .map_err(Error::file("read", &self.path))
        };
        let (own, theirs) = (exists(Origin::Sidecar)?, exists(Origin::Autoprewarm)?);
        if !own && !theirs {
            return Err(Error::Absent(self.path.clone()));
        }
        let system_id = SystemId::of_directory(&self.path)?;
        let adopt = || {
            let path = self.file(Origin::Autoprewarm);
            let modified = path.metadata().and_then(|file| file.modified());
            let modified = modified.map_err(Error::file("read", &path))?;
            let captured_at = self.fresh(modified.try_into().unwrap_or_default())?;
            self.adopt(Origin::Autoprewarm, system_id, captured_at)
        };
        if !own {
            return adopt();
        }
        let list = HotSet::open(&self.file(Origin::Sidecar)).and_then(|list| {
            self.fresh(list.header.captured_at)?;
            (list.header.system_id == system_id)
                .then_some(list)
                .ok_or(Error::Foreign)
        });
        list.or_else(|flaw| adopt().map_err(|_| flaw))
    }

    fn fresh(&self, captured_at: Timestamp) -> Result<Timestamp> {
        let age = Timestamp::now().duration_since(captured_at).unsigned_abs();
        (age <= self.max_age)
            .then_some(captured_at)
            .ok_or(Error::Stale(captured_at))
    }

    /// Makes the list from `origin` the directory's own, as of `captured_at`.
    pub fn adopt(
        &self,
        origin: Origin,
        system_id: SystemId,
        captured_at: Timestamp,
    ) -> Result<HotSet> {
        let path = self.file(origin);
        let header = |has_library| Header {
            system_id,
            captured_at,
            has_library,
        };
        if origin == Origin::Autoprewarm {
            let text = File::open(&path).map_err(Error::file("read", &path))?;
            let pages = autoprewarm::read(BufReader::new(text));
            self.save(
                header(true),
                pages.map(|page| page.ok_or_else(|| Error::Damaged(path.clone()))),
            )
        } else {
            let list = HotSet::open(&path)?;
            self.save(
                header(list.header.has_library),
                list.hottest(u64::MAX).map(Ok),
            )
        }
    }

    fn save(&self, header: Header, pages: impl Iterator<Item = Result<Page>>) -> Result<HotSet> {
        let (mut draft, mut encoder) = (self.draft()?, Encoder::new(header));
        for page in pages {
            encoder
                .push(page?)
                .map_or(Ok(()), |bytes| draft.write(&bytes))?;
        }
        draft.write(&encoder.finish())?;
        let list = draft.open()?;
        draft.keep_as(&self.file(Origin::Sidecar))?;
        Ok(list)
    }

    /// `shared_buffers` in pages, by the directory's own configuration.
    pub fn configured_buffers(&self) -> u64 {
        let value = Settings::read(&self.path)
            .ok()
            .and_then(|it| it.get("shared_buffers"));
        value
            .and_then(|value| parse_buffers(&value))
            .unwrap_or(DEFAULT_BUFFERS)
    }

    /// Leaves autoprewarm the hottest pages that fit in `buffers`, or no list at all. Returns how
    /// many it left.
    pub fn before_start(&self, buffers: u64) -> Result<u64> {
        let list = match self.fresh_list() {
            Err(flaw @ (Error::Stale(_) | Error::Foreign | Error::Damaged(_))) => {
                return self.remove(Origin::Autoprewarm).and(Err(flaw));
            }
            list => list?,
        };
        self.place(&list, buffers)
    }

    /// Gives autoprewarm the hottest pages of `list`, if the server may run it.
    pub fn place(&self, list: &HotSet, buffers: u64) -> Result<u64> {
        let path = self.file(Origin::Autoprewarm);
        let preloaded = Settings::read(&self.path).is_ok_and(|it| it.preloads(LIBRARY));
        // A command line can preload the library too, and a list of its own shows that it does.
        if !(preloaded || self.is_standby() || path.exists()) {
            return Ok(0);
        }
        let draft = self.draft()?;
        let (file, limit) = (draft.0.as_file(), autoprewarm::limit(capacity(buffers)));
        let pages = autoprewarm::write(list, limit, BufWriter::new(file))
            .and_then(|pages| {
                file.set_modified(
                    list.header
                        .captured_at
                        .try_into()
                        .map_err(io::Error::other)?,
                )
                .map(|()| pages)
            })
            .map_err(Error::file("write", &path))?;
        draft.keep_as(&path)?;
        Ok(pages)
    }
}
