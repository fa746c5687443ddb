//! The engine without a server: generated files, checked against a plain map.

mod chains;
mod faulty;
mod model;
mod policy;
mod resources;
mod upkeep;
