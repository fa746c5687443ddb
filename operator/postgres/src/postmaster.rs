//! What a server says of itself in `postmaster.pid`.

use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostmasterState {
    Starting,
    /// It takes connections.
    Open,
    /// It is stopping, or is a standby that takes no queries.
    Closed,
}

/// It differs after any restart, even one of the server's own after a crash. A server that was
/// killed leaves its last one behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Postmaster {
    pub state: PostmasterState,
    /// An address or a socket's directory that leads to it from the same machine or pod.
    pub host: String,
    pub port: u16,
    /// The start time, and the identity of its shared memory.
    life: [String; 2],
}

impl Postmaster {
    pub const FILE_NAME: &str = "postmaster.pid";

    pub fn of_directory(data_dir: &Path) -> Option<Self> {
        let text = fs::read_to_string(data_dir.join(Self::FILE_NAME)).ok()?;
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let line = |number: usize| lines.get(number - 1).copied().unwrap_or_default();
        Some(Self {
            state: match line(8) {
                "ready" => PostmasterState::Open,
                "starting" | "" => PostmasterState::Starting,
                // What it says while it recovers with its doors shut.
                "standby" if !data_dir.join("standby.signal").exists() => PostmasterState::Starting,
                _ => PostmasterState::Closed,
            },
            host: match line(6) {
                "" => line(5),
                "*" | "0.0.0.0" => "127.0.0.1",
                "::" => "::1",
                address => address,
            }
            .to_owned(),
            port: line(4).parse().ok()?,
            life: [line(3), line(7)].map(str::to_owned),
        })
    }
}
