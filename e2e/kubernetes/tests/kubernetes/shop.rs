//! What the tests share: the operator, MinIO with a private CA, a source, and a chain of two backups.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{LazyLock, PoisonError, RwLock};

use pgthaw_e2e::{Namespace, condition, install_operator, project_file};
use pgthaw_testkit::Authority;
use serde_json::{Value, json};

pub const TABLESPACE: &str = "/var/lib/postgresql/data/archive";

pub struct Shop {
    pub namespace: Namespace,
    /// The Backups `shop-monday` and `shop-tuesday`, each with the source's contents at its time.
    pub monday: (Value, String),
    pub tuesday: (Value, String),
    /// The source's buffered pages at the second backup.
    pub hot: BTreeSet<String>,
}

/// A test holds this for reading, unless it changes the operator's installation.
static INSTALLATION: RwLock<()> = RwLock::new(());

/// The shop's namespace, for as long as the guard is kept.
pub fn enter() -> (Namespace, impl Sized) {
    (
        SHOP.namespace,
        INSTALLATION.read().unwrap_or_else(PoisonError::into_inner),
    )
}

pub fn enter_alone() -> (Namespace, impl Sized) {
    (
        SHOP.namespace,
        INSTALLATION.write().unwrap_or_else(PoisonError::into_inner),
    )
}

/// A new namespace, with the Secrets that reach the shop's store.
pub fn neighbour(name: &'static str) -> Namespace {
    let namespace = Namespace::fresh(name);
    for name in ["backups", "store-ca"] {
        let mut copy = SHOP.namespace.get(&format!("secret/{name}"));
        copy["metadata"] = json!({"name": name});
        copy["stringData"] = json!({"AWS_ENDPOINT_URL": "https://minio.pgthaw-e2e:9000"});
        namespace.apply(copy);
    }
    namespace
}

pub fn claim(name: &str, class: &str, size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": size}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

/// Makes scheduled work due, as if the operator had been away since then.
pub fn make_due(namespace: Namespace, repository: &str, field: &str, since: &str) {
    namespace.until(repository, "have a next run", |it| {
        it["status"][field].is_object()
    });
    let patch = json!({"status": {field: {"at": since}}}).to_string();
    namespace.kubectl(&[
        "patch",
        repository,
        "--subresource=status",
        "--type=merge",
        "--patch",
        &patch,
    ]);
}

pub static SHOP: LazyLock<Shop> = LazyLock::new(|| {
    let namespace = Namespace::fresh("pgthaw-e2e");
    let authority = Authority::new();
    let minio = authority.issue("minio", &["minio", "minio.pgthaw-e2e"]);
    let read = |path| fs::read_to_string(path).unwrap();
    let files = json!({"public.crt": read(&*minio.certificate), "private.key": read(&*minio.key)});
    namespace.apply(secret("minio-tls", files));
    namespace.apply(secret(
        "store-ca",
        json!({"ca.crt": read(authority.certificate())}),
    ));
    namespace.apply(project_file("e2e/manifests/minio.yaml").replace("http://", "https://"));
    namespace.apply(project_file("e2e/manifests/source.yaml"));
    install_operator(&[]);
    namespace.ready("pod/minio");
    namespace.ready("pod/shop");

    let workload = |file, variables: &str| {
        namespace.sql("shop", &format!("{variables}\n{}", project_file(file)));
    };
    workload("e2e/workload/load.sql", "\\set mib 16");
    namespace.kubectl(&["exec", "shop", "--", "mkdir", TABLESPACE]);
    let tablespace = format!(
        "CREATE TABLESPACE archive LOCATION '{TABLESPACE}'; ALTER TABLE events SET TABLESPACE archive"
    );
    namespace.sql("shop", &tablespace);

    namespace.apply(project_file("examples/repository.yaml") + "  ca: {secretName: store-ca}\n");
    let back_up = |name| {
        namespace.apply(project_file("examples/backup.yaml").replace("shop-monday", name));
        (
            namespace.ready(&format!("thawbackup/{name}")),
            contents(namespace, "shop"),
        )
    };
    let monday = back_up("shop-monday");
    workload("e2e/workload/churn.sql", "\\set percent 10\n\\set day 1");
    let hot = crate::hibernator::buffered(namespace, "shop");
    let tuesday = back_up("shop-tuesday");
    Shop {
        namespace,
        monday,
        tuesday,
        hot,
    }
});

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pgthaw.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A Repository like `shop`, with `changes` to its spec.
pub fn repository(name: &str, changes: Value) -> Value {
    let mut spec = json!({
        "url": "s3://backups/shop",
        "credentials": {"secretName": "backups"},
        "ca": {"secretName": "store-ca"},
    });
    spec.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    resource("Repository", name, spec)
}

/// A Restore of the newest backup onto the claim of the same name.
pub fn restore(name: &str, repository: &str) -> Value {
    resource(
        "Restore",
        name,
        json!({"repository": repository, "target": {"claimName": name}}),
    )
}

pub fn message(object: &Value) -> &str {
    condition(object, "Ready")["message"].as_str().unwrap()
}

pub fn contents(namespace: Namespace, pod: &str) -> String {
    let tables = namespace.sql(pod, &project_file("e2e/manifests/contents.sql"));
    assert!(tables.contains("orders|"), "{tables}");
    tables
}

/// Starts the example's server, named after its claim, as a finished Restore's status says to.
pub fn serve(namespace: Namespace, restore: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (spec, status) = (&restore["spec"], &restore["status"]);
    let name = text(&spec["target"]["claimName"]);
    let example = project_file("examples/server.yaml").replace("shop-clone", &name);
    let parse = [
        "create",
        "--filename=-",
        "--dry-run=client",
        "--output=json",
    ];
    let mut pod: Value = namespace
        .try_kubectl(&parse, &example)
        .unwrap()
        .parse()
        .unwrap();

    let user = spec.get("user").cloned().unwrap_or(999.into());
    pod["spec"]["securityContext"]["runAsUser"] = user.clone();
    pod["spec"]["securityContext"]["fsGroup"] = user;
    pod["spec"]["containers"][0]["env"][0]["value"] = status["pgdata"].clone();
    pod["spec"]["containers"][0]["volumeMounts"][0]["mountPath"] = status["mountPath"].clone();
    let tablespaces = spec["tablespaces"].as_array().into_iter().flatten();
    for linked in tablespaces.chain(spec.get("wal")) {
        let claim = &linked["claimName"];
        let volume = json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
        pod["spec"]["volumes"].as_array_mut().unwrap().push(volume);
        let mounts = pod["spec"]["containers"][0]["volumeMounts"]
            .as_array_mut()
            .unwrap();
        mounts.push(json!({"name": claim, "mountPath": linked["mountPath"]}));
    }
    namespace.apply(pod);
    namespace.ready(&format!("pod/{name}"));
    if spec.get("standby").is_none() {
        until_sql(namespace, &name, "SELECT NOT pg_is_in_recovery()");
    }
    name
}

#[track_caller]
pub fn until_sql(namespace: Namespace, pod: &str, query: &str) {
    pgthaw_testkit::wait_until(query, || namespace.sql(pod, query) == "t");
}

/// The selector of the Jobs and pods that work for a resource.
pub fn workers_of(owner: &Value) -> String {
    format!(
        "--selector=pgthaw.dev/owner-uid={}",
        owner["metadata"]["uid"].as_str().unwrap()
    )
}

#[track_caller]
pub fn until_no_workers(namespace: Namespace, owner: &Value) {
    let list = ["get", "jobs,pods", &workers_of(owner), "--output=name"];
    pgthaw_testkit::wait_until("Jobs and pods to go", || {
        namespace.kubectl(&list).is_empty()
    });
}
