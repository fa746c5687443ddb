//! Real PostgreSQL servers and object stores for tests and benchmarks.
