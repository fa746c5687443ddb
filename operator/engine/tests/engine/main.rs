//! The engine without a server: generated files, checked against a plain map.

mod chains;
mod model;
mod resources;
