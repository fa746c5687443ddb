//! A SeaweedFS server, as a second implementation of S3.

use serde_json::json;

use crate::process::Daemon;
use crate::s3::{self, Client};
use crate::tools::installed;
use crate::{Port, Scratch, Store, command};

/// A server with the same keys and bucket as MinIO.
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
        let keys = json!({"accessKey": s3::ACCESS_KEY, "secretKey": s3::SECRET_KEY});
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
        Self {
            _daemon: client.launch(&mut server, &scratch),
            client,
            _ports: ports,
            _scratch: scratch,
        }
    }

    pub fn store(&self, prefix: &str) -> Store {
        self.client.store(prefix)
    }
}
