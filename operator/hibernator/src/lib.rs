//! Captures the pages in a server's buffers, its hot set, and loads them into another's.

mod autoprewarm;
mod capture;
mod directory;
mod envelope;
mod error;
mod glance;
mod hot_set;
mod origin;
mod page;
mod session;
pub mod sidecar;
pub mod warm;

pub use self::{
    capture::Capture,
    directory::{DataDirectory, LIBRARY, MAX_AGE},
    envelope::Header,
    error::{Error, Result},
    glance::{Glance, Summary},
    hot_set::{Encoder, HotSet},
    origin::Origin,
    page::{Page, Relation},
};
