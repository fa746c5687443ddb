//! An object store whose requests are paced, watched for stalls and retried.

mod buffers;
mod connect;
mod directory;
mod failure;
mod location;
mod tuning;

use std::{
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::StreamExt;
use object_store::{
    GetOptions, GetResultPayload, ObjectStore, ObjectStoreExt, PutMode, path::Path,
};
use tokio::time::timeout;

use self::{
    buffers::Buffers,
    failure::{Failure, Kind},
    tuning::{Gate, Moved},
};
pub use self::{
    connect::Credentials,
    location::{Cloud, Location},
    tuning::{LinkModel, Sample},
};
use crate::{Error, Passphrase, Result};

/// Silence for this long is a stall. Each further attempt at a request waits twice as long.
const STALL: Duration = Duration::from_secs(5);
/// How long a request is retried once the store has answered: work under way is worth waiting for.
const PATIENCE: Duration = Duration::from_secs(300);
/// A store that has never answered is more likely misconfigured than away.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(3);
/// No object that is read whole comes near this size.
const MAX_WHOLE_OBJECT: u64 = 256 << 20;

pub struct Store {
    url: String,
    objects: Arc<dyn ObjectStore>,
    directory: Option<PathBuf>,
    /// What opens the repository in it, if that is encrypted.
    pub(crate) passphrase: Option<Passphrase>,
    answered: AtomicBool,
    downloads: Gate,
    uploads: Gate,
    buffers: Buffers,
}

/// An entry of a listing.
#[derive(Debug, Clone)]
pub struct Listed {
    pub name: String,
    pub bytes: u64,
}

impl Store {
    pub fn open(location: &Location, credentials: &Credentials) -> Result<Self> {
        let url = location.to_string();
        let mut store = match location {
            Location::Directory(path) if matches!(path.try_exists(), Ok(false)) => {
                return Err(Error::NotFound { url });
            }
            Location::Directory(path) => Self {
                directory: Some(path.clone()),
                ..Self::over(url, connect::directory(location, path)?)
            },
            Location::Bucket {
                cloud,
                bucket,
                prefix,
            } => Self::over(
                url,
                connect::bucket(location, *cloud, bucket, prefix, credentials)?,
            ),
        };
        if let Some(model) = credentials
            .get(&["PGTHAW_FIXED_TRANSFER"])
            .and_then(LinkModel::fixed)
        {
            (store.downloads, store.uploads) = (Gate::new(model.clone()), Gate::new(model));
        }
        Ok(store)
    }

    /// Like `open`, but makes a directory that is absent, for its owner's eyes only.
    pub fn open_or_create(location: &Location, credentials: &Credentials) -> Result<Self> {
        if let Location::Directory(path) = location {
            let made = std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path);
            made.map_err(|error| {
                connect::misconfigured(location, format!("cannot make the directory: {error}"))
            })?;
        }
        Self::open(location, credentials)
    }

    pub fn over(url: String, objects: Arc<dyn ObjectStore>) -> Self {
        Self {
            url,
            objects,
            directory: None,
            passphrase: None,
            answered: AtomicBool::new(false),
            downloads: Gate::new(LinkModel::default()),
            uploads: Gate::new(LinkModel::default()),
            buffers: Buffers::default(),
        }
    }

    pub fn with_passphrase(self, passphrase: Option<Passphrase>) -> Self {
        Self { passphrase, ..self }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where it is, if it is a directory.
    pub fn directory(&self) -> Option<&std::path::Path> {
        self.directory.as_deref()
    }

    pub fn download_link(&self) -> LinkModel {
        self.downloads.model()
    }

    pub fn upload_link(&self) -> LinkModel {
        self.uploads.adopt_latency(&self.downloads);
        self.uploads.model()
    }

    /// A whole small object, or `None` if it does not exist.
    pub async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        match self.download(name, None).await {
            Err(Error::Missing { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        self.download(name, Some(range)).await
    }

    async fn download(&self, name: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        let attempt = |stall| self.download_once(name, range.clone(), stall);
        let outcome = self.retry(&self.downloads, attempt).await;
        outcome.map_err(|failure| self.explain(failure, "read", name))
    }

    async fn download_once(
        &self,
        name: &str,
        range: Option<Range<u64>>,
        stall: Duration,
    ) -> Result<(Bytes, Moved), Failure> {
        let path = Path::from(name);
        let options = GetOptions::new().with_range(range.clone());
        let reply = timeout(stall, self.objects.get_opts(&path, options)).await??;
        let answered = Some(Instant::now());
        let bytes = reply.range.end - reply.range.start;
        match range {
            Some(range) if range != reply.range => return Err(Failure::new(Kind::TooShort, "")),
            None if bytes > MAX_WHOLE_OBJECT => {
                return Err(Failure::new(Kind::Refused, "it is too large"));
            }
            _ => {}
        }
        let mut body = self.buffers.take(bytes as usize);
        let wrong_length = || Failure::new(Kind::Transient, "the transfer had the wrong length");
        match reply.payload {
            GetResultPayload::File(file, _) => {
                let read = move || {
                    file.read_exact_at(body.space(), reply.range.start)
                        .map(|()| body)
                };
                body = crate::joined(tokio::task::spawn_blocking(read).await).await?;
            }
            GetResultPayload::Stream(mut pieces) => {
                let mut space = body.space();
                while let Some(piece) = timeout(stall, pieces.next()).await? {
                    let piece = piece.map_err(|error| {
                        Failure::new(Kind::Transient, failure::describe(&error))
                    })?;
                    let part = space.split_off_mut(..piece.len());
                    part.ok_or_else(wrong_length)?.copy_from_slice(&piece);
                }
                if !space.is_empty() {
                    return Err(wrong_length());
                }
            }
        }
        Ok((body.freeze(), Moved { bytes, answered }))
    }

    /// Writes an object whose name no other writer can choose.
    pub async fn put(&self, name: &str, content: Bytes) -> Result<()> {
        let attempt = |stall| self.upload_once(name, content.clone(), PutMode::Overwrite, stall);
        let Err(failure) = self.retry(&self.uploads, attempt).await else {
            return Ok(());
        };
        // After a lost answer the retry is an overwrite, which an immutable bucket refuses.
        let is_there = matches!(failure.kind, Kind::Denied | Kind::AlreadyExists)
            && self.size(name).await.ok().flatten() == Some(content.len() as u64);
        is_there
            .then_some(())
            .ok_or_else(|| self.explain(failure, "write", name))
    }

    /// Writes an object unless it exists, and says whether it did. The content must be unique to
    /// this call: that is how a retry knows its own first attempt from another writer's.
    pub async fn create(&self, name: &str, content: Bytes) -> Result<bool> {
        let attempt = |stall| self.upload_once(name, content.clone(), PutMode::Create, stall);
        match self.retry(&self.uploads, attempt).await {
            Ok(()) => Ok(true),
            Err(failure) if failure.kind == Kind::AlreadyExists => {
                Ok(self.get(name).await? == Some(content))
            }
            Err(failure) => Err(self.explain(failure, "write", name)),
        }
    }

    async fn upload_once(
        &self,
        name: &str,
        content: Bytes,
        mode: PutMode,
        stall: Duration,
    ) -> Result<((), Moved), Failure> {
        let bytes = content.len() as u64;
        // An upload shows no progress, so it gets several times what it should need.
        let expected = self
            .uploads
            .expected_time(bytes)
            .unwrap_or(Duration::from_secs(bytes >> 22));
        let deadline = stall.saturating_mul(1 + expected.as_secs() as u32);
        timeout(
            deadline,
            self.objects
                .put_opts(&Path::from(name), content.into(), mode.into()),
        )
        .await??;
        Ok((
            (),
            Moved {
                bytes,
                answered: None,
            },
        ))
    }

    /// An object's size, or `None` if it does not exist.
    pub async fn size(&self, name: &str) -> Result<Option<u64>> {
        let attempt = |stall| async move {
            let found = timeout(stall, self.objects.head(&Path::from(name))).await??;
            Ok((found.size, Moved::default()))
        };
        match self.retry(&self.downloads, attempt).await {
            Err(failure) if failure.kind == Kind::NotFound => Ok(None),
            found => found
                .map(Some)
                .map_err(|failure| self.explain(failure, "read", name)),
        }
    }

    /// It is no error if the object is gone already.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let attempt = |stall| async move {
            match &self.directory {
                Some(root) => directory::delete(root, name).await?,
                None => timeout(stall, self.objects.delete(&Path::from(name))).await??,
            }
            Ok(((), Moved::default()))
        };
        match self.retry(&self.uploads, attempt).await {
            Err(failure) if failure.kind != Kind::NotFound => {
                Err(self.explain(failure, "delete", name))
            }
            _ => Ok(()),
        }
    }

    /// The objects under `directory`, in no order. A listing may omit objects that exist.
    pub async fn list(&self, directory: &str) -> Result<Vec<Listed>> {
        let attempt = |stall: Duration| async move {
            if let Some(root) = &self.directory {
                return Ok((directory::list(root, directory).await?, Moved::default()));
            }
            let mut entries = self.objects.list(Some(&Path::from(directory)));
            let mut listed = Vec::new();
            while let Some(entry) = timeout(stall.saturating_mul(2), entries.next()).await? {
                let entry = entry?;
                listed.push(Listed {
                    name: entry.location.into(),
                    bytes: entry.size,
                });
            }
            Ok((listed, Moved::default()))
        };
        let outcome = self.retry(&self.downloads, attempt).await;
        outcome.map_err(|failure| self.explain(failure, "list", directory))
    }

    async fn retry<T, F>(&self, gate: &Gate, attempt: impl Fn(Duration) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<(T, Moved), Failure>>,
    {
        let mut first_failure = None;
        // A file system call cannot be cancelled, so a directory's requests have no deadline.
        let mut stall = if self.directory.is_none() {
            STALL
        } else {
            Duration::MAX
        };
        let mut pause = Duration::from_millis(50);
        loop {
            let slot = gate.enter().await;
            let began = Instant::now();
            let failure = match attempt(stall).await {
                Ok((value, moved)) => {
                    self.answered.store(true, Relaxed);
                    slot.succeeded(moved);
                    return Ok(value);
                }
                Err(failure) => failure,
            };
            match failure.kind {
                Kind::Throttled => {
                    self.answered.store(true, Relaxed);
                    slot.throttled();
                }
                Kind::Transient => drop(slot),
                _ => return Err(failure),
            }
            let patience = if self.answered.load(Relaxed) {
                PATIENCE
            } else {
                FIRST_CONTACT_PATIENCE
            };
            match first_failure {
                None => first_failure = Some(Instant::now()),
                Some(since) if since.elapsed() > patience => return Err(failure),
                Some(_) => {}
            }
            if pause > Duration::from_secs(2) {
                tracing::warn!(
                    cause = failure.cause,
                    "the store keeps failing; still trying"
                );
            }
            if began.elapsed() >= stall {
                stall = stall.saturating_mul(2);
            }
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (pause * 2).min(Duration::from_secs(4));
        }
    }

    fn explain(&self, Failure { kind, cause }: Failure, verb: &str, name: &str) -> Error {
        let url = self.url.clone();
        match kind {
            Kind::Throttled | Kind::Transient => Error::Unreachable { url, cause },
            Kind::NotFound if verb == "read" => Error::Missing {
                object: name.to_owned(),
            },
            Kind::NotFound | Kind::NoBucket => Error::NoBucket { url },
            Kind::TooShort => Error::damaged(name, "it is cut short"),
            Kind::Denied => Error::Denied { url, cause },
            Kind::Untrusted => Error::Untrusted { url, cause },
            Kind::AlreadyExists | Kind::Refused => Error::Refused {
                url,
                action: format!("{verb} {name}"),
                cause,
            },
        }
    }
}
