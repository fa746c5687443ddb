//! The header and the trailer around a hot set's pages.

use std::io;

use jiff::Timestamp;
use pgthaw_postgres::SystemId;

const MAGIC: &[u8; 8] = b"PGTHAWH1";
pub(crate) const HEADER_BYTES: usize = 25;
/// A length of zero, the number of pages and the checksum.
const TRAILER_BYTES: usize = 16;
/// The CRC-32C of any bytes that are followed by their own CRC-32C.
const RESIDUE: u64 = 0x4867_4BC7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub system_id: SystemId,
    pub captured_at: Timestamp,
    /// Whether the server's installation has `pg_prewarm`.
    pub has_library: bool,
}

impl Header {
    pub(crate) fn encode(self) -> Vec<u8> {
        let (id, second) = (self.system_id.0, self.captured_at.as_second());
        [
            &MAGIC[..],
            &id.to_le_bytes(),
            &second.to_le_bytes(),
            &[self.has_library.into()],
        ]
        .concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (id, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (second, rest) = rest.split_first_chunk()?;
        Some(Self {
            system_id: SystemId(u64::from_le_bytes(*id)),
            captured_at: Timestamp::from_second(i64::from_le_bytes(*second)).ok()?,
            has_library: *rest.first()? != 0,
        })
    }
}

pub(crate) fn checksum() -> crc_fast::Digest {
    crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi)
}

/// Keeps the two ends of the bytes that pass by.
pub(crate) struct Envelope {
    pub head: Vec<u8>,
    tail: Vec<u8>,
    checksum: crc_fast::Digest,
}

impl Default for Envelope {
    fn default() -> Self {
        Self {
            head: Vec::new(),
            tail: Vec::new(),
            checksum: checksum(),
        }
    }
}

impl Envelope {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.head
            .extend(bytes.iter().take(HEADER_BYTES - self.head.len()));
        self.tail
            .extend(&bytes[bytes.len().saturating_sub(TRAILER_BYTES)..]);
        self.tail
            .drain(..self.tail.len().saturating_sub(TRAILER_BYTES));
        self.checksum.update(bytes);
    }

    /// The header and the number of pages, if the bytes were a whole hot set.
    pub fn open(&self) -> Option<(Header, u64)> {
        let pages = u64::from_le_bytes(*self.tail.get(4..)?.first_chunk()?);
        (self.checksum.finalize() == RESIDUE).then_some((Header::decode(&self.head)?, pages))
    }
}

impl io::Write for Envelope {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
