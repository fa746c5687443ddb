//! From a connection string to a started session: which server, and with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use postgres_protocol::message::frontend;
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::time::timeout;

use super::authenticate::authenticate;
use super::wire::{Socket, Wire, tag};
use super::{Connection, tls};
use crate::dsn::{Host, Preference, ServerKind, SslMode};
use crate::{Dsn, Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Replication,
    Sql { database: &'a str },
}

/// One address of one of a connection string's hosts.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub dsn: Dsn,
    pub host: Host,
    address: Address,
}

#[derive(Clone)]
enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
enum Encryption {
    Off,
    IfOffered,
    Required,
}

/// Tries the hosts in order. As in libpq, a refusal of the credentials ends the search.
pub(super) async fn to_first_usable(dsn: &Dsn, purpose: Purpose<'_>) -> Result<Connection> {
    let wanted = dsn.0.server_kind;
    let mut failures = Vec::new();
    let mut second_best = None;
    for host in &dsn.0.hosts {
        match to_host(dsn, host, purpose).await {
            Ok(connection) if is_kind(&connection, wanted) => return Ok(connection),
            Ok(primary) if wanted == ServerKind::PreferStandby => {
                second_best.get_or_insert(primary);
            }
            Ok(_) => failures.push(Error::WrongServerKind {
                server: host.to_string(),
                wanted: wanted.name(),
            }),
            Err(error) if error.is_permanent() => return second_best.ok_or(error),
            Err(error) => failures.push(error),
        }
    }
    second_best.ok_or_else(|| match <[Error; 1]>::try_from(failures) {
        Ok([only]) => only,
        Err(failures) => Error::NoUsableServer(failures),
    })
}

fn is_kind(connection: &Connection, kind: ServerKind) -> bool {
    let is_on = |name| connection.parameter(name) == Some("on");
    let standby = is_on("in_hot_standby");
    let read_only = standby || is_on("default_transaction_read_only");
    match kind {
        ServerKind::Any => true,
        ServerKind::ReadWrite => !read_only,
        ServerKind::ReadOnly => read_only,
        ServerKind::Primary => !standby,
        ServerKind::Standby | ServerKind::PreferStandby => standby,
    }
}

async fn to_host(dsn: &Dsn, host: &Host, purpose: Purpose<'_>) -> Result<Connection> {
    let addresses = within_timeout(dsn, host, resolve(host)).await?;
    let mut failure = host.unreachable(io::Error::other("the name has no address"));
    for address in addresses {
        let (dsn, host) = (dsn.clone(), host.clone());
        match (Endpoint { dsn, host, address }).connect(purpose).await {
            Err(error @ Error::Unreachable { .. }) => failure = error,
            outcome => return outcome,
        }
    }
    Err(failure)
}

async fn resolve(host: &Host) -> Result<Vec<Address>> {
    match (host.socket_path(), host.address) {
        (Some(path), _) => Ok(vec![Address::Unix(path)]),
        (None, Some(ip)) => Ok(vec![Address::Tcp((ip, host.port).into())]),
        (None, None) => match lookup_host((host.name.as_str(), host.port)).await {
            Ok(addresses) => Ok(addresses.map(Address::Tcp).collect()),
            Err(cause) => Err(host.unreachable(cause)),
        },
    }
}

async fn within_timeout<T>(
    dsn: &Dsn,
    host: &Host,
    step: impl Future<Output = Result<T>>,
) -> Result<T> {
    let limit = dsn.0.connect_timeout;
    timeout(limit, step).await.unwrap_or_else(|_| {
        let problem = format!("no answer within {limit:?} (connect_timeout)");
        Err(host.unreachable(io::Error::new(io::ErrorKind::TimedOut, problem)))
    })
}

impl Endpoint {
    pub async fn connect(&self, purpose: Purpose<'_>) -> Result<Connection> {
        // Boxed because a TLS session is large, and would bloat every caller's future.
        let attempts = Box::pin(self.connect_either_way(purpose));
        within_timeout(&self.dsn, &self.host, attempts).await
    }

    /// `allow` and `prefer` get a second try, since `pg_hba.conf` may admit only the other way.
    async fn connect_either_way(&self, purpose: Purpose<'_>) -> Result<Connection> {
        let (first, second) = match (&self.address, self.dsn.0.ssl_mode) {
            (Address::Unix(_), _) | (_, SslMode::Disable) => (Encryption::Off, None),
            (_, SslMode::Allow) => (Encryption::Off, Some(Encryption::Required)),
            (_, SslMode::Prefer) => (Encryption::IfOffered, Some(Encryption::Off)),
            _ => (Encryption::Required, None),
        };
        let way_is_closed = |error: &Error| match error {
            Error::Server(refusal) => refusal.code == "28000",
            other => matches!(other, Error::Tls { .. }),
        };
        match (self.attempt(purpose, first).await, second) {
            (Err(first_error), Some(second)) if way_is_closed(&first_error) => {
                let outcome = self.attempt(purpose, second).await;
                let needs_tls = self.dsn.0.channel_binding == Preference::Require;
                let tells_less = |error: &Error| way_is_closed(error) || needs_tls;
                outcome.map_err(|error| {
                    if tells_less(&error) {
                        first_error
                    } else {
                        error
                    }
                })
            }
            (outcome, _) => outcome,
        }
    }

    async fn attempt(&self, purpose: Purpose<'_>, encryption: Encryption) -> Result<Connection> {
        let (socket, binding) = self.open_socket(encryption).await?;
        let mut connection = Connection {
            wire: Wire::new(socket),
            endpoint: self.clone(),
            parameters: Default::default(),
            busy: false,
        };
        let parameters = self.startup_parameters(purpose);
        let startup = |out: &mut _| frontend::startup_message(parameters, out);
        connection.wire.send(startup).await?;
        let started = async {
            authenticate(&mut connection, purpose, binding).await?;
            connection.receive().await
        };
        match started.await {
            Ok(message) if message.tag == tag::READY => Ok(connection),
            Ok(message) => Err(message.unexpected()),
            // The setting came with PostgreSQL 14.
            Err(Error::Server(refusal)) if refusal.message.contains("idle_session_timeout") => {
                let version = "13 or older".into();
                Err(Error::UnsupportedVersion { version })
            }
            // Under TLS 1.3 a refusal of our certificate arrives only now.
            Err(Error::ConnectionLost(cause)) => Err(tls::failure(&self.host, cause)),
            Err(error) => Err(error),
        }
    }

    /// The socket, and under TLS the data that binds SCRAM to it.
    async fn open_socket(
        &self,
        encryption: Encryption,
    ) -> Result<(Box<dyn Socket>, Option<Vec<u8>>)> {
        let failed = |cause| self.host.unreachable(cause);
        let address = match &self.address {
            Address::Tcp(address) => address,
            Address::Unix(path) => {
                let socket = UnixStream::connect(path).await.map_err(failed)?;
                return Ok((Box::new(socket), None));
            }
        };
        let mut socket = TcpStream::connect(address).await.map_err(failed)?;
        socket.set_nodelay(true).map_err(failed)?;
        if let Some(keepalive) = &self.dsn.0.keepalive {
            let socket = socket2::SockRef::from(&socket);
            socket.set_tcp_keepalive(keepalive).map_err(failed)?;
        }
        if encryption == Encryption::Off {
            Ok((Box::new(socket), None))
        } else if self.dsn.0.direct_tls || tls::is_offered(&mut socket, &self.host).await? {
            tls::start(socket, &self.dsn.0, &self.host).await
        } else if encryption == Encryption::IfOffered {
            Ok((Box::new(socket), None))
        } else {
            Err(Error::Tls {
                server: self.host.to_string(),
                problem: "the server does not offer it; set ssl=on there, or lower sslmode".into(),
            })
        }
    }

    fn startup_parameters<'a>(&'a self, purpose: Purpose<'a>) -> Vec<(&'a str, &'a str)> {
        let settings = &self.dsn.0;
        let fallback = || settings.get("fallback_application_name");
        let name = settings.get("application_name").or_else(fallback);
        let mut parameters = vec![
            ("user", settings.user.as_str()),
            ("application_name", name.unwrap_or("pgthaw")),
        ];
        parameters.extend(settings.get("options").map(|options| ("options", options)));
        match purpose {
            Purpose::Replication => parameters.extend([
                ("replication", "true"),
                // Only warnings name the files that fail their checksums.
                ("client_min_messages", "warning"),
                // The session that holds a backup's slot idles through the opening checkpoint.
                ("idle_session_timeout", "0"),
            ]),
            Purpose::Sql { database } => {
                parameters.extend([("database", database), ("client_encoding", "UTF8")]);
            }
        }
        parameters
    }
}
