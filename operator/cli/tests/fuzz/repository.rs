//! Repositories that someone who can write to the store has tampered with.

use std::fs;

use fastrand::Rng;
use pgthaw_testkit::{Outcome, mutate};
use serde_json::{Value, json};

use crate::{forge::Forgery, fuzz};

/// Restores into a directory beside the repository, and requires that nothing else appears.
fn restore(forgery: &Forgery, arguments: &str) -> Outcome {
    let restore = forgery.command(&format!("restore {arguments} --to"));
    let outcome = restore.arg(forgery.scratch.join("data")).run();
    for entry in fs::read_dir(forgery.scratch.path()).unwrap() {
        let name = entry.unwrap().file_name();
        assert!(name == "data" || name == "repository", "it wrote {name:?}");
    }
    outcome
}

/// Whether a restore and another command both succeed. Each must end in order.
fn is_usable(forgery: &Forgery, random: &mut Rng) -> bool {
    let target = random.choice(["", "--name before-the-last"]).unwrap();
    let others = ["list", "verify", "merge", "expire --keep-last 1 --grace 0s"];
    let other = random.choice(others).unwrap();
    let outcomes = [restore(forgery, target), forgery.command(other).run()];
    for outcome in &outcomes {
        assert!(matches!(outcome.code, Some(0 | 1 | 3)), "{outcome}");
        outcome.never_says("panicked");
    }
    outcomes.iter().all(|outcome| outcome.code == Some(0))
}

fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values_mut().for_each(|item| leaves(item, found)),
        leaf => found.push(leaf),
    }
}

#[test]
fn catalogs() {
    fuzz(60, |random| {
        let forgery = Forgery::new();
        forgery.catalog(|catalog| {
            let mut all = Vec::new();
            leaves(catalog, &mut all);
            for leaf in random.choose_multiple(all, 3) {
                let choices = match &*leaf {
                    Value::Bool(flag) => json!([!flag]),
                    Value::Number(_) => json!([0, 1, u32::MAX, u64::MAX]),
                    Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => {
                        json!([jiff::Timestamp::MIN, jiff::Timestamp::MAX])
                    }
                    Value::String(text) if text.parse::<pgthaw_postgres::Lsn>().is_ok() => {
                        json!(["0/0", "0/1", "7000000/0", "FFFFFFFF/FFFFFFFF"])
                    }
                    same => json!([same, same, "", "../escaped"]),
                };
                *leaf = random.choice(choices.as_array().unwrap()).unwrap().clone();
            }
        });
        is_usable(&forgery, random)
    });
}

#[test]
fn indexes_and_pieces_of_wal() {
    fuzz(80, |random| {
        let forgery = Forgery::new();
        let set = random.choice(["data", "data", "wal"]).unwrap();
        match random.u8(..3) {
            0 => forgery.root(set, |plain| mutate(random, plain)),
            1 => forgery.block(set, |plain| mutate(random, plain)),
            _ => forgery.piece(random.usize(..), |plain| mutate(random, plain)),
        }
        is_usable(&forgery, random)
    });
}

#[test]
fn a_path_that_leads_out_of_the_target_is_refused() {
    let rename = |old: &'static str, new: &'static str| {
        move |plain: &mut Vec<u8>| {
            let at = plain.windows(old.len()).position(|it| it == old.as_bytes());
            plain[at.unwrap()..][..old.len()].copy_from_slice(new.as_bytes());
        }
    };
    // The first shows that the forging itself is sound.
    for (name, code) in [("pg_harmless", 0), ("../escaping", 3), ("a/../../esc", 3)] {
        let (file, directory) = (Forgery::new(), Forgery::new());
        file.block("data", rename("pg_hba.conf", name));
        directory.root("data", rename("pg_twophase", name));
        for forgery in [file, directory] {
            restore(&forgery, "").expect_code(code);
            assert_eq!(forgery.scratch.join("data").join(name).exists(), code == 0);
        }
    }
}
