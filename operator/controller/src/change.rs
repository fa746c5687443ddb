//! A write to some other object, as a value.

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use pgthaw_api::Cause;
use serde::Serialize;
use serde_json::{Value, json};

/// Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub verb: Verb,
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub name: String,
    pub body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Unless it exists.
    Create,
    /// Creates it, or makes it so.
    Apply,
    Patch,
    Delete,
}

impl Change {
    fn of<K: Resource<DynamicType = ()>>(verb: Verb, object: &K, body: Value) -> Self {
        Self {
            verb,
            resource: ApiResource::erase::<K>(&()),
            namespace: object.namespace(),
            name: object.name_any(),
            body,
        }
    }

    pub fn create(object: &(impl Resource<DynamicType = ()> + Serialize)) -> Self {
        Self::of(Verb::Create, object, json!(object))
    }

    pub fn apply(object: &(impl Resource<DynamicType = ()> + Serialize)) -> Self {
        Self::of(Verb::Apply, object, json!(object))
    }

    pub fn patch(object: &impl Resource<DynamicType = ()>, patch: Value) -> Self {
        Self::of(Verb::Patch, object, patch)
    }

    pub fn delete(object: &impl Resource<DynamicType = ()>) -> Self {
        Self::of(Verb::Delete, object, Value::Null)
    }

    /// Returns why the cluster refused it, if it did.
    pub(crate) async fn make(&self, client: &Client) -> kube::Result<Option<Cause>> {
        let Self {
            verb,
            resource,
            name,
            body,
            ..
        } = self;
        let api: Api<DynamicObject> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
            None => Api::all_with(client.clone(), resource),
        };
        let outcome = match verb {
            Verb::Create => {
                let object =
                    serde_json::from_value(body.clone()).map_err(kube::Error::SerdeError)?;
                api.create(&PostParams::default(), &object).await.map(drop)
            }
            Verb::Apply => api
                .patch(
                    name,
                    &PatchParams::apply("pgthaw").force(),
                    &Patch::Apply(body),
                )
                .await
                .map(drop),
            Verb::Patch => api
                .patch(name, &PatchParams::default(), &Patch::Merge(body))
                .await
                .map(drop),
            Verb::Delete => api
                .delete(name, &DeleteParams::background())
                .await
                .map(drop),
        };
        match outcome {
            Err(kube::Error::Api(refusal)) if refusal.is_already_exists() => Ok(None),
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() && *verb == Verb::Delete => {
                Ok(None)
            }
            // A quota, an admission policy or a bad setting: something that the user must see.
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 400 | 403 | 422) => {
                let (reason, action) = match verb {
                    Verb::Create | Verb::Apply => ("CreateRefused", "create"),
                    Verb::Patch | Verb::Delete => ("ChangeRefused", "change"),
                };
                Ok(Some(Cause::new(
                    reason,
                    format!("cannot {action} the {}: {}", resource.kind, refusal.message),
                )))
            }
            other => other.map(|()| None),
        }
    }
}
