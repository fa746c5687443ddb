//! The CustomResourceDefinitions, with what the derive cannot express.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON, JSONSchemaProps,
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::{CustomResourceExt, ResourceExt};

use crate::{Backup, Repository, Restore};

/// Fields whose insides are Kubernetes' own types, and are documented there.
pub const KUBERNETES_FIELDS: [&str; 5] = [
    "affinity",
    "conditions",
    "imagePullSecrets",
    "resources",
    "tolerations",
];

/// The definitions of all of pgthaw's resources.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [Repository::crd(), Backup::crd(), Restore::crd()]
        .map(complete)
        .into()
}

/// A definition as a YAML document.
pub fn crd_yaml(crd: &CustomResourceDefinition) -> Result<String, serde_saphyr::ser::Error> {
    Ok(format!("---\n{}", serde_saphyr::to_string(crd)?))
}

fn complete(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    // Deleting a definition deletes its resources, so neither Helm nor Argo CD may do it.
    crd.annotations_mut().extend([
        ("helm.sh/resource-policy".into(), "keep".into()),
        (
            "argocd.argoproj.io/sync-options".into(),
            "Prune=false".into(),
        ),
    ]);
    for version in &mut crd.spec.versions {
        let columns = version.additional_printer_columns.get_or_insert_default();
        columns.extend(common_columns());
        let schema = version.schema.as_mut();
        let Some(root) = schema.and_then(|schema| schema.open_api_v3_schema.as_mut()) else {
            continue;
        };
        tidy_descriptions(root, true);
        // GitOps tools take a resource without a status for a healthy one.
        if let Some(status) = root.properties.get_or_insert_default().get_mut("status") {
            status.default = Some(JSON(serde_json::json!({"observedGeneration": -1})));
        }
    }
    crd
}

fn common_columns() -> [CustomResourceColumnDefinition; 4] {
    let column = |name: &str, type_: &str, json_path, priority| CustomResourceColumnDefinition {
        name: name.into(),
        type_: type_.into(),
        json_path,
        priority,
        ..Default::default()
    };
    let ready = |field| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    [
        column("Ready", "string", ready("status"), None),
        column("Reason", "string", ready("reason"), None),
        column("Message", "string", ready("message"), Some(1)),
        column("Age", "date", ".metadata.creationTimestamp".into(), None),
    ]
}

/// Unwraps our descriptions, and drops Kubernetes' own, which would be most of the file.
fn tidy_descriptions(schema: &mut JSONSchemaProps, ours: bool) {
    let description = schema.description.take().filter(|_| ours);
    schema.description = description.map(|text| text.replace('\n', " "));
    for (name, field) in schema.properties.iter_mut().flatten() {
        if ours && KUBERNETES_FIELDS.contains(&name.as_str()) {
            let description = field.description.take();
            tidy_descriptions(field, false);
            field.description = description.map(|text| text.replace('\n', " "));
        } else {
            tidy_descriptions(field, ours);
        }
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        tidy_descriptions(item, ours);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        tidy_descriptions(value, ours);
    }
}
