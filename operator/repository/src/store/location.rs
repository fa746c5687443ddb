//! Where a repository is, parsed from what the user typed.

use std::{fmt, path::PathBuf, str::FromStr};

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    S3,
    Gcs,
    Azure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Directory(PathBuf),
    Bucket {
        cloud: Cloud,
        bucket: String,
        /// Without leading, doubled or trailing slashes.
        prefix: String,
    },
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| Error::InvalidUrl(why.to_owned());
        let text = text.trim();
        let scheme_and_rest = text
            .split_once(":/")
            .filter(|(scheme, _)| !scheme.contains('/'));
        let Some((scheme, rest)) = scheme_and_rest else {
            return directory(text.into());
        };
        let cloud = match scheme.to_ascii_lowercase().as_str() {
            "s3" => Cloud::S3,
            "gs" => Cloud::Gcs,
            "az" => Cloud::Azure,
            "file" => {
                let path = url::Url::parse(text).ok().and_then(|url| {
                    (url.query().is_none() && url.fragment().is_none())
                        .then(|| url.to_file_path().ok())?
                });
                return directory(
                    path.ok_or_else(|| invalid("write file:///absolute/path, or a plain path"))?,
                );
            }
            _ => {
                return Err(invalid(
                    "it must start with s3://, gs://, az:// or file://, or be a path; the address \
                     of an S3 server goes in AWS_ENDPOINT_URL",
                ));
            }
        };
        // The URL is never quoted back: what is wrong with it may be a password.
        if rest.contains(['?', '#']) {
            return Err(invalid(
                "it takes no query; settings and credentials go in environment variables",
            ));
        }
        let mut parts = rest.split('/').filter(|part| !part.is_empty());
        let bucket = parts.next().ok_or_else(|| invalid("it names no bucket"))?;
        if !bucket
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            return Err(invalid(
                "a bucket's name has only letters, digits, '-', '.' and '_'; the endpoint and \
                 credentials go in environment variables",
            ));
        }
        let prefix = parts.collect::<Vec<_>>().join("/");
        object_store::path::Path::parse(&prefix)
            .map_err(|_| invalid("its path holds '.', '..' or a control character"))?;
        Ok(Self::Bucket {
            cloud,
            bucket: bucket.to_owned(),
            prefix,
        })
    }
}

fn directory(path: PathBuf) -> Result<Location, Error> {
    let absolute =
        std::path::absolute(path).map_err(|error| Error::InvalidUrl(error.to_string()))?;
    Ok(Location::Directory(absolute.components().collect()))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::Bucket {
                cloud,
                bucket,
                prefix,
            } => {
                let scheme = match cloud {
                    Cloud::S3 => "s3",
                    Cloud::Gcs => "gs",
                    Cloud::Azure => "az",
                };
                write!(f, "{scheme}://{bucket}/{prefix}")
            }
        }
    }
}
