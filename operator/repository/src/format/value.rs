//! How the format stores its own values: compressed, and read back within a limit.

use std::io::Read;

use serde::{Serialize, de::DeserializeOwned};

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 3).expect("compressing into memory cannot fail")
}

pub(crate) fn decompress(bytes: &[u8], limit: u64) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let decoder = zstd::stream::Decoder::with_buffer(bytes).ok()?;
    decoder.take(limit + 1).read_to_end(&mut plain).ok()?;
    (plain.len() as u64 <= limit).then_some(plain)
}

pub(crate) fn pack_value(value: &impl Serialize) -> Vec<u8> {
    compress(&postcard::to_vec(value).expect("the format's types can be serialised"))
}

pub(crate) fn unpack_value<T: DeserializeOwned>(bytes: &[u8], limit: u64) -> Option<T> {
    postcard::from_bytes(&decompress(bytes, limit)?).ok()
}
