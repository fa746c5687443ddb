//! Sorts a failed request by what should happen next.

use std::error::Error as StdError;

use object_store::{RetryError, client::HttpError, client::HttpErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The store answered, and asks for less load.
    Throttled,
    /// The network or the store had a fault that may pass.
    Transient,
    NotFound,
    NoBucket,
    AlreadyExists,
    /// The object ends before the range does.
    TooShort,
    Denied,
    Untrusted,
    Refused,
}

#[derive(Debug)]
pub(super) struct Failure {
    pub kind: Kind,
    pub cause: String,
}

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
        }
    }
}

impl From<tokio::time::error::Elapsed> for Failure {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::new(Kind::Transient, "the transfer stalled")
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        let is_absent = error.kind() == std::io::ErrorKind::NotFound;
        Self::new(
            if is_absent {
                Kind::NotFound
            } else {
                Kind::Refused
            },
            error.to_string(),
        )
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        let cause = describe(&error);
        let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        let reply = find::<RetryError>(&error);
        let body = reply.and_then(RetryError::body).unwrap_or_default();
        let status = reply
            .and_then(RetryError::status)
            .map(|status| status.as_u16());
        let transport = find::<HttpError>(&error).map(HttpError::kind);
        let kind = match (&error, status) {
            _ if says(&["NoSuchBucket", "ContainerNotFound"]) => Kind::NoBucket,
            // Not the store's own answer, but a gateway's that has lost sight of it.
            (_, Some(404)) if !body.trim().is_empty() && !body.contains("<Code>") => {
                Kind::Transient
            }
            (object_store::Error::NotFound { .. }, _) => Kind::NotFound,
            // S3 and Azure use 409 for a conflicting write in flight as well, which may yet fail.
            (_, Some(409)) if says(&["ConditionalRequestConflict", "OperationAborted"]) => {
                Kind::Transient
            }
            (object_store::Error::AlreadyExists { .. }, _) => Kind::AlreadyExists,
            (_, Some(429 | 503)) => Kind::Throttled,
            (_, Some(401 | 403)) => Kind::Denied,
            (_, Some(416)) => Kind::TooShort,
            (_, Some(400))
                if says(&["RequestTimeout", "IncompleteBody", "BadDigest", "Mismatch"]) =>
            {
                Kind::Transient
            }
            // From the service that renews a workload's credentials.
            (_, Some(400)) if says(&["Throttling", "IDPCommunicationError"]) => Kind::Transient,
            // Not 507: at a full store, an expiry must get on to its deletions.
            (_, Some(408 | 500 | 502 | 504 | 509..)) => Kind::Transient,
            (_, Some(_)) => Kind::Refused,
            // Azure deletes in batches, whose parts fail with only this text.
            _ if says(&["(code: 429)", "(code: 500)", "(code: 503)"]) => Kind::Throttled,
            _ if says(&["invalid peer certificate"]) => Kind::Untrusted,
            _ if transport.is_some_and(|kind| kind != HttpErrorKind::InvalidRequest) => {
                Kind::Transient
            }
            // The crate keeps the type of this error to itself.
            _ if says(&["Wanted range starting at"]) => Kind::TooShort,
            _ => Kind::Refused,
        };
        Self { kind, cause }
    }
}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn find<'a, E: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a E> {
    chain(error).find_map(|error| error.downcast_ref())
}

/// The innermost cause. The outer ones add only the request's URL, which may hold a SAS token.
pub(super) fn describe(error: &object_store::Error) -> String {
    // Its own message would quote the key.
    if let Some(json) = find::<serde_json::Error>(error) {
        let (line, column) = (json.line(), json.column());
        return format!("the credentials are not the expected JSON (line {line}, column {column})");
    }
    if let Some(reply) = find::<RetryError>(error)
        && let Some(status) = reply.status()
    {
        // The rest of the body can echo the access key and the signed request.
        let field = |tag: &str| {
            let (_, rest) = reply.body()?.split_once(&format!("<{tag}>"))?;
            rest.split(['<', '\n']).next()
        };
        let details: Vec<_> = ["Code", "Message"].into_iter().filter_map(field).collect();
        return [status.to_string(), details.join(": ")]
            .join(" ")
            .trim_end()
            .to_owned();
    }
    chain(error)
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
