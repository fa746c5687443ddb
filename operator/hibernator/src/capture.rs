//! Lists a running server's buffers over SQL.

use jiff::Timestamp;
use pgthaw_postgres::{Connection, Dsn, SystemId};

use crate::{
    Encoder, Error, Header, Page, Result,
    session::{BEGIN_BORROWING, Facts, databases, first_session, session},
};

/// `pg_buffercache` may be in any database; a server with thousands is not searched through.
const MAX_DATABASES: usize = 32;
/// The view spills all of its rows to a temporary file, which beyond this many is a burden.
const LARGE_BUFFERS: u64 = 1 << 21;

const FUNCTION: &str =
    "CREATE FUNCTION pg_temp.pg_buffercache_pages(OUT bufferid int4, OUT relfilenode oid,
        OUT reltablespace oid, OUT reldatabase oid, OUT relforknumber int2,
        OUT relblocknumber int8, OUT isdirty bool, OUT usagecount int2, OUT pinning_backends int4)
    RETURNS SETOF record AS '$libdir/pg_buffercache' LANGUAGE C";
/// Called in the select list, the function streams its rows.
const BORROWED: &str =
    "(SELECT (p).* FROM (SELECT pg_temp.pg_buffercache_pages() AS p OFFSET 0) AS s) AS b";

const MEANS: &str = "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_prewarm')::text,
    (NOT pg_is_in_recovery() AND EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_buffercache'))::text,
    pg_has_role('pg_monitor', 'USAGE')::text, quote_ident(current_user)";
const VIEW: &str = "SELECT name, has_table_privilege(view, 'SELECT')::int
    FROM pg_extension e JOIN pg_depend ON refobjid = e.oid AND classid = 'pg_class'::regclass
    JOIN (SELECT oid AS view, oid::regclass::text AS name, relname FROM pg_class) c ON view = objid
    WHERE extname = 'pg_buffercache' AND relname = 'pg_buffercache'";

/// A session that can list the server's buffers.
pub struct Capture {
    connection: Connection,
    table: String,
    has_library: bool,
    is_large: bool,
}

impl Capture {
    /// Only reads: it needs `pg_buffercache` in some database.
    pub async fn installed(dsn: &Dsn) -> Result<Self> {
        Self::open(dsn, false).await
    }

    /// On a primary, a superuser needs no extension.
    pub(crate) async fn by_any_means(dsn: &Dsn) -> Result<Self> {
        Self::open(dsn, true).await
    }

    async fn open(dsn: &Dsn, may_borrow: bool) -> Result<Self> {
        let mut connection = first_session(dsn).await?;
        let facts = Facts::of(&mut connection).await?;
        let means = connection.query_one(MEANS).await?;
        let has_library = means.parse(0)?;
        let can_borrow = may_borrow && facts.is_superuser && means.parse(1)?;
        let (may_monitor, role): (bool, String) = (means.parse(2)?, means.parse(3)?);
        let is_large = facts.buffers > LARGE_BUFFERS;
        let capture = |connection, table| {
            Ok(Self {
                connection,
                table,
                has_library,
                is_large,
            })
        };
        let mut view = find_view(&mut connection).await?;
        if can_borrow && (view.is_none() || is_large) {
            connection
                .execute(&format!("{BEGIN_BORROWING}; {FUNCTION}"))
                .await?;
            return capture(connection, BORROWED.to_owned());
        }
        let mut others = databases(&mut connection)
            .await?
            .into_iter()
            .take(MAX_DATABASES);
        while view.is_none()
            && let Some((_, name)) = others.next()
        {
            if let Ok(other) = session(dsn, Some(&name)).await {
                connection = other;
                view = find_view(&mut connection).await?;
            }
        }
        let (create, grant) = (
            "CREATE EXTENSION pg_buffercache;",
            format!("GRANT pg_monitor TO {role};"),
        );
        let statement = match view {
            Some((table, true)) => return capture(connection, table),
            Some((_, false)) => grant,
            None if may_monitor => create.to_owned(),
            None => format!("{create} {grant}"),
        };
        Err(Error::CannotCapture { statement })
    }

    /// Whether listing the buffers would make the server write a large temporary file.
    pub fn is_a_burden(&self) -> bool {
        self.is_large && self.table != BORROWED
    }

    /// Hands the bytes of a hot set to `write`, and returns its number of pages.
    pub async fn stream<E: From<Error>>(
        mut self,
        system_id: SystemId,
        mut write: impl AsyncFnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let mut encoder = Encoder::new(Header {
            system_id,
            captured_at: Timestamp::now(),
            has_library: self.has_library,
        });
        let query = format!(
            "SELECT reldatabase, reltablespace, relfilenode, relforknumber, relblocknumber, usagecount
             FROM {} WHERE relfilenode IS NOT NULL",
            self.table
        );
        let mut rows = self.connection.query(&query).await.map_err(Error::from)?;
        while let Some(row) = rows.next().await.map_err(Error::from)? {
            let page = || {
                let address = [
                    row.parse(0)?,
                    row.parse(1)?,
                    row.parse(2)?,
                    row.parse(3)?,
                    row.parse(4)?,
                ];
                Ok::<_, Error>(Page::new(address, row.parse(5)?))
            };
            if let Some(bytes) = encoder.push(page()?) {
                write(bytes).await?;
            }
        }
        let pages = encoder.pages();
        write(encoder.finish()).await?;
        Ok(pages)
    }
}

/// The view's quoted name, and whether the role may read it.
async fn find_view(connection: &mut Connection) -> Result<Option<(String, bool)>> {
    let row = connection.query(VIEW).await?.next().await?;
    row.map(|row| Ok((row.parse(0)?, row.parse::<u8>(1)? > 0)))
        .transpose()
}
