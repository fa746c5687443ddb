//! What most tests start from, and the judgement of a restore.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pgthaw_testkit::{
    Contents, Minio, Pgthaw, Postgres, PostgresBuilder, Proxy, Scratch, Store, files_under,
    verify_backup,
};
use serde_json::Value;

/// The exit codes of failures.
pub const RETRYABLE: i32 = 1;
pub const USAGE: i32 = 2;
pub const PERMANENT: i32 = 3;

const SHOP: &str = "
CREATE TABLE orders (id serial PRIMARY KEY, revision int NOT NULL DEFAULT 0, note text);
INSERT INTO orders (note) SELECT md5(g::text) FROM generate_series(1, 20000) g;
";

pub fn pgthaw() -> Pgthaw {
    Pgthaw::new(env!("CARGO_BIN_EXE_pgthaw"))
}

/// A server that has the table `orders`.
pub fn shop(builder: PostgresBuilder) -> Postgres {
    let server = builder.start();
    server.sql(SHOP);
    server
}

/// Updates, deletes and adds some orders, differently each time.
pub fn trade(server: &Postgres) {
    server.sql(
        "UPDATE orders SET revision = revision + 1 WHERE id % 1500 = 0;
         DELETE FROM orders WHERE id = (SELECT min(id) FROM orders);
         INSERT INTO orders (note) SELECT md5(g::text) FROM generate_series(1, 300) g;",
    );
}

/// A backup, with the tables that a restore of it must have.
pub struct Taken {
    pub result: Value,
    pub contents: Contents,
}

impl Taken {
    pub fn id(&self) -> &str {
        self.result["id"].as_str().expect("an id")
    }
}

/// A source, a repository and room for restores.
pub struct Site {
    pub source: Postgres,
    pub store: Store,
    pub scratch: Scratch,
}

impl Site {
    /// A shop with a repository in a directory.
    pub fn new() -> Self {
        Self::of(shop(Postgres::builder()))
    }

    pub fn of(source: Postgres) -> Self {
        let scratch = Scratch::new();
        Self {
            source,
            store: Store::directory(scratch.join("repository")),
            scratch,
        }
    }

    pub fn with_store(store: Store) -> Self {
        Self {
            store,
            ..Self::new()
        }
    }

    /// A shop whose repository is in MinIO, behind a proxy.
    pub fn behind_proxy() -> (Self, Proxy, Minio) {
        let minio = Minio::start();
        let proxy = Proxy::start(minio.address());
        (
            Self::with_store(proxy.route(minio.store("shop"))),
            proxy,
            minio,
        )
    }

    /// The repository, if it is a directory.
    pub fn repository(&self) -> &Path {
        Path::new(&self.store.url)
    }

    pub fn backup(&self) -> Pgthaw {
        self.backup_of(&self.source)
    }

    pub fn backup_of(&self, server: &Postgres) -> Pgthaw {
        pgthaw().backup(&self.store, &server.dsn())
    }

    /// Backs up a server that nothing is writing to.
    #[track_caller]
    pub fn take_from(&self, server: &Postgres) -> Taken {
        Taken {
            result: self.backup_of(server).json(),
            contents: server.contents(),
        }
    }

    #[track_caller]
    pub fn take(&self) -> Taken {
        self.take_from(&self.source)
    }

    pub fn restore(&self, target: &Path) -> Pgthaw {
        pgthaw().restore(&self.store, target)
    }

    /// Any other subcommand, on the repository.
    pub fn command(&self, words: &str) -> Pgthaw {
        pgthaw().words(words, &self.store)
    }

    /// Rewrites a part of the orders, and takes a backup.
    #[track_caller]
    pub fn next_day(&self, one_in: u32) -> Taken {
        self.source.sql(&format!(
            "UPDATE orders SET revision = revision + 1 WHERE random() * {one_in} < 1; VACUUM"
        ));
        self.take()
    }

    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        let listing = pgthaw().on("list", &self.store).json();
        listing["backups"].as_array().expect("backups").clone()
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<String> {
        let id = |backup: &Value| backup["id"].as_str().expect("an id").to_owned();
        self.list().iter().map(id).collect()
    }

    /// Restores one backup into a directory of its own.
    #[track_caller]
    pub fn restored(&self, id: &str) -> PathBuf {
        let target = self.scratch.join(format!("restored-{id}"));
        let result = self.restore(&target).option("--backup", id).json();
        assert_eq!(result["backup"], id);
        target
    }

    #[track_caller]
    pub fn assert_restores(&self, taken: &Taken) -> Postgres {
        assert_right(&self.restored(taken.id()), &taken.contents)
    }
}

/// Starts a restored directory, and requires these tables and the approval of PostgreSQL's checkers.
#[track_caller]
pub fn assert_right(data: &Path, expected: &Contents) -> Postgres {
    assert!(
        !expected.is_empty(),
        "a comparison of no tables proves nothing"
    );
    verify_backup(data);
    let restored = Postgres::start_restored(data);
    assert_eq!(&restored.contents(), expected);
    restored.amcheck();
    restored
}

#[track_caller]
pub fn assert_cannot_start(data: &Path) {
    assert!(
        !data.join("global/pg_control").exists(),
        "{data:?} has a control file"
    );
    assert!(
        Postgres::try_start_restored(data, &[]).is_err(),
        "{data:?} starts"
    );
}

/// The bytes of every file below a directory.
pub fn snapshot(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
    files_under(root).into_iter().map(read).collect()
}

pub fn is_absent_or_empty(directory: &Path) -> bool {
    !fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some())
}

#[track_caller]
pub fn number(document: &Value, field: &str) -> u64 {
    match document[field].as_u64() {
        Some(number) => number,
        None => panic!("{field} is no number in {document}"),
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
