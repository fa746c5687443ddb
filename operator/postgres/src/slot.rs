//! The lasting slot that makes a server keep its WAL for an archiver.

use std::{fmt, str::FromStr};

use crate::{Connection, Error, Lsn, Replication, Result, Row, Timeline, WalStream};

const DUPLICATE_OBJECT: &str = "42710";
const UNDEFINED_OBJECT: &str = "42704";
const NOT_SUPPORTED: &str = "0A000";
const WRONG_STATE: &str = "55000";
const FIRST_MAJOR_THAT_READS_SLOTS: u32 = 15;

/// A name that the server accepts, which is safe to put between quotes of either kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotName(String);

impl FromStr for SlotName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        if (1..=63).contains(&name.len()) && name.bytes().all(is_plain) {
            return Ok(Self(name));
        }
        let expected = "up to 63 letters, digits and underscores";
        Err(Error::invalid("slot name", text, expected))
    }
}

impl SlotName {
    fn refusal_as_logical(&self) -> Error {
        let slot = self.to_string();
        Error::LogicalSlot { slot }
    }
}

impl fmt::Display for SlotName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Replication {
    /// Creates the slot if it is absent, or if the server has given it up.
    pub async fn ensure_slot(&mut self, slot: &SlotName) -> Result<()> {
        // Before 15 that cannot be asked, and the first acknowledgement revives the slot.
        if self.server.major >= FIRST_MAJOR_THAT_READS_SLOTS {
            let found = self.read_slot(slot).await?;
            match (found.bytes(0), found.bytes(1)) {
                (Some(_), Some(_restart)) => return Ok(()),
                (Some(_), None) => drop(self.drop_slot(slot).await?),
                (None, _) => {}
            }
        }
        let command = format!("CREATE_REPLICATION_SLOT \"{slot}\" PHYSICAL RESERVE_WAL");
        match self.connection.execute(&command).await {
            Err(error) if error.code() == Some(DUPLICATE_OBJECT) => Ok(()),
            outcome => outcome,
        }
    }

    /// Streams over a second session, which holds the slot.
    pub async fn stream_through(
        &mut self,
        slot: &SlotName,
        timeline: Timeline,
        start: Lsn,
    ) -> Result<WalStream> {
        let second = self.connect_again().await?;
        match second.stream_wal(Some(&slot.0), timeline, start).await {
            Err(error) if error.code() == Some(WRONG_STATE) => {
                if self.server.major < FIRST_MAJOR_THAT_READS_SLOTS {
                    return Err(slot.refusal_as_logical());
                }
                // Nothing else tells of a slot that was given up for being idle. The next call of
                // `ensure_slot` makes another.
                self.drop_slot(slot).await?;
                Err(error)
            }
            stream => stream,
        }
    }

    async fn read_slot(&mut self, slot: &SlotName) -> Result<Row> {
        let command = format!("READ_REPLICATION_SLOT \"{slot}\"");
        match self.connection.query_one(&command).await {
            Err(error) if error.code() == Some(NOT_SUPPORTED) => Err(slot.refusal_as_logical()),
            found => found,
        }
    }

    async fn refuse_logical(&mut self, slot: &SlotName) -> Result<()> {
        if self.server.major >= FIRST_MAJOR_THAT_READS_SLOTS {
            return self.read_slot(slot).await.map(drop);
        }
        // No server has this timeline, so nothing streams, but it first looks at the slot.
        let timeline = i32::MAX;
        let command = format!("START_REPLICATION SLOT \"{slot}\" PHYSICAL 0/0 TIMELINE {timeline}");
        match self.connection.execute(&command).await {
            Err(error) if error.code() == Some(WRONG_STATE) => Err(slot.refusal_as_logical()),
            Err(error) if error.code().is_some() => Ok(()),
            outcome => outcome,
        }
    }

    /// Says whether there was one. A logical slot is someone else's, and is refused.
    pub async fn drop_slot(&mut self, slot: &SlotName) -> Result<bool> {
        self.refuse_logical(slot).await?;
        let command = format!("DROP_REPLICATION_SLOT \"{slot}\"");
        match self.connection.execute(&command).await {
            Err(error) if error.code() == Some(UNDEFINED_OBJECT) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Whether reporting a flush could make commits wait for a session like this one. It may say
    /// so of a name that only resembles a listed one.
    pub async fn could_be_synchronous(&mut self) -> Result<bool> {
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|c: char| c.is_whitespace() || ",()\"".contains(c));
            let words = words.filter(|word| !word.is_empty());
            words.map(str::to_lowercase).collect()
        };
        let listed = words(&self.show::<String>("synchronous_standby_names").await?);
        let name = self.connection.parameter("application_name");
        let is_listed = |word: &String| listed.contains(word);
        let is_named = words(name.unwrap_or_default()).iter().all(is_listed);
        Ok(listed.iter().any(|word| word.contains('*')) || (is_named && !listed.is_empty()))
    }
}

impl Connection {
    /// Drops the slot if the server has given it up, and refuses a logical one.
    pub async fn examine_slot(&mut self, slot: &SlotName) -> Result<()> {
        let sql = format!(
            "SELECT slot_type, wal_status FROM pg_catalog.pg_replication_slots \
             WHERE slot_name OPERATOR(pg_catalog.=) '{slot}'"
        );
        let found = self.query(&sql).await?.next().await?;
        match found.as_ref().map(|row| (row.bytes(0), row.bytes(1))) {
            Some((Some(b"logical"), _)) => Err(slot.refusal_as_logical()),
            Some((_, Some(b"lost"))) => {
                let sql = format!("SELECT pg_catalog.pg_drop_replication_slot('{slot}')");
                self.execute(&sql).await
            }
            _ => Ok(()),
        }
    }

    /// Moves a slot that no session is using.
    pub async fn advance_slot(&mut self, slot: &SlotName, to: Lsn) -> Result<()> {
        let sql = format!(
            "SELECT pg_catalog.pg_replication_slot_advance(slot_name, '{to}') \
             FROM pg_catalog.pg_replication_slots \
             WHERE slot_name OPERATOR(pg_catalog.=) '{slot}' AND restart_lsn OPERATOR(pg_catalog.<) '{to}'"
        );
        self.execute(&sql).await
    }
}
