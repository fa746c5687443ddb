//! No secret shows, at any level of logging, in success or in failure.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pgthaw_testkit::{Minio, Pgthaw, Port, Postgres, Scratch, Store, files_under};

use crate::support::{Site, pgthaw, shop};

const SECRET: &str = "hunter2";

/// Runs it with all logging on, and returns its exit code.
#[track_caller]
fn discreetly(command: &Pgthaw) -> Option<i32> {
    let scratch = Scratch::new();
    let report = scratch.file("report", "");
    let command = command.env("PGTHAW_LOG", "trace");
    let outcome = command.option("--report", &report).run();
    outcome.never_says(SECRET).never_says(Minio::SECRET_KEY);
    assert!(!fs::read_to_string(report).unwrap().contains(SECRET));
    outcome.code
}

#[test]
fn passwords_and_keys_are_in_no_output_and_no_file_that_others_can_read() {
    let minio = Minio::start();
    let source = shop(Postgres::builder().hba("host replication all 127.0.0.1/32 scram-sha-256"));
    source.sql(&format!("ALTER ROLE postgres PASSWORD '{SECRET}'"));
    let site = Site {
        store: minio
            .store("shop")
            .with("PGTHAW_PASSPHRASE", format!("{SECRET} phrase")),
        ..Site::of(source)
    };
    let port = site.source.port();
    let uri = format!("postgresql://postgres:{SECRET}@127.0.0.1:{port}");
    let data = site.scratch.join("data");
    let backup = |source: &str| site.command("backup").env("PGTHAW_SOURCE", source);
    for command in [
        backup(&uri),
        backup(&uri).arg("--help"),
        site.command("list"),
        site.restore(&data).option("--standby", &uri),
    ] {
        assert_eq!(discreetly(&command), Some(0));
    }
    let settings = fs::read_to_string(data.join("postgresql.auto.conf")).unwrap();
    assert!(settings.contains(SECRET));
    for path in files_under(&data).into_iter().chain([data]) {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }

    let list = site.command("list");
    for command in [
        backup(&uri.replace(SECRET, &format!("{SECRET}-wrong"))),
        backup(&uri.replace(SECRET, &format!("{SECRET}/%zz"))),
        backup(&format!("host=127.0.0.1 password='{SECRET}")),
        backup(&format!("host=127.0.0.1 password=two {SECRET}")),
        list.env("PGTHAW_PASSPHRASE", SECRET),
        list.env("AWS_SECRET_ACCESS_KEY", SECRET),
        list.env("AWS_SESSION_TOKEN", SECRET),
        list.env("AWS_SESSION_TOKEN", format!("{SECRET}\nmore")),
        pgthaw().on(
            "list",
            &site
                .store
                .clone()
                .with_url(format!("s3://key:{SECRET}@backups/shop")),
        ),
    ] {
        assert!(matches!(discreetly(&command), Some(1..=3)));
    }
}

#[test]
fn a_token_that_travels_in_the_url_and_a_broken_key_are_not_quoted() {
    let (minio, closed) = (Minio::start(), Port::reserve());
    let azure = |endpoint: String| {
        Store::at("az://backups/shop")
            .with("AZURE_STORAGE_ACCOUNT_NAME", "account")
            .with(
                "AZURE_STORAGE_SAS_TOKEN",
                format!("sv=2022-11-02&sig={SECRET}"),
            )
            .with("AZURE_STORAGE_ENDPOINT", endpoint)
    };
    let google = Store::at("gs://backups/shop")
        .with("GOOGLE_SERVICE_ACCOUNT_KEY", format!("\"{SECRET}\""))
        .with("GOOGLE_BASE_URL", minio.endpoint());
    for store in [
        azure(minio.endpoint()),
        azure(format!("http://127.0.0.1:{closed}")),
        google,
    ] {
        assert!(matches!(
            discreetly(&pgthaw().on("list", &store)),
            Some(1..=3)
        ));
    }
}
