//! The hibernator's SQL sessions, and what all of them ask.

use pgthaw_postgres::{Connection, Dsn};

use crate::{Error, Result};

/// For creating a function that is never committed. The role keeps event triggers from running.
pub(crate) const BEGIN_BORROWING: &str =
    "BEGIN READ WRITE; SET LOCAL session_replication_role = replica";

/// Opens a session in which no user's function or time limit applies.
pub(crate) async fn session(dsn: &Dsn, database: Option<&str>) -> Result<Connection> {
    let mut connection = Connection::connect(dsn, database).await?;
    connection.lift_time_limits().await?;
    let settings = "SET search_path = pg_catalog, pg_temp; SET jit = off; SET lock_timeout = '1s';
        SET statement_timeout = '10min'; SET idle_in_transaction_session_timeout = '10min'";
    connection.execute(settings).await?;
    Ok(connection)
}

/// A session in the database that `dsn` names or, since a role rarely has one, in `postgres`.
pub(crate) async fn first_session(dsn: &Dsn) -> Result<Connection> {
    match session(dsn, dsn.database().or(Some("postgres"))).await {
        Err(Error::Postgres(error)) if error.code() == Some("3D000") => {
            session(dsn, Some("template1")).await
        }
        other => other,
    }
}

/// The databases that take connections, with their oids. Templates come last, since a session in
/// one holds up `CREATE DATABASE`.
pub(crate) async fn databases(connection: &mut Connection) -> Result<Vec<(u32, String)>> {
    let query = "SELECT oid, datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2
        ORDER BY datistemplate, oid";
    let rows = connection.query_all(query).await?;
    rows.iter()
        .map(|row| Ok((row.parse(0)?, row.parse(1)?)))
        .collect()
}

/// How many pages the server has put in its buffers, as far as it has reported.
pub(crate) async fn allocated(connection: &mut Connection) -> Result<u64> {
    let query = "SELECT buffers_alloc FROM pg_stat_bgwriter";
    Ok(connection.query_one(query).await?.parse(0)?)
}

pub(crate) struct Facts {
    /// `shared_buffers`, in pages.
    pub buffers: u64,
    pub runs_autoprewarm: bool,
    pub is_superuser: bool,
}

impl Facts {
    pub async fn of(connection: &mut Connection) -> Result<Self> {
        let query = "SELECT (SELECT setting FROM pg_settings WHERE name = 'shared_buffers'),
            EXISTS (SELECT FROM pg_settings WHERE name = 'pg_prewarm.autoprewarm' AND setting = 'on')::text,
            current_setting('is_superuser')::bool::text";
        let row = connection.query_one(query).await?;
        Ok(Self {
            buffers: row.parse(0)?,
            runs_autoprewarm: row.parse(1)?,
            is_superuser: row.parse(2)?,
        })
    }
}
