//! Damage at the source or in the repository is named, and never restored as if it were data.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use pgthaw_testkit::{Postgres, files_under, verify_backup};

use crate::support::{PERMANENT, Site, Taken, assert_cannot_start, assert_right, text, trade};

pub fn flip_bit(path: &Path, offset: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 4], offset).unwrap();
}

#[test]
fn a_page_that_fails_its_checksum_fails_the_backup_unless_kept_and_never_displaces_a_sound_one() {
    let mut site = Site::new();
    let sound = site.take();
    let file = site.source.relation_file("orders");
    let flip = |source: &mut Postgres| {
        source.stop();
        flip_bit(&file, 3 * 8192 + 5000);
        source.restart();
    };
    flip(&mut site.source);

    let name = text(file.strip_prefix(site.source.data_directory()).unwrap());
    site.backup()
        .run()
        .expect_code(PERMANENT)
        .says(name)
        .says("--keep-damaged");
    assert_eq!(site.ids(), [sound.id()]);

    let kept = site.backup().arg("--keep-damaged").json();
    assert_eq!(kept["damaged"], true);
    assert_eq!(site.list()[1]["damaged"], true);
    let salvaged = site.restored(kept["id"].as_str().unwrap());
    assert!(fs::read(salvaged.join(name)).unwrap() == fs::read(&file).unwrap());

    let target = site.scratch.join("default");
    assert_eq!(site.restore(&target).json()["backup"], sound.id());
    assert_right(&target, &sound.contents);

    flip(&mut site.source);
    let repaired = site.take();
    assert_eq!(repaired.result["parent"], sound.id());
    assert_eq!(repaired.result["damaged"], false);
}

/// Harms each object under `folder` in turn, in a chain of two.
fn each_harmed_object_is_named(folder: &str, harm: impl Fn(&Path)) {
    let site = Site::new();
    site.take();
    trade(&site.source);
    let newest = site.take();
    let (mut refusals, objects) = (0, files_under(site.repository().join(folder)));
    for (number, object) in objects.iter().enumerate() {
        let intact = fs::read(object).unwrap();
        harm(object);
        let target = site.scratch.join(number.to_string());
        let outcome = site.restore(&target).run();
        if outcome.code == Some(0) {
            // The harm lay in bytes that the newest backup does not need.
            assert_right(&target, &newest.contents);
        } else {
            let name = text(object.strip_prefix(site.repository()).unwrap());
            outcome.expect_code(PERMANENT).says(name);
            assert_cannot_start(&target);
            refusals += 1;
        }
        fs::write(object, intact).unwrap();
    }
    assert!(refusals > 0, "no harm to {objects:?} was noticed");
    verify_backup(site.restored(newest.id()));
}

fn middle(object: &Path) -> u64 {
    object.metadata().unwrap().len() / 2
}

fn remove(object: &Path) {
    fs::remove_file(object).unwrap();
}

fn flip_middle(object: &Path) {
    flip_bit(object, middle(object));
}

fn cut_short(object: &Path) {
    File::options()
        .write(true)
        .open(object)
        .unwrap()
        .set_len(middle(object))
        .unwrap();
}

#[test]
fn a_missing_pack_is_named() {
    each_harmed_object_is_named("packs", remove);
}

#[test]
fn a_flipped_bit_in_a_pack_is_named() {
    each_harmed_object_is_named("packs", flip_middle);
}

#[test]
fn a_shortened_pack_is_named() {
    each_harmed_object_is_named("packs", cut_short);
}

#[test]
fn a_missing_index_is_named() {
    each_harmed_object_is_named("index", remove);
}

#[test]
fn a_flipped_bit_in_an_index_is_named() {
    each_harmed_object_is_named("index", flip_middle);
}

#[test]
fn a_flipped_bit_in_the_catalog_is_named() {
    each_harmed_object_is_named("catalog", flip_middle);
}

#[test]
fn a_full_backup_needs_nothing_of_a_chain_that_has_lost_its_data() {
    let site = Site::new();
    site.take();
    for folder in ["packs", "index"] {
        files_under(site.repository().join(folder))
            .iter()
            .for_each(|object| remove(object));
    }
    let result = site.backup().arg("--full").json();
    site.assert_restores(&Taken {
        result,
        contents: site.source.contents(),
    });
}
