//! Builds the Job that runs one `pgthaw` command against a Repository.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapVolumeSource, Container, EnvFromSource, EnvVar, EnvVarSource,
    EphemeralVolumeSource, KeyToPath, PersistentVolumeClaimSpec, PersistentVolumeClaimTemplate,
    PersistentVolumeClaimVolumeSource, PodSecurityContext, PodSpec, PodTemplateSpec,
    SeccompProfile, SecretEnvSource, SecretKeySelector, SecretVolumeSource, SecurityContext,
    Volume, VolumeMount,
};
use kube::Resource;
use kube::api::ObjectMeta;
use pgthaw_api::{CertificateAuthority, Connection, Credentials, JobSettings, RepositorySpec};

use super::policy::{failure_policy, in_company};
use super::{CONTAINER, JOB_NAME, SPEC_DIGEST};
use crate::owner::{digest, owned_by};

/// The `postgres` user of the official Debian images.
pub(crate) const DEFAULT_USER: i64 = 999;
const DEFAULT_RETRIES: i32 = 6;
const REPOSITORY_CLAIM: &str = "pgthaw.dev/repository-claim";

/// The keys of a credentials Secret that reach the program.
const STORE_VARIABLES: [&str; 13] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "GOOGLE_BASE_URL",
    "AZURE_STORAGE_ACCOUNT_NAME",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_STORAGE_ENDPOINT",
];

/// The image that Jobs run. Its entrypoint is `pgthaw`.
#[derive(Clone, Debug)]
pub struct Image {
    pub reference: String,
    pub pull_policy: Option<String>,
    /// The images that drills start PostgreSQL from, by major version.
    pub postgres: BTreeMap<i32, String>,
}

/// Kubernetes replaces `$(NAME)` in arguments and variables, and turns `$$` back into `$`.
pub(crate) fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub(crate) struct JobBuilder {
    settings: JobSettings,
    user: i64,
    group: i64,
    repository_group: Option<i64>,
    /// A label for the pods that mount the same repository.
    company: Option<(String, String)>,
    args: Vec<String>,
    env: Vec<EnvVar>,
    env_from: Vec<EnvFromSource>,
    volumes: Vec<Volume>,
    mounts: Vec<VolumeMount>,
    sidecar: Option<Container>,
}

impl JobBuilder {
    /// A command that only reads the repository.
    pub fn reading(command: &str, repository: &RepositorySpec) -> Self {
        Self::new(command, repository, true)
    }

    /// A command that writes to the repository.
    pub fn writing(command: &str, repository: &RepositorySpec) -> Self {
        Self::new(command, repository, false)
    }

    fn new(command: &str, repository: &RepositorySpec, read_only: bool) -> Self {
        let volume = repository.volume.as_ref();
        let owner = volume.map(|volume| volume.user.unwrap_or(DEFAULT_USER));
        let mut job = Self {
            settings: repository.job.as_deref().cloned().unwrap_or_default(),
            user: owner.unwrap_or(DEFAULT_USER),
            group: owner.unwrap_or(DEFAULT_USER),
            repository_group: owner,
            company: volume.map(|it| (REPOSITORY_CLAIM.into(), digest(&it.claim_name))),
            args: vec![command.into()],
            env: Vec::new(),
            env_from: Vec::new(),
            volumes: Vec::new(),
            mounts: Vec::new(),
            sidecar: None,
        };
        job.option("output", "json");
        job.option("report", "/dev/termination-log");
        let url = repository.url.trim();
        if let Some(volume) = volume {
            let path = url.split_once("://").map_or("", |(_, path)| path);
            job.directory(&volume.claim_name, path.trim_matches('/'), read_only);
        } else {
            job.option("repo", url);
        }
        if let Some(credentials) = &repository.credentials {
            job.credentials(credentials);
        }
        if let Some(ca) = &repository.ca {
            job.certificate_authority(ca);
        }
        if let Some(encryption) = &repository.encryption {
            let key = encryption.key.as_deref().unwrap_or("passphrase");
            job.secret_variable("PGTHAW_PASSPHRASE", &encryption.secret_name, key, false);
        }
        job
    }

    /// Lets a resource's own settings replace the Repository's.
    pub fn settings(&mut self, own: Option<&JobSettings>) {
        let defaults = std::mem::take(&mut self.settings);
        self.settings = own.cloned().unwrap_or_default().or(defaults);
    }

    pub fn run_as(&mut self, user: i64, group: i64) {
        (self.user, self.group) = (user, group);
    }

    pub fn flag(&mut self, name: &str, set: bool) {
        if set {
            self.args.push(format!("--{name}"));
        }
    }

    /// One argument with `=`, so that a value with a leading dash stays a value.
    pub fn option(&mut self, name: &str, value: &str) {
        self.args.push(format!("--{name}={}", literal(value)));
    }

    /// Passes a connection string in `variable`, with its TLS files.
    pub fn connection(&mut self, variable: &str, connection: &Connection) {
        self.secret_variable(variable, &connection.secret_name, "uri", false);
        let Some(tls) = &connection.tls else { return };
        let directory = "/pgthaw/tls";
        let mut items = Vec::new();
        for (variable, file, key) in [
            ("PGSSLROOTCERT", "sslrootcert", &tls.sslrootcert),
            ("PGSSLCERT", "sslcert", &tls.sslcert),
            ("PGSSLKEY", "sslkey", &tls.sslkey),
        ] {
            if let Some(key) = key {
                self.variable(variable, &format!("{directory}/{file}"));
                items.push(key_to_path(key, file));
            }
        }
        if !items.is_empty() {
            self.mount(
                secret_volume(&connection.secret_name, items),
                directory,
                true,
            );
        }
    }

    pub fn claim(&mut self, claim_name: &str, path: &str, read_only: bool) {
        let volume = Volume {
            // A read-only volume also escapes `fsGroup`, which would take it from its owner.
            persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
                claim_name: claim_name.into(),
                read_only: read_only.then_some(true),
            }),
            ..Default::default()
        };
        self.mount(volume, path, read_only);
    }

    /// Runs a shell script of another image beside the command. All that they share is a volume at
    /// `path`, which lasts as long as the pod.
    pub fn sidecar(
        &mut self,
        image: &str,
        script: &str,
        path: &str,
        claim: PersistentVolumeClaimSpec,
    ) {
        let template = PersistentVolumeClaimTemplate {
            metadata: None,
            spec: claim,
        };
        let ephemeral = Some(EphemeralVolumeSource {
            volume_claim_template: Some(template),
        });
        self.mount(
            Volume {
                ephemeral,
                ..Default::default()
            },
            path,
            false,
        );
        self.sidecar = Some(Container {
            name: "postgres".into(),
            image: Some(image.into()),
            command: Some(["sh", "-c", script].map(literal).into()),
            restart_policy: Some("Always".into()),
            volume_mounts: self.mounts.last().cloned().map(|mount| vec![mount]),
            ..Default::default()
        });
    }

    /// Uses the repository at `path` on a claim.
    fn directory(&mut self, claim_name: &str, path: &str, read_only: bool) {
        let root = "/pgthaw/repository";
        let directory = format!("{root}/{path}");
        self.option("repo", &directory);
        self.claim(claim_name, root, read_only);
        // The CLI would make a directory that only its own user can enter. The kubelet makes a
        // sub-path for the volume's group, so that a Restore can run as another user.
        if let (false, Some(mount)) = (read_only || path.is_empty(), self.mounts.last_mut()) {
            (mount.mount_path, mount.sub_path) = (directory, Some(path.into()));
        }
    }

    fn credentials(&mut self, credentials: &Credentials) {
        self.flag("ambient-credentials", credentials.ambient);
        let Some(secret) = &credentials.secret_name else {
            return;
        };
        for variable in STORE_VARIABLES {
            self.secret_variable(variable, secret, variable, true);
        }
        // Optional keys would hide a missing Secret. This makes the kubelet insist on it, and
        // under the prefix its keys mean nothing to the program or the loader.
        self.env_from.push(EnvFromSource {
            prefix: Some("UNUSED_".into()),
            secret_ref: Some(SecretEnvSource {
                name: secret.clone(),
                optional: None,
            }),
            ..Default::default()
        });
    }

    fn certificate_authority(&mut self, ca: &CertificateAuthority) {
        let items = vec![key_to_path(ca.key.as_deref().unwrap_or("ca.crt"), "ca.crt")];
        let volume = match &ca.secret_name {
            Some(secret) => secret_volume(secret, items),
            None => Volume {
                config_map: Some(ConfigMapVolumeSource {
                    name: ca.config_map_name.clone().unwrap_or_default(),
                    items: Some(items),
                    ..Default::default()
                }),
                ..Default::default()
            },
        };
        self.mount(volume, "/pgthaw/ca", true);
        self.variable("SSL_CERT_FILE", "/pgthaw/ca/ca.crt");
    }

    fn variable(&mut self, name: &str, value: &str) {
        self.env.push(EnvVar {
            name: name.into(),
            value: Some(literal(value)),
            value_from: None,
        });
    }

    fn secret_variable(&mut self, name: &str, secret: &str, key: &str, optional: bool) {
        self.env.push(EnvVar {
            name: name.into(),
            value: None,
            value_from: Some(EnvVarSource {
                secret_key_ref: Some(SecretKeySelector {
                    name: secret.into(),
                    key: key.into(),
                    optional: optional.then_some(true),
                }),
                ..Default::default()
            }),
        });
    }

    fn mount(&mut self, volume: Volume, path: &str, read_only: bool) {
        let name = format!("volume-{}", self.volumes.len());
        self.mounts.push(VolumeMount {
            name: name.clone(),
            mount_path: path.into(),
            read_only: read_only.then_some(true),
            ..Default::default()
        });
        self.volumes.push(Volume { name, ..volume });
    }

    pub fn build<K: Resource<DynamicType = ()>>(self, name: &str, owner: &K, image: &Image) -> Job {
        let mut metadata = owned_by(owner, name);
        let labels = metadata.labels.get_or_insert_default();
        labels.insert(JOB_NAME.into(), name.into());
        labels.extend(self.company.clone());
        let annotations = metadata.annotations.get_or_insert_default();
        let beside = |theirs: &Option<BTreeMap<_, _>>, ours: &BTreeMap<String, String>| {
            Some(
                theirs
                    .clone()
                    .into_iter()
                    .flatten()
                    .chain(ours.clone())
                    .collect(),
            )
        };
        let spec = JobSpec {
            backoff_limit: Some(self.settings.retries.unwrap_or(DEFAULT_RETRIES)),
            pod_failure_policy: Some(failure_policy()),
            pod_replacement_policy: Some("Failed".into()),
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta {
                    labels: beside(&self.settings.pod_labels, labels),
                    annotations: beside(&self.settings.pod_annotations, annotations),
                    ..Default::default()
                }),
                spec: Some(self.pod(image)),
            },
            ..Default::default()
        };
        annotations.insert(SPEC_DIGEST.into(), digest(&spec));
        Job {
            metadata,
            spec: Some(spec),
            status: None,
        }
    }

    /// A pod that the "restricted" Pod Security level admits.
    fn pod(self, image: &Image) -> PodSpec {
        let settings = self.settings;
        let container = Container {
            name: CONTAINER.into(),
            image: Some(image.reference.clone()),
            image_pull_policy: image.pull_policy.clone(),
            args: Some(self.args),
            env: some(self.env),
            env_from: some(self.env_from),
            volume_mounts: some(self.mounts),
            resources: settings.resources,
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities {
                    add: None,
                    drop: Some(vec!["ALL".into()]),
                }),
                ..Default::default()
            }),
            ..Default::default()
        };
        let other_group = self.repository_group.filter(|group| *group != self.group);
        let sidecar = self.sidecar.map(|sidecar| Container {
            resources: container.resources.clone(),
            security_context: container.security_context.clone(),
            ..sidecar
        });
        PodSpec {
            // A shell that is a container's first process ignores the request to stop.
            termination_grace_period_seconds: sidecar.is_some().then_some(1),
            init_containers: sidecar.map(|sidecar| vec![sidecar]),
            containers: vec![container],
            volumes: some(self.volumes),
            restart_policy: Some("Never".into()),
            automount_service_account_token: Some(false),
            // A Service named `pgthaw` would otherwise define `PGTHAW_*` variables.
            enable_service_links: Some(false),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user: Some(self.user),
                run_as_group: Some(self.group),
                fs_group: Some(self.group),
                fs_group_change_policy: Some("OnRootMismatch".into()),
                supplemental_groups: other_group.map(|group| vec![group]),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".into(),
                    localhost_profile: None,
                }),
                ..Default::default()
            }),
            node_selector: settings.node_selector,
            tolerations: settings.tolerations,
            affinity: in_company(self.company, settings.affinity.map(|affinity| *affinity)),
            priority_class_name: settings.priority_class_name,
            service_account_name: settings.service_account_name,
            image_pull_secrets: settings.image_pull_secrets,
            ..Default::default()
        }
    }
}

fn secret_volume(secret: &str, items: Vec<KeyToPath>) -> Volume {
    Volume {
        secret: Some(SecretVolumeSource {
            secret_name: Some(secret.into()),
            items: Some(items),
            default_mode: Some(0o440),
            optional: None,
        }),
        ..Default::default()
    }
}

fn key_to_path(key: &str, path: &str) -> KeyToPath {
    KeyToPath {
        key: key.into(),
        path: path.into(),
        mode: None,
    }
}

fn some<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}
