//! The stored format, and access to the object stores that hold it.

mod baseline;
mod catalog;
mod error;
mod file_set;
mod file_set_builder;
mod format;
mod ledger;
mod pieces;
mod read_plan;
mod repository;
mod store;
mod upload;
mod version;

pub use self::{
    baseline::Baseline,
    catalog::Catalog,
    error::{Error, Result},
    file_set::FileSet,
    file_set_builder::FileSetBuilder,
    format::{
        block::{PackUse, decode_block, encode_block},
        chunk::{CHUNK_BYTES, CHUNK_PAGES, Chunk, Extent, FRAME_PAGES, Frame, PAGE_BYTES, PageSet},
        codec::{Decoder, Encoded, Encoder, Known},
        key::Passphrase,
        manifest::{BackupId, Cluster, FileSetRef, HotSetRef, Manifest, Tablespace, Totals},
        object::{BlobRef, ObjectId, ObjectKind, RunId, unfinished},
        pack::Pack,
        piece::{PieceBuilder, PieceDecoder, PieceHeader},
        reel::{Commit, Record, Reel, Tip},
        seal::{Keys, PageHash},
    },
    ledger::{Generation, Ledger},
    pieces::Pieces,
    read_plan::{Fetched, ReadPlan, Request},
    repository::Repository,
    store::{Cloud, Credentials, LinkModel, Listed, Location, Sample, Store},
    upload::Run,
};

/// A finished task's value. A panic carries on in the caller. A task is only ever cancelled when
/// the runtime shuts down, which ends the caller too.
pub async fn joined<T>(finished: Result<T, tokio::task::JoinError>) -> T {
    match finished.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
