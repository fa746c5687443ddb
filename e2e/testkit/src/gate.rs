//! Holds a base backup halfway, so that a test can act while it is certainly running.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use crate::{Postgres, give_to_test_user, wait_until};

const PASSED_BYTES: u64 = 8 << 20;

/// More than any socket buffers, so that the server cannot finish while the gate is shut.
const BALLAST_BYTES: u64 = 96 << 20;

/// A TCP relay to a server. It passes the first megabytes of one long connection, and the rest when opened.
pub struct Gate {
    address: SocketAddr,
    state: Arc<State>,
    ballast: PathBuf,
}

#[derive(Default)]
struct State {
    holding: AtomicBool,
    open: AtomicBool,
    dropped: AtomicBool,
}

impl Gate {
    pub fn before(server: &Postgres) -> Self {
        let ballast = server.data_directory().join("ballast");
        File::create(&ballast)
            .unwrap()
            .set_len(BALLAST_BYTES)
            .unwrap();
        give_to_test_user(&ballast);

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let gate = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
            ballast,
        };
        let (state, port) = (Arc::clone(&gate.state), server.port());
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !state.dropped.load(SeqCst)) {
                let state = Arc::clone(&state);
                thread::spawn(move || relay(&client, port, &state));
            }
        });
        gate
    }

    /// The superuser's connection string, through the gate.
    pub fn dsn(&self) -> String {
        format!("host=127.0.0.1 port={} user=postgres", self.address.port())
    }

    pub fn is_holding(&self) -> bool {
        self.state.holding.load(SeqCst)
    }

    pub fn open(&self) {
        self.state.open.store(true, SeqCst);
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
        self.state.dropped.store(true, SeqCst);
        // Wakes the listener, so that it ends.
        let _ = TcpStream::connect(self.address);
        let _ = fs::remove_file(&self.ballast);
    }
}

fn relay(mut client: &TcpStream, port: u16, state: &State) -> io::Result<()> {
    let mut server = &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut client, &mut server);
            server.shutdown(Shutdown::Write)
        });
        let passed = io::copy(&mut server.take(PASSED_BYTES), &mut client);
        if passed.is_ok_and(|bytes| bytes == PASSED_BYTES) {
            if !state.holding.swap(true, SeqCst) {
                wait_until("the gate to open", || state.open.load(SeqCst));
            }
            let _ = io::copy(&mut server, &mut client);
        }
        client.shutdown(Shutdown::Both)
    })
}
