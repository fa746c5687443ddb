//! Decides what becomes of each of a backup's chunks.

use pgthaw_postgres::{Lsn, Timeline, WalSegmentSize};
use pgthaw_repository::{Extent, Manifest};

use super::{claim::MARKER, outcome::RECEIPT};

/// A restored source holds these, and so do its backups. They speak of that restore, not this one.
const OWN_FILES: [&str; 2] = [MARKER, RECEIPT];

/// The stream that ran beside a backup may have gone past its end. A restore stops at the end,
/// so that what it holds does not depend on timing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Selection {
    segment_size: WalSegmentSize,
    timeline: Timeline,
    wal_end: Lsn,
}

impl Selection {
    pub fn of(backup: &Manifest) -> Self {
        Self {
            segment_size: backup.cluster.wal_segment_size,
            timeline: backup.history.timeline(),
            wal_end: backup.wal_end,
        }
    }

    fn segment(&self, extent: &Extent) -> Option<(Timeline, Lsn)> {
        let name = extent.path.as_bytes().strip_prefix(b"pg_wal/")?;
        self.segment_size
            .parse_file_name(str::from_utf8(name).ok()?)
    }

    pub fn wants(&self, extent: &Extent) -> bool {
        let is_own = OWN_FILES
            .iter()
            .any(|own| own.as_bytes() == extent.path.as_bytes());
        !is_own
            && self
                .segment(extent)
                .is_none_or(|(timeline, start)| timeline <= self.timeline && start < self.wal_end)
    }

    /// Blanks the WAL past the end.
    pub fn trim(&self, extent: &Extent, bytes: &mut [u8]) {
        if let Some((_, start)) = self.segment(extent) {
            let wanted = self
                .wal_end
                .0
                .saturating_sub(start.0.saturating_add(extent.offset));
            let wanted = bytes.len().min(wanted as usize);
            bytes[wanted..].fill(0);
        }
    }
}
