//! The stored format, as specified in `docs/format.md`. Nothing here does I/O.

pub(crate) mod block;
pub(crate) mod chunk;
pub(crate) mod codec;
pub(crate) mod key;
pub(crate) mod manifest;
pub(crate) mod object;
pub(crate) mod pack;
pub(crate) mod piece;
pub(crate) mod reel;
pub(crate) mod seal;
pub(crate) mod value;

/// The version of the format that this release writes.
pub(crate) const VERSION: u32 = 1;

/// No server gets near it, and steps beyond it cannot overflow.
pub(crate) const LAST_LSN: pgthaw_postgres::Lsn = pgthaw_postgres::Lsn(u64::MAX - (1 << 40));

/// Whether each size or count is far below where sums of them could overflow.
pub(crate) fn are_plausible(numbers: impl IntoIterator<Item = u64>) -> bool {
    numbers.into_iter().all(|number| number < 1 << 56)
}
