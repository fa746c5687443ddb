//! The claims that a Restore fills, and the size of those it has to create.

use std::iter::once;

use bytesize::ByteSize;
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use pgthaw_api::{Cause, Claim, PlannedTablespace, RestorePlan, RestoreSpec};

use crate::job::bytes;

pub(super) fn all(spec: &RestoreSpec) -> impl Iterator<Item = &Claim> {
    let tablespaces = spec.tablespaces.iter().map(|tablespace| &tablespace.linked);
    once(&spec.target).chain(
        spec.wal
            .iter()
            .chain(tablespaces)
            .map(|linked| &linked.claim),
    )
}

pub(super) fn mounted_by(pod: &Pod) -> impl Iterator<Item = &String> {
    let volumes = pod
        .spec
        .iter()
        .flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name))
}

/// Each claim, with the bytes that the restore will put on it.
pub(super) fn needs<'a>(
    spec: &'a RestoreSpec,
    plan: &RestorePlan,
) -> Result<Vec<(&'a Claim, i64)>, Cause> {
    let mut needs = Vec::from_iter(spec.wal.iter().map(|wal| (&wal.claim, plan.wal_bytes)));
    for wanted in &spec.tablespaces {
        needs.push((
            &wanted.linked.claim,
            tablespace(plan, &wanted.source)?.size_bytes,
        ));
    }
    let elsewhere: i64 = needs.iter().map(|(_, need)| need).sum();
    needs.insert(0, (&spec.target, plan.required_bytes - elsewhere));
    Ok(needs)
}

fn tablespace<'a>(plan: &'a RestorePlan, source: &str) -> Result<&'a PlannedTablespace, Cause> {
    let found = plan.tablespaces.iter().find(|tablespace| {
        let same_path = std::path::Path::new(&tablespace.location) == std::path::Path::new(source);
        same_path || source.parse() == Ok(tablespace.oid)
    });
    found.ok_or_else(|| {
        let known = plan
            .tablespaces
            .iter()
            .map(|it| format!("{} at {}", it.oid, it.location));
        let known = known.reduce(|all, next| format!("{all}, {next}"));
        let message = format!(
            "backup {} has no tablespace {source}; it has {}",
            plan.backup,
            known.as_deref().unwrap_or("none")
        );
        Cause::new("TablespaceNotFound", message)
    })
}

/// A new claim with room for `need` bytes. It has no owner: pruning a Restore must not delete
/// the database.
pub(super) fn build(claim: &Claim, need: i64) -> Result<PersistentVolumeClaim, Cause> {
    let need_bytes = u64::try_from(need).unwrap_or(0);
    let size = claim.size.clone().unwrap_or_else(|| {
        // The quarter is for the file system's own needs, and for the server to start growing.
        let gibibytes = (need_bytes + need_bytes / 4).div_ceil(bytesize::GIB).max(1);
        Quantity(format!("{gibibytes}Gi"))
    });
    if size
        .0
        .parse()
        .is_ok_and(|size: ByteSize| size.as_u64() < need_bytes)
    {
        let message = format!(
            "claim {} needs {}, but its size is {}; raise the size or leave it out",
            claim.claim_name,
            bytes(need),
            size.0
        );
        return Err(Cause::new("ClaimTooSmall", message));
    }
    let access_modes = match claim.access_modes.as_slice() {
        [] => vec!["ReadWriteOnce".into()],
        modes => modes.to_vec(),
    };
    Ok(PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(claim.claim_name.clone()),
            ..Default::default()
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(access_modes),
            storage_class_name: claim.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                limits: None,
                requests: Some([("storage".into(), size)].into()),
            }),
            ..Default::default()
        }),
        status: None,
    })
}
