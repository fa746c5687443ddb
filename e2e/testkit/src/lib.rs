//! Real PostgreSQL servers and object stores for tests and benchmarks.
//!
//! Everything blocks, listens on loopback only, panics with the cause when it
//! fails, and is stopped and removed when dropped. PostgreSQL refuses to run as
//! root, so under root every program runs as an unprivileged user.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `PGTHAW_TOOLS` | Where `e2e/setup.sh` put the servers | `/var/cache/pgthaw/tools` |
//! | `PGTHAW_TEST_MAJOR` | The PostgreSQL of tests that name none | 17 |
//! | `PGTHAW_TEST_PATIENCE` | Seconds after which a wait counts as a hang | 120 |
//! | `PGTHAW_TEST_FUZZ` | A factor on the number of seeded cases | 1 |
//! | `PGTHAW_TEST_TMP` | Where scratch directories go | `/dev/shm` if roomy, else the temporary directory |

mod azurite;
mod cache;
mod certificates;
mod disk;
mod gate;
mod markdown;
mod minio;
pub mod pgbench;
mod pgthaw;
mod port;
mod postgres;
mod process;
mod proxy;
mod random;
mod s3;
mod scratch;
mod seaweed;
mod store;
mod tools;

pub use azurite::Azurite;
pub use certificates::{Authority, Identity};
pub use disk::SmallDisk;
pub use gate::Gate;
pub use markdown::shell_blocks;
pub use minio::Minio;
pub use pgthaw::{Outcome, Pgthaw, Running};
pub use port::Port;
pub use postgres::{Contents, Postgres, PostgresBuilder, verify_backup};
pub use process::{Usage, command, measured, run, under, wait_until};
pub use proxy::{Fault, Proxy, Request, Traffic};
pub use random::{for_seeds, mutate};
pub use scratch::{Scratch, files_under, give_to_test_user, size_of_files};
pub use seaweed::Seaweed;
pub use store::Store;
pub use tools::{MAJORS, default_major, postgres_program, setting, tools};
