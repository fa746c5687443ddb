//! Every `sslmode`, and the certificates that PostgreSQL's users really have.

use std::fs;

use pgthaw_postgres::{Connection, Dsn, Error};
use pgthaw_testkit::{Authority, Postgres, Scratch, command, run};

use crate::support::{assert_fails, dsn, try_connect};

const TLS_FAILED: &str = "SourceTlsFailed";

async fn is_encrypted(server: &Postgres, options: &str) -> Result<bool, Error> {
    let text = format!("{} {options}", server.dsn());
    let mut session = Connection::connect(&dsn(&text), Some("postgres")).await?;
    let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    Ok(session.query_one(query).await?.bytes(0) == Some(b"t"))
}

#[tokio::test]
async fn each_sslmode_encrypts_and_verifies_as_in_libpq() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let server = Postgres::builder()
        .tls(&authority)
        .hba("hostssl all only_plain 127.0.0.1/32 reject")
        .hba("hostnossl all only_tls 127.0.0.1/32 reject")
        .start();
    server.sql("CREATE USER only_plain; CREATE USER only_tls");
    let root = format!("sslrootcert={}", authority.certificate().display());
    let wrong_root = format!("sslrootcert={}", stranger.certificate().display());
    let wrong_name = format!("hostaddr=127.0.0.1 host=other.test {root}");
    for (options, encrypted) in [
        ("sslmode=disable", false),
        ("sslmode=allow", false),
        ("sslmode=allow user=only_tls", true),
        ("", true),
        ("sslmode=prefer user=only_plain", false),
        ("sslmode=require", true),
        ("sslmode=require ssl_max_protocol_version=TLSv1.2", true),
        (&format!("sslmode=verify-ca {wrong_name}"), true),
        (&format!("sslmode=verify-full {root}"), true),
        (
            &format!("sslmode=verify-full hostaddr=127.0.0.1 host=LocalHost {root}"),
            true,
        ),
    ] {
        assert_eq!(
            is_encrypted(&server, options).await.unwrap(),
            encrypted,
            "{options}"
        );
    }
    let home = Scratch::new();
    home.directory(".postgresql");
    home.file(".postgresql/root.crl", "");
    let at_home = |name: &str| (name == "HOME").then(|| home.path().display().to_string());
    let revoking = Dsn::parse_with_env(&format!("{} {root}", server.dsn()), at_home).unwrap();
    assert_fails(
        Connection::connect(&revoking, None).await,
        "InvalidDsn",
        "root.crl",
    );
    for (options, reason, words) in [
        ("sslmode=verify-ca", "InvalidDsn", "needs sslrootcert"),
        (
            "sslrootcert=/nowhere/ca.crt",
            "FileAccessFailed",
            "/nowhere/ca.crt",
        ),
        (
            "sslmode=require user=only_plain",
            "SourceAuthenticationFailed",
            "pg_hba.conf",
        ),
        ("sslrootcert=system", TLS_FAILED, "not signed by"),
        (&wrong_root, TLS_FAILED, "not signed by"),
        (
            &format!("sslmode=require {wrong_root}"),
            TLS_FAILED,
            "not signed by",
        ),
        (
            &format!("sslmode=verify-ca {wrong_root}"),
            TLS_FAILED,
            "not signed by",
        ),
        (
            &format!("sslmode=verify-full {wrong_name}"),
            TLS_FAILED,
            "not for \"other.test\"",
        ),
    ] {
        assert_fails(is_encrypted(&server, options).await, reason, words);
    }
}

#[tokio::test]
async fn a_server_without_tls_serves_only_modes_that_allow_it() {
    let server = Postgres::start();
    assert!(!is_encrypted(&server, "sslmode=prefer").await.unwrap());
    assert_fails(
        try_connect(&server, "sslmode=require").await,
        TLS_FAILED,
        "does not offer",
    );
    let unbound = try_connect(&server, "channel_binding=require").await;
    assert_fails(unbound, "SourceAuthenticationFailed", "channel_binding");
}

#[tokio::test]
async fn a_client_certificate_logs_in_if_the_server_trusts_it() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let builder = Postgres::builder().major(18).tls(&authority);
    let server = builder
        .hba("hostssl replication all 127.0.0.1/32 cert")
        .start();
    let (ours, theirs) = (
        authority.issue("postgres", &[]),
        stranger.issue("postgres", &[]),
    );
    let login = async |certificate: &std::path::Path, key: &std::path::Path| {
        let files = format!("sslcert={} sslkey={}", certificate.display(), key.display());
        try_connect(
            &server,
            &format!("sslmode=require sslnegotiation=direct {files}"),
        )
        .await
    };
    login(&ours.certificate, &ours.key).await.unwrap();
    assert_fails(
        login(&ours.certificate, &theirs.key).await,
        "InvalidFile",
        "not the key",
    );
    assert!(login(&theirs.certificate, &theirs.key).await.is_err());
    let anonymous = try_connect(&server, "sslmode=require").await;
    assert_fails(anonymous, "SourceAuthenticationFailed", "certificate");
}

/// The manual's recipes give certificates with only a common name: one that is its own root, and
/// ones of X.509 version 1. Each hash also makes a different SCRAM channel binding.
#[tokio::test]
async fn certificates_made_as_the_manual_says_are_verified() {
    let scratch = Scratch::new();
    let openssl = |arguments: &str| {
        run(command("openssl")
            .current_dir(scratch.path())
            .args(arguments.split(' ')));
    };
    let request = |name: &str, subject: &str, rest: &str| {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        openssl(&format!(
            "req -new {key} -keyout {name}.key -subj /CN={subject} {rest}"
        ));
    };
    request("own", "*.db.test", "-x509 -sha512 -out own.crt");
    request("root", "root", "-x509 -out root.crt");
    request("impostor", "root", "-x509 -out impostor.crt");
    for (name, subject, days) in [
        ("issued", "a.db.test", 9),
        ("client", "scram", 9),
        ("expired", "a.db.test", 0),
    ] {
        request(name, subject, "-out request.csr");
        let issuer = "-CA root.crt -CAkey root.key -CAcreateserial -sha384";
        openssl(&format!(
            "x509 -req -in request.csr {issuer} -days {days} -out {name}.crt"
        ));
    }
    let path = |name: &str| scratch.join(name).display().to_string();
    let start = |name: &str| {
        let server = Postgres::builder()
            .file(
                "server.crt",
                fs::read(path(&format!("{name}.crt"))).unwrap(),
            )
            .file(
                "server.key",
                fs::read(path(&format!("{name}.key"))).unwrap(),
            )
            .setting("ssl", "on")
            .setting("ssl_ca_file", &path("root.crt"))
            .hba("hostssl replication scram 127.0.0.1/32 scram-sha-256 clientcert=verify-full")
            .start();
        server.sql("CREATE USER scram REPLICATION PASSWORD 'secret'");
        server
    };
    let client = format!(
        "user=scram password=secret sslcert={} sslkey={} hostaddr=127.0.0.1 channel_binding=require",
        path("client.crt"),
        path("client.key")
    );
    let verify = async |server: &Postgres, host: &str, root: &str| {
        let checks = format!("sslmode=verify-full host={host} sslrootcert={}", path(root));
        try_connect(server, &format!("{client} {checks}")).await
    };
    for (name, root) in [("own", "own.crt"), ("issued", "root.crt")] {
        let server = start(name);
        verify(&server, "a.db.test", root).await.unwrap();
        let older = format!("{client} sslmode=require ssl_max_protocol_version=TLSv1.2");
        try_connect(&server, &older).await.unwrap();
        try_connect(&server, &format!("{client} channel_binding=disable"))
            .await
            .unwrap();
        assert_fails(
            verify(&server, "b.a.db.test", root).await,
            TLS_FAILED,
            "not for",
        );
        assert_fails(
            verify(&server, "a.db.test", "impostor.crt").await,
            TLS_FAILED,
            "not signed by",
        );
    }
    let server = start("expired");
    // It was valid for the second in which it was made.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_fails(
        verify(&server, "a.db.test", "root.crt").await,
        TLS_FAILED,
        "xpired",
    );
}
