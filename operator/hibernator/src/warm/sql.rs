//! Loads pages through `pg_prewarm()`, one database after another.

use itertools::Itertools;
use pgthaw_postgres::{Connection, Dsn};

use super::read_ahead::Batch;
use crate::{
    Error, Result,
    session::{BEGIN_BORROWING, session},
};

const FUNCTION: &str =
    "CREATE FUNCTION pg_temp.pg_prewarm(regclass, text, text, int8, int8) RETURNS int8
    AS '$libdir/pg_prewarm' LANGUAGE C";
const SCHEMA: &str =
    "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_prewarm'";

/// The quoted name of the extension's schema, if the database has it.
pub(super) async fn installed(connection: &mut Connection) -> Result<Option<String>> {
    let row = connection.query(SCHEMA).await?.next().await?;
    Ok(row.map(|row| row.parse(0)).transpose()?)
}

pub(super) struct Loader {
    connection: Connection,
    schema: String,
}

impl Loader {
    pub async fn open(dsn: &Dsn, database: &str) -> Result<Self> {
        let mut connection = session(dsn, Some(database)).await?;
        let in_recovery = connection.parameter("in_hot_standby") == Some("on");
        let schema = match installed(&mut connection).await? {
            Some(schema) => schema,
            None if in_recovery => return Err(Error::NoRoute),
            None => {
                let borrow = format!("{BEGIN_BORROWING}; {FUNCTION}; SAVEPOINT sound");
                connection.execute(&borrow).await?;
                "pg_temp".to_owned()
            }
        };
        Ok(Self { connection, schema })
    }

    /// How many of the pages it loaded. A relation that has gone or shrunk is no error.
    pub async fn load(&mut self, batch: &Batch) -> Result<u64> {
        let Some(fork) = batch.relation.fork_name() else {
            return Ok(0);
        };
        let (tablespace, filenode) = (batch.relation.tablespace, batch.relation.filenode);
        let starts = batch.blocks.iter().map(|range| range.start).join(",");
        let ends = batch.blocks.iter().map(|range| range.end).join(",");
        let query = format!(
            "WITH r AS MATERIALIZED (
                SELECT rel, pg_relation_size(rel, '{fork}') / current_setting('block_size')::int AS blocks
                FROM pg_filenode_relation('{tablespace}', '{filenode}') AS rel)
             SELECT coalesce(sum({}.pg_prewarm(rel, 'buffer'::text, '{fork}'::text, low, least(high, blocks) - 1)), 0)
             FROM r, unnest('{{{starts}}}'::int8[], '{{{ends}}}'::int8[]) AS u(low, high) WHERE low < blocks",
            self.schema
        );
        match self.connection.query_one(&query).await {
            Ok(row) => Ok(row.parse(0)?),
            Err(error) => {
                if self.schema == "pg_temp" {
                    self.connection.execute("ROLLBACK TO sound").await?;
                }
                Err(error.into())
            }
        }
    }
}
