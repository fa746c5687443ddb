//! Captures the pages in a server's buffers, its hot set, and loads them into another's.

mod autoprewarm;
mod capture;
mod directory;
mod error;
mod glance;
mod hot_set;
mod page;
pub mod sidecar;
pub mod warm;

pub use self::{
    capture::Capture,
    directory::{DataDirectory, LIBRARY, MAX_AGE, Origin},
    error::{Error, Result},
    glance::{Glance, Summary},
    hot_set::{Encoder, Header, HotSet},
    page::{Page, Relation},
};
