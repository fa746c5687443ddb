//! Builds the client for a location, from credentials that were given on purpose.

use std::{collections::BTreeMap, path::Path, str::FromStr, sync::Arc};

use object_store::{
    ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::GoogleCloudStorageBuilder,
    local::LocalFileSystem,
    prefix::PrefixStore,
};

use super::location::{Cloud, Location};
use crate::{Error, Result};

/// The variables that configure a store.
#[derive(Clone, Default)]
pub struct Credentials {
    variables: BTreeMap<String, String>,
    ambient: bool,
}

impl Credentials {
    /// `ambient` allows workload identity and the instance metadata service.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>, ambient: bool) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name, value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        Self { variables, ambient }
    }

    /// The value of the first of `names` that is set.
    pub(super) fn get(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .find_map(|name| self.variables.get(*name))
            .map(String::as_str)
    }

    /// The settings among the variables. The builders' own `from_env` would take empty ones too.
    fn settings<Key: FromStr>(&self, prefix: &str) -> impl Iterator<Item = (Key, &String)> {
        let ours = self
            .variables
            .iter()
            .filter(move |(name, _)| name.starts_with(prefix));
        ours.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
    }

    fn allow_ambient(&self, location: &Location, variables: &'static str) -> Result<()> {
        let url = location.to_string();
        self.ambient
            .then_some(())
            .ok_or(Error::NoCredentials { url, variables })
    }
}

pub(super) fn bucket(
    location: &Location,
    cloud: Cloud,
    bucket: &str,
    prefix: &str,
    credentials: &Credentials,
) -> Result<Arc<dyn ObjectStore>> {
    let store: object_store::Result<Arc<dyn ObjectStore>> = match cloud {
        Cloud::S3 => s3(location, bucket, credentials)?
            .build()
            .map(|store| Arc::new(store) as _),
        Cloud::Gcs => gcs(location, bucket, credentials)?
            .build()
            .map(|store| Arc::new(store) as _),
        Cloud::Azure => azure(location, bucket, credentials)?
            .build()
            .map(|store| Arc::new(store) as _),
    };
    let store = store.map_err(|error| misconfigured(location, super::failure::describe(&error)))?;
    let prefix =
        object_store::path::Path::parse(prefix).map_err(|error| misconfigured(location, error))?;
    Ok(Arc::new(PrefixStore::new(store, prefix)))
}

pub(super) fn directory(location: &Location, path: &Path) -> Result<Arc<dyn ObjectStore>> {
    let store =
        LocalFileSystem::new_with_prefix(path).map_err(|error| misconfigured(location, error))?;
    Ok(Arc::new(
        store.with_fsync(true).with_automatic_cleanup(false),
    ))
}

pub(super) fn misconfigured(location: &Location, cause: impl ToString) -> Error {
    Error::Misconfigured {
        url: location.to_string(),
        cause: cause.to_string(),
    }
}

fn s3(location: &Location, bucket: &str, given: &Credentials) -> Result<AmazonS3Builder> {
    let mut builder = match (
        given.get(&["AWS_ACCESS_KEY_ID"]),
        given.get(&["AWS_SECRET_ACCESS_KEY"]),
    ) {
        (Some(id), Some(secret)) => AmazonS3Builder::new()
            .with_access_key_id(id)
            .with_secret_access_key(secret),
        _ => {
            given.allow_ambient(location, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?;
            given
                .settings("AWS_")
                .fold(AmazonS3Builder::new(), |builder, (key, value)| {
                    builder.with_config(key, value)
                })
        }
    };
    let endpoint = endpoint(
        location,
        given,
        &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"],
    )?;
    for (key, value) in [
        (AmazonS3ConfigKey::Token, given.get(&["AWS_SESSION_TOKEN"])),
        (
            AmazonS3ConfigKey::Region,
            given.get(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
        ),
        (AmazonS3ConfigKey::S3Endpoint, endpoint.as_deref()),
        (
            AmazonS3ConfigKey::VirtualHostedStyleRequest,
            given.get(&["AWS_VIRTUAL_HOSTED_STYLE_REQUEST"]),
        ),
    ] {
        if let Some(value) = value {
            // These go into headers, where the client would panic on anything else.
            if !value.chars().all(|c| c.is_ascii_graphic()) {
                return Err(misconfigured(
                    location,
                    format!("{} holds a space or a control character", key.as_ref()),
                ));
            }
            builder = builder.with_config(key, value);
        }
    }
    Ok(builder
        .with_bucket_name(bucket)
        // Objects go one at a time, and some look-alikes lack the bulk call.
        .with_disable_bulk_delete(true)
        // Object Lock demands a checksum, and signing computes this one anyway.
        .with_checksum_algorithm(Checksum::SHA256)
        .with_client_options(client_options(endpoint.as_deref()))
        .with_retry(no_retries()))
}

fn gcs(
    location: &Location,
    bucket: &str,
    given: &Credentials,
) -> Result<GoogleCloudStorageBuilder> {
    let builder = GoogleCloudStorageBuilder::new();
    let key = given.get(&["GOOGLE_SERVICE_ACCOUNT_KEY"]);
    let mut builder = match (key, given.get(&["GOOGLE_APPLICATION_CREDENTIALS"])) {
        (Some(key), _) => builder.with_service_account_key(key),
        (None, Some(file)) => builder.with_application_credentials(file),
        (None, None) => {
            given.allow_ambient(
                location,
                "GOOGLE_SERVICE_ACCOUNT_KEY or GOOGLE_APPLICATION_CREDENTIALS",
            )?;
            builder
        }
    };
    let endpoint = endpoint(location, given, &["GOOGLE_BASE_URL"])?;
    if let Some(endpoint) = &endpoint {
        builder = builder.with_base_url(endpoint);
    }
    Ok(builder
        .with_bucket_name(bucket)
        .with_disable_bulk_delete(true)
        .with_client_options(client_options(endpoint.as_deref()))
        .with_retry(no_retries()))
}

fn azure(
    location: &Location,
    container: &str,
    given: &Credentials,
) -> Result<MicrosoftAzureBuilder> {
    let builder = MicrosoftAzureBuilder::new();
    let key = given.get(&["AZURE_STORAGE_ACCOUNT_KEY"]);
    let mut builder = match (key, given.get(&["AZURE_STORAGE_SAS_TOKEN"])) {
        (Some(key), _) => builder.with_access_key(key),
        (None, Some(token)) => builder.with_config(AzureConfigKey::SasKey, token),
        (None, None) => {
            given.allow_ambient(
                location,
                "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
            )?;
            let identity = given.settings("IDENTITY_ENDPOINT");
            given
                .settings("AZURE_")
                .chain(identity)
                .fold(builder, |builder, (key, value)| {
                    builder.with_config(key, value)
                })
        }
    };
    let account = given
        .get(&["AZURE_STORAGE_ACCOUNT_NAME"])
        .ok_or_else(|| misconfigured(location, "AZURE_STORAGE_ACCOUNT_NAME is not set"))?;
    let endpoint = endpoint(location, given, &["AZURE_STORAGE_ENDPOINT"])?;
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.clone());
    }
    Ok(builder
        .with_account(account)
        .with_container_name(container)
        .with_client_options(client_options(endpoint.as_deref()))
        .with_retry(no_retries()))
}

fn endpoint(location: &Location, given: &Credentials, names: &[&str]) -> Result<Option<String>> {
    let Some(text) = given.get(names) else {
        return Ok(None);
    };
    match url::Url::parse(text) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && url.password().is_none()
                && url.query().is_none() =>
        {
            Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
        }
        _ => {
            let name = names
                .iter()
                .find(|name| given.get(&[name]).is_some())
                .unwrap_or(&"the endpoint");
            Err(misconfigured(
                location,
                format!("{name} must look like https://host:port or http://host:port"),
            ))
        }
    }
}

/// Deadlines are the store's own, since they depend on a request's size and progress.
fn client_options(endpoint: Option<&str>) -> ClientOptions {
    ClientOptions::new()
        .with_timeout_disabled()
        .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
}

/// The client's own retries would hide throttling from the tuner.
fn no_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}
