//! Fetches, checks and decompresses many pieces of archived WAL at once, in bounded memory.

use std::{ops::Range, sync::Arc};

use futures::{StreamExt, stream};
use pgthaw_postgres::Lsn;
use pgthaw_repository::{ObjectId, PieceDecoder, Repository};
use tokio::sync::Semaphore;

use crate::{Resources, Result, workers::Workers};

/// The store's own tuning admits fewer.
const PIECES_AT_ONCE: usize = 256;

#[derive(Clone)]
pub(crate) struct PieceUse {
    pub object: ObjectId,
    pub size: u64,
    pub wanted: Range<Lsn>,
}

/// Shows `each` the wanted WAL, in no order and on any thread, and `collect` how each piece fared.
pub(crate) async fn read_pieces(
    repository: &Repository,
    pieces: &[PieceUse],
    resources: Resources,
    each: impl Fn(Lsn, &[u8]) -> Result<()> + Send + Sync + 'static,
    mut collect: impl FnMut(Result<()>) -> Result<()>,
) -> Result<()> {
    let budget = resources.memory_bytes.min(u32::MAX.into());
    let (memory, each) = (Semaphore::new(budget as usize), Arc::new(each));
    let workers = Workers::new(resources.jobs, || PieceDecoder::new(repository.keys()));
    let read = async |piece: &PieceUse| {
        let PieceUse {
            object,
            size,
            wanted,
        } = piece.clone();
        let _memory = memory.acquire_many(size.min(budget) as u32).await;
        let content = repository
            .store()
            .get_range(&object.to_string(), 0..size)
            .await?;
        let each = Arc::clone(&each);
        let clip = move |start: Lsn, wal: &[u8]| {
            let offset = |lsn: Lsn| wal.len().min(lsn.0.saturating_sub(start.0) as usize);
            match &wal[offset(wanted.start)..offset(wanted.end)] {
                [] => Ok(()),
                part => each(start.max(wanted.start), part),
            }
        };
        workers
            .run(move |decoder| decoder.decode(object, &content, clip).map(drop))
            .await
    };
    let mut outcomes = std::pin::pin!(
        stream::iter(pieces)
            .map(read)
            .buffer_unordered(PIECES_AT_ONCE)
    );
    while let Some(outcome) = outcomes.next().await {
        collect(outcome)?;
    }
    Ok(())
}
