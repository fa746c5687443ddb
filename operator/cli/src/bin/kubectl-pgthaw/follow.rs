//! Creates a Backup or a Restore, and tells how it goes.

use std::fmt::Debug;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::PostParams,
    core::NamespaceResourceScope,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use pgthaw_api::{Backup, Health, Restore, Run};
use serde::{Serialize, de::DeserializeOwned};

pub trait Work:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + 'static
{
    fn course(&self) -> Option<(&Health, &Run)>;
}

impl Work for Backup {
    fn course(&self) -> Option<(&Health, &Run)> {
        self.status
            .as_ref()
            .map(|status| (&status.health, &status.run))
    }
}

impl Work for Restore {
    fn course(&self) -> Option<(&Health, &Run)> {
        self.status
            .as_ref()
            .map(|status| (&status.health, &status.run))
    }
}

pub async fn create<K: Work>(client: &Client, prefix: &str, mut work: K) -> Result<String> {
    let prefix = prefix[..prefix.floor_char_boundary(50)].trim_end_matches(['.', '-']);
    (work.meta_mut().name, work.meta_mut().generate_name) = (None, Some(format!("{prefix}-")));
    let api = Api::<K>::default_namespaced(client.clone());
    let name = api.create(&PostParams::default(), &work).await?.name_any();
    eprintln!(
        "Created {} {name}, which goes on if this is interrupted",
        K::kind(&())
    );
    to_its_end::<K>(client, &name).await
}

/// Returns the message of its success.
pub async fn to_its_end<K: Work>(client: &Client, name: &str) -> Result<String> {
    let api = Api::<K>::default_namespaced(client.clone());
    // A watch would retry a refusal for ever.
    api.get(name).await?;
    let mut versions = watch_object(api, name).default_backoff().boxed();
    let mut shown = String::new();
    while let Some(version) = versions.next().await {
        let Ok(version) = version.inspect_err(|error| eprintln!("{error}; still trying")) else {
            continue;
        };
        let work = version.with_context(|| format!("{name} was deleted"))?;
        let Some((health, run)) = work.course() else {
            continue;
        };
        let Some(ready) = health.condition("Ready") else {
            continue;
        };
        if ready.status == "True" {
            return Ok(ready.message.clone());
        }
        let line = format!(
            "{}: {}",
            ready.reason,
            run.progress
                .as_ref()
                .map_or(&ready.message, |it| &it.summary)
        );
        if run.finished_at.is_some() {
            bail!(line);
        }
        if line != shown {
            eprintln!("{line}");
            shown = line;
        }
    }
    bail!("the watch of {name} ended")
}
