//! Deletion order: a dependent with `delete` in its `depends-on/when` keeps its dependencies from being deleted.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::helm_release::owns;
use crate::evaluate::Subject;
use crate::evaluate::helm_release::{Membership, in_its_scope, latest_revision, memberships};
use crate::evaluate::tenancy::{self, Denial, is_reviewed};
use crate::kube::labels::Selector;
use crate::kube::object::{GroupKind, ObjectKey, well_known};
use crate::kube::query::Query;
use crate::kube::request::Access;
use crate::spec::bind::{Bound, bind};
use crate::spec::config::CrossNamespace;
use crate::spec::grammar::{Goal, Target, references};
use crate::spec::keys;
use crate::state::protection::{Protection, WEBHOOK};
use crate::state::record::{Fact, Record};
use crate::state::world::{Blind, World};

impl Protection {
    /// What the webhook configuration says now, with its record.
    pub fn registered(world: &dyn World) -> Result<(Self, Arc<Record>), Blind> {
        let record = world.get(&ObjectKey::new(well_known::VALIDATING_WEBHOOKS, "", keys::CONFIGURATION))?;
        match record.as_ref().and_then(|record| Some((record.fact.as_deref()?, record))) {
            Some((Fact::Protection(protection), record)) => Ok((protection.clone(), record.clone())),
            _ => Err(Blind(format!("the webhook {WEBHOOK} is not registered"))),
        }
    }

    /// What the dependents of these kinds need, and whether that is certain to be all.
    ///
    /// A dependent that cannot be read adds what is known of it, and does not keep the others from being counted.
    pub fn needed(world: &dyn World, kinds: &BTreeSet<GroupKind>) -> (Self, bool) {
        let (mut needed, mut is_whole) = (Self::default(), true);
        for found in kinds.iter().map(|kind| world.find(&protectors(kind.clone()))) {
            is_whole &= found.is_ok();
            for dependent in found.unwrap_or_default() {
                is_whole &= needed.add(world, &dependent).is_ok();
            }
        }
        (Self::default().union(&needed), is_whole && !world.has_failed_read())
    }

    /// Adds what `dependent` needs. If an entry cannot be read, it adds what the others need and then fails.
    pub fn add(&mut self, world: &dyn World, dependent: &Record) -> Result<(), Blind> {
        self.protectors.insert(dependent.key.kind.clone());
        let bounds = if is_reviewed(world, dependent)? { protecting(world, dependent) } else { Vec::new() };
        let mut outcome = Ok(());
        for bound in bounds {
            let targets = targets(world, bound).inspect_err(|blind| outcome = Err(blind.clone()));
            for target in targets.iter().flatten() {
                match (world.catalog().get(target.kind()), may_be_protected(world, dependent, target.scope())) {
                    (Some(kind), Ok(true)) => self.cover(kind, target),
                    (_, Err(blind)) => outcome = Err(blind),
                    _ => {}
                }
            }
        }
        outcome
    }
}

/// Whether a delete of `target` is worth refusing while depgate is down. In a namespace the right to delete was checked
/// at admission, and is again at the delete. It is not asked here, since this runs for every protector at each change.
fn may_be_protected(world: &dyn World, dependent: &Record, target: ObjectKey) -> Result<bool, Blind> {
    let (home, requester) = (&dependent.key.namespace, Subject::of(dependent).requester);
    match () {
        // Deleting a Namespace is never held.
        _ if target.kind == well_known::NAMESPACE => Ok(false),
        _ if !target.namespace.is_empty() => {
            Ok(target.namespace == *home || tenancy::is_granted(world, &target.namespace, home)?)
        }
        _ => requester.map_or(Ok(false), |user| world.allows(&user, &Access { verb: "delete", object: target })),
    }
}

/// The dependents of one kind that ask for deletion order.
pub fn protectors(kind: GroupKind) -> Query {
    Query::Matching { kind, namespace: None, selector: Selector::of(&[(keys::PROTECTS, "true")]) }
}

/// The references through which `record` protects.
fn protecting(world: &dyn World, record: &Record) -> Vec<Bound> {
    let Some(depends_on) = record.depends_on().filter(|depends_on| depends_on.protects()) else { return Vec::new() };
    let subject = Subject::of(record);
    let references = references(&depends_on.entries).filter(|reference| reference.goal != Goal::Absent);
    references.filter_map(|reference| bind(world.catalog(), subject.home(), reference).ok()).collect()
}

/// The objects that `bound` points at.
fn targets(world: &dyn World, bound: Bound) -> Result<Vec<Query>, Blind> {
    if !bound.is_release {
        return Ok(bound.queries);
    }
    let Some(revision) = readable_revision(world, &bound)? else { return Ok(Vec::new()) };
    Ok(world.manifest(&revision)?.members.iter().map(|member| Query::Named(in_its_scope(world, &member.key))).collect())
}

/// A damaged Helm revision stays damaged, and protects nothing.
fn readable_revision(world: &dyn World, bound: &Bound) -> Result<Option<Arc<Record>>, Blind> {
    Ok(latest_revision(world, bound)?.filter(|it| world.manifest(it).is_ok() || world.has_failed_read()))
}

/// Whether `dependent` keeps `target` from being deleted. Rights are checked now, so that withdrawn ones count.
fn protects(world: &dyn World, dependent: &Record, target: &Record) -> Result<bool, Blind> {
    let subject = Subject::of(dependent);
    let is_bypassed = dependent.depends_on().is_some_and(|depends_on| depends_on.at(world.now()).bypass.is_some());
    for bound in protecting(world, dependent).iter().filter(|_| dependent.key != target.key && !is_bypassed) {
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
    let Some(revision) = readable_revision(world, bound)? else { return Ok(false) };
    let is_target = |(member, _): &(Membership, bool)| match member {
        Membership::Open(key) => {
            *key == target.key && (!key.namespace.is_empty() || target.release.is_none() || owns(&revision, target))
        }
        Membership::IfOwned(key) => *key == target.key && owns(&revision, target),
        Membership::Closed => false,
    };
    Ok(memberships(world, subject, &revision)?.iter().any(is_target))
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

/// The dependents that protect `target`. It fails only if none is known to, and one that cannot be read might.
pub fn protectors_of(world: &dyn World, target: &Record) -> Result<Vec<Arc<Record>>, Blind> {
    let (mut found, mut doubt) = (Vec::new(), None);
    for kind in Protection::registered(world)?.0.protectors {
        let dependents = world.find(&protectors(kind)).inspect_err(|blind| doubt = Some(blind.clone()));
        for dependent in dependents.into_iter().flatten().filter(|dependent| may_name(dependent, target)) {
            match is_reviewed(world, &dependent).and_then(|counts| Ok(counts && protects(world, &dependent, target)?)) {
                Ok(does) => found.extend(does.then_some(dependent)),
                Err(blind) => doubt = Some(blind),
            }
        }
    }
    doubt.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

/// Rules out most dependents for a small part of what binding their entries costs.
fn may_name(dependent: &Record, target: &Record) -> bool {
    let mut all = dependent.depends_on().into_iter().flat_map(|depends_on| references(&depends_on.entries));
    all.any(|reference| match &reference.target {
        Target::Named { name, .. } => name.eq_ignore_ascii_case(&target.key.name),
        Target::Selected { selector, .. } => selector.matches(&target.labels),
        Target::Release { .. } => true,
        Target::Probe(_) => false,
    })
}
