//! A store that fails at a chosen operation.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    memory::InMemory, path::Path,
};

#[derive(Debug, Clone, Copy)]
pub struct Fault {
    pub at: usize,
    /// The operation takes effect, and only its answer is lost.
    pub lands: bool,
    /// Nothing after it takes effect, as when the process has died.
    pub lasts: bool,
}

#[derive(Debug, Clone)]
pub struct Faulty {
    pub inner: Arc<InMemory>,
    pub fault: Fault,
    pub operations: Arc<AtomicUsize>,
}

impl Faulty {
    async fn attempt<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        let (number, Fault { at, lands, lasts }) =
            (self.operations.fetch_add(1, SeqCst), self.fault);
        if number < at || (number > at && !lasts) {
            return operation.await;
        }
        if number == at && lands {
            let _ = operation.await;
        }
        Err(Error::Generic {
            store: "faulty",
            source: "an injected fault".into(),
        })
    }
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.fault)
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.attempt(self.inner.put_opts(path, payload, options))
            .await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.attempt(self.inner.get_opts(path, options)).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path| {
            let store = store.clone();
            async move {
                store
                    .attempt(store.inner.delete(&path))
                    .await
                    .map(|()| path)
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, listing) = (self.clone(), self.inner.list(prefix));
        stream::once(async move { store.attempt(async { Ok(listing) }).await })
            .try_flatten()
            .boxed()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("pgthaw makes no multipart uploads")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("pgthaw lists recursively")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("pgthaw copies no objects")
    }
}
