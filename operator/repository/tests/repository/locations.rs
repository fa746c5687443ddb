use pgthaw_repository::{Credentials, Error, Location, Store};

fn parse(text: &str) -> Location {
    text.parse().unwrap()
}

#[test]
fn every_spelling_of_a_url_is_the_same_repository() {
    for text in [
        "s3://b/x/y/",
        "s3://b//x//y",
        "s3:///b/x/y",
        " S3://b/x/y\r\n",
        "s3:/b/x/y",
    ] {
        assert_eq!(parse(text), parse("s3://b/x/y"), "{text:?}");
    }
    for text in [
        "/srv/a b/",
        "//srv//a b",
        "file:///srv/a%20b/",
        "FILE://localhost/srv/a b\n",
    ] {
        assert_eq!(parse(text).to_string(), "/srv/a b", "{text:?}");
    }
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for text in [
        "",
        "s3://",
        "s3://key:hunter2@b/x",
        "az://c/x?sig=hunter2",
        "https://hunter2/b",
        "s3://b/../x",
        "file://srv/x",
    ] {
        let error = text.parse::<Location>().unwrap_err();
        assert!(matches!(error, Error::InvalidUrl(_)), "{text:?}");
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn no_cloud_is_opened_without_credentials() {
    let half = [
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "\n"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "a"),
    ];
    let credentials = Credentials::new(
        half.map(|(name, value)| (name.to_owned(), value.to_owned())),
        false,
    );
    for url in ["s3://b/x", "gs://b/x", "az://b/x"] {
        assert!(
            matches!(
                Store::open(&parse(url), &credentials),
                Err(Error::NoCredentials { .. })
            ),
            "{url}"
        );
    }
}
