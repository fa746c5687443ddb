//! Renders `docs/api.md` from the definitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use pgthaw_api::KUBERNETES_FIELDS;
use serde_json::Value;

const HEAD: &str = "\
# API reference

The resources of `pgthaw.dev/v1alpha1`. All are namespaced, and `kubectl get pgthaw` lists them.
[kubernetes.md](kubernetes.md) shows how to use them.

This page is generated from `operator/api` by `UPDATE_EXPECT=1 cargo test --workspace --test api`.
";
const TABLE: &str = "\n| Field | Type | Meaning |\n|---|---|---|\n";

pub fn schema(crd: &CustomResourceDefinition) -> Value {
    let validation = crd.spec.versions[0].schema.as_ref().unwrap();
    serde_json::to_value(&validation.open_api_v3_schema).unwrap()
}

pub fn render(crds: &[CustomResourceDefinition]) -> String {
    let mut page = HEAD.to_owned();
    for crd in crds {
        let (names, root) = (&crd.spec.names, schema(crd));
        let short = names.short_names.as_ref().unwrap().join("`, `");
        page += &format!("\n## {}\n\n{}\n", names.kind, description(&root, "root"));
        page += &format!(
            "Its names are `{}.pgthaw.dev` and `{short}`.\n",
            names.plural
        );
        for part in ["spec", "status"] {
            let part_schema = &root["properties"][part];
            page += &format!(
                "\n### `{part}`\n\n{}\n{TABLE}",
                description(part_schema, part)
            );
            page += &rows(part_schema, "");
        }
    }
    let job = &schema(&crds[0])["properties"]["spec"]["properties"]["job"];
    page + "\n## Job settings\n" + TABLE + &rows(job, "job.")
}

fn description<'a>(schema: &'a Value, name: &str) -> &'a str {
    let text = schema["description"].as_str();
    text.unwrap_or_else(|| panic!("{name} has no doc comment"))
}

fn rows(parent: &Value, prefix: &str) -> String {
    let mut table = String::new();
    for (name, field) in parent["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let mut required = parent["required"].as_array().into_iter().flatten();
        let required = required.any(|field| field == name);
        let type_ = match name.as_str() {
            "job" => "[Job settings](#job-settings)",
            _ => field["type"].as_str().unwrap_or("quantity"),
        };
        let note = if required { ", required" } else { "" };
        table += &format!(
            "| `{path}` | {type_}{note} | {} |\n",
            description(field, &path)
        );
        let is_repeat = path.ends_with("rill.plan")
            || (path == "drill" && field["properties"]["plan"].is_object());
        if name != "job" && !is_repeat && !KUBERNETES_FIELDS.contains(&name.as_str()) {
            table += &rows(field, &format!("{path}."));
            table += &rows(&field["items"], &format!("{path}[]."));
        }
    }
    table
}
