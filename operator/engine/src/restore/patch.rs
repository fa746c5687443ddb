//! What a target lacks of one chunk.

use pgthaw_repository::{Chunk, PageSet};

use crate::Wanted;

/// A chunk, with only the frames that hold pages which the target lacks.
pub(super) struct Patch {
    pub chunk: Chunk,
    pub same: PageSet,
    /// Its place among the chunks that were compared, if it was.
    pub number: Option<usize>,
    /// Where its pages are stashed. It then has no frames.
    pub stashed_at: Option<u64>,
}

impl Wanted for Patch {
    fn chunk(&self) -> &Chunk {
        &self.chunk
    }
}

impl Patch {
    pub fn whole(chunk: Chunk) -> Self {
        Self {
            chunk,
            same: PageSet::EMPTY,
            number: None,
            stashed_at: None,
        }
    }

    /// The runs of bytes to write. An empty file has one, so that it is created.
    pub fn runs(&self) -> Vec<std::ops::Range<usize>> {
        let extent = &self.chunk.extent;
        let mut runs = Vec::from_iter((extent.len == 0).then_some(0..0));
        for page in (0..extent.pages())
            .filter(|page| !self.same.contains(*page))
            .map(|page| extent.page_range(page))
        {
            match runs.last_mut() {
                Some(run) if run.end == page.start => run.end = page.end,
                _ => runs.push(page),
            }
        }
        runs
    }
}
