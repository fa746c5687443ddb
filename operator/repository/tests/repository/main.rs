//! The repository crate, through its public surface.

mod catalog;
mod index_blocks;
mod locations;
mod read_plans;
mod tuning;

use pgthaw_repository::{ObjectId, ObjectKind, RunId};

fn packs(count: u32) -> Vec<ObjectId> {
    let (kind, run) = (ObjectKind::Pack, RunId::generate());
    (0..count)
        .map(|number| ObjectId { kind, run, number })
        .collect()
}
