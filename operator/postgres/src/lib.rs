//! PostgreSQL's replication protocol, WAL and data directory.

mod byte_string;
mod data_path;
mod error;
mod history;
mod values;

pub use data_path::DataPath;
pub use error::{Error, Result, ServerError};
pub use history::History;
pub use values::{Lsn, SystemId, Timeline, WalSegmentSize};
