//! Keeps the server's `backup_manifest` true after a restore has changed some files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};
use serde::Deserialize;

use crate::files::create_private;
use crate::{DataPath, Error, Result};

pub(crate) const FILE_NAME: &str = "backup_manifest";
/// The server writes one entry a line, and a path has at most 1024 bytes.
const MAX_LINE_LEN: u64 = 16 << 10;

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "Path")]
    path: Option<String>,
    /// In hex, for a path that is not UTF-8.
    #[serde(rename = "Encoded-Path")]
    encoded_path: Option<String>,
}

/// Rewrites `backup_manifest` so that `pg_verifybackup` accepts the directory as it now is: the
/// `changed` files are listed afresh if they exist, and dropped if they do not.
pub fn amend_manifest(data_dir: &Path, changed: &[DataPath]) -> Result<()> {
    let changed: BTreeSet<_> = changed.iter().collect();
    let mut fresh = Vec::new();
    for path in &changed {
        let file = data_dir.join(path.as_path());
        fresh.extend(describe(path, &file).map_err(Error::file("read", &file))?);
    }
    let is_stale = |path: &[u8]| changed.iter().any(|c| c.as_bytes() == path);

    let path = data_dir.join(FILE_NAME);
    let draft = path.with_extension("tmp");
    let old = File::open(&path).map_err(Error::file("read", &path))?;
    let new = create_private(&draft)?;
    let outcome = rewrite(BufReader::new(old), BufWriter::new(new), &fresh, is_stale);
    outcome
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| {
            let _ = fs::remove_file(&draft);
            match cause.kind() {
                io::ErrorKind::InvalidData => Error::InvalidFile {
                    path: path.clone(),
                    problem: cause.to_string(),
                },
                _ => Error::file("rewrite", &path)(cause),
            }
        })
}

fn rewrite(
    mut old: impl BufRead,
    mut new: impl Write,
    fresh: &[String],
    is_stale: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let (mut old_hash, mut new_hash) = (Context::new(&SHA256), Context::new(&SHA256));
    let mut write = |text: &str| {
        new_hash.update(text.as_bytes());
        new.write_all(text.as_bytes())
    };
    let mut line = String::new();
    let mut in_files = false;
    let mut separator = "";
    loop {
        line.clear();
        old.by_ref().take(MAX_LINE_LEN).read_line(&mut line)?;
        if !line.ends_with('\n') {
            return Err(damaged("it is cut short, or not as PostgreSQL writes it"));
        }
        if line.starts_with("\"Manifest-Checksum\"") {
            break;
        }
        old_hash.update(line.as_bytes());
        if !in_files {
            in_files = line == "\"Files\": [\n";
            write(&line)?;
        } else if line.starts_with(']') {
            for entry in fresh {
                write(std::mem::replace(&mut separator, ",\n"))?;
                write(entry)?;
            }
            write("\n")?;
            write(&line)?;
            in_files = false;
        } else {
            let entry = line.trim_end_matches([',', '\n']);
            if !is_stale(&path_of(entry).ok_or_else(|| damaged("an entry has no path"))?) {
                write(std::mem::replace(&mut separator, ",\n"))?;
                write(entry)?;
            }
        }
    }
    // A new checksum must not vouch for a manifest that was already damaged.
    if line != last_line(old_hash) {
        return Err(damaged("it fails its checksum"));
    }
    new.write_all(last_line(new_hash).as_bytes())?;
    new.flush()
}

fn last_line(hash: Context) -> String {
    format!(
        "\"Manifest-Checksum\": \"{}\"}}\n",
        hex::encode(hash.finish())
    )
}

fn path_of(entry: &str) -> Option<Vec<u8>> {
    let entry: Entry = serde_json::from_str(entry).ok()?;
    let decoded = || hex::decode(entry.encoded_path?).ok();
    entry.path.map(String::into_bytes).or_else(decoded)
}

/// The entry for a file, if it exists.
fn describe(path: &DataPath, file: &Path) -> io::Result<Option<String>> {
    let mut file = match File::open(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut crc = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi);
    let size = io::copy(&mut file, &mut crc)?;
    let checksum = hex::encode((crc.finalize() as u32).to_ne_bytes());
    let modified = jiff::Timestamp::try_from(file.metadata()?.modified()?).unwrap_or_default();
    let modified = modified.strftime("%Y-%m-%d %H:%M:%S GMT");
    let name = match str::from_utf8(path.as_bytes()) {
        Ok(text) => format!("\"Path\": {}", serde_json::Value::from(text)),
        Err(_) => format!("\"Encoded-Path\": \"{}\"", hex::encode(path.as_bytes())),
    };
    Ok(Some(format!(
        "{{ {name}, \"Size\": {size}, \"Last-Modified\": \"{modified}\", \
         \"Checksum-Algorithm\": \"CRC32C\", \"Checksum\": \"{checksum}\" }}"
    )))
}

fn damaged(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}
