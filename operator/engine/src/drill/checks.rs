//! What a drill asks of the recovered server.

use std::cell::RefCell;

use futures::future::try_join_all;
use pgthaw_postgres::{Connection, Dsn, Lsn, Postmaster, SystemId};
use pgthaw_repository::Manifest;

use super::{Finding, Options};

const READER: &str = "pgthaw_drill";
const MAX_SESSIONS: usize = 8;
/// The role `replica` keeps the database's own event triggers from running.
const SESSION: &str = "SET search_path = pg_catalog, pg_temp; SET jit = off;
    SET default_transaction_read_only = off; SET session_replication_role = replica";
/// Recovery gives prepared transactions their locks back, for which the checks would wait for ever.
const ROLLBACKS: &str = "SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database()";
/// One that `pg_upgrade` carried over may be too old to check tables.
const INSTALL: &str =
    "CREATE EXTENSION IF NOT EXISTS amcheck SCHEMA pg_catalog; ALTER EXTENSION amcheck UPDATE";
/// A name, and a statement that gives a row or an error if that relation is corrupt.
const CHECKS: &str = "
    SELECT c.oid::regclass, format(
        CASE relkind WHEN 'i' THEN 'SELECT 1 WHERE %s.bt_index_check(%s, true) IS NULL'
        ELSE 'SELECT msg FROM %s.verify_heapam(%s, on_error_stop => true, check_toast => true)' END,
        extnamespace::regnamespace, c.oid)
    FROM pg_extension, pg_class c JOIN pg_am ON pg_am.oid = relam LEFT JOIN pg_index ON indexrelid = c.oid
    WHERE extname = 'amcheck' AND relpersistence <> 't' AND (
        amname = 'heap' AND relkind IN ('r', 'm', 't')
        OR amname = 'btree' AND relkind = 'i' AND indisvalid AND indisready AND indislive)
    ORDER BY relpages";

/// Returns how many tables and indexes it has checked.
pub(super) async fn run(
    address: &Postmaster,
    backup: &Manifest,
    options: &Options,
) -> Result<usize, Finding> {
    let login = Login {
        address,
        superuser: &options.superuser,
    };
    let mut session = login.administer(&options.database).await?;
    let facts = "SELECT system_identifier, pg_last_wal_replay_lsn() FROM pg_control_system()";
    let facts = session.query_one(facts).await?;
    let (cluster, position): (SystemId, Lsn) = (facts.parse(0)?, facts.parse(1)?);
    if cluster != backup.cluster.system_id || !(backup.end_lsn..=backup.wal_end).contains(&position)
    {
        let (wanted, end) = (backup.cluster.system_id, backup.end_lsn);
        return Err(format!(
            "the server is cluster {cluster} at {position}, not {wanted} at {end}"
        )
        .into());
    }
    let mut relations = 0;
    let databases = "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2";
    for row in session.query_all(databases).await? {
        relations += amcheck(&login, &row.parse::<String>(0)?, options.resources.jobs).await?;
    }
    if let Some(query) = &options.query {
        ask(&login, session, &options.database, query).await?;
    }
    Ok(relations)
}

struct Login<'a> {
    address: &'a Postmaster,
    superuser: &'a str,
}

impl Login<'_> {
    async fn connect(&self, user: &str, database: &str) -> pgthaw_postgres::Result<Connection> {
        let dsn = Dsn::parse_with_env("", |variable| {
            (variable == "PGUSER").then(|| user.to_owned())
        })?;
        Connection::connect(
            &dsn.redirected(&self.address.host, self.address.port),
            Some(database),
        )
        .await
    }

    async fn administer(&self, database: &str) -> Result<Connection, Finding> {
        let mut session = self.connect(self.superuser, database).await.map_err(|error| {
            format!("cannot connect as {} to {database}; name the right superuser and database: {error}", self.superuser)
        })?;
        session.lift_time_limits().await?;
        session.execute(SESSION).await?;
        Ok(session)
    }
}

async fn amcheck(login: &Login<'_>, database: &str, jobs: usize) -> Result<usize, Finding> {
    let mut session = login.administer(database).await?;
    for statement in session.query_all(ROLLBACKS).await? {
        session.execute(&statement.parse::<String>(0)?).await?;
    }
    session.execute(INSTALL).await?;
    let checks = RefCell::new(session.query_all(CHECKS).await?);
    let count = checks.borrow().len();
    let work = async |_| {
        let mut session = login.administer(database).await?;
        while let Some(check) = { checks.borrow_mut().pop() } {
            let problem = match session
                .query_all(&check.parse::<String>(1)?)
                .await
                .as_deref()
            {
                Ok([]) => continue,
                Ok([row, ..]) => row.parse(0)?,
                Err(error) => error.to_string(),
            };
            return Err(format!(
                "amcheck fails on {} in database {database}: {problem}",
                check.parse::<String>(0)?
            )
            .into());
        }
        Ok::<_, Finding>(())
    };
    try_join_all((0..jobs.min(MAX_SESSIONS)).map(work)).await?;
    Ok(count)
}

/// A superuser's query could run programs, and a foreign table's credentials lead to production.
async fn ask(
    login: &Login<'_>,
    mut admin: Connection,
    database: &str,
    query: &str,
) -> Result<(), Finding> {
    let prepare = format!(
        "DELETE FROM pg_user_mapping;
         CREATE ROLE {READER} LOGIN BYPASSRLS IN ROLE pg_read_all_data;
         ALTER ROLE {READER} SET default_transaction_read_only = on;
         DO $$BEGIN EXECUTE format('GRANT CONNECT ON DATABASE %I TO {READER}', current_database()); END$$"
    );
    admin.execute(&prepare).await?;
    let mut reader = login.connect(READER, database).await?;
    let answer = async {
        reader.lift_time_limits().await?;
        reader.execute("SET statement_timeout = '1h'").await?;
        let mut rows = reader.query(query).await?;
        let first = rows.next().await?;
        while rows.next().await?.is_some() {}
        Ok::<_, pgthaw_postgres::Error>(first)
    };
    match answer
        .await
        .map_err(|error| format!("the query fails: {error}"))?
        .as_ref()
        .map(|row| row.bytes(0))
    {
        None => Err("the query gives no row".into()),
        Some(None | Some(b"f")) => Err("the query gives false or null".into()),
        Some(Some(_)) => Ok(()),
    }
}
