//! PostgreSQL's own judgement of a restored cluster.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Postgres, major_of};
use crate::{command, postgres_program, run};

/// Each table's row count and a hash of its rows, by `database.schema.table`.
pub type Contents = BTreeMap<String, String>;

/// Unlogged tables are left out, because every restore empties them.
const DIGEST_TABLES: &str = r"
SELECT format($$SELECT %L, count(*) || ' rows, hash ' || coalesce(sum(hashtextextended(ROW(t.*)::text, 0)), 0)
                FROM ONLY %I.%I t$$, concat_ws('.', current_database(), nspname, relname), nspname, relname)
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'm') AND relpersistence = 'p' AND relispopulated
  AND nspname NOT IN ('pg_catalog', 'information_schema') \gexec
";

impl Postgres {
    /// A digest of every logged table in every database. A restore is right when these are equal.
    #[track_caller]
    pub fn contents(&self) -> Contents {
        let mut contents = Contents::new();
        for database in self
            .sql("SELECT datname FROM pg_database WHERE datallowconn")
            .lines()
        {
            for row in self.sql_in(database, DIGEST_TABLES).lines() {
                let (table, digest) = row.rsplit_once('|').unwrap();
                contents.insert(table.to_owned(), digest.to_owned());
            }
        }
        contents
    }

    /// Checks users' tables and indexes against each other. It installs an extension, so not on a standby.
    #[track_caller]
    pub fn amcheck(&self) {
        run(self.client("pg_amcheck").args([
            "--all",
            "--exclude-database=template1",
            "--exclude-schema=pg_catalog",
            "--exclude-schema=information_schema",
            "--no-strict-names",
            "--install-missing",
            "--heapallindexed",
        ]));
    }
}

/// Runs `pg_verifybackup` on a restored directory, which must not have been started yet.
#[track_caller]
pub fn verify_backup(data: impl AsRef<Path>) {
    let data = data.as_ref();
    let major = major_of(data).expect("a data directory");
    run(command(postgres_program(major, "pg_verifybackup")).arg(data));
}
