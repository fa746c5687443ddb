//! An encrypted repository's master key, and its wrapping under a passphrase.

use argon2::{Algorithm, Argon2, Params, Version};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::seal::{Sealer, TAG_BYTES};
use crate::{Error, Result};

/// Above OWASP's minimum, and within what a Job of 128 MiB has to spare.
const MEMORY_KIB: u32 = 32 << 10;
const PASSES: u32 = 3;
/// A tampered header must not make a reader take all its memory or time.
const MAX_MEMORY_KIB: u32 = 1 << 20;
const MAX_PASSES: u32 = 16;

pub(crate) type Key = [u8; 32];

#[derive(Clone)]
pub struct Passphrase(String);

impl Passphrase {
    /// The line end of a Secret or a file is not part of it, nor is the way accents are encoded.
    pub fn new(text: &str) -> Result<Self> {
        let text: String = text.trim_end_matches(['\r', '\n']).nfc().collect();
        (!text.is_empty())
            .then_some(Self(text))
            .ok_or(Error::EmptyPassphrase)
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has randomness");
    bytes
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WrappedKey {
    memory_kib: u32,
    passes: u32,
    salt: String,
    sealed: String,
}

impl WrappedKey {
    pub fn wrap(key: &Key, passphrase: &Passphrase) -> Self {
        let mut wrapped = Self {
            memory_kib: MEMORY_KIB,
            passes: PASSES,
            salt: hex::encode(random::<16>()),
            sealed: String::new(),
        };
        let mut blob = [&key[..], &[0; TAG_BYTES]].concat();
        let sealer = wrapped.sealer(passphrase).expect("our own costs are valid");
        sealer.for_name(b"key").seal(0, &mut blob);
        wrapped.sealed = hex::encode(blob);
        wrapped
    }

    pub fn unwrap(&self, passphrase: &Passphrase) -> Option<Key> {
        let (seal, blob) = (
            self.sealer(passphrase)?.for_name(b"key"),
            hex::decode(&self.sealed).ok()?,
        );
        seal.open(0, &blob, &mut Vec::new())?.try_into().ok()
    }

    fn sealer(&self, passphrase: &Passphrase) -> Option<Sealer> {
        let costs = Params::new(self.memory_kib, self.passes, 1, None).ok();
        let costs =
            costs.filter(|_| self.memory_kib <= MAX_MEMORY_KIB && self.passes <= MAX_PASSES)?;
        let (salt, mut key) = (hex::decode(&self.salt).ok()?, Key::default());
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, costs);
        argon2
            .hash_password_into(passphrase.0.as_bytes(), &salt, &mut key)
            .ok()?;
        Some(Sealer(Some(key)))
    }
}
