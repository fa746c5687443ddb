//! Reuses download buffers: the allocator would give each back to the kernel, and fault it in again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

/// Sizes are rounded up to this, so that requests of nearly the same size share buffers.
const STEP: usize = 128 << 10;
/// The share of the buffers in use that may be kept spare.
const SPARE_SHARE: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Buffers(Arc<Mutex<Stock>>);

#[derive(Default)]
struct Stock {
    /// Oldest first.
    spare: Vec<Vec<u8>>,
    spare_bytes: usize,
    lent_bytes: usize,
}

/// Holds old content until it is filled.
pub(super) struct Buffer {
    bytes: Vec<u8>,
    len: usize,
    home: Buffers,
}

impl Buffers {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, len: usize) -> Buffer {
        let size = if len < STEP {
            len
        } else {
            len.next_multiple_of(STEP)
        };
        let mut stock = self.stock();
        stock.lent_bytes += size;
        let found = stock.spare.iter().rposition(|spare| spare.len() == size);
        let spare = found.map(|position| stock.spare.remove(position));
        stock.spare_bytes -= spare.as_ref().map_or(0, Vec::len);
        drop(stock);
        Buffer {
            bytes: spare.unwrap_or_else(|| vec![0; size]),
            len,
            home: self.clone(),
        }
    }
}

impl Buffer {
    pub fn space(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }

    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut stock = self.home.stock();
        let size = self.bytes.len();
        stock.lent_bytes -= size;
        if size >= STEP {
            stock.spare_bytes += size;
            stock.spare.push(std::mem::take(&mut self.bytes));
        }
        while stock.spare_bytes > stock.lent_bytes / SPARE_SHARE {
            stock.spare_bytes -= stock.spare.remove(0).len();
        }
    }
}
