//! Connection strings.

use std::{fs, os::unix::fs::PermissionsExt};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pgthaw_postgres::Dsn;
use pgthaw_testkit::{Scratch, for_seeds};

use crate::support::{assert_fails, awkward_text, dsn, jumble};

#[test]
fn both_forms_mean_what_they_mean_to_libpq() {
    for (text, conninfo) in [
        (
            " postgresql://u:p%40ss@db:5433/shop/\r\n",
            "dbname=shop host=db password=p@ss port=5433 user=u",
        ),
        (
            "POSTGRES://u@a,[::1]:2?sslmode=REQUIRE",
            "host=a,::1 port=,2 sslmode=require user=u",
        ),
        ("postgres://u:a@b?c@db", "host=db password=a@b?c user=u"),
        (
            "postgres://db?user=u@tenant&ssl=true",
            "host=db sslmode=require user=u@tenant",
        ),
        ("postgres://u@%2Frun%2Fpg", "host=/run/pg user=u"),
        (
            "postgres:///shop?host=/run/pg&user=u",
            "dbname=shop host=/run/pg user=u",
        ),
        (
            "host = db\nuser=u password='it\\'s \\\\'",
            r"host=db password='it\'s \\' user=u",
        ),
        (
            "user=u password=a://b replication=database",
            "password=a://b user=u",
        ),
    ] {
        assert_eq!(dsn(text).to_conninfo(), conninfo);
    }
    assert_eq!(
        dsn("postgres://u:secret@a,[::1]:2").to_string(),
        "u@a:5432,[::1]:2"
    );
}

#[test]
fn variables_fill_in_only_what_the_string_leaves_out() {
    let env = |name: &str| match name {
        "PGHOST" => Some("elsewhere".into()),
        "PGREQUIRESSL" => Some("1".into()),
        "PGPORT" => Some("7".into()),
        "PGPASSWORD" => Some("from a Secret\n".into()),
        _ => None,
    };
    let parsed = Dsn::parse_with_env("postgres://u@db", env).unwrap();
    assert_eq!(
        parsed.to_conninfo(),
        "host=db password='from a Secret' port=7 sslmode=require user=u"
    );
}

#[test]
fn what_a_standbys_libpq_would_refuse_is_named() {
    let newer = dsn("user=u sslmode=require sslnegotiation=direct");
    assert!(
        newer
            .fault_for_libpq(16)
            .unwrap()
            .contains("sslnegotiation")
    );
    assert_eq!(newer.fault_for_libpq(17), None);
    let scratch = Scratch::new();
    let file = scratch.file("pgpass", "*:*:*:*:secret");
    let with_file = dsn(&format!("user=u passfile={}", file.display()));
    for (mode, is_refused) in [(0o600, false), (0o640, true)] {
        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(with_file.fault_for_libpq(18).is_some(), is_refused);
    }
    // libpq only warns of it, and connects as it would without.
    fs::write(&file, "*:*:*:another:secret").unwrap();
    assert_eq!(with_file.fault_for_libpq(18), None);
}

#[test]
fn a_bad_string_is_explained_without_its_password() {
    for (text, words) in [
        ("hunter2", "expected postgresql://"),
        ("mysql://u:hunter2@db", "must start with"),
        ("postgres://u:1/hunter2@db", "%2F"),
        ("postgres://u:hunter2%@db", "%25"),
        ("postgres://u:hunter2", "port"),
        ("postgres://u:hunter2@[::1", "IPv6"),
        ("password=a hunter2=b", "unknown option"),
        ("password='hunter2", "closing quote"),
        ("hots=db password=hunter2", "\"hots\""),
        ("user=u sslmode=hunter2", "verify-full"),
        ("user=u host=a,b,c port=1,2", "different numbers"),
        ("user=u sslrootcert=system sslmode=require", "verify-full"),
        ("user=u sslcrl=revoked.pem", "does not support"),
        ("user=u gssencmode=require", "gssencmode"),
        ("user=u oauth_client_secret=hunter2", "does not support"),
        ("user=u require_auth=!pasword", "require_auth"),
        ("user=u require_auth=!password,md5", "require_auth"),
    ] {
        let error = assert_fails(Dsn::parse_with_env(text, |_| None), "InvalidDsn", words);
        assert!(
            error.is_permanent() && !format!("{error} {error:?}").contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn any_password_survives_both_forms_and_is_never_printed() {
    for_seeds(500, |rng| {
        let password = awkward_text(rng);
        let encoded = utf8_percent_encode(&password, NON_ALPHANUMERIC);
        let from_uri = dsn(&format!("postgres://u:{encoded}@db"));
        let quoted = password.replace('\\', r"\\").replace('\'', r"\'");
        let from_pairs = dsn(&format!("user=u password='{quoted}' host=db"));
        assert_eq!(from_uri.to_conninfo(), from_pairs.to_conninfo());
        assert_eq!(
            dsn(&from_uri.to_conninfo()).to_conninfo(),
            from_uri.to_conninfo()
        );
        assert_eq!(
            format!("{from_uri} {from_uri:?}"),
            "u@db:5432 Dsn(u@db:5432)"
        );
    });
}

#[test]
fn jumbled_text_is_refused_or_read_consistently() {
    let pieces = [
        "postgres://",
        "host",
        "user",
        "port",
        "password",
        "=",
        "'",
        "\\",
        " ",
        "@",
        ":",
        "/",
        "?",
        "&",
        "%",
        "%00",
        "[",
        "]",
        ",",
        "é",
        "1",
    ];
    for_seeds(5000, |rng| {
        if let Ok(parsed) = Dsn::parse_with_env(&jumble(rng, &pieces, 10), |_| None) {
            assert_eq!(
                dsn(&parsed.to_conninfo()).to_conninfo(),
                parsed.to_conninfo()
            );
        }
    });
}
