use std::sync::Arc;

use object_store::{ObjectStoreExt, memory::InMemory, path::Path};
use pgthaw_postgres::{History, Lsn, SystemId, Timeline};
use pgthaw_repository::{
    BlobRef, Cluster, Error, FileSetRef, Manifest, Passphrase, Repository, Store, Totals,
};

fn store(objects: &Arc<InMemory>) -> Store {
    Store::over("memory".to_owned(), objects.clone())
}

fn manifest(id: &str) -> Manifest {
    let files = FileSetRef {
        root: BlobRef {
            object: crate::packs(1)[0],
            offset: 0,
            len: 0,
        },
        totals: Totals::default(),
    };
    Manifest {
        id: id.parse().unwrap(),
        parent: None,
        request_id: None,
        started_at: jiff::Timestamp::UNIX_EPOCH,
        finished_at: jiff::Timestamp::UNIX_EPOCH,
        cluster: Cluster {
            system_id: SystemId(u64::MAX),
            major: 17,
            block_size: 8192,
            wal_segment_size: (16_u64 << 20).try_into().unwrap(),
        },
        from_standby: false,
        start_timeline: Timeline(1),
        history: History::parse(Timeline(1), b"").unwrap(),
        start_lsn: Lsn(1),
        end_lsn: Lsn(2),
        wal_end: Lsn(2),
        tablespaces: Vec::new(),
        checksum_failures: Vec::new(),
        data: files,
        wal: files,
        hot_set: None,
        hot_set_advice: None,
        stored_bytes: 0,
        pinned: false,
        broken: false,
        merged: false,
    }
}

async fn publish(store: Store, id: String) {
    let (repository, _) = Repository::open_or_create(store).await.unwrap();
    let change = repository.update(|catalog| {
        catalog.backups.push(manifest(&id));
        Ok::<_, Error>(())
    });
    change.await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn writers_that_race_lose_nothing() {
    let objects = Arc::new(InMemory::new());
    let writers: tokio::task::JoinSet<_> = (0..24)
        .map(|writer| publish(store(&objects), writer.to_string()))
        .collect();
    writers.join_all().await;

    let (_, catalog) = Repository::open(store(&objects)).await.unwrap();
    let mut ids: Vec<u32> = catalog
        .backups
        .iter()
        .map(|backup| backup.id.to_string().parse().unwrap())
        .collect();
    ids.sort_unstable();
    assert_eq!(ids, (0..24).collect::<Vec<_>>());
}

#[tokio::test]
async fn any_flipped_bit_in_the_newest_version_is_noticed_and_spares_earlier_backups() {
    let objects = Arc::new(InMemory::new());
    publish(store(&objects), "first".to_owned()).await;
    publish(store(&objects), "second".to_owned()).await;
    let newest = Path::from("catalog/000000000003");
    let sound = objects.get(&newest).await.unwrap().bytes().await.unwrap();

    for position in 0..sound.len() {
        let mut bytes = sound.to_vec();
        bytes[position] ^= 1;
        objects.put(&newest, bytes.into()).await.unwrap();
        assert!(
            matches!(
                Repository::open(store(&objects)).await,
                Err(Error::CatalogDamaged { .. })
            ),
            "byte {position}"
        );
        let (_, earlier) = Repository::open_despite_damage(store(&objects))
            .await
            .unwrap();
        assert_eq!(earlier.choose(None).unwrap().id.to_string(), "first");
    }
}

#[tokio::test]
async fn a_repository_that_lost_its_catalog_is_not_taken_for_an_absent_one() {
    let objects = Arc::new(InMemory::new());
    assert!(matches!(
        Repository::open(store(&objects)).await,
        Err(Error::NotFound { .. })
    ));
    Repository::open_or_create(store(&objects)).await.unwrap();
    objects
        .delete(&Path::from("catalog/000000000001"))
        .await
        .unwrap();
    assert!(matches!(
        Repository::open_or_create(store(&objects)).await,
        Err(Error::Missing { .. })
    ));
}

#[tokio::test]
async fn a_later_format_is_refused() {
    let objects = Arc::new(InMemory::new());
    objects
        .put(
            &Path::from("catalog/000000000001"),
            "{\"format\":2}\n...".into(),
        )
        .await
        .unwrap();
    assert!(matches!(
        Repository::open(store(&objects)).await,
        Err(Error::NewerFormat { found: 2, .. })
    ));
}

#[tokio::test]
async fn damage_to_the_wrapped_key_is_not_taken_for_a_wrong_passphrase() {
    let objects = Arc::new(InMemory::new());
    let with = |text| store(&objects).with_passphrase(Some(Passphrase::new(text).unwrap()));
    publish(with("right"), "first".to_owned()).await;
    let opened = Repository::open(with("wrong")).await;
    assert!(matches!(opened, Err(Error::WrongPassphrase)));

    let newest = Path::from("catalog/000000000002");
    let sound = objects.get(&newest).await.unwrap().bytes().await.unwrap();
    for (field, offset) in [("\"key\"", 1), ("\"sealed\"", 20)] {
        let mut bytes = sound.to_vec();
        bytes[String::from_utf8_lossy(&sound).find(field).unwrap() + offset] ^= 1;
        objects.put(&newest, bytes.into()).await.unwrap();
        let opened = Repository::open(with("right")).await;
        assert!(
            matches!(opened, Err(Error::CatalogDamaged { .. })),
            "{field}"
        );
    }
}
