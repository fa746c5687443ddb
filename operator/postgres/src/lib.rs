//! PostgreSQL's replication protocol, WAL and data directory.
