//! A SeaweedFS server, as a second implementation of S3.

use rustix::process::Signal;
use serde_json::json;

use crate::minio::{Client, Minio};
use crate::process::{Daemon, try_run};
use crate::tools::installed;
use crate::{Port, Scratch, Store, command};

/// A server with the same keys and bucket as [`Minio`].
#[derive(Debug)]
pub struct Seaweed {
    _daemon: Daemon,
    client: Client,
    _ports: [Port; 7],
    _scratch: Scratch,
}

impl Seaweed {
    pub fn start() -> Self {
        let (scratch, client) = (Scratch::new(), Client::plain());
        let keys = json!({"accessKey": Minio::ACCESS_KEY, "secretKey": Minio::SECRET_KEY});
        let user = json!({"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]});
        let mut server = command(installed("weed"));
        server.current_dir(scratch.path()).args([
            "-logtostderr",
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-dir=.",
        ]);
        server.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=32",
            "-s3.port.iceberg=0",
        ]);
        server.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        server
            .arg("-s3.config")
            .arg(scratch.file("s3.json", json!({"identities": [user]}).to_string()));
        server.arg(format!("-s3.port={}", client.port));
        let ports = [
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
            "s3.port.grpc",
        ]
        .map(|name| {
            let port = Port::reserve();
            server.arg(format!("-{name}={port}"));
            port
        });
        let mut daemon = Daemon::spawn(&mut server, &scratch.join("weed.log"), Signal::KILL);
        let answers = |method| try_run(&mut client.request(method, Minio::BUCKET)).is_ok();
        daemon
            .await_ready(|| answers("PUT") || answers("GET"))
            .expect("SeaweedFS starts");
        Self {
            _daemon: daemon,
            client,
            _ports: ports,
            _scratch: scratch,
        }
    }

    pub fn store(&self, prefix: &str) -> Store {
        self.client.store(prefix)
    }
}
