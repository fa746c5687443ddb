//! PostgreSQL's replication protocol, WAL and data directory.

mod backup_event;
mod base_backup;
mod byte_string;
mod c_struct;
mod connection;
mod control_file;
mod data_path;
mod dsn;
mod error;
mod files;
mod history;
mod limits;
mod manifest;
mod postmaster;
mod recovery;
mod replication;
mod slot;
mod tar;
mod values;
mod wal_record;
mod wal_scanner;
mod wal_stream;

pub use backup_event::{BackupEnd, BackupEvent};
pub use base_backup::{BaseBackup, BaseBackupOptions, Tablespace};
pub use connection::{Connection, Row, Rows};
pub use control_file::CONTROL_FILE;
pub use data_path::DataPath;
pub use dsn::Dsn;
pub use error::{Error, Result, ServerError};
pub use history::History;
pub use limits::Limits;
pub use manifest::amend_manifest;
pub use postmaster::{Postmaster, PostmasterState};
pub use recovery::{
    Neutralised, Prepared, RecoveryPlan, Settings, override_settings, parse_buffers,
    prepare_recovery,
};
pub use replication::{Replication, Server};
pub use slot::SlotName;
pub use tar::TarReader;
pub use values::{Lsn, SystemId, Timeline, WalSegmentSize};
pub use wal_record::{Effect, WalGeometry, WalRecord, confine_tablespace};
pub use wal_scanner::WalScanner;
pub use wal_stream::{Acknowledger, WalEvent, WalStream};
