//! How a Restore that was deleted and applied again recognises its own work.
//!
//! The volume remembers the request id, and has the last word. The claim carries a copy of the
//! result, for when a server holds the volume, and to find the directory without a new plan.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use pgthaw_api::{Restore, RestoreResult};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::claims;
use crate::Change;
use crate::owner::digest;

const KEY: &str = "pgthaw.dev/restored";

/// Names what was asked for, not the object that asks: no UID, and no setting of the Job or of
/// new claims. Volumes keep it, so what goes into it must not change between versions.
pub(super) fn request_id(restore: &Restore) -> String {
    let spec = &restore.spec;
    let claims: Vec<_> = claims::all(spec).map(|claim| &claim.claim_name).collect();
    let what = (&spec.repository, &spec.backup, &spec.backup_id);
    let standby = spec.standby.as_ref().map(|standby| &standby.secret_name);
    let links = super::jobs::links(spec);
    let links: Vec<_> = links.iter().map(|link| &link.value).collect();
    let place = (claims, &spec.path, links, spec.user);
    let request = (restore.name_any(), what, place, standby);
    let id = spec
        .overwrite
        .as_ref()
        .map_or_else(|| digest(&request), |token| digest(&(&request, token)));
    let targets = super::jobs::targets(spec).chain(spec.latest.then_some(("latest", "")));
    targets.fold(id, |id, target| digest(&(id, target)))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Receipt {
    request_id: String,
    /// A claim made from a copy of this one's manifest has the annotation, but not the data.
    claim_uid: Option<String>,
    pub path: String,
    pub result: RestoreResult,
}

impl Receipt {
    pub fn read(restore: &Restore, claim: &PersistentVolumeClaim) -> Option<Self> {
        let receipt: Self = serde_json::from_str(claim.annotations().get(KEY)?).ok()?;
        let ours = receipt.request_id == request_id(restore) && receipt.claim_uid == claim.uid();
        ours.then_some(receipt)
    }

    pub fn write(
        restore: &Restore,
        claim: &PersistentVolumeClaim,
        path: &str,
        result: &RestoreResult,
    ) -> Change {
        let receipt = Self {
            request_id: request_id(restore),
            claim_uid: claim.uid(),
            path: path.into(),
            result: result.clone(),
        };
        let notes = json!({KEY: json!(receipt).to_string()});
        Change::patch(claim, json!({"metadata": {"annotations": notes}}))
    }
}
