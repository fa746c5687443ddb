//! The configuration a restored directory would start with, cut loose from files outside it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::syntax::Line;
use super::{AUTO_FILE, MAIN_FILE, Prepared};
use crate::{DataPath, Error, Result};

/// PostgreSQL's own limit on nested includes.
const MAX_DEPTH: usize = 10;
const DISABLED: &[u8] = b"# Disabled by pgthaw: ";

/// These are disabled where they are set. No value in `postgresql.auto.conf` can mean "in this
/// directory, wherever it is mounted", and `data_directory` is not even read from there.
const LOCATIONS: [(&str, &str); 4] = [
    (
        "data_directory",
        "the server would run on the source's files",
    ),
    (
        "hba_file",
        "it is outside the backup; pg_hba.conf in the data directory applies",
    ),
    (
        "ident_file",
        "it is outside the backup; pg_ident.conf in the data directory applies",
    ),
    (
        "external_pid_file",
        "the server would overwrite the source's file",
    ),
];

pub(super) struct Config<'a> {
    data_dir: &'a Path,
    /// The value of each setting: the last one read.
    values: HashMap<String, Vec<u8>>,
    /// The file and the line, from 1, that gave each setting its value.
    pub origins: HashMap<String, (DataPath, usize)>,
    /// The new content of each file in which a line was disabled.
    pub edited: BTreeMap<DataPath, Vec<u8>>,
    /// The files being read, outermost first.
    including: Vec<DataPath>,
}

impl<'a> Config<'a> {
    /// `data_dir` is absolute, and holds both of the files that PostgreSQL starts from.
    pub fn read(data_dir: &'a Path, report: &mut Prepared) -> Result<Self> {
        let mut config = Self {
            data_dir,
            values: HashMap::new(),
            origins: HashMap::new(),
            edited: BTreeMap::new(),
            including: Vec::new(),
        };
        for file in [MAIN_FILE, AUTO_FILE] {
            config.read_file(&DataPath::new(file)?, report)?;
        }
        Ok(config)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.values.get(name)?).into_owned())
    }

    /// A path setting, which the server resolves against the data directory.
    pub fn path(&self, name: &str) -> Option<&Path> {
        let value = self.values.get(name).filter(|value| !value.is_empty())?;
        Some(Path::new(OsStr::from_bytes(value)))
    }

    /// `path` relative to the data directory, unless it leads out of it.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        let mut plain = PathBuf::new();
        for component in path
            .strip_prefix(self.data_dir)
            .unwrap_or(path)
            .components()
        {
            match component {
                Component::Normal(name) => plain.push(name),
                Component::CurDir => {}
                Component::ParentDir if plain.pop() => {}
                _ => return None,
            }
        }
        Some(plain)
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.data_dir.join(path).exists()
    }

    /// A file's content, with the lines disabled so far.
    pub fn content(&self, file: &DataPath) -> Result<Vec<u8>> {
        let path = self.data_dir.join(file.as_path());
        match self.edited.get(file) {
            Some(content) => Ok(content.clone()),
            None => fs::read(&path).map_err(Error::file("read", &path)),
        }
    }

    fn read_file(&mut self, file: &DataPath, report: &mut Prepared) -> Result<()> {
        let content = self.content(file)?;
        let mut kept = Vec::with_capacity(content.len());
        self.including.push(file.clone());
        for (number, line) in (1..).zip(content.split_inclusive(|&byte| byte == b'\n')) {
            let flaw = match Line::parse(line) {
                Line::Blank => None,
                Line::Malformed => Some("it is not a setting, and would stop start-up"),
                Line::Setting { name, value } if is_include(&name) => {
                    self.include(file, &name, &value, report)?
                }
                Line::Setting { name, value } => {
                    match self.misplaced(&name, &value) {
                        Some((name, reason)) => {
                            report.neutralise(name, reason);
                            kept.extend(DISABLED);
                        }
                        None => {
                            self.origins.insert(name.clone(), (file.clone(), number));
                            self.values.insert(name, value);
                        }
                    }
                    None
                }
            };
            if let Some(flaw) = flaw {
                report
                    .notes
                    .push(format!("line {number} of {file} was disabled: {flaw}"));
                kept.extend(DISABLED);
            }
            kept.extend(line);
        }
        self.including.pop();
        if kept != content {
            self.edited.insert(file.clone(), kept);
        }
        Ok(())
    }

    /// The setting and its danger, if it ties the server to a place outside the directory.
    fn misplaced(&self, name: &str, value: &[u8]) -> Option<(&'static str, &'static str)> {
        let location = LOCATIONS.into_iter().find(|location| location.0 == name)?;
        let path = Path::new(OsStr::from_bytes(value));
        // These four are resolved against the directory the server is started from, not its own.
        let harmless = match name {
            "hba_file" | "ident_file" => {
                path.is_absolute() && self.inside(path).is_some() && self.exists(path)
            }
            _ => name == "external_pid_file" && value.is_empty(),
        };
        (!harmless).then_some(location)
    }

    /// Reads what a directive includes, or says why it must be disabled.
    fn include(
        &mut self,
        from: &DataPath,
        directive: &str,
        target: &[u8],
        report: &mut Prepared,
    ) -> Result<Option<&'static str>> {
        let directory = from.as_path().parent().unwrap_or(Path::new(""));
        let Some(target) = self.inside(&directory.join(OsStr::from_bytes(target))) else {
            return Ok(Some(
                "it includes files outside the backup; copy in the settings you need",
            ));
        };
        let on_disk = self.data_dir.join(&target);
        let files = match directive {
            "include_dir" if on_disk.is_dir() => self.files_in(&target)?,
            "include" | "include_if_exists" if on_disk.is_file() => vec![target],
            "include_if_exists" => Vec::new(),
            _ => return Ok(Some("what it includes is not in the backup")),
        };
        let files = files
            .iter()
            .map(|file| DataPath::new(file.as_os_str().as_bytes()));
        let files = files.collect::<Result<Vec<_>>>()?;
        if self.including.len() > MAX_DEPTH || files.iter().any(|f| self.including.contains(f)) {
            return Ok(Some(
                "its includes nest too deeply, and would stop start-up",
            ));
        }
        for file in &files {
            self.read_file(file, report)?;
        }
        Ok(None)
    }

    /// What `include_dir` reads, in its order.
    fn files_in(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let on_disk = self.data_dir.join(directory);
        let failed = Error::file("list", &on_disk);
        let mut files = Vec::new();
        for entry in fs::read_dir(&on_disk).map_err(&failed)? {
            let name = entry.map_err(&failed)?.file_name();
            let counts = name.as_bytes().ends_with(b".conf") && !name.as_bytes().starts_with(b".");
            if counts && on_disk.join(&name).is_file() {
                files.push(directory.join(name));
            }
        }
        files.sort();
        Ok(files)
    }
}

fn is_include(name: &str) -> bool {
    matches!(name, "include" | "include_if_exists" | "include_dir")
}
