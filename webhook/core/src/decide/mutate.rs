//! The mutating step: parks what has to wait and can be made inert, and sets the marks.

use serde_json::Value;

use super::answer::{Admitted, Refusal};
use super::decision::Decision;
use super::step::released_marks;
use super::submission::Submission;
use crate::evaluate::{Cause, Evaluation, Lineage, Subject, met_for_pods, optimistic_met, sentence};
use crate::kube::object::{label, pod_template};
use crate::kube::request::Request;
use crate::parking;
use crate::parking::rollout;
use crate::parking::sidecar::Sidecar;
use crate::spec::annotations::{check_system, has_template_entries};
use crate::spec::config::Config;
use crate::spec::keys;
use crate::state::marks::Marks;
use crate::state::parking::{Parking, READY, Update, gate_entries};
use crate::state::world::{Blind, World};

/// What the mutating step changes.
#[derive(Debug, Default)]
pub struct Mutation {
    pub marks: Marks,
    /// The parking to undo, because the write goes back to a version that may run.
    pub undone: Option<Parking>,
    /// The gate to put into a pod.
    pub sidecar: Option<Sidecar>,
    /// Whether a workload gets the stamp, so that its pods get a sidecar gate.
    pub stamps: bool,
    /// For a workload's pod, its owners, which keep the run-once entries that it has met.
    pub lineage: Option<Lineage>,
}

/// `object` is the submitted one with its true marks. The same request gives the same outcome.
pub fn mutate(world: &dyn World, write: &Submission<'_>, object: &Value) -> Decision<Result<Mutation, Refusal>> {
    let Submission { request, policy, record, .. } = write;
    let mut mutation = Mutation { marks: Marks::of(object), ..Mutation::default() };
    let is_stamped_pod = request.old.is_none() && record.owner.is_some() && label(object, keys::STAMP).is_some();
    let may_wait = write.changes_content && !request.dry_run && policy.bypass.is_none();
    let is_new_wait = may_wait && record.parking().is_none();
    let mut needs_confirming = false;
    if is_new_wait && (is_stamped_pod || !write.entries().is_empty()) {
        let look = Look::at(world, write, object, is_stamped_pod);
        let is_workload_unseen = is_stamped_pod && look.evaluation.is_blocked_by(&[Cause::Absent, Cause::Unknown]);
        needs_confirming = is_workload_unseen || look.parks && !write.entries().is_empty();
        if let Err(refusal) = look.park(world, write, object, &mut mutation) {
            return Decision::confirmed_if(true, Err(refusal));
        }
    } else if record.parking().is_some_and(Parking::is_update) && may_wait && write.changes_version() {
        if let Err(blind) = replace_parked_update(world, write, &mut mutation) {
            return Decision::new(Err(Refusal::Retry(blind.to_string())));
        }
        needs_confirming = mutation.undone.is_some();
    }
    // The stamp changes the template and restarts the pods, so it is added only if this write changes the template.
    let template = |workload| pod_template(&request.key.kind, workload);
    mutation.stamps = policy.uses_sidecar() && request.old.as_ref().is_none_or(|old| template(old) != template(object));
    let has_gate = mutation.sidecar.is_some() || request.old.is_none() && gate_entries(object).is_some();
    if has_gate && mutation.marks.signal.is_empty() {
        mutation.marks.signal = READY.into();
    }
    record_requester(write, object, &mut mutation.marks);
    Decision::confirmed_if(needs_confirming, fit(write, object, mutation))
}

/// A second change begins a new wait. A return that needs no wait is released by this very write.
fn replace_parked_update(world: &dyn World, write: &Submission<'_>, to: &mut Mutation) -> Result<(), Blind> {
    let returned = write.is_return(world)?;
    if returned && write.evaluate(world, write.entries()).0.holds() {
        to.undone = to.marks.parking.clone();
        to.marks = released_marks(&write.record, &to.marks.met);
    }
    to.marks.parking.iter_mut().for_each(|parking| parking.set_update(update(world, returned)));
    Ok(())
}

fn update(world: &dyn World, returned: bool) -> Update {
    Update { since: format!("{:.0}", world.now()).into(), returned, ..Update::default() }
}

/// The state of a write's entries, and whether it could be parked.
struct Look {
    evaluation: Evaluation,
    lineage: Option<Lineage>,
    parking: Option<Parking>,
    /// Whether its own unmet entries park it. If not, the validating step holds it.
    parks: bool,
    is_stamped_pod: bool,
}

impl Look {
    fn at(world: &dyn World, write: &Submission<'_>, object: &Value, is_stamped_pod: bool) -> Self {
        let Submission { request: Request { key, old, .. }, policy, record, .. } = write;
        // depgate parks only what it will be allowed to release. RBAC cannot match every Crossplane provider's group.
        let by_switch = || world.config().parking.parking_for(&key.kind, object, old.as_ref());
        let parking = rollout::parking_for(&key.kind, object, old.as_ref()).or_else(by_switch);
        let parking = parking.filter(|_| world.may_patch(&key.kind).unwrap_or(false));
        let parks = parking.is_some() && policy.mode.parks();
        // The validating step judges what is held, so here that is needed only for `depends-on/met`.
        let entries = if parks || write.may_wait_for_a_run { write.entries() } else { &[] };
        let (mut evaluation, lineage) = write.evaluate(world, entries);
        if parks {
            evaluation.suggest(world, key);
        } else if policy.waits() && lineage.is_none() && !write.request.is_restore() {
            // The validating step believes the mark of a restored object, so that one gets nothing in advance.
            evaluation.met.0.extend(optimistic_met(world.catalog(), &Subject::of(record), entries).0);
        }
        if lineage.is_none() {
            evaluation.met.0.extend(met_for_pods(world.catalog(), record).0);
        }
        Self { evaluation, lineage, parking, parks, is_stamped_pod }
    }

    fn park(self, world: &dyn World, write: &Submission<'_>, object: &Value, to: &mut Mutation) -> Result<(), Refusal> {
        let Self { evaluation, lineage, mut parking, parks, is_stamped_pod } = self;
        let owners = lineage.as_ref().filter(|_| is_stamped_pod);
        let workload_blocker = owners.and_then(|owners| owners.blocker.as_ref());
        let must_wait = workload_blocker.is_some() || parks && !evaluation.holds();
        let reasons =
            if must_wait { evaluation.public_mark(world, &write.record.key.namespace) } else { String::new() };
        if let Some(Parking::Gate { workload, sidecar }) = &mut parking {
            // Only its workload tells whether the pod needs a sidecar gate, and none can be added later.
            if workload_blocker.is_some_and(|blocker| blocker.cause == Cause::Unknown) {
                return Err(Refusal::Denied(sentence(&reasons)));
            }
            let policies = owners.into_iter().flat_map(|owners| &owners.chain).filter_map(|owner| owner.policy());
            let policies: Vec<_> = policies.map(|policy| policy.at(world.now())).collect();
            let has_gate = gate_entries(object).is_some();
            let gate = Sidecar::asked_for([&write.policy].into_iter().chain(policies.iter().map(AsRef::as_ref)));
            to.sidecar = gate.or_else(|| (*sidecar && must_wait && !has_gate).then(Sidecar::default));
            if let Some(gate) = &mut to.sidecar {
                check_system("this pod's wait", object)?;
                gate.fit_into(world, &write.record.key.namespace);
            }
            to.marks.followed |= to.sidecar.as_ref().is_some_and(Sidecar::is_followed);
            *sidecar = has_gate || to.sidecar.is_some();
            *workload = lineage.as_ref().map(|lineage| lineage.workload.clone());
            if *sidecar && must_wait {
                to.marks.signal = sentence(&reasons);
            }
        }
        if must_wait && parking.is_some() {
            let Request { key, old, .. } = write.request;
            let unsure = |blind: Blind| Refusal::Retry(format!("{}; {blind}", sentence(&reasons)));
            // Without the policy, nothing would stop the controller's step.
            if matches!(parking, Some(Parking::Step { .. })) && !world.has_policy().map_err(unsure)? {
                parking = world.config().parking.parking_for(&key.kind, object, old.as_ref());
            }
            let returned = write.is_return(world).map_err(unsure)?;
            parking.iter_mut().for_each(|parking| parking.set_update(update(world, returned)));
        }
        if must_wait && parking.is_some() {
            (to.marks.parking, to.marks.waiting_for) = (parking, reasons);
        }
        (to.marks.met, to.lineage) = (evaluation.met, lineage);
        Ok(())
    }
}

/// The controller and a template's pods have no user of their own, so they need one on record for later checks.
fn record_requester(write: &Submission<'_>, object: &Value, marks: &mut Marks) {
    let starts_protecting = write.policy.protects() && !marks.protects;
    marks.protects = write.policy.protects();
    // The first requester stays while the entries do, so that an administrator's later change lends them no rights.
    if starts_protecting || marks.requester.is_some() && write.request.changes_entries() {
        marks.requester = None;
    }
    let outlives_request = marks.parking.is_some()
        || marks.protects
        || marks.followed
        || has_template_entries(object)
        || write.policy.when.sync;
    if outlives_request && marks.requester.is_none() {
        marks.requester.clone_from(&write.lasting_requester);
    }
}

/// The API server answers too many annotations with 422, which makes a forced apply delete the live object.
fn fit(write: &Submission<'_>, object: &Value, mut mutation: Mutation) -> Result<Mutation, Refusal> {
    let marks = &mut mutation.marks;
    let fits = *marks == Marks::default() || marks.fit_into(object);
    let size = |marks: &Marks, object: &Value| marks.size() + Marks::size_of_others(object);
    let is_no_larger = |old: &Value| size(marks, object) <= size(&Marks::of(old), old);
    if fits || write.policy.bypass.is_some() || write.request.old.as_ref().is_some_and(is_no_larger) {
        return Ok(mutation);
    }
    Err(Refusal::Forbidden(format!(
        "its annotations leave no room within 256 KiB for the {} bytes of depgate's marks; make them smaller, as a \
         server-side apply does by leaving out {}",
        marks.size(),
        keys::LAST_APPLIED
    )))
}

impl Mutation {
    /// The answer that makes these changes to `object`, which is the submitted one with its true marks.
    pub fn answer(&self, request: &Request, mut object: Value, config: &Config) -> Admitted {
        self.sidecar.iter().for_each(|gate| gate.inject(&mut object, &config.gate_image));
        self.undone.iter().for_each(|parking| parking.undo_field(&mut object));
        self.marks.parking.iter().for_each(|parking| parking.make_inert(&mut object));
        if self.stamps {
            parking::stamp(&mut object);
        }
        self.marks.write(&mut object);
        let patch = (object != request.object).then(|| json_patch::diff(&request.object, &object));
        Admitted { patch, is_parked: self.marks.parking.is_some(), ..Admitted::default() }
    }
}
