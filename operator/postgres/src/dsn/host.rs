//! The servers that a connection string lists.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::syntax::{Options, invalid};
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;
/// Debian and the official image use the first, a build from source the second.
const SOCKET_DIRS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// A host name, an IP address, or the directory of a Unix socket.
    pub name: String,
    /// `hostaddr`, which spares the look-up of the name.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn unreachable(&self, cause: io::Error) -> Error {
        let server = self.to_string();
        Error::Unreachable { server, cause }
    }

    pub(super) fn is_default_socket(&self) -> bool {
        SOCKET_DIRS.contains(&self.name.as_str())
    }

    pub fn socket_path(&self) -> Option<PathBuf> {
        let is_socket = self.address.is_none() && self.name.starts_with('/');
        is_socket.then(|| socket_path(&self.name, self.port))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.socket_path() {
            Some(path) => path.display().fmt(f),
            None if self.name.contains(':') => write!(f, "[{}]:{}", self.name, self.port),
            None => write!(f, "{}:{}", self.name, self.port),
        }
    }
}

fn socket_path(directory: &str, port: u16) -> PathBuf {
    Path::new(directory).join(format!(".s.PGSQL.{port}"))
}

pub(super) fn hosts(options: &Options) -> Result<Vec<Host>> {
    let list = |keyword| -> Vec<&str> {
        let entries = options.get(keyword).map(|list| list.split(','));
        entries.into_iter().flatten().map(str::trim).collect()
    };
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !fits(&names) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err(invalid(
            "`host`, `hostaddr` and `port` list different numbers of servers",
        ));
    }
    let host = |index: usize| {
        let port = ports.get(index).or(ports.first());
        let port = match port
            .filter(|port| !port.is_empty())
            .map(|port| port.parse())
        {
            None => DEFAULT_PORT,
            Some(Ok(port @ 1..)) => port,
            Some(_) => return Err(invalid("a port must be a number from 1 to 65535")),
        };
        let address = addresses.get(index).filter(|address| !address.is_empty());
        let name = names.get(index).filter(|name| !name.is_empty()).or(address);
        let in_use = |dir: &&str| socket_path(dir, port).exists();
        let default = || SOCKET_DIRS.into_iter().find(in_use);
        Ok(Host {
            name: name
                .copied()
                .or_else(default)
                .unwrap_or(SOCKET_DIRS[0])
                .into(),
            address: (address.map(|address| address.parse()).transpose())
                .map_err(|_| invalid("`hostaddr` must be an IP address"))?,
            port,
        })
    };
    (0..count).map(host).collect()
}
