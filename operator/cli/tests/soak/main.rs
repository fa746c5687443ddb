//! Every operation, under pgbench, while things go wrong. `e2e/soak.sh` runs it at length.
//!
//! `PGTHAW_SOAK_SEED` fixes the order of operations and faults. It ends after
//! `PGTHAW_SOAK_FAULTS` faults, and fails if they take over `PGTHAW_SOAK_SECONDS`.

mod faults;
mod oracle;
mod world;

use std::collections::BTreeMap;
use std::time::Instant;

use pgthaw_testkit::setting;

use crate::{faults::Fault, world::Operation, world::World};

#[test]
fn no_fault_brings_a_wrong_restore_a_lost_backup_or_a_hang() {
    let wanted = setting("PGTHAW_SOAK_FAULTS", 12);
    let mut world = World::new(setting("PGTHAW_SOAK_SEED", 1));
    let (began, mut counts) = (Instant::now(), BTreeMap::<_, u64>::new());
    let mut operations = Operation::ALL.into_iter().cycle();
    while counts.values().sum::<u64>() < wanted {
        let is_in_time = began.elapsed().as_secs() < setting("PGTHAW_SOAK_SECONDS", 900);
        assert!(is_in_time, "out of time after {counts:?}");
        let operation = operations.next().unwrap();
        let faults = Vec::from_iter(Fault::ALL.into_iter().filter(|it| it.can_hit(operation)));
        let fault = world.random.choice(faults).unwrap();
        eprintln!("{:.0?}: {fault:?} during {operation:?}", began.elapsed());
        // A fault that came after the operation's end does not count.
        *counts.entry((operation, fault)).or_default() += u64::from(world.round(operation, fault));
    }
    world.finish();
    for ((operation, fault), count) in counts {
        println!("faults: {operation:?} {fault:?} {count}");
    }
    println!("compared: {}", world.compared);
}
