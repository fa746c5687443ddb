//! `verify` names what is damaged, and the next backup does not build on it.

use std::fs;

use pgthaw_testkit::{files_under, size_of_files};
use serde_json::json;

use crate::damage::flip_bit;
use crate::support::{PERMANENT, Site, number, text};

#[test]
fn shared_bytes_are_read_once() {
    let site = Site::new();
    for _ in 0..4 {
        site.next_day(100);
    }
    let (read, stored) = (
        number(&site.command("verify").json(), "readBytes"),
        size_of_files(site.repository().join("packs")),
    );
    assert!(
        (stored * 99 / 100..stored * 105 / 100).contains(&read),
        "{read} of {stored}"
    );
    assert_eq!(site.command("verify --quick").json()["readBytes"], 0);
}

#[test]
fn a_flipped_bit_is_traced_to_the_backups_that_need_it_and_is_not_built_on() {
    let site = Site::new();
    site.source.sql("VACUUM FREEZE");
    let (first, second) = (site.take(), site.take());
    let packs = files_under(site.repository().join("packs"));
    let pack = packs
        .iter()
        .max_by_key(|pack| pack.metadata().unwrap().len())
        .unwrap();
    let apart = site.backup().arg("--full").json();
    site.command(&format!(
        "expire --backup {}",
        apart["id"].as_str().unwrap()
    ))
    .succeeds();
    flip_bit(pack, 500_000);
    site.command("verify --quick").succeeds();

    let name = text(pack.strip_prefix(site.repository()).unwrap());
    let outcome = site
        .command("verify --output json")
        .run()
        .expect_code(PERMANENT);
    let damaged = &outcome.says(name).json()["damaged"];
    assert_eq!(
        (damaged.as_array().unwrap().len(), &damaged[0]["object"]),
        (1, &json!(name))
    );
    let mut affected = [first.id(), second.id()];
    affected.sort_unstable();
    assert_eq!(damaged[0]["backups"], json!(affected));
    assert_eq!(site.list()[1]["damaged"], true);

    let mended = site.take();
    assert_eq!(mended.result["kind"], "incremental");
    site.assert_restores(&mended);
    site.command(&format!("verify --backup {}", mended.id()))
        .succeeds();

    flip_bit(pack, 500_000);
    site.command("verify").succeeds();
    assert!(site.list().iter().all(|backup| backup["damaged"] == false));
}

#[test]
fn each_missing_or_shortened_object_is_named_by_either_mode() {
    let site = Site::new();
    site.take();
    site.next_day(10);
    for object in ["packs", "index"]
        .iter()
        .flat_map(|folder| files_under(site.repository().join(folder)))
    {
        let (intact, name) = (
            fs::read(&object).unwrap(),
            text(object.strip_prefix(site.repository()).unwrap()),
        );
        fs::write(&object, &intact[..intact.len() - 1]).unwrap();
        assert!(
            site.command("verify --quick")
                .run()
                .expect_code(PERMANENT)
                .stdout
                .contains(name)
        );
        fs::remove_file(&object).unwrap();
        let said = site.command("verify").run().expect_code(PERMANENT).stdout;
        assert!(
            said.contains(&format!("{name}: it is missing; it affects 20")),
            "{said}"
        );
        fs::write(&object, intact).unwrap();
    }
}

#[test]
fn damage_found_in_one_backup_keeps_expiry_from_trusting_those_that_share_it() {
    let site = Site::new();
    let clear = site.take();
    let before = files_under(site.repository().join("packs"));
    let full = site.backup().arg("--full").json();
    let mut packs = files_under(site.repository().join("packs"));
    packs.retain(|pack| !before.contains(pack));
    site.take();
    let pack = packs.iter().max_by_key(|it| it.metadata().unwrap().len());
    flip_bit(pack.unwrap(), 500_000);
    site.command(&format!("verify --backup {}", full["id"].as_str().unwrap()))
        .run()
        .expect_code(PERMANENT);

    site.command("expire --keep-last 1 --grace 0s").succeeds();
    site.assert_restores(&clear);
}
