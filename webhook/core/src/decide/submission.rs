//! What both admission steps first make of a write: its annotations read and checked, and its record.

use std::sync::Arc;

use serde_json::Value;

use super::answer::Refusal;
use super::decision::Decision;
use crate::BadInput;
use crate::evaluate::tenancy::{self, Denial};
use crate::evaluate::{Evaluation, Lineage, Subject, evaluate_record, exempting_owner, protection};
use crate::kube::object::{self, GroupKind, TEMPLATE_PATHS, annotation, well_known};
use crate::kube::query::Query;
use crate::kube::request::{Request, User};
use crate::spec::annotations::{Annotations, BoundEntry, has_entries};
use crate::spec::bind::Bound;
use crate::spec::config::CrossNamespace;
use crate::spec::grammar::{Entry, Goal};
use crate::spec::keys;
use crate::spec::policy::{Mode, Policy, for_a_return};
use crate::state::marks::Met;
use crate::state::parking::Parking;
use crate::state::record::Record;
use crate::state::rollout::{Rollout, version_of};
use crate::state::world::{Blind, World};

/// A create or an update that may be judged.
pub struct Submission<'a> {
    pub request: &'a Request,
    /// Empty for a child that inherited its annotation.
    pub policy: Policy,
    /// The object as it would be stored, with the `met` mark of the stored object.
    pub record: Arc<Record>,
    /// Whether it is a create, or a change of more than metadata, scale and pause.
    pub changes_content: bool,
    /// Whether an entry may be for a run-once object, which `depends-on/met` has to remember.
    pub may_wait_for_a_run: bool,
    /// For an update of a Deployment, StatefulSet or DaemonSet.
    pub rollout: Option<Rollout>,
    /// Whether that update leaves in effect, or brings back, the version that is serving. Then nothing new starts.
    keeps_version: bool,
    /// Whether a workload lets this pod or Job go.
    is_exempt: bool,
    /// The user whose rights will be needed after this request, if there is one.
    pub lasting_requester: Option<Arc<User>>,
}

/// Reads the write of `object`, or refuses it. A refusal or an exemption that rests on the cluster is confirmed.
pub fn read<'a>(world: &dyn World, request: &'a Request, object: &Value) -> Decision<Result<Submission<'a>, Refusal>> {
    let submission = submission(world, request, object);
    Decision::confirmed_if(submission.as_ref().map_or(true, |write| write.is_exempt), submission)
}

fn submission<'a>(world: &dyn World, request: &'a Request, object: &Value) -> Result<Submission<'a>, Refusal> {
    let mut record = incoming_record(request, object);
    let (annotations, is_break_glass) = annotations(world, request, object, &record)?;
    // Bare names on a workload's pod mean the workload's kind, and were checked with the workload.
    let entries = if request.is_workload_pod() || is_break_glass {
        Vec::new()
    } else {
        annotations.bind(world.catalog(), &request.key)?
    };
    let changes_content = request.changes_content(object, world.config().parking.switch(&request.key.kind))
        && !request.is_part_of_running(object);
    let requester = requester(world, request, &record)?;
    let bounds = || entries.iter().flat_map(|entry| &entry.bounds);
    let kinds = || bounds().flat_map(|bound| &bound.queries).map(Query::kind);
    let is_checked = !is_break_glass && !request.is_from_template() && (changes_content || request.changes_policy());
    if is_checked {
        check_rights(world, &Subject { requester: requester.clone(), ..Subject::of(&record) }, &entries)?;
    }
    if is_checked && annotations.own.bypass.is_none() {
        world.check_room(&mut kinds()).map_err(Refusal::Forbidden)?;
    }
    let may_wait_for_a_run = request.key.kind == well_known::POD || kinds().any(GroupKind::runs_once);
    let needs_rights = |bound: &Bound| bound.reads_content || world.config().cross_namespace != CrossNamespace::Allow;
    let is_open_ended = bounds().any(|bound| bound.is_open_ended() && needs_rights(bound));
    let mut policy = annotations.own;
    let exemption =
        request.is_from_template().then(|| exempting_owner(world, &record)?.exemption(world.now())).flatten();
    let is_exempt = exemption.is_some();
    policy.bypass = policy.bypass.or(exemption);
    let rollout = request.old.as_ref().and(request.key.kind.revision_kind()).map(|_| Rollout::of(object));
    let keeps_version = rollout.as_ref().is_some_and(|rollout| keeps_version(request, object, rollout, policy.mode));
    let is_needed_later = request.is_from_template() || is_checked && (policy.protects() || is_open_ended);
    let lasting_requester = requester.clone().filter(|_| is_needed_later);
    // The record of a workload's pod leaves its entries out, but a submitted pod has not had its wait yet.
    record.dependent = record.dependent.or_else(|| (!policy.entries.is_empty()).then(Box::default));
    if let Some(dependent) = &mut record.dependent {
        if dependent.policy.as_ref() != Ok(&policy) {
            dependent.policy = Ok(policy.clone());
        }
        dependent.met = request.earlier_self().map(Met::of).unwrap_or_default();
        dependent.requester = requester;
    }
    Ok(Submission {
        request,
        policy,
        record: Arc::new(record),
        changes_content,
        may_wait_for_a_run,
        rollout,
        keeps_version,
        is_exempt,
        lasting_requester,
    })
}

fn keeps_version(request: &Request, object: &Value, rollout: &Rollout, mode: Mode) -> bool {
    let Some(old) = &request.old else { return false };
    if let Some(parking) = Parking::of(old) {
        return parking.serving() == Some(&rollout.version);
    }
    // A mode that does not park goes on gating the rest of the spec, and lets only a restart through.
    let changes_the_rest = || {
        let mut unrestarted = object.clone();
        object::set(&mut unrestarted, TEMPLATE_PATHS[0], old["spec"]["template"].clone());
        request.changes_content(&unrestarted, None)
    };
    version_of(&old["spec"]["template"]) == rollout.version && (mode.parks() || !changes_the_rest())
}

fn incoming_record(request: &Request, object: &Value) -> Record {
    let mut record = Record::of(request.key.clone(), object);
    if request.old.is_none() {
        record.version = "".into();
        // A restore may have dropped the owner reference of a pod that was parked with its workload.
        if let Some(Parking::Gate { workload, .. }) = Parking::of(&request.object) {
            record.owner = record.owner.or(workload.map(Box::new));
        }
    }
    record
}

/// The annotations that count, and whether a bypass stands in for them.
fn annotations(
    world: &dyn World,
    request: &Request,
    object: &Value,
    record: &Record,
) -> Result<(Annotations, bool), Refusal> {
    // A bypass must work on whatever is stored, so only the keys that this write sets are checked.
    let is_in_force = |bypass: &Policy| bypass.at(world.now()).bypass.is_some() && !request.changes_entries();
    if let Some(bypass) = Policy::bypass_of(object).filter(is_in_force) {
        Policy::of(&request.new_annotations())?;
        // The marks of a dependent that protects have to outlast a bypass that lapses.
        let bypass = record.policy().filter(|whole| whole.protects()).cloned().unwrap_or(bypass);
        return Ok((Annotations::read_templates(&request.key.kind, &Value::Null, bypass)?, true));
    }
    // The record has parsed the entries already. Without entries, its policy may stand in for one that is unreadable.
    let own = match record.policy().filter(|policy| !policy.entries.is_empty()) {
        _ if is_inherited(world, request).map_err(|blind| Refusal::Retry(blind.to_string()))? => Policy::default(),
        _ if is_from_copied_template(world, request, record) => Policy::default(),
        Some(policy) => policy.clone(),
        None => Policy::of(object)?,
    };
    let holder = if has_copied_template(world, request, object, record) { &Value::Null } else { object };
    Ok((Annotations::read_templates(&request.key.kind, holder, own.at(world.now()).into_owned())?, false))
}

/// Whether a controller has copied `depends-on` from the object's owner or claim, which has had that wait already.
fn is_inherited(world: &dyn World, request: &Request) -> Result<bool, Blind> {
    // depgate's controller acts on the entries of a parked object, so those are always checked.
    let entries =
        annotation(&request.object, keys::DEPENDS_ON).filter(|_| request.old.as_ref().and_then(Parking::of).is_none());
    let parent =
        || request.possible_parent().map(|owner| (owner, request.key.namespace.as_str())).or_else(|| request.claim());
    let Some((entries, (owner, namespace))) = entries.and_then(|entries| Some((entries, parent()?))) else {
        return Ok(false);
    };
    world.has_same_entries(&owner, namespace, entries)
}

/// Whether an operator has copied the annotations of its own resource to the pod template of this workload.
fn has_copied_template(world: &dyn World, request: &Request, object: &Value, record: &Record) -> bool {
    is_operators_copy(world, record, object::pod_template(&request.key.kind, object))
}

/// Whether a workload's controller makes this pod from such a template. Nobody has asked for it to wait.
fn is_from_copied_template(world: &dyn World, request: &Request, pod: &Record) -> bool {
    let lineage =
        (request.is_workload_pod() && has_entries(&request.object)).then(|| Lineage::of(world, pod)).flatten();
    lineage.as_ref().and_then(Lineage::top_workload).is_some_and(|top| is_operators_copy(world, top, &request.object))
}

fn is_operators_copy(world: &dyn World, workload: &Record, holder: &Value) -> bool {
    let operator = workload.dependent.as_ref().and_then(|dependent| dependent.operator.as_deref());
    let asked = operator.filter(|owner| !owner.kind.is_workload()).zip(annotation(holder, keys::DEPENDS_ON));
    let namespace = &workload.key.namespace;
    asked.is_some_and(|(owner, entries)| world.has_entries_only_for_itself(owner, namespace, entries) == Ok(true))
}

/// The request's user or, for what is made from a template, the user whom its owner has on record.
fn requester(world: &dyn World, request: &Request, record: &Record) -> Result<Option<Arc<User>>, Refusal> {
    if !request.is_from_template() {
        return Ok(Some(Arc::new(request.user.clone())));
    }
    let Some(owner) = record.owner.as_ref().filter(|_| has_entries(&request.object)) else { return Ok(None) };
    let key = owner.key(&record.key.namespace);
    match world.get(&key).ok().flatten().filter(|found| found.uid == owner.uid) {
        Some(found) => Ok(found.dependent.as_ref().and_then(|dependent| dependent.requester.clone())),
        // The workload's controller tries again by itself.
        None => Err(Refusal::Denied(format!("cannot tell whose entries these are: {key} cannot be read"))),
    }
}

fn check_rights(world: &dyn World, subject: &Subject, entries: &[BoundEntry<'_>]) -> Result<(), Refusal> {
    let mut first = None;
    // The loop goes on after a denial, so that the access reviews of all entries are fetched together.
    for entry in entries {
        for (reference, bound) in entry.alternatives() {
            if !entry.is_in_template && subject.rule_for(world, reference).is_some() {
                continue;
            }
            let protects = entry.policy.when.delete && reference.goal != Goal::Absent;
            let may_protect = || if protects { protection::check(world, subject, bound) } else { Ok(()) };
            let denial = tenancy::check(world, subject, bound).and_then(|()| may_protect()).err();
            first = first.or(denial.map(|denial| (reference, denial)));
        }
    }
    match first {
        None => Ok(()),
        Some((entry, Denial::Forbidden(reason))) => Err(BadInput::in_entry(&entry.to_string(), reason).into()),
        Some((entry, Denial::Blind(blind))) => Err(Refusal::Retry(BadInput::in_entry(&entry.to_string(), blind).0)),
    }
}

impl Submission<'_> {
    /// The entries that this write has to meet. A parked object still waits as it did when it was parked.
    pub fn entries(&self) -> &[Entry] {
        let parking = self.record.parking().cloned().or_else(|| Parking::of(self.request.old.as_ref()?));
        let is_update = parking.map_or(self.request.old.is_some(), |parking| parking.is_update());
        if self.keeps_version { &[] } else { self.policy.entries_for(is_update) }
    }

    /// Evaluates `entries`, or for a return to a version that has served, those with `same=`.
    pub(super) fn evaluate(&self, world: &dyn World, entries: &[Entry]) -> (Evaluation, Option<Lineage>) {
        let (mut evaluation, lineage) = evaluate_record(world, &self.record, entries);
        if !evaluation.holds() && self.is_return(world) == Ok(true) {
            evaluation.unmet = evaluate_record(world, &self.record, &for_a_return(entries)).0.unmet;
        }
        (evaluation, lineage)
    }

    /// Whether the write goes back to a version that has served. That takes a read, so ask only if the write may wait.
    pub(super) fn is_return(&self, world: &dyn World) -> Result<bool, Blind> {
        let is_parked_create = self.record.parking().is_some_and(|parking| !parking.is_update());
        let Some(rollout) = self.rollout.as_ref().filter(|_| !is_parked_create) else { return Ok(false) };
        if self.keeps_version || !self.changes_version() && self.record.parking().is_none() {
            return Ok(self.keeps_version);
        }
        let revisions = world.revisions(&self.record, &rollout.selector)?;
        Ok(revisions.iter().any(|revision| revision.has_served && revision.version == rollout.version))
    }

    /// Whether it submits another version than the one that is stored.
    pub(super) fn changes_version(&self) -> bool {
        let is_other = |(new, old): (&Rollout, &Value)| new.version != version_of(&old["spec"]["template"]);
        self.rollout.as_ref().zip(self.request.old.as_ref()).map_or(self.changes_content, is_other)
    }
}
