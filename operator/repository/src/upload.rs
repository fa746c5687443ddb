//! Uploads a run's objects in the background, within a budget of memory.

use std::sync::{
    Arc,
    atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use tokio::{sync::Semaphore, task::JoinSet};

use crate::{ObjectId, ObjectKind, Repository, Result, RunId, format::seal::ObjectBuilder};

const MIN_PACK_BYTES: u64 = 2 << 20;
const MAX_PACK_BYTES: u64 = 64 << 20;

/// What all the writers of one run share.
pub struct Run {
    repository: Repository,
    id: RunId,
    objects: AtomicU32,
    stored_bytes: AtomicU64,
    memory_bytes: u32,
    memory: Arc<Semaphore>,
}

impl Run {
    /// Uploads under way hold at most `memory_bytes`.
    pub fn new(repository: &Repository, memory_bytes: u64) -> Arc<Self> {
        let memory_bytes = memory_bytes.min(u32::MAX.into()) as u32;
        Arc::new(Self {
            repository: repository.clone(),
            id: RunId::generate(),
            objects: AtomicU32::new(0),
            stored_bytes: AtomicU64::new(0),
            memory_bytes,
            memory: Arc::new(Semaphore::new(memory_bytes as usize)),
        })
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes.load(Relaxed)
    }

    pub(crate) fn next_object(&self, kind: ObjectKind) -> ObjectId {
        ObjectId {
            kind,
            run: self.id,
            number: self.objects.fetch_add(1, Relaxed),
        }
    }

    /// Packs start small, so that uploading starts early. They grow to suit the link, and with the
    /// backup, so that a large one has few objects. Several must fit in memory at once.
    pub(crate) fn pack_bytes(&self) -> usize {
        let wanted = self
            .repository
            .store()
            .upload_link()
            .request_bytes()
            .max(self.stored_bytes() / 8);
        wanted
            .min(u64::from(self.memory_bytes) / 6)
            .clamp(MIN_PACK_BYTES, MAX_PACK_BYTES) as usize
    }
}

/// One writer's uploads. Dropping it abandons those under way.
pub(crate) struct Uploads {
    pub run: Arc<Run>,
    running: JoinSet<Result<()>>,
}

impl Uploads {
    pub fn new(run: &Arc<Run>) -> Self {
        Self {
            run: Arc::clone(run),
            running: JoinSet::new(),
        }
    }

    /// Waits for memory, not for the upload. Reports any earlier upload that has failed.
    pub async fn start(&mut self, object: ObjectBuilder) -> Result<()> {
        let run = Arc::clone(&self.run);
        let memory = Arc::clone(&run.memory)
            .acquire_many_owned((object.size() as u32).min(run.memory_bytes))
            .await;
        while let Some(finished) = self.running.try_join_next() {
            crate::joined(finished).await?;
        }
        run.stored_bytes.fetch_add(object.size() as u64, Relaxed);
        self.running.spawn(async move {
            let _memory = memory;
            run.repository
                .store()
                .put(
                    &object.id().to_string(),
                    object.finish(run.repository.keys()),
                )
                .await
        });
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        while let Some(finished) = self.running.join_next().await {
            crate::joined(finished).await?;
        }
        Ok(())
    }
}
