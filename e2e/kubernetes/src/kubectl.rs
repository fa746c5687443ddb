//! `kubectl`, in one namespace.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

/// Long enough for a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(180);

/// The name of an image that `e2e/with-cluster.sh` has loaded.
pub fn image(variable: &str) -> String {
    // This is also what keeps the tests off whatever cluster the user's kubeconfig points to.
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; use e2e/with-cluster.sh"))
}

pub(crate) fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A file of the project, with the loaded images in place of those it names.
pub fn project_file(path: &str) -> String {
    fs::read_to_string(project_path(path))
        .unwrap()
        .replace(
            "image: postgres:17",
            &format!("image: {}", image("PGTHAW_POSTGRES_IMAGE")),
        )
        .replace(
            "image: postgres:18",
            &format!("image: {}", image("PGTHAW_POSTGRES_18_IMAGE")),
        )
        .replace(
            "image: minio:e2e",
            &format!("image: {}", image("PGTHAW_MINIO_IMAGE")),
        )
}

/// An object's condition of this type, or null.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

/// Runs a command, and returns its output or its complaint.
pub(crate) fn run(command: &mut Command, input: &str) -> Result<String, String> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    // A command that fails early reads nothing, and its status says why.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("{command:?}: {}", text(&output.stderr)))
    }
}

#[derive(Clone, Copy)]
pub struct Namespace(pub &'static str);

impl Namespace {
    /// Creates the namespace, or adopts it, and makes it enforce "restricted" Pod Security.
    pub fn restricted(name: &'static str) -> Self {
        image("PGTHAW_IMAGE");
        let namespace = Self(name);
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": name, "labels": labels});
        namespace.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        namespace.until("serviceaccount/default", "exist", Value::is_object);
        namespace
    }

    /// The same, after deleting what an earlier run left.
    pub fn fresh(name: &'static str) -> Self {
        image("PGTHAW_IMAGE");
        Self(name).delete(&format!("namespace/{name}"));
        Self::restricted(name)
    }

    pub fn try_kubectl(self, args: &[&str], input: &str) -> Result<String, String> {
        run(
            Command::new("kubectl")
                .args(["--namespace", self.0])
                .args(args),
            input,
        )
    }

    #[track_caller]
    pub fn kubectl(self, args: &[&str]) -> String {
        self.try_kubectl(args, "").unwrap()
    }

    /// Runs `kubectl pgthaw`, with the plugin that lies beside the program under test.
    pub fn plugin(self, args: &[&str]) -> Result<String, String> {
        let binary = PathBuf::from(env::var_os("PGTHAW_BINARY").unwrap());
        let path = format!(
            "{}:{}",
            binary.parent().unwrap().display(),
            env::var("PATH").unwrap()
        );
        run(
            Command::new("kubectl")
                .env("PATH", path)
                .arg("pgthaw")
                .args(args)
                .args(["-n", self.0]),
            "",
        )
    }

    #[track_caller]
    pub fn apply(self, manifest: impl ToString) {
        self.try_kubectl(&["apply", "--filename=-"], &manifest.to_string())
            .unwrap();
    }

    #[track_caller]
    pub fn patch(self, object: &str, patch: Value) {
        self.kubectl(&[
            "patch",
            object,
            "--type=merge",
            "--patch",
            &patch.to_string(),
        ]);
    }

    /// Deletes an object, if it exists, and waits until it is gone.
    #[track_caller]
    pub fn delete(self, object: &str) {
        let timeout = format!("--timeout={}s", PATIENCE.as_secs());
        self.kubectl(&["delete", object, "--ignore-not-found", &timeout]);
    }

    /// The object called `kind/name`, or null.
    #[track_caller]
    pub fn get(self, object: &str) -> Value {
        match self
            .kubectl(&["get", object, "--ignore-not-found", "--output=json"])
            .as_str()
        {
            "" => Value::Null,
            text => serde_json::from_str(text).unwrap(),
        }
    }

    /// Waits for `object` to satisfy `done`. `what` completes "waiting for the object to".
    #[track_caller]
    pub fn until(self, object: &str, what: &str, done: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let found = self.get(object);
            if done(&found) {
                return found;
            }
            let status = &found["status"];
            assert!(
                started.elapsed() < PATIENCE,
                "timed out waiting for {object} to {what}: {status:#}"
            );
            thread::sleep(Duration::from_millis(700));
        }
    }

    /// Waits until the `Ready` condition has this reason, and returns the object.
    #[track_caller]
    pub fn reason(self, object: &str, reason: &str) -> Value {
        self.settled(object, "reason", reason)
    }

    #[track_caller]
    pub fn ready(self, object: &str) -> Value {
        self.settled(object, "status", "True")
    }

    /// Waits until some other condition has this reason.
    #[track_caller]
    pub fn condition(self, object: &str, type_: &str, reason: &str) -> Value {
        let what = format!("have {type_} with the reason {reason}");
        self.until(object, &what, |found| {
            condition(found, type_)["reason"] == reason
        })
    }

    #[track_caller]
    fn settled(self, object: &str, field: &str, value: &str) -> Value {
        let matches = |found: &Value| condition(found, "Ready")[field] == value;
        let finished = |found: &Value| !found["status"]["finishedAt"].is_null();
        let what = format!("have a Ready {field} of {value}");
        let found = self.until(object, &what, |found| matches(found) || finished(found));
        assert!(
            matches(&found),
            "{object} should {what}: {:#}",
            found["status"]
        );
        found
    }

    /// Runs a psql script in a server's pod.
    #[track_caller]
    pub fn sql(self, pod: &str, script: &str) -> String {
        let psql = [
            "exec",
            "--stdin",
            pod,
            "--",
            "psql",
            "-XAtq",
            "--username=postgres",
            "--set=ON_ERROR_STOP=1",
        ];
        self.try_kubectl(&psql, script).unwrap()
    }
}
