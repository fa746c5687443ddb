//! Finding a server, logging in, and what each refusal tells the user.

use std::io::Write;
use std::net::TcpListener;

use pgthaw_postgres::{Connection, Replication};
use pgthaw_testkit::{Port, Postgres, Scratch};

use crate::support::{assert_fails, connect, dsn, try_connect};

const REFUSED: &str = "SourceAuthenticationFailed";

#[tokio::test]
async fn each_password_method_admits_the_right_password_only() {
    let server = Postgres::builder()
        .hba("host replication scram 127.0.0.1/32 scram-sha-256")
        .hba("host replication md5 127.0.0.1/32 md5")
        .hba("host replication clear 127.0.0.1/32 password")
        .start();
    server.sql(
        "CREATE USER scram REPLICATION PASSWORD 'pä:ss';
         SET password_encryption = md5;
         CREATE USER md5 REPLICATION PASSWORD 'pä:ss';
         CREATE USER clear REPLICATION PASSWORD 'pä:ss';",
    );
    for user in ["scram", "md5", "clear"] {
        let login = async |rest: &str| try_connect(&server, &format!("user={user} {rest}")).await;
        login("password=pä:ss").await.unwrap();
        assert!(assert_fails(login("password=wrong").await, REFUSED, "password").is_permanent());
        assert_fails(login("").await, REFUSED, "PGPASSWORD");
        assert_fails(
            login("password=pä:ss require_auth=none").await,
            REFUSED,
            "require_auth",
        );
    }

    let scratch = Scratch::new();
    let lines = "# a comment\r\n*:*:postgres:*:wrong\r\n127.0.0.1:*:replication:md5:pä\\:ss\r\n";
    let options = format!(
        "user=md5 passfile={}",
        scratch.file("pgpass", lines).display()
    );
    try_connect(&server, &options).await.unwrap();
}

#[tokio::test]
async fn a_refusal_says_what_to_change_on_the_server() {
    let server = Postgres::builder()
        .hba("host replication stranger 127.0.0.1/32 reject")
        .setting("max_wal_senders", "2")
        .setting("max_replication_slots", "1")
        .start();
    let mut first = connect(&server).await;
    let mut second = first.connect_again().await.unwrap();
    first.create_temporary_slot().await.unwrap();
    assert_fails(
        second.create_temporary_slot().await,
        "SourceBusy",
        "max_replication_slots",
    );
    let busy = assert_fails(
        first.connect_again().await,
        "SourceBusy",
        "two free WAL senders",
    );
    assert!(!busy.is_permanent());

    drop((first, second));
    server.sql("CREATE USER plain");
    for (user, words) in [("stranger", "`host replication "), ("plain", "ALTER ROLE")] {
        server.wait_for("SELECT count(*) = 0 FROM pg_stat_replication");
        assert_fails(
            try_connect(&server, &format!("user={user}")).await,
            REFUSED,
            words,
        );
    }
}

#[tokio::test]
async fn a_server_with_minimal_wal_is_refused_for_good() {
    let builder = Postgres::builder().setting("wal_level", "minimal");
    let server = builder.setting("max_wal_senders", "0").start();
    let error = assert_fails(
        try_connect(&server, "").await,
        "SourceMisconfigured",
        "wal_level",
    );
    assert!(error.is_permanent());
}

#[tokio::test]
async fn of_several_hosts_the_first_of_the_wanted_kind_is_used_for_both_sessions() {
    let primary = Postgres::start();
    let standby = primary.standby();
    let closed = Port::reserve();
    let socket = primary.socket_directory().display();
    let reach = async |hosts: &str, kind: &str| {
        let text = format!("user=postgres {hosts} target_session_attrs={kind}");
        let first = Replication::connect(&dsn(&text)).await?;
        Ok(first.connect_again().await?.server().in_recovery)
    };
    let (primary_port, standby_port) = (primary.port(), standby.port());
    let all =
        format!("host=127.0.0.1,{socket},127.0.0.1 port={closed},{primary_port},{standby_port}");
    for (kind, is_standby) in [
        ("any", false),
        ("read-write", false),
        ("primary", false),
        ("read-only", true),
        ("standby", true),
        ("prefer-standby", true),
    ] {
        assert_eq!(reach(&all, kind).await.unwrap(), is_standby, "{kind}");
    }
    let no_standby = format!("host=127.0.0.1,127.0.0.1 port={closed},{primary_port}");
    assert!(!reach(&no_standby, "prefer-standby").await.unwrap());
    let error = assert_fails(
        reach(&no_standby, "standby").await,
        "SourceUnreachable",
        "(2) PostgreSQL at",
    );
    assert!(!error.is_permanent());
}

#[tokio::test]
async fn a_peer_that_is_silent_or_not_postgresql_is_an_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let text = format!("host=127.0.0.1 port={port} user=u sslmode=disable");
    let web_server = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket
            .write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            .unwrap();
        (listener, socket)
    });
    assert_fails(
        Replication::connect(&dsn(&text)).await,
        "SourceProtocolError",
        "PostgreSQL",
    );
    let _still_listening = web_server.join().unwrap();
    let impatient = dsn(&format!("{text} connect_timeout=1"));
    assert_fails(
        Replication::connect(&impatient).await,
        "SourceUnreachable",
        "connect_timeout",
    );
}

#[tokio::test]
async fn a_postmaster_that_cannot_fork_is_worth_another_try() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let postmaster = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket
            .write_all(b"Ecould not fork new process for connection\n\0")
            .unwrap();
        socket
    });
    let source = dsn(&format!(
        "host=127.0.0.1 port={port} user=u sslmode=disable"
    ));
    assert_fails(
        Replication::connect(&source).await,
        "SourceUnreachable",
        "could not start a session",
    );
    postmaster.join().unwrap();
}

#[tokio::test]
async fn an_sql_session_streams_rows_and_outlives_errors_and_abandoned_queries() {
    let server = Postgres::start();
    let mut session = Connection::connect(&dsn(&server.uri()), Some("template1"))
        .await
        .unwrap();
    let mut rows = session
        .query("SELECT g, NULL FROM generate_series(1, 20000) g")
        .await
        .unwrap();
    for expected in 1..=10_000 {
        let row = rows.next().await.unwrap().unwrap();
        assert_eq!(
            (row.parse::<u32>(0).unwrap(), row.bytes(1)),
            (expected, None)
        );
    }
    assert_fails(
        session.execute("SELECT 1 / 0").await,
        "SourceMisconfigured",
        "division by zero",
    );
    let query =
        "SELECT current_database() || current_setting('application_name'), repeat('x', 3000000)";
    let row = session.query_one(query).await.unwrap();
    assert_eq!(row.parse::<String>(0).unwrap(), "template1pgthaw");
    assert_eq!(row.bytes(1).unwrap().len(), 3_000_000);
}
