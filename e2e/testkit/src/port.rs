//! Loopback ports that parallel tests never pick twice.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A free TCP port, reserved until dropped. Nothing listens on it yet.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is a lock that every test process honours.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        // Below the range from which the kernel picks ports for outgoing connections.
        (0..1000)
            .find_map(|_| Self::try_reserve(fastrand::u16(20_000..30_000)))
            .expect("a free loopback port")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let address = (Ipv4Addr::LOCALHOST, number);
        let lock = UdpSocket::bind(address).ok()?;
        drop(TcpListener::bind(address).ok()?);
        Some(Self {
            number,
            _lock: lock,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}
