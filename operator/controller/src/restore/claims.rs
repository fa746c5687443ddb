//! The claims that a Restore fills, and the size of those it has to create.

use bytesize::ByteSize;
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use pgthaw_api::{Cause, Claim, PlannedTablespace, RestorePlan, RestoreSpec};

use crate::job::bytes;

pub(super) fn all(spec: &RestoreSpec) -> impl Iterator<Item = &Claim> {
    let tablespaces = spec.tablespaces.iter().map(|tablespace| &tablespace.linked);
    spec.target.iter().chain(
        spec.wal
            .iter()
            .chain(tablespaces)
            .map(|linked| &linked.claim),
    )
}

pub(super) fn target_name(spec: &RestoreSpec) -> &str {
    spec.target.as_ref().map_or("", |target| &target.claim_name)
}

/// A volume for all of a backup.
pub(crate) fn for_all_of(
    plan: &RestorePlan,
    claim: &Claim,
) -> Result<PersistentVolumeClaim, Cause> {
    build(
        claim,
        Need {
            bytes: plan.required_bytes,
            files: plan.files,
            holds_wal: true,
        },
    )
}

pub(super) fn mounted_by(pod: &Pod) -> impl Iterator<Item = String> {
    let volumes = pod
        .spec
        .iter()
        .flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|volume| match &volume.ephemeral {
        Some(_) => Some(format!("{}-{}", pod.name_any(), volume.name)),
        None => Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone()),
    })
}

/// Twice the default `max_wal_size`, which is not a hard limit.
const WAL_ROOM: u64 = 2 * bytesize::GIB;
/// By default ext4 makes one inode for each 16 KiB.
const BYTES_PER_INODE: u64 = 16 * bytesize::KIB;

#[derive(Clone, Copy)]
pub(super) struct Need {
    /// What the restore will put on the claim.
    bytes: i64,
    /// At most this many files.
    files: i64,
    holds_wal: bool,
}

impl Need {
    fn default_size(self) -> Quantity {
        let unsigned = |count| u64::try_from(count).unwrap_or(0);
        let bytes = unsigned(self.bytes).max(unsigned(self.files) * BYTES_PER_INODE);
        // The quarter is for the file system's own needs, and for the server to start growing.
        let size = bytes + bytes / 4 + if self.holds_wal { WAL_ROOM } else { 0 };
        Quantity(format!("{}Gi", size.div_ceil(bytesize::GIB).max(1)))
    }
}

/// Each claim, with what it must hold.
pub(super) fn needs<'a>(
    spec: &'a RestoreSpec,
    plan: &RestorePlan,
) -> Result<Vec<(&'a Claim, Need)>, Cause> {
    let need = |bytes, files, holds_wal| Need {
        bytes,
        files,
        holds_wal,
    };
    let wal = spec.wal.iter();
    let mut needs = Vec::from_iter(wal.map(|wal| (&wal.claim, need(plan.wal_bytes, 0, true))));
    for wanted in &spec.tablespaces {
        let bytes = tablespace(plan, &wanted.source)?.size_bytes;
        needs.push((&wanted.linked.claim, need(bytes, plan.files, false)));
    }
    let rest = plan.required_bytes - needs.iter().map(|(_, need)| need.bytes).sum::<i64>();
    let target = spec
        .target
        .iter()
        .map(|claim| (claim, need(rest, plan.files, spec.wal.is_none())));
    Ok(target.chain(needs).collect())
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
        let known = Vec::from_iter(known).join(", ");
        let message = format!(
            "backup {} has no tablespace {source}; it has {}",
            plan.backup,
            if known.is_empty() { "none" } else { &known }
        );
        Cause::new("TablespaceNotFound", message)
    })
}

/// A new claim with room for `need`. It has no owner: pruning a Restore must not delete
/// the database.
pub(super) fn build(claim: &Claim, need: Need) -> Result<PersistentVolumeClaim, Cause> {
    let need_bytes = u64::try_from(need.bytes).unwrap_or(0);
    let size = claim.size.clone().unwrap_or_else(|| need.default_size());
    if size
        .0
        .parse()
        .is_ok_and(|size: ByteSize| size.as_u64() < need_bytes)
    {
        let message = format!(
            "claim {} needs {}, but its size is {}; raise the size or leave it out",
            claim.claim_name,
            bytes(need.bytes),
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
