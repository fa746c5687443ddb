//! Judges a list as its bytes pass by, without keeping them.

use jiff::Timestamp;

use crate::{Origin, autoprewarm, envelope::Envelope};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    pub origin: Origin,
    pub pages: u64,
    pub captured_at: Timestamp,
}

pub struct Glance {
    origin: Origin,
    modified: Option<Timestamp>,
    envelope: Envelope,
    lines: u64,
}

impl Glance {
    /// `modified` is the file's time, since autoprewarm's list does not hold one.
    pub fn new(origin: Origin, modified: Option<Timestamp>) -> Self {
        Self {
            origin,
            modified,
            envelope: Envelope::default(),
            lines: 0,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.envelope.feed(bytes);
        self.lines += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
    }

    /// `None` unless the list was whole.
    pub fn summary(&self) -> Option<Summary> {
        let (pages, captured_at) = if self.origin == Origin::Autoprewarm {
            let pages = autoprewarm::count(
                String::from_utf8_lossy(&self.envelope.head)
                    .lines()
                    .next()?,
            )?;
            (
                Some(pages).filter(|pages| *pages < self.lines)?,
                self.modified?,
            )
        } else {
            self.envelope
                .open()
                .map(|(header, pages)| (pages, header.captured_at))?
        };
        Some(Summary {
            origin: self.origin,
            pages,
            captured_at,
        })
    }
}
