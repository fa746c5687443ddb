//! Each kind of store works, however its address and credentials are typed.

use std::io::ErrorKind;
use std::net::TcpListener;

use pgthaw_testkit::{Authority, Azurite, Minio, Port, Store};

use crate::support::{PERMANENT, RETRYABLE, Site, pgthaw, trade};

/// Every kind of request that pgthaw makes of a store.
fn assert_chain_restores(site: &Site) {
    site.take();
    trade(&site.source);
    site.assert_restores(&site.take());
    let writers = [(); 3].map(|()| site.backup().spawn());
    for writer in writers {
        writer.wait().expect_code(0);
    }
    assert_eq!(site.ids().len(), 5);
    let newest = site.next_day(2);
    site.command("merge").succeeds();
    assert!(
        site.command("expire --keep-last 1 --grace 0s").json()["deletedBytes"].as_u64() > Some(0)
    );
    assert_eq!(site.command("expire --grace 0s").json()["deletedBytes"], 0);
    site.command("verify").succeeds();
    site.assert_restores(&newest);
}

#[test]
fn minio_and_seaweedfs_hold_an_encrypted_chain() {
    let (minio, seaweed) = (Minio::start(), pgthaw_testkit::Seaweed::start());
    for store in [minio.store("shop"), seaweed.store("shop")] {
        assert_chain_restores(&Site::with_store(
            store.with("PGTHAW_PASSPHRASE", "open sesame"),
        ));
    }
}

#[track_caller]
fn assert_same_repository(site: &Site, variant: &Store) {
    let listing = |store| pgthaw().on("list", store).json();
    assert_eq!(listing(variant), listing(&site.store), "{variant:?}");
}

#[test]
fn azure_holds_a_chain() {
    let azurite = Azurite::start();
    assert_chain_restores(&Site::with_store(azurite.store("shop")));
}

#[test]
fn one_setting_trusts_a_private_authority_for_every_command() {
    let authority = Authority::new();
    let minio = Minio::start_tls(&authority);
    let site = Site::with_store(minio.store("shop"));
    assert_chain_restores(&site);
    assert_eq!(site.list().len(), 1);

    let stranger = Authority::new();
    let wrong = site
        .store
        .clone()
        .with("SSL_CERT_FILE", stranger.certificate().display());
    pgthaw()
        .on("list", &wrong)
        .run()
        .expect_code(PERMANENT)
        .says("certificate")
        .says("SSL_CERT_FILE");
    let absent = site.store.clone().with("SSL_CERT_FILE", "/no/such.crt");
    pgthaw()
        .on("list", &absent)
        .run()
        .expect_code(PERMANENT)
        .says("/no/such.crt");
}

#[test]
fn stray_slashes_and_line_ends_name_the_same_bucket_and_neighbours_stay_apart() {
    let minio = Minio::start();
    let site = Site::with_store(minio.store("team/shop"));
    site.take();
    for url in [
        "s3://backups/team/shop/",
        "s3://backups//team//shop",
        "S3://backups/team/shop\n",
    ] {
        assert_same_repository(&site, &site.store.clone().with_url(url));
    }
    assert_same_repository(
        &site,
        &site
            .store
            .clone()
            .with("AWS_ENDPOINT_URL", minio.endpoint() + "/"),
    );
    for ending in ["\n", "\r\n"] {
        let mut store = site.store.clone();
        store
            .variables
            .values_mut()
            .for_each(|value| *value += ending);
        assert_same_repository(&site, &store);
    }

    for neighbour in ["team/shop2", "team/sho", "team", ""] {
        pgthaw()
            .on("list", &minio.store(neighbour))
            .run()
            .expect_code(PERMANENT);
    }
    assert!(
        minio
            .objects()
            .iter()
            .all(|(key, _)| key.starts_with("team/shop/"))
    );
}

#[test]
fn a_path_and_a_file_url_name_the_same_directory() {
    let mut site = Site::new();
    site.store = Store::directory(site.scratch.join("my backups/shop"));
    site.take();
    let (path, parent) = (&site.store.url, site.scratch.path().display());
    for url in [
        format!("{path}/"),
        format!("/{path}"),
        format!("file://{path}"),
        format!("file://{parent}/my%20backups//shop/"),
        format!("../../../../../../..{path}"),
    ] {
        assert_same_repository(&site, &Store::at(url));
    }
}

#[test]
fn a_store_that_refuses_is_explained_without_its_secret() {
    let minio = Minio::start();
    let site = Site::with_store(minio.store("shop"));
    let store = || site.store.clone();
    for (store, cause) in [
        (
            store().with("AWS_SECRET_ACCESS_KEY", "hunter2"),
            "credentials",
        ),
        (store().with("AWS_ACCESS_KEY_ID", "nobody"), "credentials"),
        (
            store().with_url("s3://no-such-bucket/shop"),
            "no-such-bucket",
        ),
    ] {
        let backup = pgthaw()
            .backup(&store, &site.source.dsn())
            .env("PGTHAW_LOG", "trace");
        backup
            .run()
            .expect_code(PERMANENT)
            .says(cause)
            .never_says("hunter2")
            .never_says(Minio::SECRET_KEY);
    }
    assert_eq!(minio.objects(), []);

    let closed = Port::reserve();
    let away = store().with("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{closed}"));
    pgthaw()
        .on("list", &away)
        .run()
        .expect_code(RETRYABLE)
        .says("refused");
}

#[test]
fn without_credentials_nothing_is_contacted() {
    // The store, the source of ambient credentials and the proxy for all else are this listener.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let here = format!("http://{}", listener.local_addr().unwrap());
    let contained = [
        "AWS_ENDPOINT_URL",
        "AWS_METADATA_ENDPOINT",
        "AZURE_STORAGE_ENDPOINT",
        "AZURE_MSI_ENDPOINT",
        "ALL_PROXY",
    ]
    .into_iter()
    .fold(Store::at("s3://backups/shop"), |store, variable| {
        store.with(variable, &here)
    });
    let azure = contained
        .clone()
        .with_url("az://backups/shop")
        .with("AZURE_STORAGE_ACCOUNT_NAME", "pgthaw");

    for (store, missing) in [
        (contained.clone(), "AWS_ACCESS_KEY_ID"),
        (
            contained.with("AWS_ACCESS_KEY_ID", "half"),
            "AWS_SECRET_ACCESS_KEY",
        ),
        (azure, "AZURE_STORAGE_ACCOUNT_KEY"),
    ] {
        pgthaw()
            .on("list", &store)
            .run()
            .expect_code(PERMANENT)
            .says(missing);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn other_users_can_read_nothing_in_a_directory_that_is_open_to_them() {
    use std::os::unix::fs::PermissionsExt;
    let site = Site::new();
    let repository = site.scratch.directory("repository");
    std::fs::set_permissions(&repository, PermissionsExt::from_mode(0o755)).unwrap();
    site.take();
    for file in pgthaw_testkit::files_under(&repository) {
        let mode = file.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o007, 0, "{file:?}");
    }
}
