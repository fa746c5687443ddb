use fastrand::Rng;
use pgthaw_postgres::DataPath;
use pgthaw_repository::{
    BlobRef, CHUNK_BYTES, Chunk, Extent, FRAME_PAGES, Frame, decode_block, encode_block,
};
use pgthaw_testkit::for_seeds;

/// Each page belongs to one of a few layers, and each layer also holds superseded pages.
fn random_chunk(random: &mut Rng) -> Chunk {
    let (offset, len) = (
        random.u64(..300) * CHUNK_BYTES as u64,
        random.usize(..=CHUNK_BYTES) >> random.u32(..12),
    );
    let extent = Extent {
        path: DataPath::new(format!("base/5/{}", random.u16(..))).unwrap(),
        file_len: offset + len as u64 + random.u64(..2),
        offset,
        len,
    };
    let owners: Vec<_> = (0..extent.pages()).map(|_| random.usize(..4)).collect();
    let mut frames = Vec::new();
    for (layer, object) in crate::packs(3).into_iter().enumerate() {
        let held = (0..)
            .zip(&owners)
            .filter(|(_, owner)| **owner == layer || random.bool());
        let slots: Vec<_> = held
            .map(|(page, owner)| (*owner == layer).then_some(page))
            .collect();
        for slots in slots
            .chunks(FRAME_PAGES)
            .filter(|slots| slots.iter().any(Option::is_some))
        {
            frames.push(Frame {
                blob: BlobRef {
                    object,
                    offset: random.u32(..),
                    len: random.u32(1..130_000),
                },
                first_hash: random.u32(..),
                slots: slots.iter().copied().collect(),
            });
        }
    }
    Chunk { extent, frames }
}

#[test]
fn a_block_decodes_to_what_was_encoded() {
    for_seeds(100, |random| {
        let chunks: Vec<_> = (0..random.usize(..8))
            .map(|_| random_chunk(random))
            .collect();
        assert_eq!(decode_block(&encode_block(&chunks)), Some(chunks));
    });
}

#[test]
fn a_forged_block_is_refused_or_keeps_the_invariants() {
    let mut refused = 0;
    for_seeds(2_000, |random| {
        let mut plain = zstd::decode_all(encode_block(&[random_chunk(random)]).as_slice()).unwrap();
        let position = random.usize(..plain.len());
        plain[position] = random.u8(..);
        let Some(chunks) = decode_block(&zstd::encode_all(plain.as_slice(), 1).unwrap()) else {
            refused += 1;
            return;
        };
        for Chunk { extent, frames } in chunks {
            let mut pages: Vec<_> = frames
                .iter()
                .flat_map(Frame::live)
                .map(|(_, page)| page)
                .collect();
            pages.sort_unstable();
            assert!(pages.is_sorted_by(|one, next| one < next));
            assert!(pages.last().is_none_or(|last| *last < extent.pages()));
            assert!(extent.len <= CHUNK_BYTES);
        }
    });
    assert!(refused > 0);
}
