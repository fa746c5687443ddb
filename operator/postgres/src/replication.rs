//! A physical replication session and its short commands.

use std::str::FromStr;

use crate::connection::Purpose;
use crate::{
    Connection, Dsn, Error, History, Lsn, Result, SystemId, Timeline, WalGeometry, WalSegmentSize,
};

const SUPPORTED_MAJORS: std::ops::RangeInclusive<u32> = 14..=18;
pub(crate) const UNDEFINED_FILE: &str = "58P01";

/// What a server said of itself when the session began.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub system_id: SystemId,
    pub timeline: Timeline,
    pub flush_lsn: Lsn,
    pub major: u32,
    /// As the server words it, such as `17.2 (Debian 17.2-1)`.
    pub version: String,
    pub wal_segment_size: WalSegmentSize,
    pub block_size: u32,
    pub wal_block_size: u32,
    pub in_recovery: bool,
}

impl Server {
    pub fn wal_geometry(&self) -> WalGeometry {
        WalGeometry {
            segment_size: self.wal_segment_size,
            page_size: self.wal_block_size,
        }
    }
}

pub struct Replication {
    pub(crate) connection: Connection,
    pub(crate) server: Server,
}

impl Replication {
    pub async fn connect(dsn: &Dsn) -> Result<Self> {
        Self::identify(Connection::open(dsn, Purpose::Replication).await?).await
    }

    /// A second session on the address this one reached, whatever else the string lists.
    pub async fn connect_again(&self) -> Result<Self> {
        let endpoint = self.connection.endpoint();
        let second = Self::identify(endpoint.connect(Purpose::Replication).await?).await?;
        // The address may be a load balancer's.
        let identity = |server: &Server| (server.system_id, server.in_recovery);
        if identity(&second.server) != identity(&self.server) {
            let server = endpoint.host.to_string();
            return Err(Error::ServerChanged { server });
        }
        Ok(second)
    }

    async fn identify(mut connection: Connection) -> Result<Self> {
        let version = connection
            .parameter("server_version")
            .unwrap_or("?")
            .to_owned();
        let major = version.split(|c: char| !c.is_ascii_digit()).next();
        let major = major.and_then(|digits| digits.parse().ok());
        let Some(major) = major.filter(|major| SUPPORTED_MAJORS.contains(major)) else {
            return Err(Error::UnsupportedVersion { version });
        };
        let system = connection.query_one("IDENTIFY_SYSTEM").await?;
        let server = Server {
            system_id: system.parse(0)?,
            timeline: system.parse(1)?,
            flush_lsn: system.parse(2)?,
            major,
            version,
            wal_segment_size: show(&mut connection, "wal_segment_size").await?,
            block_size: show(&mut connection, "block_size").await?,
            wal_block_size: show(&mut connection, "wal_block_size").await?,
            in_recovery: connection.parameter("in_hot_standby") == Some("on"),
        };
        Ok(Self { connection, server })
    }

    /// The connection string, narrowed to the host that this session reached.
    pub fn dsn(&self) -> Dsn {
        let endpoint = self.connection.endpoint();
        endpoint.dsn.narrowed_to(&endpoint.host)
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// A setting's value as `SHOW` prints it. Like any error, a failure drops a temporary slot.
    pub async fn show<T: FromStr>(&mut self, setting: &str) -> Result<T> {
        show(&mut self.connection, setting).await
    }

    /// How far the server has flushed its WAL by now.
    pub async fn position(&mut self) -> Result<(Timeline, Lsn)> {
        let system = self.connection.query_one("IDENTIFY_SYSTEM").await?;
        Ok((system.parse(1)?, system.parse(2)?))
    }

    pub async fn history(&mut self, timeline: Timeline) -> Result<History> {
        // The first timeline has no file, and the error would drop a temporary slot.
        if timeline == Timeline(1) {
            return History::parse(timeline, b"");
        }
        let command = format!("TIMELINE_HISTORY {timeline}");
        let file = match self.connection.query_one(&command).await {
            // The server runs without it.
            Err(error) if error.code() == Some(UNDEFINED_FILE) => {
                return Err(Error::MissingHistory { timeline });
            }
            file => file?,
        };
        History::parse(timeline, file.bytes(1).unwrap_or_default())
    }

    /// Makes the server keep its WAL from the last checkpoint on, until this session ends or has
    /// an error. Returns the slot's name.
    pub async fn create_temporary_slot(&mut self) -> Result<String> {
        let name = format!("pgthaw_{:016x}", fastrand::u64(..));
        let command = format!("CREATE_REPLICATION_SLOT {name} TEMPORARY PHYSICAL RESERVE_WAL");
        self.connection.execute(&command).await?;
        Ok(name)
    }
}

async fn show<T: FromStr>(connection: &mut Connection, setting: &str) -> Result<T> {
    let command = format!("SHOW {}", quote_identifier(setting));
    connection.query_one(&command).await?.parse(0)
}

pub(crate) fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
