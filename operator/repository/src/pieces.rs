//! Finds and reads the pieces of one reel.

use std::{collections::BTreeMap, ops::RangeInclusive};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Commit, Error, ObjectId, PieceHeader, Reel, Repository, Result, Tip, unfinished};

const LOOKUPS_AT_ONCE: usize = 32;
/// Nearly every header lies within this.
const FIRST_READ_BYTES: u64 = 4096;

pub struct Pieces<'a> {
    repository: &'a Repository,
    reel: &'a Reel,
    /// By number. `None` for one that has been lost.
    sizes: Vec<Option<u64>>,
}

impl<'a> Pieces<'a> {
    /// A listing may omit objects, so each that seems absent is asked for by name.
    pub async fn find(repository: &'a Repository, reel: &'a Reel) -> Result<Self> {
        let store = repository.store();
        let listing = store.list(&format!("wal/{}", reel.id)).await?;
        let whole = listing.iter().filter(|it| unfinished(&it.name).is_none());
        let listed: BTreeMap<_, _> = whole
            .filter_map(|it| Some((ObjectId::from_name(&it.name)?.number, it.bytes)))
            .filter(|(number, _)| *number < Reel::MAX_PIECES)
            .collect();
        let count = match &reel.closed {
            Some(tip) => tip.pieces.min(Reel::MAX_PIECES),
            None => listed.last_key_value().map_or(0, |(last, _)| last + 1),
        };
        let size = |number: u32| {
            let (known, name) = (listed.get(&number).copied(), reel.piece(number).to_string());
            async move {
                match known {
                    None => store.size(&name).await,
                    known => Ok(known),
                }
            }
        };
        let sizes = stream::iter(0..count).map(size).buffered(LOOKUPS_AT_ONCE);
        let mut sizes: Vec<_> = sizes.try_collect().await?;
        while reel.closed.is_none()
            && let next @ Some(_) = size(sizes.len() as u32).await?
        {
            sizes.push(next);
        }
        Ok(Self {
            repository,
            reel,
            sizes,
        })
    }

    pub fn count(&self) -> u32 {
        self.sizes.len() as u32
    }

    pub fn size(&self, number: u32) -> Result<u64> {
        let size = self.sizes.get(number as usize).copied().flatten();
        let object = || self.reel.piece(number);
        match size {
            None => Err(Error::Missing {
                object: object().to_string(),
            }),
            Some(0) => Err(Error::damaged(object(), "it is empty")),
            Some(size) => Ok(size),
        }
    }

    /// Each with its size. All of them must be there.
    pub fn require(&self, numbers: RangeInclusive<u32>) -> Result<Vec<(ObjectId, u64)>> {
        let sized = |number| Ok((self.reel.piece(number), self.size(number)?));
        numbers.map(sized).collect()
    }

    async fn first_bytes(&self, number: u32, len: u64) -> Result<Bytes> {
        let (name, len) = (
            self.reel.piece(number).to_string(),
            len.min(self.size(number)?),
        );
        self.repository.store().get_range(&name, 0..len).await
    }

    pub async fn header(&self, number: u32) -> Result<PieceHeader> {
        let (keys, object) = (self.repository.keys(), self.reel.piece(number));
        let mut first = self.first_bytes(number, FIRST_READ_BYTES).await?;
        let extent = PieceHeader::extent(keys, object, &first)?.into();
        if extent > FIRST_READ_BYTES {
            first = self.first_bytes(number, extent).await?;
        }
        PieceHeader::parse(keys, object, &first)
    }

    /// Those whose records end in the piece that has this header.
    pub async fn commits(&self, header: &PieceHeader) -> Result<Vec<Commit>> {
        let object = self.reel.piece(header.tip.pieces.saturating_sub(1));
        let packed = self
            .repository
            .read_blob(&header.commits_blob(object))
            .await?;
        PieceHeader::commits(object, &packed)
    }

    /// The tip of the last piece that can be read, and what is wrong with those after it.
    pub async fn tip(&self) -> Result<(Option<Tip>, Option<Error>)> {
        let mut damage = None;
        for number in (0..self.count()).rev() {
            match self.header(number).await {
                Err(error) if error.is_damage() => damage = Some(error),
                header => return Ok((Some(header?.tip), damage)),
            }
        }
        Ok((None, damage))
    }

    /// The first piece that can be read and `has_passed`, which must then hold of all later ones.
    pub async fn first_that(&self, has_passed: impl Fn(&Tip) -> bool) -> Result<PieceHeader> {
        let (mut low, mut high, mut found) = (0, self.count(), None);
        while low < high {
            let middle = low.midpoint(high);
            let mut probe = middle;
            let header = loop {
                match self.header(probe).await {
                    Err(error) if error.is_damage() && probe + 1 < high => probe += 1,
                    Err(error) if error.is_damage() => break None,
                    header => break Some(header?),
                }
            };
            match header {
                Some(header) if !has_passed(&header.tip) => low = probe + 1,
                header => (high, found) = (middle, header.or(found)),
            }
        }
        match found {
            Some(header) => Ok(header),
            // This names the damage that hid it.
            None => self.header(low).await,
        }
    }
}
