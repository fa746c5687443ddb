//! Reads the tar archives of a base backup as they arrive, without copying file contents.

use bytes::{Buf, Bytes};

use crate::{BackupEvent, DataPath, Error, Result};

const BLOCK: usize = 512;
const NAME: std::ops::Range<usize> = 0..100;
const SIZE: std::ops::Range<usize> = 124..136;
const MODIFIED: std::ops::Range<usize> = 136..148;
const CHECKSUM: std::ops::Range<usize> = 148..156;
const KIND: usize = 156;

/// Reads the subset of ustar that PostgreSQL writes, however it is cut into chunks.
pub struct TarReader {
    root: Option<DataPath>,
    header: Vec<u8>,
    /// What is left of the open file.
    content: Option<u64>,
    padding: usize,
}

impl TarReader {
    /// Reads an archive of `root`, or of the data directory itself.
    pub fn new(root: Option<DataPath>) -> Self {
        Self {
            root,
            header: Vec::with_capacity(BLOCK),
            content: None,
            padding: 0,
        }
    }

    /// Takes the next event off the front of `input`. `None` means it has used all of `input`.
    pub fn next_event(&mut self, input: &mut Bytes) -> Result<Option<BackupEvent>> {
        loop {
            match self.content {
                Some(0) => {
                    self.content = None;
                    return Ok(Some(BackupEvent::FileEnd));
                }
                _ if input.is_empty() => return Ok(None),
                Some(left) => {
                    let len = left.min(input.len() as u64);
                    self.content = Some(left - len);
                    return Ok(Some(BackupEvent::Data(input.split_to(len as usize))));
                }
                None if self.padding > 0 => {
                    let len = self.padding.min(input.len());
                    input.advance(len);
                    self.padding -= len;
                }
                None => {
                    let len = (BLOCK - self.header.len()).min(input.len());
                    self.header.extend_from_slice(&input[..len]);
                    input.advance(len);
                    if self.header.len() == BLOCK {
                        let event = self.read_header();
                        self.header.clear();
                        if let Some(event) = event? {
                            return Ok(Some(event));
                        }
                    }
                }
            }
        }
    }

    /// Checks that the archive ends between entries. PostgreSQL 14 sends no trailer.
    pub fn finish(self) -> Result<()> {
        if self.content.is_some() || self.padding > 0 || !self.header.is_empty() {
            return Err(damaged("ends in the middle of a file"));
        }
        Ok(())
    }

    fn read_header(&mut self) -> Result<Option<BackupEvent>> {
        let header = &self.header;
        let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>();
        let total = sum(header);
        if total == 0 {
            return Ok(None);
        }
        // The checksum is taken with spaces in its own place.
        let expected = total - sum(&header[CHECKSUM]) + sum(&[b' '; 8]);
        if number(&header[CHECKSUM]) != Some(expected) {
            return Err(damaged("has a header that fails its checksum"));
        }
        let len = number(&header[SIZE]).ok_or_else(|| damaged("has an unreadable size"))?;
        match (header[KIND], len) {
            (b'0', _) => {
                let path = self.path()?;
                self.content = Some(len);
                self.padding = (len.wrapping_neg() % BLOCK as u64) as usize;
                let len = Some(len);
                let modified = number(&header[MODIFIED])
                    .and_then(|second| jiff::Timestamp::from_second(second.try_into().ok()?).ok());
                Ok(Some(BackupEvent::File {
                    path,
                    len,
                    modified,
                }))
            }
            (b'5', 0) => Ok(Some(BackupEvent::Directory(self.path()?))),
            // The only links are those to tablespaces, which arrive as archives of their own.
            (b'2', 0) => Ok(None),
            _ => Err(damaged("has an entry of an unknown kind")),
        }
    }

    fn path(&self) -> Result<DataPath> {
        let name = self.header[NAME]
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default();
        let name = name.strip_prefix(b"./").unwrap_or(name);
        let name = name.strip_suffix(b"/").unwrap_or(name);
        match &self.root {
            Some(root) => DataPath::new([root.as_bytes(), name].join(&b'/')),
            None => DataPath::new(name),
        }
    }
}

/// Octal text, or base 256 after a byte 0x80 for what is too large for that.
fn number(field: &[u8]) -> Option<u64> {
    if let [0x80, digits @ ..] = field {
        let append = |sum: u64, &digit: &u8| Some(sum.checked_mul(256)? | u64::from(digit));
        return digits.iter().try_fold(0, append);
    }
    u64::from_str_radix(str::from_utf8(field).ok()?.trim_matches([' ', '\0']), 8).ok()
}

fn damaged(problem: &str) -> Error {
    Error::Protocol(format!("an archive of the backup {problem}"))
}
