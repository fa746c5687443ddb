//! Checks the pieces of archived WAL.

use pgthaw_postgres::Lsn;
use pgthaw_repository::{Pieces, Reel, Repository};

use super::Options;
use crate::{
    Error, Result,
    inventory::{Faults, noting},
    pieces::{PieceUse, read_pieces},
};

#[derive(Default)]
pub(super) struct Checked {
    pub pieces: usize,
    pub read_bytes: u64,
}

pub(super) async fn check(
    repository: &Repository,
    reels: &[Reel],
    options: &Options,
    faults: &mut Faults,
) -> Result<Checked> {
    let mut checked = Checked::default();
    for reel in reels {
        let (pieces, mut present) = (Pieces::find(repository, reel).await?, Vec::new());
        checked.pieces += pieces.count() as usize;
        for number in 0..pieces.count() {
            let (object, wanted) = (reel.piece(number), Lsn(0)..Lsn(0));
            present.extend(noting(faults, pieces.size(number))?.map(|size| PieceUse {
                object,
                size,
                wanted,
            }));
        }
        if !options.quick {
            let note = |outcome| match outcome {
                Err(Error::Repository(error)) => noting::<()>(faults, Err(error)).map(drop),
                other => other,
            };
            read_pieces(repository, &present, options.resources, |_, _| Ok(()), note).await?;
            checked.read_bytes += present.iter().map(|piece| piece.size).sum::<u64>();
        }
    }
    Ok(checked)
}
