//! A Restore's two Jobs: the dry run that plans it, and the restore itself.

use k8s_openapi::api::batch::v1::Job;
use pgthaw_api::{LinkedClaim, RepositorySpec, Restore, RestoreSpec};

use super::receipt::request_id;
use crate::job::{DEFAULT_USER, Image, JobBuilder};
use crate::owner;

const DATA_MOUNT: &str = "/pgthaw/data";

pub(super) fn plan_name(restore: &Restore) -> String {
    owner::name(restore, "plan", ())
}

pub(super) fn restore_name(restore: &Restore) -> String {
    owner::name(restore, "restore", ())
}

fn command(restore: &Restore, repository: &RepositorySpec, backup: Option<&str>) -> JobBuilder {
    let mut job = JobBuilder::reading("restore", repository);
    job.settings(restore.spec.job.as_deref());
    let user = restore.spec.user.unwrap_or(DEFAULT_USER);
    job.run_as(user, restore.spec.group.unwrap_or(user));
    if let Some(id) = backup {
        job.option("backup", id);
    }
    let spec = &restore.spec;
    for (option, value) in targets(spec) {
        job.option(option, value);
    }
    // The plan's backup is pinned too, and by itself that would end the restore with it.
    let has_choice = spec.backup.is_some() || spec.backup_id.is_some() || spec.standby.is_some();
    job.flag(
        "latest",
        spec.latest || !(has_choice || targets(spec).next().is_some()),
    );
    if let Some(primary) = &spec.standby {
        job.connection("PGTHAW_STANDBY", primary);
    }
    job
}

pub(super) fn targets(spec: &RestoreSpec) -> impl Iterator<Item = (&str, &str)> {
    let targets = [
        ("time", &spec.time),
        ("lsn", &spec.lsn),
        ("name", &spec.name),
    ];
    targets
        .into_iter()
        .filter_map(|(option, value)| Some((option, value.as_deref()?)))
}

pub(super) fn plan(
    restore: &Restore,
    repository: &RepositorySpec,
    backup: Option<&str>,
    image: &Image,
) -> Job {
    let mut job = command(restore, repository, backup);
    job.flag("dry-run", true);
    job.build(&plan_name(restore), restore, image)
}

pub(super) fn restore(
    restore: &Restore,
    repository: &RepositorySpec,
    backup: Option<&str>,
    path: &str,
    image: &Image,
) -> Job {
    let spec = &restore.spec;
    let mut job = command(restore, repository, backup);
    job.option("request-id", &request_id(restore));
    job.option("to", &format!("{DATA_MOUNT}/{path}"));
    job.flag("no-prewarm", spec.prewarm == Some(false));
    if let Some(token) = &spec.overwrite {
        job.option("overwrite", token);
        // No pod mounts the claim, so a server that started before the Restore was made has gone.
        if let Some(created) = &restore.metadata.creation_timestamp {
            job.option("stopped-before", &created.0.to_string());
        }
    }
    job.claim(super::claims::target_name(spec), DATA_MOUNT, false);
    for link in links(spec) {
        job.option(link.option, &link.value);
        job.claim(&link.to.claim.claim_name, &link.to.mount_path, false);
    }
    job.build(&restore_name(restore), restore, image)
}

/// A further claim, and the option that sends part of the restore there.
pub(super) struct Link<'a> {
    to: &'a LinkedClaim,
    option: &'static str,
    pub value: String,
}

/// Each is a directory below the mount, because the server must own it and cannot own the root.
pub(super) fn links(spec: &RestoreSpec) -> Vec<Link<'_>> {
    let below = |to: &LinkedClaim, name| format!("{}/{name}", to.mount_path.trim_end_matches('/'));
    let wal = spec.wal.iter().map(|to| Link {
        to,
        option: "wal-dir",
        value: below(to, "pg_wal"),
    });
    let tablespaces = spec.tablespaces.iter().map(|tablespace| Link {
        to: &tablespace.linked,
        option: "tablespace",
        value: format!(
            "{}={}",
            tablespace.source,
            below(&tablespace.linked, "data")
        ),
    });
    wal.chain(tablespaces).collect()
}
