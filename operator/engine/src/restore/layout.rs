//! Decides which directories a restore writes to, and how much goes into each.

use std::path::{Path, PathBuf};

use pgthaw_postgres::DataPath;
use pgthaw_repository::Tablespace;

use super::Plan;
use crate::{Error, Result, error::At};

/// A file's last block and its share of the directory, on common file systems.
const FILE_OVERHEAD: u64 = 4096;
/// Ending recovery copies the last segment to the new timeline, and goes on to the next.
const SPARE_SEGMENTS: u64 = 2;

/// Where the user wants things.
#[derive(Debug, Clone, Default)]
pub struct Destination {
    pub data_dir: PathBuf,
    pub wal_dir: Option<PathBuf>,
    /// From a tablespace's oid or its path at the source. The others go inside the data directory.
    pub tablespaces: Vec<(String, PathBuf)>,
}

/// Room on a volume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Need {
    pub bytes: u64,
    pub files: u64,
}

impl Need {
    fn of(bytes: u64, files: u64) -> Self {
        Self {
            bytes: bytes.saturating_add(files.saturating_mul(FILE_OVERHEAD)),
            files,
        }
    }

    pub fn wal(Plan { backup, replay, .. }: &Plan) -> Self {
        let more = SPARE_SEGMENTS + replay.as_ref().map_or(0, |it| it.segment_count());
        Self::of(
            backup.wal.totals.bytes + more * backup.cluster.wal_segment_size.bytes(),
            backup.wal.totals.files + more,
        )
    }

    /// With everything on one volume.
    pub fn all(plan: &Plan) -> Self {
        let totals = plan.backup.data.totals;
        Self::of(totals.bytes, totals.files).plus(Self::wal(plan))
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            files: self.files.saturating_add(other.files),
        }
    }

    pub(super) fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            files: self.files.saturating_sub(other.files),
        }
    }
}

/// A directory that the restore fills.
#[derive(Debug, Clone)]
pub(super) struct Root {
    pub path: PathBuf,
    pub need: Need,
}

#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub major: u32,
    pub data: Root,
    /// Each with the place of its link in the data directory.
    pub linked: Vec<(PathBuf, Root)>,
}

impl Layout {
    pub fn new(plan: &Plan, destination: &Destination) -> Result<Self> {
        let backup = &plan.backup;
        let root = |path: &Path, need| {
            let path = std::path::absolute(path)
                .at("use", path)?
                .components()
                .collect();
            Ok::<_, Error>(Root { path, need })
        };
        let mut linked = Vec::new();
        if let Some(wal_dir) = &destination.wal_dir {
            linked.push((PathBuf::from("pg_wal"), root(wal_dir, Need::wal(plan))?));
        }
        for (given, path) in &destination.tablespaces {
            let tablespace = find_tablespace(&backup.tablespaces, given)?;
            let link = PathBuf::from(format!("pg_tblspc/{}", tablespace.oid));
            if linked.iter().any(|(other, _)| *other == link) {
                return Err(Error::TablespaceMappedTwice {
                    oid: tablespace.oid,
                });
            }
            linked.push((
                link,
                root(path, Need::of(tablespace.size_bytes, tablespace.files))?,
            ));
        }
        let rest = linked
            .iter()
            .fold(Need::all(plan), |rest, (_, root)| rest.minus(root.need));
        let layout = Self {
            major: backup.cluster.major,
            data: root(&destination.data_dir, rest)?,
            linked,
        };
        layout.refuse_overlap()?;
        Ok(layout)
    }

    /// The data directory first.
    pub fn roots(&self) -> impl Iterator<Item = &Root> {
        std::iter::once(&self.data).chain(self.linked.iter().map(|(_, root)| root))
    }

    /// Where a backup's file goes, without going through a link.
    pub fn locate(&self, path: &DataPath) -> PathBuf {
        let within = |(link, root): &(PathBuf, Root)| {
            Some(root.path.join(path.as_path().strip_prefix(link).ok()?))
        };
        self.linked
            .iter()
            .find_map(within)
            .unwrap_or_else(|| self.data.path.join(path.as_path()))
    }

    pub fn refuse_to_hold(&self, repository: &Path) -> Result<()> {
        let repository = resolved(repository)?;
        for Root { path, .. } in self.roots() {
            if repository.starts_with(resolved(path)?) {
                return Err(Error::RepositoryInTarget { path: path.clone() });
            }
        }
        Ok(())
    }

    fn refuse_overlap(&self) -> Result<()> {
        let mut paths = self
            .roots()
            .map(|root| Ok((resolved(&root.path)?, &root.path)))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        match paths
            .array_windows()
            .find(|[(outer, _), (inner, _)]| inner.starts_with(outer))
        {
            Some([(_, one), (_, other)]) => Err(Error::OverlappingTargets {
                one: one.to_path_buf(),
                other: other.to_path_buf(),
            }),
            None => Ok(()),
        }
    }
}

fn find_tablespace<'a>(tablespaces: &'a [Tablespace], given: &str) -> Result<&'a Tablespace> {
    let named = |tablespace: &&Tablespace| {
        given.parse() == Ok(tablespace.oid) || Path::new(given) == Path::new(&tablespace.location)
    };
    tablespaces.iter().find(named).ok_or_else(|| {
        let known: Vec<_> = tablespaces
            .iter()
            .map(|known| format!("{} at {}", known.oid, known.location))
            .collect();
        Error::UnknownTablespace {
            given: given.to_owned(),
            known: if known.is_empty() {
                "none".to_owned()
            } else {
                known.join(", ")
            },
        }
    })
}

/// The nearest directory at or above an absolute `path` that exists.
pub(super) fn existing_ancestor(path: &Path) -> &Path {
    path.ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(path)
}

/// `path` with its links followed, as far as it exists.
fn resolved(path: &Path) -> Result<PathBuf> {
    let existing = existing_ancestor(path);
    let rest = path.strip_prefix(existing).unwrap_or(path);
    Ok(existing.canonicalize().at("use", existing)?.join(rest))
}
