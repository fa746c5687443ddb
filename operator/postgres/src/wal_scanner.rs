//! Finds the records in a stream of WAL, reading only their first bytes.

use crate::c_struct::field;
use crate::wal_record::{RECORD_HEAD, RECORD_HEADER, is_switch};
use crate::{Error, Lsn, Result, WalGeometry, WalRecord};

const ALIGNMENT: u64 = 8;

/// Page flags: it starts with the rest of a record, or in place of a rest that a crash lost.
const CONTINUES_RECORD: u16 = 0x0001;
const OVERWRITES_RECORD: u16 = 0x0008;

/// An incremental reader of WAL, in constant memory. It checks page addresses, lengths and each
/// record's link to the one before, but not CRCs.
pub struct WalScanner {
    geometry: WalGeometry,
    /// The next byte it needs.
    position: Lsn,
    /// The end of the bytes fed last.
    fed_to: Lsn,
    /// Where the last whole record started and ended.
    previous: Option<Lsn>,
    boundary: Lsn,
    page_header: [u8; 40],
    record: Option<PartialRecord>,
    /// It has yet to pass the rest of a record that began before its first page.
    seeking: bool,
}

struct PartialRecord {
    start: Lsn,
    header: [u8; RECORD_HEAD],
    seen: u64,
}

impl PartialRecord {
    /// The length comes first and is never cut by a page, but may be by the end of a chunk.
    fn len(&self) -> Option<u64> {
        (self.seen >= 4).then(|| u32::from_ne_bytes(field(&self.header, 0)).into())
    }
}

impl WalScanner {
    /// Reads from `first_record` on, or from the first record of the page that starts there.
    /// Earlier bytes are ignored.
    pub fn new(geometry: WalGeometry, first_record: Lsn) -> Self {
        Self {
            geometry,
            seeking: first_record.0.is_multiple_of(geometry.page_bytes()),
            position: first_record,
            fed_to: Lsn(0),
            previous: None,
            boundary: first_record,
            page_header: [0; _],
            record: None,
        }
    }

    /// Forgets what it read past a timeline switch. This matters only if whole records lie there,
    /// as when the server was promoted at a recovery target.
    pub fn switch_at(&mut self, at: Lsn) {
        if at < self.boundary && self.previous.is_some() {
            (self.boundary, self.previous) = (at, None);
            (self.position, self.record) = (at, None);
        }
    }

    /// Calls `on_record`, once, for each record that these bytes complete.
    pub fn feed(
        &mut self,
        start: Lsn,
        bytes: &[u8],
        mut on_record: impl FnMut(&WalRecord),
    ) -> Result<()> {
        // A new timeline repeats its first segment, and may replace the record left unfinished.
        let unfinished = self
            .record
            .as_ref()
            .map_or(self.boundary, |record| record.start);
        if start < self.fed_to && start <= unfinished {
            (self.position, self.record) = (self.boundary.max(start.min(self.position)), None);
        }
        if start > self.position {
            return Err(self.invalid("the bytes here are missing"));
        }
        self.fed_to = start.plus(bytes.len() as u64);
        let page_size = self.geometry.page_bytes();
        while self.position < self.fed_to {
            let in_page = self.position.0 % page_size;
            let page = Lsn(self.position.0 - in_page);
            let rest = &bytes[(self.position.0 - start.0) as usize..];
            let rest = &rest[..rest.len().min((page_size - in_page) as usize)];
            let header_len = self.geometry.header_len(page);
            if in_page < header_len {
                let len = fill(&mut self.page_header[..header_len as usize], in_page, rest);
                self.position = self.position.plus(len);
                if in_page + len == header_len {
                    self.check_page(page)?;
                }
            } else if let Some(record) = self.read_record(rest)? {
                on_record(&record);
            }
        }
        Ok(())
    }

    fn check_page(&mut self, page: Lsn) -> Result<()> {
        let flags = u16::from_ne_bytes(field(&self.page_header, 2));
        let address = u64::from_ne_bytes(field(&self.page_header, 8));
        let rest_of_record = u32::from_ne_bytes(field(&self.page_header, 16));
        if address != page.0 {
            return Err(self.invalid("the page belongs elsewhere"));
        }
        if self.seeking {
            let rest = u64::from(rest_of_record) * u64::from(flags & CONTINUES_RECORD);
            let next_page = page.plus(self.geometry.page_bytes());
            let end = self.position.plus(rest.next_multiple_of(ALIGNMENT));
            (self.position, self.seeking) = (end.min(next_page), end > next_page);
            self.boundary = self.position;
            return Ok(());
        }
        if flags & OVERWRITES_RECORD != 0 {
            self.record = None;
        }
        let due = self
            .record
            .as_ref()
            .and_then(|record| Some(record.len()? - record.seen));
        if due != (flags & CONTINUES_RECORD != 0).then_some(rest_of_record.into()) {
            return Err(self.invalid("the page does not continue the one before"));
        }
        Ok(())
    }

    /// Reads on in the current record, within one page.
    fn read_record(&mut self, bytes: &[u8]) -> Result<Option<WalRecord>> {
        let mut record = self.record.take().unwrap_or(PartialRecord {
            start: self.position,
            header: [0; _],
            seen: 0,
        });
        let taken = match record.len() {
            Some(len) if record.seen >= RECORD_HEADER as u64 => {
                let taken = (len - record.seen).min(bytes.len() as u64);
                if record.seen < RECORD_HEAD as u64 {
                    fill(&mut record.header, record.seen, &bytes[..taken as usize]);
                }
                taken
            }
            _ => fill(&mut record.header[..RECORD_HEADER], record.seen, bytes),
        };
        record.seen += taken;
        self.position = self.position.plus(taken);
        match record.len() {
            Some(len) if len < RECORD_HEADER as u64 => Err(self.invalid("a record is too short")),
            Some(len) if len == record.seen => self.complete(&record).map(Some),
            _ => {
                self.record = Some(record);
                Ok(None)
            }
        }
    }

    fn complete(&mut self, record: &PartialRecord) -> Result<WalRecord> {
        let link = Lsn(u64::from_ne_bytes(field(&record.header, 8)));
        if self.previous.is_some_and(|previous| previous != link) {
            return Err(self.invalid("a record does not follow the one before"));
        }
        // A switch takes up the rest of its segment.
        let alignment = if is_switch(&record.header) {
            self.geometry.segment_size.bytes()
        } else {
            ALIGNMENT
        };
        let end = self
            .position
            .plus(self.position.0.wrapping_neg() % alignment);
        (self.position, self.boundary, self.previous) = (end, end, Some(record.start));
        let head = &record.header[..RECORD_HEAD.min(record.seen as usize)];
        Ok(WalRecord::parse(record.start, end, head))
    }

    fn invalid(&self, problem: &'static str) -> Error {
        let lsn = self.position;
        Error::InvalidWal { lsn, problem }
    }
}

/// Copies what fits into `header` from offset `at` on, and says how much that was.
fn fill(header: &mut [u8], at: u64, bytes: &[u8]) -> u64 {
    let room = &mut header[at as usize..];
    let len = room.len().min(bytes.len());
    room[..len].copy_from_slice(&bytes[..len]);
    len as u64
}
