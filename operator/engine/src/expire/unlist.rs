//! Takes the backups and the reels that are to go out of a catalog.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pgthaw_repository::Catalog;

use super::{Options, Verdict, usage::Usage, wal};
use crate::{Error, Result, survey::Survey};

pub(super) fn unlist(
    catalog: &mut Catalog,
    health: &Usage,
    survey: &Survey,
    options: &Options,
    now: Timestamp,
) -> Result<Vec<Verdict>> {
    let (named, mut others): (Vec<_>, Vec<_>) = catalog
        .backups
        .iter()
        .cloned()
        .partition(|it| options.remove.contains(&it.id));
    if let Some(pinned) = named.iter().find(|backup| backup.pinned) {
        return Err(Error::Pinned {
            id: pinned.id.clone(),
        });
    }
    others
        .iter_mut()
        .for_each(|backup| backup.broken = health.is_broken(backup));
    let mut verdicts = options.policy.judge(&others, now);
    let mut clusters = BTreeSet::new();
    let anchors = wal::anchors(survey, &others, options.keep_wal, now);
    for (backup, verdict) in others.iter().zip(&mut verdicts).rev() {
        if anchors.contains(&backup.id) {
            verdict.kept_by.push("archived WAL follows it");
        }
        let is_safe = backup.is_restorable() && !health.is_doubtful(backup);
        if is_safe && clusters.insert(backup.cluster.system_id) && verdict.kept_by.is_empty() {
            verdict.kept_by.push("newest that is clear of damage");
        }
    }
    verdicts.extend(named.into_iter().map(|it| Verdict {
        id: it.id,
        finished_at: it.finished_at,
        kept_by: Vec::new(),
    }));
    verdicts.sort_by_key(|verdict| verdict.finished_at);
    let kept: BTreeSet<_> = verdicts
        .iter()
        .filter(|it| !it.kept_by.is_empty())
        .map(|it| &it.id)
        .collect();
    catalog.backups.retain(|backup| kept.contains(&backup.id));
    others.retain(|backup| kept.contains(&backup.id));
    let unneeded = wal::unneeded(survey, &others, options.keep_wal, now);
    catalog.reels.retain(|reel| !unneeded.contains(&reel.id));
    Ok(verdicts)
}
