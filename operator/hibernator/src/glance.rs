//! Judges a list as its bytes pass by, without keeping them.

use std::io;

use jiff::Timestamp;

use crate::{
    Header, Origin, autoprewarm,
    hot_set::{HEADER_BYTES, TRAILER_BYTES, checksum},
};

/// The CRC-32C of any bytes that are followed by their own CRC-32C.
const RESIDUE: u64 = 0x4867_4BC7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    pub origin: Origin,
    pub pages: u64,
    pub captured_at: Timestamp,
}

pub struct Glance {
    origin: Origin,
    modified: Option<Timestamp>,
    head: Vec<u8>,
    tail: Vec<u8>,
    lines: u64,
    checksum: crc_fast::Digest,
}

impl Glance {
    /// `modified` is the file's time, since autoprewarm's list does not hold one.
    pub fn new(origin: Origin, modified: Option<Timestamp>) -> Self {
        Self {
            origin,
            modified,
            head: Vec::new(),
            tail: Vec::new(),
            lines: 0,
            checksum: checksum(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.head
            .extend(bytes.iter().take(HEADER_BYTES - self.head.len()));
        self.tail
            .extend(&bytes[bytes.len().saturating_sub(TRAILER_BYTES)..]);
        self.tail
            .drain(..self.tail.len().saturating_sub(TRAILER_BYTES));
        self.lines += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        self.checksum.update(bytes);
    }

    /// The header and the number of pages, if the bytes were a whole hot set.
    pub(crate) fn hot_set(&self) -> Option<(Header, u64)> {
        let pages = u64::from_le_bytes(*self.tail.get(4..)?.first_chunk()?);
        (self.checksum.finalize() == RESIDUE).then_some((Header::decode(&self.head)?, pages))
    }

    /// `None` unless the list was whole.
    pub fn summary(&self) -> Option<Summary> {
        let (pages, captured_at) = if self.origin == Origin::Autoprewarm {
            let pages = autoprewarm::count(String::from_utf8_lossy(&self.head).lines().next()?)?;
            (
                Some(pages).filter(|pages| *pages < self.lines)?,
                self.modified?,
            )
        } else {
            self.hot_set()
                .map(|(header, pages)| (pages, header.captured_at))?
        };
        Some(Summary {
            origin: self.origin,
            pages,
            captured_at,
        })
    }
}

impl io::Write for Glance {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
