//! A MinIO server, which stands in for S3.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Daemon, read_text};
use crate::s3::{self, Client};
use crate::tools::installed;
use crate::{Authority, Port, Scratch, Store, command, run};

/// A server that has the bucket [`Minio::BUCKET`].
#[derive(Debug)]
pub struct Minio {
    daemon: Daemon,
    server: Command,
    client: Client,
    scratch: Scratch,
}

impl Minio {
    pub const ACCESS_KEY: &str = s3::ACCESS_KEY;
    pub const SECRET_KEY: &str = s3::SECRET_KEY;
    pub const REGION: &str = s3::REGION;
    pub const BUCKET: &str = s3::BUCKET;

    /// Over plain HTTP.
    pub fn start() -> Self {
        Self::start_with(None, None)
    }

    /// Over TLS, with a certificate from `authority`.
    pub fn start_tls(authority: &Authority) -> Self {
        Self::start_with(Some(authority), None)
    }

    /// With `data`, the objects are kept there and outlive the server.
    pub fn start_with(authority: Option<&Authority>, data: Option<&Path>) -> Self {
        let scratch = Scratch::new();
        let certificates = scratch.directory("certificates");
        if let Some(identity) = authority.map(Authority::loopback) {
            scratch.file("certificates/public.crt", read_text(&identity.certificate));
            scratch.file("certificates/private.key", read_text(&identity.key));
        }
        let client = Client {
            port: Port::reserve(),
            authority: authority.map(|ca| scratch.file("ca.crt", read_text(ca.certificate()))),
        };
        let mut server = command(installed("minio"));
        server.args([
            "server",
            "--quiet",
            "--address",
            &format!("127.0.0.1:{}", client.port),
        ]);
        server.arg("--certs-dir").arg(certificates);
        server.arg(data.map_or_else(|| scratch.directory("data"), Path::to_owned));
        server.env("HOME", scratch.path()).envs([
            ("MINIO_ROOT_USER", Self::ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", Self::SECRET_KEY),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            // Otherwise it takes gigabytes of buffers at start.
            ("MINIO_CI_CD", "on"),
        ]);
        Self {
            daemon: client.launch(&mut server, &scratch),
            server,
            client,
            scratch,
        }
    }

    pub fn crash_and_restart(&mut self) {
        self.daemon.stop(Signal::KILL);
        self.daemon = self.client.launch(&mut self.server, &self.scratch);
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.client.port.number()).into()
    }

    pub fn endpoint(&self) -> String {
        self.client.endpoint()
    }

    /// A repository at `prefix` in [`Self::BUCKET`].
    pub fn store(&self, prefix: &str) -> Store {
        self.client.store(prefix)
    }

    /// The key and size of every object in [`Self::BUCKET`].
    pub fn objects(&self) -> Vec<(String, u64)> {
        let mut objects: Vec<(String, u64)> = Vec::new();
        loop {
            // curl signs the query as it is given, so it must be in canonical form.
            let after = objects
                .last()
                .map_or("", |(key, _)| key)
                .replace('/', "%2F");
            let query = format!("{}?list-type=2&start-after={after}", Self::BUCKET);
            let listing = run(&mut self.client.request("GET", &query));
            for entry in listing.split("<Contents>").skip(1) {
                let size = element(entry, "Size").parse().unwrap();
                objects.push((element(entry, "Key").to_owned(), size));
            }
            if element(&listing, "IsTruncated") == "false" {
                return objects;
            }
        }
    }

    /// Stores a file in [`Self::BUCKET`].
    pub fn upload(&self, key: &str, file: &Path) {
        let mut put = self
            .client
            .request("PUT", &format!("{}/{key}", Self::BUCKET));
        run(put.arg("--upload-file").arg(file));
    }

    /// Removes an object from [`Self::BUCKET`].
    pub fn delete(&self, key: &str) {
        run(&mut self
            .client
            .request("DELETE", &format!("{}/{key}", Self::BUCKET)));
    }
}

/// The text of the first XML element of that name.
fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    let (_, rest) = xml
        .split_once(&format!("<{name}>"))
        .unwrap_or_else(|| panic!("no {name} in {xml}"));
    rest.split('<').next().unwrap()
}
