//! Constraints that several fields share, as `schemars` transforms.

use schemars::Schema;

fn bounded(schema: &mut Schema, max_length: u32, pattern: &str) {
    schema.insert("maxLength".into(), max_length.into());
    schema.insert("pattern".into(), pattern.into());
}

/// The name of a Kubernetes object in the same namespace.
pub(crate) fn object_name(schema: &mut Schema) {
    let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    bounded(schema, 253, &format!(r"^{label}(\.{label})*$"));
}

/// A key of a Secret or ConfigMap.
pub(crate) fn data_key(schema: &mut Schema) {
    bounded(schema, 253, "^[-._a-zA-Z0-9]+$");
}

/// A quantity of bytes, such as `10Gi`.
pub(crate) fn volume_size(schema: &mut Schema) {
    bounded(schema, 32, r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$");
}

/// A length of time, such as `1h30m` or `7d`.
pub(crate) fn duration(schema: &mut Schema) {
    bounded(
        schema,
        32,
        "^([0-9]{1,4}w)?([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?$",
    );
    schema.insert("minLength".into(), 2.into());
}

// No segment starts with a dot, so a path cannot leave its volume.
const SEGMENT: &str = "[A-Za-z0-9_][-A-Za-z0-9._]*";

/// A directory below the root of a volume.
pub(crate) fn relative_path(schema: &mut Schema) {
    bounded(schema, 255, &format!("^{SEGMENT}(/{SEGMENT})*/?$"));
}

/// A place to mount a volume that hides nothing the Job needs.
pub(crate) fn mount_path(schema: &mut Schema) {
    bounded(schema, 255, &format!("^(/{SEGMENT})+/?$"));
    let rules = serde_json::json!([{
        "rule": "!self.matches('^/(bin|dev|etc|lib|lib64|pgthaw|proc|sbin|sys|usr)(/|$)')",
        "message": "must not be in a system directory or in /pgthaw",
    }]);
    schema.insert("x-kubernetes-validations".into(), rules);
}

/// A user or group id that the "restricted" Pod Security level allows.
pub(crate) fn non_root_id(schema: &mut Schema) {
    schema.insert("minimum".into(), 1.into());
    schema.insert("maximum".into(), i32::MAX.into());
}
