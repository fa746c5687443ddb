//! Threads for work that would block the runtime, each with buffers of its own.

use std::thread::{self, JoinHandle};

use crossbeam_channel::Sender;
use tokio::sync::oneshot;

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// Dropping it waits for the jobs that have started, so nothing is written after an error returns.
pub(crate) struct Workers<S> {
    jobs: Option<Sender<Job<S>>>,
    threads: Vec<JoinHandle<()>>,
}

impl<S: Send + 'static> Workers<S> {
    pub fn new(count: usize, state: impl Fn() -> S) -> Self {
        let (jobs, queue) = crossbeam_channel::unbounded::<Job<S>>();
        let start = |_| {
            let (queue, mut state) = (queue.clone(), state());
            thread::spawn(move || queue.into_iter().for_each(|job| job(&mut state)))
        };
        Self {
            jobs: Some(jobs),
            threads: (0..count).map(start).collect(),
        }
    }

    /// Queues `job` at once. It is skipped if the future is dropped before its turn.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = T> + use<S, T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut S) -> T + Send + 'static,
    {
        let (reply, outcome) = oneshot::channel();
        let job: Job<S> = Box::new(move |state| {
            if !reply.is_closed() {
                let _ = reply.send(job(state));
            }
        });
        let _ = self.jobs.as_ref().map(|jobs| jobs.send(job));
        async { outcome.await.expect("a worker thread panicked") }
    }
}

impl<S> Drop for Workers<S> {
    fn drop(&mut self) {
        self.jobs = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
