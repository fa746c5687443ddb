//! Changes a copy of the plain fixture and seals it again, as `docs/format.md` specifies.

use std::fs;
use std::path::PathBuf;

use pgthaw_postgres::DataPath;
use pgthaw_repository::{BlobRef, PackUse};
use pgthaw_testkit::{Pgthaw, Scratch, Store, files_under};
use serde_json::Value;
use twox_hash::XxHash3_128;

const TAG_BYTES: usize = 16;

/// Directories, blocks, the locator and packs.
type Root = (Vec<DataPath>, Vec<BlobRef>, BlobRef, Vec<PackUse>);

pub struct Forgery {
    /// Holds nothing but the repository.
    pub scratch: Scratch,
    root: PathBuf,
}

fn sealed(name: &[u8], offset: usize, content: &[u8]) -> Vec<u8> {
    let seed = (XxHash3_128::oneshot(name) as u64).wrapping_add(offset as u64);
    let tag = XxHash3_128::oneshot_with_seed(seed, content).to_le_bytes();
    [content, &tag].concat()
}

fn unpack(blob: &[u8]) -> Vec<u8> {
    zstd::decode_all(&blob[..blob.len() - TAG_BYTES]).unwrap()
}

fn pack(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

impl Forgery {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/plain");
        Self {
            root: scratch.copy(fixture, "repository"),
            scratch,
        }
    }

    pub fn command(&self, words: &str) -> Pgthaw {
        Pgthaw::new(env!("CARGO_BIN_EXE_pgthaw")).words(words, &Store::directory(&self.root))
    }

    fn objects(&self, directory: &str) -> Vec<String> {
        let name = |path: PathBuf| path.strip_prefix(&self.root).unwrap().display().to_string();
        let files = files_under(self.root.join(directory));
        files.into_iter().map(name).collect()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.root.join(name)).unwrap()
    }

    pub fn catalog(&self, change: impl FnOnce(&mut Value)) {
        let name = self.objects("catalog").pop().unwrap();
        let version = self.read(&name);
        let (header, body) = version.split_at(version.iter().position(|it| *it == b'\n').unwrap());
        let mut catalog = serde_json::from_slice(&unpack(&body[1..])).unwrap();
        change(&mut catalog);
        let body = pack(catalog.to_string().as_bytes());
        let body = sealed(&[name.as_bytes(), header].concat(), 0, &body);
        fs::write(self.root.join(name), [header, b"\n", &body].concat()).unwrap();
    }

    /// Appends a changed copy of an index blob to its object.
    fn blob(&self, blob: BlobRef, change: impl FnOnce(&mut Vec<u8>)) -> BlobRef {
        let name = blob.object.to_string();
        let mut plain = unpack(&self.read(&name)[blob.offset as usize..][..blob.len as usize]);
        change(&mut plain);
        let object = self.read(&name);
        let new = sealed(name.as_bytes(), object.len(), &pack(&plain));
        fs::write(self.root.join(name), [&object[..], &new].concat()).unwrap();
        BlobRef {
            offset: object.len() as u32,
            len: new.len() as u32,
            ..blob
        }
    }

    /// Of the newest backup's `data` or `wal`.
    pub fn root(&self, set: &str, change: impl FnOnce(&mut Vec<u8>)) {
        self.catalog(|catalog| {
            let newest = catalog["backups"].as_array_mut().unwrap().last_mut();
            let root = &mut newest.unwrap()[set]["root"];
            let forged = self.blob(serde_json::from_value(root.take()).unwrap(), change);
            *root = serde_json::to_value(forged).unwrap();
        });
    }

    pub fn block(&self, set: &str, change: impl FnOnce(&mut Vec<u8>)) {
        self.root(set, |plain| {
            let mut root: Root = postcard::from_bytes(plain).unwrap();
            root.1[0] = self.blob(root.1[0], change);
            *plain = postcard::to_vec(&root).unwrap();
        });
    }

    /// Changes the header of one of the pieces of WAL, counted modulo their number.
    pub fn piece(&self, number: usize, change: impl FnOnce(&mut Vec<u8>)) {
        const LEAD_BYTES: usize = 4 + TAG_BYTES;
        let names = self.objects("wal");
        let name = &names[number % names.len()];
        let piece = self.read(name);
        let len = u32::from_le_bytes(*piece.first_chunk().unwrap()) as usize;
        let (header, mut rest) = piece[LEAD_BYTES..].split_at(len);
        let mut header = unpack(header);
        change(&mut header);
        let header = pack(&header);
        let lead = ((header.len() + TAG_BYTES) as u32).to_le_bytes();
        let mut contents = vec![&lead[..], &header];
        while let Ok(len) = zstd::zstd_safe::find_frame_compressed_size(rest) {
            contents.push(&rest[..len]);
            rest = &rest[len + TAG_BYTES..];
        }
        let mut forged = Vec::new();
        for content in contents {
            forged.extend(sealed(name.as_bytes(), forged.len(), content));
        }
        fs::write(self.root.join(name), forged).unwrap();
    }
}
