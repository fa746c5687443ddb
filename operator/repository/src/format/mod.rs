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

/// The version of the format that this release writes.
pub const VERSION: u32 = 1;
