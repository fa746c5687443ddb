//! The generated files match the types, and the examples match the schema.
//!
//! `UPDATE_EXPECT=1 cargo test --workspace --test api` refreshes the generated files.

mod reference;

use std::path::{Path, PathBuf};

use expect_test::expect_file;
use pgthaw_api::{Backup, BackupStatus, Repository, RepositoryStatus, Restore, RestoreStatus};
use pgthaw_api::{crd_yaml, crds};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

#[test]
fn committed_definitions_match_the_types() {
    for directory in ["crds", "charts/pgthaw/generated"].map(project) {
        for crd in crds() {
            let file = directory.join(format!("{}.yaml", crd.spec.names.plural));
            expect_file![file].assert_eq(&crd_yaml(&crd).unwrap());
        }
        assert_eq!(directory.read_dir().unwrap().count(), crds().len());
    }
}

#[test]
fn committed_reference_matches_the_types() {
    expect_file![project("docs/api.md")].assert_eq(&reference::render(&crds()));
}

#[test]
fn a_new_resource_has_a_status_that_no_generation_matches() {
    let unseen = json!({"observedGeneration": -1});
    for crd in crds() {
        assert_eq!(
            reference::schema(&crd)["properties"]["status"]["default"],
            unseen
        );
    }
    assert_eq!(through::<RepositoryStatus>(&unseen), unseen);
    assert_eq!(through::<BackupStatus>(&unseen), unseen);
    assert_eq!(through::<RestoreStatus>(&unseen), unseen);
}

#[test]
fn examples_use_only_fields_that_exist() {
    let mut checked = 0;
    for file in project("examples").read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for written in serde_saphyr::from_multiple::<Value>(&text).unwrap() {
            let understood = match written["kind"].as_str().unwrap() {
                "Repository" => through::<Repository>(&written),
                "Backup" => through::<Backup>(&written),
                "Restore" => through::<Restore>(&written),
                _ => continue,
            };
            assert!(
                contains(&understood, &written),
                "{written} became {understood}"
            );
            checked += 1;
        }
    }
    assert!(checked >= 3);
}

fn through<T: Serialize + DeserializeOwned>(value: &Value) -> Value {
    serde_json::to_value(T::deserialize(value).unwrap()).unwrap()
}

fn contains(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(fields) => fields
            .iter()
            .all(|(name, field)| contains(&whole[name], field)),
        None => whole == part,
    }
}
