//! An HTTP proxy that makes a store slow or faulty.

mod relay;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::Store;

/// What goes wrong with one request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status, with S3's error document, and the store never hears of the request.
    Status(u16),
    /// A gateway's own 404, and the store never hears of the request.
    NoRoute,
    /// The store carries the request out, but the client gets a reset instead of the answer.
    LoseResponse,
    /// Silence after half of the response's body.
    Stall,
    /// A TCP reset after half of the response's body.
    Reset,
    /// An orderly close after half of the response's body.
    EndShort,
    /// One bit of the response's body changes.
    FlipBit,
    /// A listing leaves out the objects whose keys hold this text.
    OmitFromListing(String),
    /// A listing says that every object was written in 2001.
    BackdateListing,
    /// The request waits, unseen by the store, until [`Proxy::heal`].
    Hold,
}

/// What a rule can tell of a request.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query.
    pub target: String,
    /// How many requests were in progress when it arrived, itself included.
    pub concurrency: usize,
}

impl Request {
    /// Whether it fetches an object whose key holds `text`.
    pub fn reads(&self, text: &str) -> bool {
        self.method == "GET" && !self.lists() && self.target.contains(text)
    }

    /// Whether it stores an object, or part of one, whose key holds `text`.
    pub fn writes(&self, text: &str) -> bool {
        self.method == "PUT" && self.target.contains(text)
    }

    pub fn lists(&self) -> bool {
        self.target.contains("list-type=")
    }

    pub fn deletes(&self) -> bool {
        self.method == "DELETE" || self.target.contains("?delete")
    }
}

/// What has passed through since the last [`Proxy::take_traffic`].
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub requests: Vec<Request>,
    pub faults: usize,
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Clone, Copy, Default)]
struct Link {
    latency: Duration,
    bytes_per_second: Option<u64>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    link: Link,
    traffic: Traffic,
    in_progress: usize,
}

/// A proxy on loopback in front of a store that speaks plain HTTP.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    runtime: Option<Runtime>,
}

impl Proxy {
    pub fn start(upstream: SocketAddr) -> Self {
        assert!(upstream.ip().is_loopback(), "tests stay on loopback");
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::default();
        let runtime = Builder::new_multi_thread().enable_all().build().unwrap();
        runtime.spawn(relay::serve(listener, upstream, Arc::clone(&state)));
        Self {
            address,
            state,
            runtime: Some(runtime),
        }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The same S3 repository, reached through this proxy.
    pub fn route(&self, store: Store) -> Store {
        store.with("AWS_ENDPOINT_URL", self.endpoint())
    }

    /// From now on `rule` decides each request's fate.
    pub fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    /// The next `count` requests that match meet `fault`.
    pub fn inject_next(
        &self,
        mut count: usize,
        fault: Fault,
        matches: impl Fn(&Request) -> bool + Send + 'static,
    ) {
        self.inject(move |request| {
            (count > 0 && matches(request)).then(|| {
                count -= 1;
                fault.clone()
            })
        });
    }

    /// Drops the rule, and lets held requests go on.
    pub fn heal(&self) {
        self.state.lock().unwrap().rule = None;
    }

    /// Delays each request, and caps each connection's speed.
    pub fn shape(&self, latency: Duration, bytes_per_second: Option<u64>) {
        self.state.lock().unwrap().link = Link {
            latency,
            bytes_per_second,
        };
    }

    /// How many faults there have been since the last [`Self::take_traffic`].
    pub fn faults(&self) -> usize {
        self.state.lock().unwrap().traffic.faults
    }

    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.state.lock().unwrap().traffic)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // A plain drop blocks, which an async test's runtime forbids.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
