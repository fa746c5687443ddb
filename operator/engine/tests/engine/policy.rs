//! Which backups a policy keeps.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use pgthaw_engine::expire::Policy;
use pgthaw_postgres::SystemId;
use pgthaw_repository::{BlobRef, FileSetRef, Manifest, ObjectId};
use pgthaw_testkit::for_seeds;

use crate::model::manifest;

fn backup(finished_at: &str) -> Manifest {
    let object = ObjectId::from_name(&format!("index/{:032}/{:08}", 0, 0)).unwrap();
    let root = BlobRef {
        object,
        offset: 0,
        len: 0,
    };
    manifest(
        finished_at,
        finished_at,
        FileSetRef {
            root,
            totals: Default::default(),
        },
    )
}

fn kept(policy: &Policy, backups: &[Manifest], now: Timestamp) -> Vec<usize> {
    let verdicts = policy.judge(backups, now).into_iter().enumerate();
    verdicts
        .filter(|(_, it)| !it.kept_by.is_empty())
        .map(|(position, _)| position)
        .collect()
}

#[test]
fn a_sound_backup_does_not_push_out_the_broken_ones_that_a_tier_keeps() {
    let days = [
        "2026-10-31",
        "2026-11-29",
        "2026-11-30",
        "2026-12-31",
        "2027-01-04",
    ];
    let mut backups = days.map(|day| backup(&format!("{day}T10:00:00Z")));
    backups[..4].iter_mut().for_each(|it| it.broken = true);
    let policy = Policy {
        monthly: Some(3),
        ..Policy::default()
    };
    assert_eq!(kept(&policy, &backups, backups[4].finished_at), [2, 3, 4]);
}

#[test]
fn each_tier_keeps_the_last_of_its_periods() {
    let backups = [
        "2026-11-30T23:00:00Z",
        "2026-12-27T10:00:00Z",
        "2026-12-31T10:00:00Z",
        "2027-01-03T10:00:00Z",
        "2027-01-04T09:00:00Z",
        "2027-01-04T10:00:00Z",
        "2027-01-04T10:30:00Z",
    ]
    .map(backup);
    let none = Policy::default;
    for (policy, expected) in [
        (none(), &[0, 1, 2, 3, 4, 5, 6][..]),
        (
            Policy {
                last: Some(2),
                ..none()
            },
            &[5, 6],
        ),
        (
            Policy {
                hourly: Some(2),
                ..none()
            },
            &[4, 6],
        ),
        (
            Policy {
                daily: Some(3),
                ..none()
            },
            &[2, 3, 6],
        ),
        // The last day of 2026 is in the same week as the third of 2027.
        (
            Policy {
                weekly: Some(3),
                ..none()
            },
            &[1, 3, 6],
        ),
        (
            Policy {
                monthly: Some(9),
                ..none()
            },
            &[0, 2, 6],
        ),
        (
            Policy {
                within: Some(Duration::from_secs(2 * 86400)),
                ..none()
            },
            &[3, 4, 5, 6],
        ),
    ] {
        assert_eq!(
            kept(&policy, &backups, "2027-01-05T00:00:00Z".parse().unwrap()),
            expected,
            "{policy:?}"
        );
    }
}

#[test]
fn no_policy_removes_a_pinned_backup_or_the_newest_restorable_one_of_a_cluster() {
    for_seeds(300, |random| {
        let mut time = Timestamp::UNIX_EPOCH;
        let backups = Vec::from_iter((0..20).map(|_| {
            time += SignedDuration::from_hours(random.i64(1..200));
            let mut backup = backup(&time.to_string());
            backup.cluster.system_id = SystemId(random.u64(..3));
            (backup.pinned, backup.broken) = (random.u8(..10) == 0, random.bool());
            backup
        }));
        let mut count = || random.bool().then(|| random.usize(..3));
        let within = Some(Duration::from_secs(3600));
        let policy = Policy {
            last: count(),
            within,
            hourly: count(),
            daily: count(),
            weekly: count(),
            monthly: count(),
        };
        let now = time + SignedDuration::from_hours(10_000);
        let stay = kept(&policy, &backups, now);
        for (position, backup) in backups.iter().enumerate() {
            let is_superseded = backups[position + 1..]
                .iter()
                .any(|it| it.cluster == backup.cluster && !it.broken);
            assert!(
                stay.contains(&position) || !(backup.pinned || !backup.broken && !is_superseded)
            );
        }
        let restorable = stay
            .iter()
            .filter(|position| !backups[**position].broken)
            .count();
        assert!(
            restorable
                >= policy
                    .last
                    .unwrap_or(0)
                    .min(backups.iter().filter(|it| !it.broken).count())
        );
    });
}
