//! Azurite, Microsoft's emulator of Azure Blob Storage.

use rustix::process::Signal;

use crate::process::{Daemon, try_run};
use crate::tools::installed;
use crate::{Port, Scratch, Store, command};

const ACCOUNT: &str = "pgthaw";
const CONTAINER: &str = "backups";
/// "pgthaw-test-secret" in base64.
const KEY: &str = "cGd0aGF3LXRlc3Qtc2VjcmV0";

/// Azurite's own Node.js signs the one request that the kit makes.
const CREATE_CONTAINER: &str = r#"
const [endpoint, account, container, key] = process.argv.slice(1);
const headers = {"x-ms-date": new Date().toUTCString(), "x-ms-version": "2021-08-06"};
const signed = "PUT" + "\n".repeat(12)
  + Object.entries(headers).map(([name, value]) => `${name}:${value}\n`).join("")
  + `/${account}/${account}/${container}\nrestype:container`;
const signature = require("crypto").createHmac("sha256", Buffer.from(key, "base64")).update(signed);
headers.authorization = `SharedKey ${account}:${signature.digest("base64")}`;
fetch(`${endpoint}/${container}?restype=container`, {method: "PUT", headers})
  .then(response => { console.error(response.statusText); process.exit(response.ok ? 0 : 1); });
"#;

/// An emulator with one account and one container.
#[derive(Debug)]
pub struct Azurite {
    _daemon: Daemon,
    endpoint: String,
    _port: Port,
    _scratch: Scratch,
}

impl Azurite {
    pub fn start() -> Self {
        let (scratch, port) = (Scratch::new(), Port::reserve());
        let node = installed("azurite/bin/node");
        let mut server = command(&node);
        server.arg(installed("azurite/bin/azurite-blob"));
        server.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        server.args(["--silent", "--disableTelemetry", "--skipApiVersionCheck"]);
        server.arg("--location").arg(scratch.path());
        server.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{KEY}"));
        let log = scratch.join("azurite.log");
        let mut daemon = Daemon::spawn(&mut server, &log, Signal::KILL);
        let listens = || std::net::TcpStream::connect(("127.0.0.1", port.number())).is_ok();
        daemon.await_ready(listens).expect("Azurite starts");

        let endpoint = format!("http://127.0.0.1:{port}/{ACCOUNT}");
        let arguments = ["-e", CREATE_CONTAINER, &endpoint, ACCOUNT, CONTAINER, KEY];
        try_run(command(node).args(arguments)).expect("Azurite creates a container");
        Self {
            _daemon: daemon,
            endpoint,
            _port: port,
            _scratch: scratch,
        }
    }

    /// A repository at `prefix` in the container.
    pub fn store(&self, prefix: &str) -> Store {
        Store::at(format!("az://{CONTAINER}/{prefix}"))
            .with("AZURE_STORAGE_ACCOUNT_NAME", ACCOUNT)
            .with("AZURE_STORAGE_ACCOUNT_KEY", KEY)
            .with("AZURE_STORAGE_ENDPOINT", &self.endpoint)
    }
}
