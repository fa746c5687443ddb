//! Backups, merges and expiries in any order, against a map of what each backup must hold.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use fastrand::Rng;
use object_store::{ObjectStore, memory::InMemory};
use pgthaw_engine::{
    Progress, Result, backup,
    expire::{self, Expired, Policy},
    merge,
};
use pgthaw_repository::{BackupId, Generation, Manifest, PAGE_BYTES, Repository, Store};

use crate::faulty::{Fault, Faulty};
use crate::model::{Files, back_up, churn, filled, manifest, path, resources, restore};

fn store(objects: Arc<dyn ObjectStore>) -> Store {
    Store::over("memory".to_owned(), objects)
}

async fn created() -> (Arc<InMemory>, Repository) {
    let objects = Arc::new(InMemory::new());
    let (repository, _) = Repository::open_or_create(store(objects.clone()))
        .await
        .unwrap();
    (objects, repository)
}

fn some_files(pages: usize, random: &mut Rng) -> Files {
    (0..3)
        .map(|name| (path(name), filled(name * pages * PAGE_BYTES + 100, random)))
        .collect()
}

/// All of a backup but its commit.
async fn stage(repository: &Repository, id: &str, files: &Files) -> Result<(Generation, Manifest)> {
    let (catalog, mut random) = (repository.catalog().await?, Rng::with_seed(0));
    let parent = catalog.backups.last();
    let (data, _) = back_up(repository, files, parent.map(|it| &it.data), &mut random).await?;
    let (wal, _) = back_up(repository, &Files::new(), None, &mut random).await?;
    let made = manifest(id, &jiff::Timestamp::now().to_string(), data);
    Ok((
        catalog.ledger.generation,
        Manifest {
            parent: parent.map(|it| it.id.clone()),
            wal,
            ..made
        },
    ))
}

async fn take(repository: &Repository, id: &str, files: &Files) -> Result<()> {
    let (began, manifest) = stage(repository, id, files).await?;
    backup::publish(repository, began, &manifest, None)
        .await
        .map(drop)
}

async fn expire(
    repository: &Repository,
    last: usize,
    remove: Option<BackupId>,
    grace_seconds: u64,
) -> Result<Expired> {
    let options = expire::Options {
        policy: Policy {
            last: Some(last),
            ..Default::default()
        },
        keep_wal: None,
        remove: Vec::from_iter(remove),
        grace: Duration::from_secs(grace_seconds),
        merge_below: 0.0,
        dry_run: false,
        resources: resources(),
    };
    expire::run(
        repository,
        repository.catalog().await?,
        &options,
        &Progress::default(),
    )
    .await
}

#[derive(Debug)]
enum Step {
    Backup(String),
    Merge(BackupId),
    Expire {
        last: usize,
        remove: Option<BackupId>,
        grace_seconds: u64,
    },
    Restore(BackupId),
}

impl Step {
    async fn run(
        &self,
        objects: Arc<dyn ObjectStore>,
        model: &BTreeMap<String, Files>,
    ) -> Result<()> {
        let (repository, catalog) = Repository::open(store(objects)).await?;
        match self {
            Self::Backup(id) => take(&repository, id, &model[id]).await,
            Self::Merge(id) => merge::run(
                &repository,
                &catalog,
                catalog.get(id)?,
                resources(),
                &Progress::default(),
            )
            .await
            .map(drop),
            Self::Expire {
                last,
                remove,
                grace_seconds,
            } => expire(&repository, *last, remove.clone(), *grace_seconds)
                .await
                .map(drop),
            Self::Restore(id) => {
                assert!(
                    restore(&repository, &catalog.get(id)?.data).await? == model[&id.to_string()]
                );
                Ok(())
            }
        }
    }
}

/// Returns the ids.
async fn assert_all_restore(
    objects: &Arc<InMemory>,
    model: &BTreeMap<String, Files>,
    context: &str,
) -> Vec<BackupId> {
    let (repository, catalog) = Repository::open(store(objects.clone()))
        .await
        .expect(context);
    for backup in &catalog.backups {
        assert!(
            restore(&repository, &backup.data).await.expect(context)
                == model[&backup.id.to_string()],
            "{context}"
        );
    }
    catalog
        .backups
        .into_iter()
        .map(|backup| backup.id)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_listed_backup_restores_whichever_operation_fails_and_a_rerun_completes() {
    let mut faults = 0;
    for seed in 0..2 {
        let mut random = Rng::with_seed(seed);
        let (mut objects, mut model, mut listed) =
            (created().await.0, BTreeMap::new(), Vec::<BackupId>::new());
        let mut files = some_files(12, &mut random);
        for number in 0..16 {
            let any = random.choice(&listed).cloned();
            let step = match (random.u8(..10), any) {
                (0 | 1, Some(id)) => Step::Merge(id),
                (2, Some(id)) => Step::Restore(id),
                (3..6, Some(id)) if listed.len() > 1 => Step::Expire {
                    last: random.usize(1..4),
                    remove: random.bool().then_some(id),
                    grace_seconds: random.u64(..4) / 3 * 3600,
                },
                _ => {
                    churn(&mut files, 3, &mut random);
                    model.insert(format!("b{number}"), files.clone());
                    Step::Backup(format!("b{number}"))
                }
            };
            let clean = Arc::new(objects.fork());
            step.run(clean.clone(), &model).await.unwrap();
            listed = assert_all_restore(&clean, &model, &format!("seed {seed}, {step:?}")).await;
            let mut survivor = clean;
            for at in 0.. {
                let fault = Fault {
                    at,
                    lands: random.bool(),
                    lasts: random.bool(),
                };
                let context = format!("seed {seed}, step {number}, {step:?}, {fault:?}");
                let faulty = Faulty {
                    inner: Arc::new(objects.fork()),
                    fault,
                    operations: Arc::default(),
                };
                let outcome = step.run(Arc::new(faulty.clone()), &model).await;
                if faulty.operations.load(SeqCst) <= at {
                    outcome.expect(&context);
                    break;
                }
                faults += 1;
                assert_all_restore(&faulty.inner, &model, &context).await;
                step.run(faulty.inner.clone(), &model)
                    .await
                    .expect(&context);
                assert_eq!(
                    assert_all_restore(&faulty.inner, &model, &context).await,
                    listed,
                    "{context}"
                );
                // Later steps meet what the failures left behind.
                if random.usize(..=at) == 0 {
                    survivor = faulty.inner;
                }
            }
            objects = survivor;
        }
    }
    assert!(faults > 500, "{faults}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_outlives_an_expiry_within_the_grace_period_and_fails_after_it() {
    let mut random = Rng::with_seed(1);
    let (repository, mut files) = (created().await.1, some_files(20, &mut random));
    take(&repository, "first", &files).await.unwrap();
    churn(&mut files, 8, &mut random);
    let (began, slow) = stage(&repository, "slow", &files).await.unwrap();
    expire(&repository, 1, Some("first".parse().unwrap()), 3600)
        .await
        .unwrap();
    backup::publish(&repository, began, &slow, None)
        .await
        .unwrap();
    expire(&repository, 1, None, 0).await.unwrap();
    let kept = repository.catalog().await.unwrap().backups.remove(0);
    assert!(restore(&repository, &kept.data).await.unwrap() == files);

    let (began, stalled) = stage(&repository, "stalled", &files).await.unwrap();
    let objects = repository.objects_of(began, &[stalled.data]).await.unwrap();
    expire(&repository, 1, None, 0).await.unwrap();
    let refusal = repository
        .update(|catalog| catalog.admit(began, &objects))
        .await
        .unwrap_err();
    assert_eq!(refusal.reason(), "GracePeriodExceeded");
    let refusal = backup::publish(&repository, began, &stalled, None)
        .await
        .unwrap_err();
    assert_eq!(refusal.reason(), "GracePeriodExceeded");
}

#[tokio::test(flavor = "multi_thread")]
async fn expiry_reclaims_superseded_pages_and_the_backups_that_stay_go_on_sharing() {
    let mut random = Rng::with_seed(2);
    let ((objects, repository), mut model) = (created().await, BTreeMap::new());
    let mut files: Files = (0..2)
        .map(|name| {
            (
                path(name),
                std::iter::repeat_with(|| random.u8(..))
                    .take(600 * PAGE_BYTES)
                    .collect(),
            )
        })
        .collect();
    let size: usize = files.values().map(Vec::len).sum();
    for number in 0..8 {
        for page in files
            .values_mut()
            .flat_map(|file| file.chunks_mut(PAGE_BYTES))
        {
            page[0] ^= u8::from(random.u8(..if number < 6 { 5 } else { 50 }) == 0);
        }
        model.insert(format!("b{number}"), files.clone());
        take(&repository, &format!("b{number}"), &files)
            .await
            .unwrap();
    }
    let expired = expire(&repository, 3, None, 0).await.unwrap();
    assert!(expired.stored_bytes < size as u64 * 11 / 10, "{expired:?}");
    assert_eq!(
        assert_all_restore(&objects, &model, "after expiry")
            .await
            .len(),
        3
    );
    assert_eq!(
        expire(&repository, 3, None, 0).await.unwrap().moved_bytes,
        0
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_that_stalls_while_the_catalog_is_pruned_does_not_lose_its_change() {
    let (_, repository) = created().await;
    let mut stalled = false;
    let change = repository.update(|catalog| {
        if !std::mem::replace(&mut stalled, true) {
            let meanwhile = async {
                for number in 0..20 {
                    repository
                        .update(|it| {
                            Ok::<_, pgthaw_repository::Error>(it.damaged.insert(number.to_string()))
                        })
                        .await?;
                }
                repository.prune_catalog().await
            };
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(meanwhile))?;
        }
        Ok::<_, pgthaw_repository::Error>(catalog.damaged.insert("mine".to_owned()))
    });
    change.await.unwrap();
    assert_eq!(repository.catalog().await.unwrap().damaged.len(), 21);
    assert!(repository.store().list("catalog").await.unwrap().len() <= 10);
}
