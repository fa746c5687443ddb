//! What goes wrong.

use std::thread::sleep;
use std::time::Duration;

use pgthaw_testkit::{self as testkit, Running, wait_until};

use crate::world::{Operation, World};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Terminate,
    SourceCrashes,
    SourceHangsUp,
    StoreCrashes,
    StoreIsFull,
    DiskIsFull,
    Reset,
    LostAnswer,
    Stall,
}

impl Fault {
    pub const ALL: [Self; 12] = [
        Self::Kill,
        Self::Kill,
        Self::Kill,
        Self::Terminate,
        Self::SourceCrashes,
        Self::SourceHangsUp,
        Self::StoreCrashes,
        Self::StoreIsFull,
        Self::DiskIsFull,
        Self::Reset,
        Self::LostAnswer,
        Self::Stall,
    ];

    pub fn can_hit(self, operation: Operation) -> bool {
        match self {
            Self::SourceCrashes | Self::SourceHangsUp => {
                matches!(operation, Operation::Backup | Operation::Archive)
            }
            Self::StoreIsFull => operation != Operation::Restore,
            Self::DiskIsFull => operation == Operation::Restore,
            _ => true,
        }
    }

    /// Strikes at a random moment. False if the victim had ended by then.
    pub fn strike(self, world: &mut World, operation: Operation, victim: &mut Running) -> bool {
        let proxy = world.proxy_of(operation);
        let on_the_wire = match self {
            Self::StoreIsFull => Some(testkit::Fault::Status(507)),
            Self::Reset => Some(testkit::Fault::Reset),
            Self::LostAnswer => Some(testkit::Fault::LoseResponse),
            Self::Stall => Some(testkit::Fault::Stall),
            _ => None,
        };
        sleep(world.moment_in(operation));
        if let Some(fault) = on_the_wire {
            let before = proxy.faults();
            // The answer to a write has no body to stall in.
            let fault = match (operation, fault) {
                (Operation::Archive, testkit::Fault::Stall) => testkit::Fault::Hold,
                (_, fault) => fault,
            };
            let is_full = self == Self::StoreIsFull;
            let count = if is_full { 3 } else { 1 };
            proxy.inject_next(count, fault, move |it| !is_full || it.writes(""));
            wait_until("a request", || {
                proxy.faults() > before || victim.has_ended()
            });
            sleep(Duration::from_millis(300));
            proxy.heal();
            // It stops at a full store, and its Deployment would start it again.
            if is_full && operation == Operation::Archive {
                victim.signal(rustix::process::Signal::TERM);
            }
            return proxy.faults() > before;
        }
        if victim.has_ended() {
            return false;
        }
        match self {
            Self::Kill => victim.signal(rustix::process::Signal::KILL),
            Self::Terminate => victim.signal(rustix::process::Signal::TERM),
            Self::SourceCrashes => world.crash_source(),
            Self::SourceHangsUp => {
                let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_replication";
                world.source.sql(end);
            }
            Self::StoreCrashes => world.minio.crash_and_restart(),
            _ => {
                // Filling takes longer than a restore has left.
                victim.signal(rustix::process::Signal::STOP);
                world.disk.fill();
                victim.signal(rustix::process::Signal::CONT);
                wait_until("the restore to end", || victim.has_ended());
                world.disk.make_room();
                return victim.stderr().contains("error");
            }
        }
        true
    }
}
