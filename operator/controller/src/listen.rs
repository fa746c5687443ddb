//! Opens the ports of the operator's servers.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

/// On every address of both families, or of IPv4 where the node has no IPv6.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
