//! The other projects' webhooks that will judge a write, and cannot answer yet.

use serde_json::{Value, json};

use super::overall::ready_slices;
use super::{Blocker, Cause};
use crate::kube::labels::{Labels, Selector};
use crate::kube::object::{GroupKind, ObjectKey, well_known};
use crate::kube::query::Query;
use crate::kube::request::Request;
use crate::kube::webhooks::Webhook;
use crate::spec::keys;
use crate::spec::rules::{Absent, Expression};
use crate::state::record::{Fact, Record};
use crate::state::world::World;

/// One blocker for each such webhook. What cannot be read blocks nothing, since the API server has the last word.
pub fn unready_webhooks(world: &dyn World, request: &Request) -> Vec<Blocker> {
    // The API server calls no webhook for these, so that a broken one can be mended.
    if request.key.kind.group == well_known::MUTATING_WEBHOOKS.group {
        return Vec::new();
    }
    let all = |kind: GroupKind| world.find(&Query::all(kind, None)).unwrap_or_default();
    let mut blockers = Vec::new();
    for configuration in [well_known::MUTATING_WEBHOOKS, well_known::VALIDATING_WEBHOOKS].into_iter().flat_map(all) {
        let Some(Fact::Webhooks(webhooks)) = configuration.fact.as_deref() else { continue };
        let is_others = !keys::MUTATING_CONFIGURATIONS.contains(&configuration.key.name.as_str());
        for webhook in webhooks.needed.iter().filter(|webhook| is_others && selects(world, webhook, request)) {
            let problem = problem(world, webhook).filter(|_| meets_conditions(world, webhook, request));
            blockers.extend(problem.map(|(cause, words)| Blocker {
                sources: vec![configuration.key.clone()],
                ..Blocker::new(&configuration.key, cause, format!("webhook {} {words}", webhook.name))
            }));
        }
    }
    blockers
}

/// It differs once a mutating webhook has been added, changed or removed.
pub fn mutating_generations(world: &dyn World) -> Vec<(Box<str>, u64)> {
    let generation = |record: &Record| match record.fact.as_deref()? {
        Fact::Webhooks(webhooks) => Some((record.uid.clone(), webhooks.generation)),
        _ => None,
    };
    let all = world.find(&Query::all(well_known::MUTATING_WEBHOOKS, None)).unwrap_or_default();
    all.iter().filter_map(|record| generation(record)).collect()
}

fn selects(world: &dyn World, webhook: &Webhook, request: &Request) -> bool {
    let Request { key, object, old, .. } = request;
    let labels = |object: &Value| Labels::from_json(&object["metadata"]["labels"]);
    let is_in_its_namespaces = || match () {
        _ if key.kind == well_known::NAMESPACE => webhook.namespaces.matches(&labels(object)),
        _ if key.namespace.is_empty() || webhook.namespaces == Selector::default() => true,
        _ => {
            let namespace = world.get(&ObjectKey::new(well_known::NAMESPACE, "", &key.namespace));
            namespace.ok().flatten().is_some_and(|namespace| webhook.namespaces.matches(&namespace.labels))
        }
    };
    webhook.has_rule_for(world.catalog(), request)
        && [object].into_iter().chain(old).any(|each| webhook.objects.matches(&labels(each)))
        && is_in_its_namespaces()
}

/// A condition that cannot be worked out here, such as one that asks the authorizer, is taken to be true.
fn meets_conditions(world: &dyn World, webhook: &Webhook, request: &Request) -> bool {
    let Request { key: ObjectKey { kind, namespace, name }, object, old, user, dry_run, .. } = request;
    let plural = world.catalog().get(kind).map(|served| &served.plural);
    let variables = json!({"object": object, "oldObject": old, "request": {
        "operation": request.operation(), "namespace": namespace, "name": name, "userInfo": user, "dryRun": dry_run,
        "kind": {"group": kind.group, "version": request.version(), "kind": kind.kind},
        "resource": {"group": kind.group, "version": request.version(), "resource": plural},
    }});
    let value_of = |source: &String| Expression::compile(source).ok()?.holds(&variables, Absent::Unset).ok();
    webhook.conditions.iter().all(|source| value_of(source) != Some(false))
}

/// Nothing tells whether a Service without a selector is up, so that has no problem.
fn problem(world: &dyn World, webhook: &Webhook) -> Option<(Cause, &'static str)> {
    let Some(service) = world.get(&webhook.service).ok()? else { return Some((Cause::Absent, "has no Service")) };
    let Some(Fact::Selects(labels)) = service.fact.as_deref() else { return None };
    if !ready_slices(world, &service).ok()?.is_empty() {
        return (!webhook.has_ca_bundle).then_some((Cause::Progressing, "has no CA bundle"));
    }
    let (namespace, selector) = (Some(service.key.namespace.clone()), Selector::of(&Vec::from_iter(labels.iter())));
    Some(match world.find(&Query::Matching { kind: well_known::POD, namespace, selector }) {
        Ok(pods) if pods.is_empty() => (Cause::Absent, "has no pod"),
        _ => (Cause::Progressing, "has no ready endpoint"),
    })
}
