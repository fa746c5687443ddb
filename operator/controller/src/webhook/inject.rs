//! Decides the sidecar for a pod.
//!
//! Pods stay JSON, since typed structs would lose fields that are newer than they are. A patch that
//! leaves a pod invalid rejects it, and a sidecar that cannot start keeps its database down, so
//! every annotation is checked here and a bad one is only warned of.

use std::path::Path;

use k8s_openapi::ByteString;
use pgthaw_api::parse_duration;
use serde_json::{Value, json};

use super::{LABEL, SIDECAR, SIDECAR_PORT};
use crate::{
    Image,
    job::{DEFAULT_USER, literal},
};

const ALPINE_USER: i64 = 70;
const UNTRIMMED: &str = "2TB";
const MEMORY: &str = "64Mi";
const STATE: &str = "/pgthaw-hibernator";
const PROGRAM: &str = "/usr/local/bin/pgthaw";
/// A mount over one of these would hide the program or its libraries.
const IMAGE_FILES: [&str; 5] = [PROGRAM, "/lib", "/lib64", "/usr/lib", STATE];

/// The answer to an `AdmissionReview`. It always allows the pod.
pub fn review(review: &Value, image: &Image) -> Value {
    let (request, mut warnings) = (&review["request"], Vec::new());
    let mut response = json!({"uid": request["uid"], "allowed": true});
    match patch(&request["object"], image, &mut warnings) {
        Ok(operations) if operations.is_empty() => {}
        Ok(operations) => {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = json!(ByteString(json!(operations).to_string().into()));
        }
        Err(cause) => warnings.push(format!("no hibernator sidecar: {cause}")),
    }
    response["warnings"] = warnings
        .iter()
        .map(|warning| format!("pgthaw: {warning}"))
        .collect();
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

/// The JSON patch that adds the sidecar, or why there can be none.
pub fn patch(pod: &Value, image: &Image, warnings: &mut Vec<String>) -> Result<Vec<Value>, String> {
    let spec = &pod["spec"];
    let mut named = containers(spec).chain(items(&spec["volumes"]));
    if pod["metadata"]["labels"][LABEL] != "enabled" || named.any(|item| item["name"] == SIDECAR) {
        return Ok(Vec::new());
    }
    let mut annotations = Annotations {
        all: &pod["metadata"]["annotations"],
        warnings,
    };
    let server = server_container(
        spec,
        annotations.get("container", |name| Some(name.to_owned())),
    )?;
    let sidecar = sidecar(spec, server, image, &mut annotations)?;
    let append = |field: &str, value: Value| match spec[field] {
        Value::Array(_) => json!({"op": "add", "path": format!("/spec/{field}/-"), "value": value}),
        _ => json!({"op": "add", "path": format!("/spec/{field}"), "value": [value]}),
    };
    // Last, so that earlier init containers have prepared the volume.
    Ok(vec![
        append("initContainers", sidecar),
        append("volumes", json!({"name": SIDECAR, "emptyDir": {}})),
    ])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn containers(spec: &Value) -> impl Iterator<Item = &Value> + Clone {
    items(&spec["containers"]).chain(items(&spec["initContainers"]))
}

struct Annotations<'a> {
    all: &'a Value,
    warnings: &'a mut Vec<String>,
}

impl Annotations<'_> {
    fn get<T>(&mut self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let key = format!("{LABEL}-{name}");
        let value = parse(self.all[&key].as_str()?.trim());
        if value.is_none() {
            self.warnings
                .push(format!("the annotation {key} is not valid, and is ignored"));
        }
        value
    }

    fn switch(&mut self, name: &str) -> Option<bool> {
        self.get(name, |value| value.to_lowercase().parse().ok())
    }
}

fn server_container(spec: &Value, named: Option<String>) -> Result<&Value, String> {
    let mut candidates = items(&spec["containers"]);
    if let Some(name) = named {
        let found = candidates.find(|container| container["name"] == name);
        return found.ok_or_else(|| format!("the annotation {LABEL}-container names no container"));
    }
    let signs = |container: &Value| {
        let image = text(&container["image"])
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let has = |variable| items(&container["env"]).any(|it| it["name"] == variable);
        let signs = [
            image.split([':', '@']).next() == Some("postgres"),
            image.contains("postg") && !image.contains("exporter"),
            has("PGDATA"),
            items(&container["ports"]).any(|port| port["containerPort"] == 5432),
            items(&container["volumeMounts"])
                .any(|it| text(&it["mountPath"]).starts_with("/var/lib/postgresql")),
        ];
        signs.into_iter().filter(|sign| *sign).count()
    };
    let most = candidates.clone().map(signs).max();
    match candidates
        .filter(|container| Some(signs(container)) == most)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        _ => Err(format!(
            "name the container that runs PostgreSQL in the annotation {LABEL}-container"
        )),
    }
}

fn sidecar(
    spec: &Value,
    server: &Value,
    image: &Image,
    annotations: &mut Annotations,
) -> Result<Value, String> {
    let taken = |port: &u16| {
        containers(spec)
            .flat_map(|it| items(&it["ports"]))
            .any(|it| it["containerPort"] == *port)
    };
    let port = annotations.get("port", |port| {
        port.parse()
            .ok()
            .filter(|port| *port >= 1024 && !taken(port))
    });
    if port.is_none() && spec["hostNetwork"] == true {
        return Err(format!(
            "on the host's network, choose its port with the annotation {LABEL}-port"
        ));
    }
    let port = port
        .or_else(|| (SIDECAR_PORT..u16::MAX).find(|port| !taken(port)))
        .unwrap_or(SIDECAR_PORT);
    let gate = annotations.switch("gate").unwrap_or(true);
    let mut args = arguments(server, annotations);
    args.extend([
        format!("--port={port}"),
        format!("--ready-file={STATE}/ready"),
    ]);
    // A hook's command is not expanded, so it needs no escapes.
    let hook: Vec<_> = [PROGRAM]
        .into_iter()
        .chain(args.iter().map(String::as_str))
        .chain(["--before-start"])
        .collect();
    let mut container = json!({
        "name": SIDECAR,
        "image": image.reference,
        "imagePullPolicy": image.pull_policy,
        "restartPolicy": "Always",
        "args": args.iter().map(|argument| literal(argument)).collect::<Value>(),
        "env": variables(server, annotations),
        "envFrom": server["envFrom"],
        "volumeMounts": mounts(server)?,
        "ports": [{"name": "hibernator", "containerPort": port}],
        // The kubelet starts the server only after this has ended.
        "lifecycle": {"postStart": {"exec": {"command": hook}}},
        "resources": resources(spec, server),
        "securityContext": security_context(spec, server, annotations),
    });
    if gate {
        container["readinessProbe"] = json!({
            "httpGet": {"path": "/ready", "port": port},
            "periodSeconds": 1,
            "timeoutSeconds": 3,
            // Once ready, a slow answer must not take the database out of its Services.
            "failureThreshold": i32::MAX,
        });
    }
    Ok(container)
}

fn arguments(server: &Value, annotations: &mut Annotations) -> Vec<String> {
    let mut args = vec!["sidecar".to_owned()];
    for name in ["deadline", "interval", "max-age"] {
        let time = annotations.get(name, parse_duration);
        args.extend(time.map(|time| format!("--{name}={}ms", time.as_millis())));
    }
    let absolute =
        |path: &str| (path.starts_with('/') && !path.contains('\0')).then(|| path.to_owned());
    args.extend(
        annotations
            .get("data-dir", absolute)
            .map(|path| format!("--data-dir={path}")),
    );
    let buffers = annotations
        .get("shared-buffers", buffers)
        .or_else(|| buffers_in_command(server));
    args.extend(buffers.map(|size| format!("--shared-buffers={size}")));
    args.extend((annotations.switch("follow") == Some(true)).then(|| "--follow".to_owned()));
    args
}

/// A size as PostgreSQL writes it, of at least its own minimum of 16 pages.
fn buffers(size: &str) -> Option<String> {
    let unit = size.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u32 = size[..size.len() - unit.len()].parse().ok()?;
    let least = match unit.trim().to_lowercase().as_str() {
        "" => 16,
        "kb" => 128,
        "mb" | "gb" | "tb" => 1,
        _ => return None,
    };
    (number >= least).then(|| size.to_owned())
}

/// The command line overrides the files, which are all that the sidecar can read.
fn buffers_in_command(server: &Value) -> Option<String> {
    let words = items(&server["command"])
        .chain(items(&server["args"]))
        .flat_map(|it| text(it).split_whitespace());
    let value = |word: &str| {
        let word = word.replace("shared-buffers=", "shared_buffers=");
        buffers(
            word.split_once("shared_buffers=")?
                .1
                .trim_matches(['\'', '"']),
        )
    };
    // A size that cannot be known must not cut the list short.
    let hides_it = |word: &str| {
        word.replace('-', "_").contains("shared_buffers=")
            || word.replace('-', "_").contains("config_file=")
    };
    let unknown = words.clone().any(hides_it).then(|| UNTRIMMED.to_owned());
    words.filter_map(value).last().or(unknown)
}

/// The server's own, for `PGDATA`, `POSTGRES_USER`, `POSTGRES_PASSWORD` and what those refer to.
fn variables(server: &Value, annotations: &mut Annotations) -> Vec<Value> {
    let is_harmless = |variable: &&Value| !text(&variable["name"]).starts_with("LD_");
    let mut variables: Vec<_> = items(&server["env"]).filter(is_harmless).cloned().collect();
    let is_name = |name: &str| {
        let is_label = |label: &str| {
            let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            !label.is_empty() && label.chars().all(inner) && label.trim_matches('-') == label
        };
        (name.len() <= 253 && name.split('.').all(is_label)).then(|| name.to_owned())
    };
    // Optional, since a missing Secret would keep the database from starting.
    variables.extend(annotations.get("secret", is_name).map(|name| {
        let key = json!({"name": name, "key": "uri", "optional": true});
        json!({"name": "PGTHAW_SERVER", "valueFrom": {"secretKeyRef": key}})
    }));
    variables
}

/// The server's own, at the same paths, so that links to tablespaces lead to the same files.
fn mounts(server: &Value) -> Result<Vec<Value>, String> {
    let is_usable = |mount: &&Value| {
        let path = Path::new(text(&mount["mountPath"]));
        let hides = |file: &&str| Path::new(file).starts_with(path);
        !IMAGE_FILES.iter().any(hides) && !path.starts_with("/var/run/secrets")
    };
    let mut mounts: Vec<_> = items(&server["volumeMounts"])
        .filter(is_usable)
        .cloned()
        .collect();
    if mounts.is_empty() {
        return Err("the server's container keeps its data on no volume".to_owned());
    }
    for mount in mounts.iter_mut().filter_map(Value::as_object_mut) {
        mount.remove("mountPropagation");
    }
    mounts.push(json!({"name": SIDECAR, "mountPath": STATE}));
    Ok(mounts)
}

/// A Guaranteed pod stays so, and a quota that demands a CPU limit gets one.
fn resources(spec: &Value, server: &Value) -> Value {
    // The containers' sum may not pass what the pod as a whole asks for.
    if spec["resources"]
        .as_object()
        .is_some_and(|given| !given.is_empty())
    {
        json!({})
    } else if server["resources"]["limits"]["cpu"].is_null() {
        json!({"requests": {"cpu": "10m", "memory": MEMORY}, "limits": {"memory": MEMORY}})
    } else {
        let both = json!({"cpu": "250m", "memory": MEMORY});
        json!({"requests": both, "limits": both})
    }
}

/// Only the server's user can read its files. The official image starts as root and then changes.
fn security_context(spec: &Value, server: &Value, annotations: &mut Annotations) -> Value {
    let setting = |name: &str| {
        let both = [
            &server["securityContext"][name],
            &spec["securityContext"][name],
        ];
        both.into_iter()
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    };
    let by_image = if text(&server["image"]).contains("alpine") {
        ALPINE_USER
    } else {
        DEFAULT_USER
    };
    let user = annotations.get("user", |id| {
        id.parse::<i32>().ok().filter(|id| *id > 0).map(i64::from)
    });
    let user = user
        .or(setting("runAsUser").as_i64().filter(|id| *id > 0))
        .unwrap_or(by_image);
    json!({
        "runAsUser": user,
        "runAsGroup": setting("runAsGroup").as_i64().unwrap_or(user),
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
        "seLinuxOptions": setting("seLinuxOptions"),
    })
}
