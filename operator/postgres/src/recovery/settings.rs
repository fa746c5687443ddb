//! A data directory's settings, as its own files give them.

use std::path::Path;

use super::config::Config;
use super::{MAIN_FILE, Prepared, syntax};
use crate::{DataPath, Result, files};

const LIBRARIES: &str = "shared_preload_libraries";

pub struct Settings<'a> {
    data_dir: &'a Path,
    config: Config<'a>,
}

impl<'a> Settings<'a> {
    pub fn read(data_dir: &'a Path) -> Result<Self> {
        let config = Config::read(data_dir, &mut Prepared::default())?;
        Ok(Self { data_dir, config })
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.config.get(name)
    }

    pub fn preloads(&self, library: &str) -> bool {
        let is_it = |entry: &str| {
            Path::new(entry.trim().trim_matches('"')).file_stem() == Some(library.as_ref())
        };
        self.get(LIBRARIES)
            .is_some_and(|list| list.split(',').any(is_it))
    }

    /// Adds a library on the line that sets the others, or else where every other line overrides
    /// it, so that it can never hide one that is set elsewhere. Returns the file that it changed.
    pub fn preload(self, library: &str) -> Result<DataPath> {
        let first = (DataPath::new(MAIN_FILE)?, 0);
        let (file, number) = self.config.origins.get(LIBRARIES).unwrap_or(&first);
        let value = match self.get(LIBRARIES).filter(|list| !list.trim().is_empty()) {
            Some(others) => format!("{others},{library}"),
            None => library.to_owned(),
        };
        let (setting, content) = (
            syntax::setting(LIBRARIES, &value),
            self.config.content(file)?,
        );
        let mut lines = vec![&[][..]];
        lines.extend(content.split_inclusive(|&byte| byte == b'\n'));
        lines[*number] = setting.as_bytes();
        files::write_private(&self.data_dir.join(file.as_path()), &lines.concat())?;
        Ok(file.clone())
    }
}

/// A value of `shared_buffers`, in pages of 8 KiB.
pub fn parse_buffers(text: &str) -> Option<u64> {
    let text = text.trim().trim_matches('\'').to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit {
        "b" => 0,
        "kb" => 10,
        "" => 13,
        "mb" => 20,
        "gb" => 30,
        "tb" => 40,
        _ => return None,
    };
    let pages = number.trim().parse::<f64>().ok()? * (1u64 << shift) as f64 / 8192.0;
    (pages >= 1.0).then_some(pages.round() as u64)
}
