use std::sync::Arc;

use fastrand::Rng;
use object_store::{ObjectStoreExt, memory::InMemory, path::Path};
use pgthaw_repository::{CHUNK_BYTES, PAGE_BYTES, Repository, Store};

use crate::model::{Files, back_up, change, filled, path, restore};

async fn repository() -> (Repository, Arc<InMemory>) {
    let objects = Arc::new(InMemory::new());
    let store = Store::over("memory".to_owned(), objects.clone());
    (Repository::open_or_create(store).await.unwrap().0, objects)
}

async fn objects_in(repository: &Repository, directory: &str) -> Vec<Path> {
    repository
        .store()
        .list(directory)
        .await
        .unwrap()
        .into_iter()
        .map(|entry| entry.name.into())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_link_of_a_random_chain_restores_exactly() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let (repository, _) = repository().await;
        let (mut files, mut links) = (Files::new(), Vec::new());
        for _ in 0..8 {
            change(&mut files, &mut random);
            let parent = links.last().map(|(stored, _)| stored);
            let (stored, _) = back_up(&repository, &files, parent, &mut random)
                .await
                .unwrap();
            links.push((stored, files.clone()));
        }
        for (link, (stored, files)) in links.iter().enumerate() {
            assert!(
                restore(&repository, stored).await.unwrap() == *files,
                "seed {seed}, link {link}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_increment_stores_only_what_changed_whatever_the_order_of_the_files() {
    let mut random = Rng::with_seed(1);
    let (repository, _) = repository().await;
    let mut files: Files = (0..5_000)
        .map(|name| (path(name), filled(100, &mut random)))
        .collect();
    files.insert(path("large"), filled(10 * CHUNK_BYTES, &mut random));
    let (full, _) = back_up(&repository, &files, None, &mut random)
        .await
        .unwrap();
    let before = objects_in(&repository, "packs").await;

    files.get_mut(&path("large")).unwrap()[9 * CHUNK_BYTES + 5] ^= 1;
    let (increment, _) = back_up(&repository, &files, Some(&full), &mut random)
        .await
        .unwrap();

    let packs = repository.store().list("packs").await.unwrap();
    let added: u64 = packs
        .iter()
        .filter(|pack| !before.contains(&pack.name.as_str().into()))
        .map(|pack| pack.bytes)
        .sum();
    assert!((1..PAGE_BYTES as u64).contains(&added), "{added}");
    assert!(restore(&repository, &increment).await.unwrap() == files);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flipped_bit_is_named_or_harmless_and_never_a_wrong_result() {
    let mut random = Rng::with_seed(2);
    let (repository, objects) = repository().await;
    let files: Files = (0..4)
        .map(|name| (path(name), filled(name * 9 * PAGE_BYTES, &mut random)))
        .collect();
    let (stored, _) = back_up(&repository, &files, None, &mut random)
        .await
        .unwrap();

    for object in [
        objects_in(&repository, "packs").await,
        objects_in(&repository, "index").await,
    ]
    .concat()
    {
        let sound = objects.get(&object).await.unwrap().bytes().await.unwrap();
        let mut noticed = 0;
        for _ in 0..40 {
            let mut bytes = sound.to_vec();
            bytes[random.usize(..sound.len())] ^= 1 << random.u8(..8);
            objects.put(&object, bytes.into()).await.unwrap();
            match restore(&repository, &stored).await {
                Ok(restored) => assert!(restored == files),
                Err(error) => {
                    assert!(error.to_string().contains(object.as_ref()), "{error}");
                    noticed += 1;
                }
            }
        }
        assert!(noticed > 0, "{object}");
        objects.put(&object, sound.into()).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pack_in_the_place_of_another_is_noticed() {
    let mut random = Rng::with_seed(3);
    let (repository, objects) = repository().await;
    let files = Files::from([(path(1), filled(PAGE_BYTES, &mut random))]);
    back_up(&repository, &files, None, &mut random)
        .await
        .unwrap();
    let (second, _) = back_up(&repository, &files, None, &mut random)
        .await
        .unwrap();
    let packs = objects_in(&repository, "packs").await;
    objects.copy(&packs[0], &packs[1]).await.unwrap();
    assert_eq!(
        restore(&repository, &second).await.unwrap_err().reason(),
        "ObjectDamaged"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_increment_does_not_build_on_a_missing_pack() {
    let mut random = Rng::with_seed(4);
    let (repository, objects) = repository().await;
    let files = Files::from([(path(1), filled(CHUNK_BYTES, &mut random))]);
    let (full, _) = back_up(&repository, &files, None, &mut random)
        .await
        .unwrap();
    objects
        .delete(&objects_in(&repository, "packs").await[0])
        .await
        .unwrap();
    assert_eq!(
        restore(&repository, &full).await.unwrap_err().reason(),
        "ObjectMissing"
    );

    let (increment, _) = back_up(&repository, &files, Some(&full), &mut random)
        .await
        .unwrap();
    assert!(restore(&repository, &increment).await.unwrap() == files);
}
