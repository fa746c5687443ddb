//! The crate's public surface, checked against real servers and with seeded random input.

mod authentication;
mod base_backup;
mod dsn;
mod recovery;
mod support;
mod tar;
mod tls;
mod values;
mod wal;
