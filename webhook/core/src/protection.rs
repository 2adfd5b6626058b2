//! Deletion order: a dependent with `delete` in its `depends-on/when` keeps its dependencies from being deleted.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::bind::{Bound, bind};
use crate::evaluate::Subject;
use crate::evaluate::release::{Membership, latest_revision, memberships};
use crate::grammar::{Goal, references};
use crate::keys;
use crate::labels::Selector;
use crate::object::{GroupKind, ObjectKey, annotation, text, well_known};
use crate::record::{Fact, Record};
use crate::tenancy::{self, Access, CrossNamespace, Denial};
use crate::world::{Blind, Query, World};

/// The name of depgate's webhook configurations.
pub const CONFIGURATION: &str = "depgate";
/// The webhook that sees the deletes of protected kinds.
pub const WEBHOOK: &str = "deletes.depends-on.depgate";

/// What is protected now, and by what. It is kept on the webhook configuration, where every replica finds it.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Protection {
    /// The kinds of the dependents.
    pub protectors: BTreeSet<GroupKind>,
    /// The group and plural of each kind whose deletes the webhook sees.
    pub resources: BTreeSet<(String, String)>,
}

impl Protection {
    /// Reads a webhook configuration that has the webhook.
    pub fn of(configuration: &Value) -> Option<Self> {
        let webhook = configuration["webhooks"].as_array()?.iter().find(|webhook| webhook["name"] == WEBHOOK)?;
        let resource = |rule: &Value| (text(&rule["apiGroups"][0]).to_owned(), text(&rule["resources"][0]).to_owned());
        let kinds = annotation(configuration, keys::PROTECTOR_KINDS).and_then(|json| serde_json::from_str(json).ok());
        Some(Self {
            protectors: kinds.unwrap_or_default(),
            resources: webhook["rules"].as_array().into_iter().flatten().map(resource).collect(),
        })
    }

    /// What the webhook configuration says now, with its record.
    pub fn registered(world: &dyn World) -> Result<(Self, Arc<Record>), Blind> {
        let record = world.get(&ObjectKey::new(well_known::VALIDATING_WEBHOOKS, "", CONFIGURATION))?;
        match record.as_ref().and_then(|record| Some((record.fact.as_deref()?, record))) {
            Some((Fact::Protection(protection), record)) => Ok((protection.clone(), record.clone())),
            _ => Err(Blind(format!("the webhook {WEBHOOK} is not registered"))),
        }
    }

    /// Adds what `dependent` needs.
    pub fn add(&mut self, world: &dyn World, dependent: &Record) -> Result<(), Blind> {
        self.protectors.insert(dependent.key.kind.clone());
        let kinds = protected_kinds(world, dependent)?;
        let served = kinds.iter().filter_map(|kind| world.catalog().get(kind));
        self.resources.extend(served.map(|kind| (kind.id.group.to_string(), kind.plural.to_string())));
        Ok(())
    }

    /// Both together.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self { protectors: &self.protectors | &other.protectors, resources: &self.resources | &other.resources }
    }

    /// The strategic merge patch that stores it.
    pub fn patch(&self) -> Value {
        let rule = |(group, plural): &(String, String)| json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": ["DELETE"]});
        let kinds = (!self.protectors.is_empty()).then(|| json!(self.protectors).to_string());
        let rules = (!self.resources.is_empty()).then(|| self.resources.iter().map(rule).collect::<Vec<_>>());
        json!({"metadata": {"annotations": {keys::PROTECTOR_KINDS: kinds}}, "webhooks": [{"name": WEBHOOK, "rules": rules}]})
    }
}

/// The dependents of one kind that ask for deletion order.
pub fn protectors(kind: GroupKind) -> Query {
    Query::Matching { kind, namespace: None, selector: Selector::of(&[(keys::PROTECTS, "true")]) }
}

/// The references through which `record` protects.
fn protecting(world: &dyn World, record: &Record) -> Vec<Bound> {
    let Some(policy) = record.policy().filter(|policy| policy.protects()) else { return Vec::new() };
    let subject = Subject::of(record);
    let references = references(&policy.entries).filter(|reference| reference.goal != Goal::Absent);
    references.filter_map(|reference| bind(world.catalog(), subject.home(), reference).ok()).collect()
}

/// The kinds whose deletes `record` needs to see. Deleting a Namespace is never held.
fn protected_kinds(world: &dyn World, record: &Record) -> Result<BTreeSet<GroupKind>, Blind> {
    let mut kinds = BTreeSet::new();
    for bound in protecting(world, record) {
        if !bound.is_release {
            kinds.extend(bound.queries.iter().map(|query| query.kind().clone()));
        } else if let Some(revision) = latest_revision(world, &bound)? {
            kinds.extend(world.members(&revision)?.iter().map(|member| member.key.kind.clone()));
        }
    }
    kinds.remove(&well_known::NAMESPACE);
    Ok(kinds)
}

/// Whether `dependent` keeps `target` from being deleted. Rights are checked now, so that withdrawn ones count.
fn protects(world: &dyn World, dependent: &Record, target: &Record) -> Result<bool, Blind> {
    let subject = Subject::of(dependent);
    for bound in protecting(world, dependent).iter().filter(|_| dependent.key != target.key) {
        let is_member = bound.is_release && is_member(world, &subject, bound, target)?;
        let is_named = !bound.is_release && bound.queries.iter().any(|query| query.matches(target));
        // A release's own cluster-scoped objects go with the namespace that holds the release.
        let holder = bound
            .queries
            .first()
            .map(Query::scope)
            .filter(|_| is_member && target.key.namespace.is_empty() && target.release.is_some());
        if is_member || is_named {
            match permit(
                world,
                &subject,
                &target.key,
                holder.as_ref().map_or(&target.key.namespace, |holder| &holder.namespace),
            ) {
                Ok(()) => return Ok(true),
                Err(Denial::Forbidden(_)) => {}
                Err(Denial::Blind(blind)) => return Err(blind),
            }
        }
    }
    Ok(false)
}

fn is_member(world: &dyn World, subject: &Subject, bound: &Bound, target: &Record) -> Result<bool, Blind> {
    let Some(revision) = latest_revision(world, bound)? else { return Ok(false) };
    let is_target = |(member, _): &(Membership, bool)| match member {
        Membership::Open(key) => {
            *key == target.key && (!key.namespace.is_empty() || target.release.is_none() || owns(&revision, target))
        }
        Membership::IfOwned(key) => *key == target.key && owns(&revision, target),
        Membership::Closed => false,
    };
    Ok(memberships(world, subject, &revision)?.iter().any(is_target))
}

/// Whether Helm has marked `record` as an object of the release that `revision` belongs to.
pub fn owns(revision: &Record, record: &Record) -> bool {
    let release = record.release.as_deref().and_then(|release| release.split_once('/'));
    release.is_some_and(|(namespace, name)| {
        namespace == revision.key.namespace && Some(name) == revision.labels.get("name")
    })
}

/// At admission: whether `subject` may protect what `bound` points at.
pub fn check(world: &dyn World, subject: &Subject, bound: &Bound) -> Result<(), Denial> {
    bound.queries.iter().map(Query::scope).try_for_each(|target| permit(world, subject, &target, &target.namespace))
}

/// To protect an object takes the right to delete it and, in another namespace, that namespace's consent.
fn permit(world: &dyn World, subject: &Subject, target: &ObjectKey, namespace: &str) -> Result<(), Denial> {
    let home = &subject.key.namespace;
    let refuse = |need: String| Err(Denial::Forbidden(format!("not permitted: `{}: delete` needs {need}", keys::WHEN)));
    let is_namespaced = world.catalog().get(&target.kind).is_some_and(|kind| kind.namespaced);
    if namespace.is_empty() && is_namespaced {
        return refuse("each namespace named, instead of `*`".into());
    }
    if namespace.is_empty() && !home.is_empty() && world.config().cross_namespace == CrossNamespace::Grant {
        return refuse("a namespace that can consent, since crossNamespace is grant".into());
    }
    if !namespace.is_empty() && namespace != home && !tenancy::is_granted(world, namespace, home)? {
        let home = if home.is_empty() { "*" } else { home };
        return refuse(format!("`{}: {home}` on namespace {namespace}", keys::ALLOW_FROM));
    }
    let access = Access { verb: "delete", object: target.clone() };
    match &subject.requester {
        Some(user) if world.allows(user, &access)? => Ok(()),
        _ => refuse("the requester's right to delete it".into()),
    }
}

/// The dependents that keep `target`. One that cannot be judged keeps nothing: this never stands in the way of a delete.
pub fn keepers(world: &dyn World, kinds: &BTreeSet<GroupKind>, target: &Record) -> Vec<Arc<Record>> {
    let dependents = kinds.iter().flat_map(|kind| world.find(&protectors(kind.clone())).unwrap_or_default());
    dependents.filter(|dependent| protects(world, dependent, target).unwrap_or(false)).collect()
}
