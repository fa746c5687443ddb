//! Puts a server at a distance, below TLS, so that every tool meets the same link.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Link {
    /// Added to each request.
    pub latency: Duration,
    /// Of each connection, each way.
    pub bytes_per_second: f64,
}

impl Link {
    pub const LIKE_S3: Self = Self {
        latency: Duration::from_millis(30),
        bytes_per_second: (80 << 20) as f64,
    };

    /// Returns the port that leads to `server` for as long as this process runs.
    pub fn open(self, server: SocketAddr) -> io::Result<u16> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                thread::spawn(move || self.relay(client, server));
            }
        });
        Ok(port)
    }

    fn relay(self, client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let server = TcpStream::connect(server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let was_asked = Arc::new(AtomicBool::new(false));
        let (asking, from, to) = (
            Arc::clone(&was_asked),
            client.try_clone()?,
            server.try_clone()?,
        );
        thread::spawn(move || self.pump(from, to, || asking.store(true, Relaxed)));
        self.pump(server, client, || {
            if was_asked.swap(false, Relaxed) {
                thread::sleep(self.latency);
            }
        })
    }

    fn pump(
        self,
        mut from: TcpStream,
        mut to: TcpStream,
        before_each: impl Fn(),
    ) -> io::Result<()> {
        let (mut buffer, mut free_at) = (vec![0; 256 << 10], Instant::now());
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            before_each();
            // A sleep that overshot is made up for, but idle time is not saved up.
            free_at = free_at.max(Instant::now() - Duration::from_millis(2));
            free_at += Duration::from_secs_f64(len as f64 / self.bytes_per_second);
            thread::sleep(free_at.saturating_duration_since(Instant::now()));
            to.write_all(&buffer[..len])?;
        }
        to.shutdown(Shutdown::Write)
    }
}
