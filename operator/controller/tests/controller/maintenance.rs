//! The expiry that follows Backups.

use std::sync::Arc;

use pgthaw_api::{Backup, Repository, RepositoryStatus};
use pgthaw_controller::{
    Decision,
    job::Jobs,
    repository::{self, Observed},
};
use serde_json::{Value, json};

use crate::support::*;

fn step(repository: &mut Repository, backups: &[Backup], jobs: Jobs) -> Decision<RepositoryStatus> {
    let seen = Observed {
        jobs,
        backups: backups.iter().cloned().map(Arc::new).collect(),
        ..Default::default()
    };
    let decision = repository::decide(repository, &seen, &image(), at(0));
    repository.status = Some(decision.status.clone());
    decision
}

/// The arguments of the Job that runs, if one does.
fn maintain(
    repository: &mut Repository,
    backups: &[Backup],
    end: Value,
) -> Option<(Vec<String>, String)> {
    step(repository, backups, Jobs::default());
    let job = step(repository, backups, Jobs::default()).actions.start?;
    assert_eq!(
        step(repository, backups, with_pods(&job, &[running()])).state,
        None
    );
    Some((
        args(&job),
        verdict(&step(repository, backups, with_pods(&job, &[end]))),
    ))
}

fn expired() -> Value {
    succeeded(
        json!({"kept": 1, "removed": 1, "deletedBytes": 0, "waitingBytes": 5, "storedBytes": 9}),
    )
}

#[test]
fn one_expiry_follows_each_successful_backup_and_a_failed_one_shows() {
    let mut repository = checked(json!({"retention": {"keepLast": 3, "grace": "1h"}}));
    assert_eq!(maintain(&mut repository, &[backup()], expired()), None);
    let (args, state) = maintain(
        &mut repository,
        &[taken("b1")],
        failed(3, "StoreAccessDenied"),
    )
    .unwrap();
    assert_eq!(
        args[args.len() - 3..],
        ["--keep-last=3", "--grace=1h", "--merge-below=80"]
    );
    assert_eq!(state, "Stalled: StoreAccessDenied");
    assert_eq!(maintain(&mut repository, &[taken("b1")], expired()), None);
    assert_eq!(
        maintain(&mut repository, &[taken("b2")], expired())
            .unwrap()
            .1,
        "Ready: Reachable"
    );
    assert_eq!(maintain(&mut repository, &[taken("b1")], expired()), None);
    assert_eq!(
        maintain(
            &mut checked(json!({"source": null})),
            &[taken("b1")],
            expired()
        ),
        None
    );
}

#[test]
fn only_a_backup_that_asks_for_it_takes_its_data_along() {
    let mut repository = checked(json!({}));
    let mut deleted = taken("b1");
    maintain(&mut repository, &[deleted.clone()], expired()).unwrap();
    deleted.metadata.deletion_timestamp = Some(parse(START.into()));
    assert_eq!(
        maintain(&mut repository, &[deleted.clone()], expired()),
        None
    );

    deleted.spec.remove_on_delete = true;
    let waits = |repository: &Repository| {
        decide_backup(&deleted, repository.clone(), Jobs::default())
            .actions
            .finalizer
    };
    assert!(waits(&repository));
    let (args, _) = maintain(&mut repository, &[deleted.clone()], expired()).unwrap();
    assert!(args.contains(&"--backup=b1".to_owned()));
    assert!(!waits(&repository));
}
