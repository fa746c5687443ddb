//! The thin shell around every decision: it makes the API calls, in an order that survives a crash.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::object::HasStatus;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::{Event, EventType};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, ResourceExt};
use pgthaw_api::{Cause, Health};
use serde::Serialize;

use crate::cache::{Cached, Context};
use crate::{Change, Decision, State};

const FINALIZER: &str = "pgthaw.dev/clean-up";
const CONCURRENCY: u16 = 16;
const RETRY: Duration = Duration::from_secs(5);
/// The client has no read timeout of its own.
const DEADLINE: Duration = Duration::from_secs(60);
/// The API refuses an event with a longer note.
const MAX_NOTE: usize = 1000;

/// A kind that the operator reconciles.
pub(crate) trait Reconciled:
    Cached + Serialize + HasStatus<Status: Clone + PartialEq + Send + Sync>
{
    fn health(status: &mut Self::Status) -> &mut Health;

    /// Observes and decides, without changing anything.
    fn next(
        &self,
        context: &Context,
        now: Timestamp,
    ) -> impl Future<Output = kube::Result<Decision<Self::Status>>> + Send;
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

/// Reconciles each object that `queue` names, for ever.
pub(crate) async fn serve<K: Reconciled>(
    context: Arc<Context>,
    store: Store<K>,
    queue: UnboundedReceiver<ObjectRef<K>>,
) {
    let reconciler = |object: Arc<K>, context: Arc<Context>| {
        async move {
            let action = tokio::time::timeout(DEADLINE, reconcile(object.as_ref(), &context));
            Ok::<_, Error>(action.await??)
        }
        .boxed()
    };
    let on_error = |object: Arc<K>, error: &Error, context: Arc<Context>| {
        context.failures.inc();
        tracing::warn!(object = %ObjectRef::from_obj(object.as_ref()), %error, "will try again");
        Action::requeue(RETRY)
    };
    let queue = queue.map(Ok::<_, !>);
    let config = controller::Config::default().concurrency(CONCURRENCY);
    let results = controller::applier(reconciler, on_error, context, store, queue, config);
    results.for_each(|_| async {}).await;
}

async fn reconcile<K: Reconciled>(object: &K, context: &Context) -> kube::Result<Action> {
    // The garbage collector deletes its Jobs, so deletion waits for us only where a spec asks for more.
    let is_leaving = object.meta().deletion_timestamp.is_some();
    let has_finalizer = object.finalizers().iter().any(|it| it == FINALIZER);
    if is_leaving && !has_finalizer {
        return Ok(Action::await_change());
    }
    if !context.can_see(&object.namespace().unwrap_or_default()) {
        return Ok(Action::requeue(RETRY));
    }
    let now = Timestamp::now();
    let Decision {
        mut status,
        mut state,
        mut actions,
    } = object.next(context, now).await?;
    let api: Api<K> = beside(object, context);
    let name = object.name_any();

    if actions.finalizer != has_finalizer {
        let others = object
            .finalizers()
            .iter()
            .map(String::as_str)
            .filter(|it| *it != FINALIZER);
        let finalizers: Vec<_> = others
            .chain(actions.finalizer.then_some(FINALIZER))
            .collect();
        let metadata = serde_json::json!({"finalizers": finalizers, "resourceVersion": object.resource_version()});
        let patch = Patch::Merge(serde_json::json!({"metadata": metadata}));
        // The change wakes us again.
        return api
            .patch_metadata(&name, &PatchParams::default(), &patch)
            .await
            .map(|_| Action::await_change());
    }
    if actions.start.is_some() || !actions.changes.is_empty() {
        // The cache may not show yet that the work has finished and its Job was deleted.
        let current = api.get_metadata_opt(&name).await?;
        if current.and_then(|it| it.resource_version()) != object.resource_version() {
            return Ok(Action::requeue(RETRY));
        }
        let claims = actions.claims.iter().map(|claim| Change {
            namespace: object.namespace(),
            ..Change::create(claim)
        });
        let creations = Vec::from_iter(claims.chain(actions.start.iter().map(Change::create)));
        let mut refusal = make(creations, context).await?;
        for change in actions.changes {
            refusal = refusal.or(change.make(&context.client).await?);
        }
        if let Some(refusal) = refusal {
            state = Some(State::Hindered(refusal));
            actions.again = Some(RETRY);
        }
    }
    // A policy against the note must not keep a finished restore from being reported.
    if let Some(note) = &actions.annotate
        && let Some(refusal) = note.make(&context.client).await?
    {
        tracing::warn!("{}", refusal.message);
    }

    let health = K::health(&mut status);
    let news = summarise(
        health,
        state,
        actions.conditions,
        object.meta().generation,
        now,
    );
    if object.status() != Some(&status) {
        // The resource version makes this fail if the decision was made from an old copy.
        let mut updated = object.clone();
        *updated.status_mut() = Some(status);
        match api
            .replace_status(&name, &PostParams::default(), &updated)
            .await
        {
            Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => {
                return Ok(Action::requeue(RETRY));
            }
            other => other?,
        };
    }

    let jobs: Api<Job> = beside(object, context);
    for job in &actions.delete {
        match jobs.delete(job, &DeleteParams::background()).await {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => {}
            other => drop(other?),
        }
    }
    for state in news {
        announce(object, context, &state).await;
    }
    Ok(actions
        .again
        .map_or_else(Action::await_change, Action::requeue))
}

fn beside<K: Cached>(object: &impl ResourceExt, context: &Context) -> Api<K> {
    Api::namespaced(
        context.client.clone(),
        &object.namespace().unwrap_or_default(),
    )
}

/// Stops at the first that the cluster refuses, and returns why.
async fn make(
    changes: impl IntoIterator<Item = Change>,
    context: &Context,
) -> kube::Result<Option<Cause>> {
    for change in changes {
        if let Some(refusal) = change.make(&context.client).await? {
            return Ok(Some(refusal));
        }
    }
    Ok(None)
}

/// Stores the states in conditions, and returns those whose reason is new.
fn summarise(
    health: &mut Health,
    state: Option<State>,
    others: Vec<(&str, Option<State>)>,
    generation: Option<i64>,
    now: Timestamp,
) -> Vec<State> {
    let is_news = |health: &Health, type_, state: &State| {
        health
            .condition(type_)
            .is_none_or(|old| old.reason != state.cause().reason)
    };
    let mut news = Vec::new();
    if let Some(state) = state {
        news.extend(is_news(health, "Ready", &state).then(|| state.clone()));
        *health = state.health(health, generation, now);
    }
    for (type_, state) in others {
        let Some(state) = state else {
            health.conditions.retain(|old| old.type_ != type_);
            continue;
        };
        news.extend(is_news(health, type_, &state).then(|| state.clone()));
        state.set_condition(health, type_, matches!(state, State::Ready(_)), now);
    }
    news
}

async fn announce(object: &impl Cached, context: &Context, state: &State) {
    let Cause { reason, message } = state.cause();
    // A namespace that is being deleted takes no events, so trouble must stand out in the log.
    match state.is_trouble() {
        true => tracing::warn!(reason, "{message}"),
        false => tracing::info!(reason, "{message}"),
    }
    let event = Event {
        type_: if state.is_trouble() {
            EventType::Warning
        } else {
            EventType::Normal
        },
        reason: reason.clone(),
        note: Some(message[..message.floor_char_boundary(MAX_NOTE)].to_owned()),
        action: "Reconcile".into(),
        secondary: None,
    };
    if let Err(error) = context
        .recorder
        .publish(&event, &object.object_ref(&()))
        .await
    {
        tracing::warn!(%error, "cannot publish an event");
    }
}
