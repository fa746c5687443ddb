//! A session that runs simple queries.

mod authenticate;
mod certificate;
mod connect;
mod read_size;
mod tls;
mod verifier;
mod wire;

use std::collections::HashMap;
use std::str::FromStr;

use bytes::{Buf, Bytes};
use postgres_protocol::message::frontend;

pub(crate) use self::connect::{Endpoint, Purpose};
use self::wire::Wire;
pub(crate) use self::wire::{Message, tag};
use crate::{Dsn, Error, Result};

/// The server reports about fifteen.
const MAX_PARAMETERS: usize = 256;

pub struct Connection {
    wire: Wire,
    endpoint: Endpoint,
    parameters: HashMap<String, String>,
    /// The last query's answer has not been read to its end.
    busy: bool,
}

impl Connection {
    /// Opens an SQL session on `database`, or else on the one the connection string names.
    pub async fn connect(dsn: &Dsn, database: Option<&str>) -> Result<Self> {
        let database = database.or(dsn.database()).unwrap_or(&dsn.0.user);
        Self::open(dsn, Purpose::Sql { database }).await
    }

    pub(crate) async fn open(dsn: &Dsn, purpose: Purpose<'_>) -> Result<Self> {
        connect::to_first_usable(dsn, purpose).await
    }

    /// A setting the server reports unasked, such as `server_version` or `in_hot_standby`.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// Runs `sql` and streams its rows. It is fine to drop them before their end.
    pub async fn query(&mut self, sql: &str) -> Result<Rows<'_>> {
        self.send_query(sql).await?;
        Ok(Rows(self))
    }

    /// Runs `sql` to its end and returns the first row.
    pub async fn query_one(&mut self, sql: &str) -> Result<Row> {
        let mut rows = self.query(sql).await?;
        let first = rows.next().await?;
        while rows.next().await?.is_some() {}
        first.ok_or_else(|| Error::Protocol("a query that must give a row gave none".into()))
    }

    /// Runs `sql` to its end and returns all the rows, of which there must be few.
    pub async fn query_all(&mut self, sql: &str) -> Result<Vec<Row>> {
        let (mut rows, mut all) = (self.query(sql).await?, Vec::new());
        while let Some(row) = rows.next().await? {
            all.push(row);
        }
        Ok(all)
    }

    /// Lifts every limit on time that the server, the database or the role has set.
    pub async fn lift_time_limits(&mut self) -> Result<()> {
        // Not every version has each of them.
        let sql = "SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings
            WHERE name OPERATOR(pg_catalog.=) ANY ('{statement_timeout, lock_timeout, transaction_timeout,
                idle_session_timeout, idle_in_transaction_session_timeout}')";
        self.execute(sql).await
    }

    /// Runs `sql` to its end, ignoring any rows.
    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        let mut rows = self.query(sql).await?;
        while rows.next().await?.is_some() {}
        Ok(())
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) async fn send_query(&mut self, sql: &str) -> Result<()> {
        while self.busy {
            self.receive_any().await?;
        }
        self.wire.send(|out| frontend::query(sql, out)).await?;
        self.busy = true;
        Ok(())
    }

    pub(crate) async fn send_copy_data(&mut self, payload: &[u8]) -> Result<()> {
        let encode = |out: &mut _| frontend::CopyData::new(payload).map(|data| data.write(out));
        self.wire.send(encode).await
    }

    pub(crate) async fn send_copy_done(&mut self) -> Result<()> {
        let encode = |out: &mut _| {
            frontend::copy_done(out);
            Ok(())
        };
        self.wire.send(encode).await
    }

    /// The next message of an answer. Notices are logged and errors returned. Cancel-safe.
    pub(crate) async fn receive(&mut self) -> Result<Message> {
        loop {
            let message = self.receive_any().await?;
            match message.tag {
                tag::ERROR => return Err(message.report().into()),
                tag::NOTICE => tracing::debug!("PostgreSQL notes: {}", message.report().message),
                _ => return Ok(message),
            }
        }
    }

    /// The next message of an answer, errors and notices included. Cancel-safe.
    pub(crate) async fn receive_any(&mut self) -> Result<Message> {
        loop {
            let message = self.wire.receive().await?;
            match message.tag {
                tag::PARAMETER_STATUS => self.note_parameter(&message.body),
                tag::BACKEND_KEY | tag::NOTIFICATION => {}
                other => {
                    self.busy &= other != tag::READY;
                    return Ok(message);
                }
            }
        }
    }

    /// The next row of the running query, or `None` once the server is ready for another.
    pub(crate) async fn next_row(&mut self) -> Result<Option<Row>> {
        while self.busy {
            let message = self.receive().await?;
            match message.tag {
                tag::DATA_ROW => return Row::decode(message.body).map(Some),
                tag::ROW_DESCRIPTION | tag::COMMAND_COMPLETE | tag::EMPTY_QUERY | tag::READY => {}
                _ => return Err(message.unexpected()),
            }
        }
        Ok(None)
    }

    fn note_parameter(&mut self, body: &[u8]) {
        let mut texts = body.split(|&byte| byte == 0).map(String::from_utf8_lossy);
        if let (Some(name), Some(value)) = (texts.next(), texts.next())
            && self.parameters.len() < MAX_PARAMETERS
        {
            self.parameters.insert(name.into(), value.into());
        }
    }
}

/// The rows of a running query.
pub struct Rows<'a>(&'a mut Connection);

impl Rows<'_> {
    pub async fn next(&mut self) -> Result<Option<Row>> {
        self.0.next_row().await
    }
}

/// One row, with its values in text form.
#[derive(Clone, Debug)]
pub struct Row(Vec<Option<Bytes>>);

impl Row {
    pub(crate) fn decode(mut body: Bytes) -> Result<Self> {
        let values = (0..body.try_get_u16()?).map(|_| match usize::try_from(body.try_get_i32()?) {
            Err(_) => Ok(None),
            Ok(len) if len <= body.len() => Ok(Some(body.split_to(len))),
            Ok(_) => Err(Error::Protocol("a row is cut short".into())),
        });
        values.collect::<Result<_>>().map(Self)
    }

    /// A column's value, or `None` for NULL.
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        self.0.get(column)?.as_deref()
    }

    /// A column's value, which must not be NULL.
    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T> {
        let text = self.bytes(column).map(String::from_utf8_lossy);
        let value = text.as_ref().and_then(|text| text.parse().ok());
        value.ok_or_else(|| Error::Protocol(format!("column {column} of a row holds {text:.80?}")))
    }
}
