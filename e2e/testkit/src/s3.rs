//! What the servers that speak S3 share: their keys, their bucket, and a client.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Daemon, try_run};
use crate::{Port, Scratch, Store, command};

pub(crate) const ACCESS_KEY: &str = "pgthaw-test";
pub(crate) const SECRET_KEY: &str = "pgthaw-test-secret";
pub(crate) const REGION: &str = "us-east-1";
pub(crate) const BUCKET: &str = "backups";

#[derive(Debug)]
pub(crate) struct Client {
    pub port: Port,
    pub authority: Option<PathBuf>,
}

impl Client {
    pub fn plain() -> Self {
        Self {
            port: Port::reserve(),
            authority: None,
        }
    }

    /// Starts a server, and returns when it has the bucket.
    pub fn launch(&self, server: &mut Command, scratch: &Scratch) -> Daemon {
        let mut daemon = Daemon::spawn(server, &scratch.join("s3.log"), Signal::KILL);
        let answers = |method| try_run(&mut self.request(method, BUCKET)).is_ok();
        daemon
            .await_ready(|| answers("PUT") || answers("GET"))
            .expect("the store starts");
        daemon
    }

    pub fn store(&self, prefix: &str) -> Store {
        let store = Store::at(format!("s3://{}/{prefix}", BUCKET))
            .with("AWS_ACCESS_KEY_ID", ACCESS_KEY)
            .with("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
            .with("AWS_REGION", REGION)
            .with("AWS_ENDPOINT_URL", self.endpoint());
        match &self.authority {
            Some(certificate) => store.with("SSL_CERT_FILE", certificate.display()),
            None => store,
        }
    }

    pub fn endpoint(&self) -> String {
        let scheme = if self.authority.is_some() {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    pub fn request(&self, method: &str, target: &str) -> Command {
        let mut curl = command("curl");
        curl.args([
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--request",
            method,
        ]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{}:s3", REGION)]);
        curl.args(["--user", &format!("{}:{}", ACCESS_KEY, SECRET_KEY)]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        if let Some(certificate) = &self.authority {
            curl.arg("--cacert").arg(certificate);
        }
        curl.arg(format!("{}/{target}", self.endpoint()));
        curl
    }
}
