//! The mutating step: restores depgate's marks, and parks what has to wait and can be made inert.

use depgate_core::evaluate::{
    Cause, Evaluation, Lineage, Subject, evaluate_record, met_for_pods, optimistic_met, sentence,
};
use depgate_core::keys;
use depgate_core::object::{self, annotation, annotation_path, label, label_path};
use depgate_core::parking::{self, Parking};
use depgate_core::request::Request;
use depgate_core::sidecar::{self, Sidecar};
use depgate_core::tenancy::Sight;
use serde_json::Value;

use super::review::Review;
use super::{Admission, Admitted, Answer, Refusal};
use crate::cache::{Confirm, View};
use crate::controller::remember_on_workload;

impl Admission {
    /// The same request gives the same patch, so a second apply changes nothing.
    pub async fn mutate(&self, request: &Request) -> Answer {
        let mut object = parking::with_true_marks(request);
        let review = self.review(request, &object).await?;
        let is_new_wait = review.changes_content && review.record.parking().is_none();
        if is_new_wait && !request.dry_run && review.policy.bypass.is_none() {
            self.park_if_unmet(&review, &mut object).await?;
        }
        // A gate that waits for no object, such as one in a copy of a pod, has to be told so.
        if request.old.is_none()
            && sidecar::gate_entries(&object).is_some()
            && annotation(&object, keys::SIGNAL).is_none()
        {
            object::set(&mut object, &annotation_path(keys::SIGNAL), sidecar::READY.into());
        }
        stamp_for_sidecar(&review, &mut object);
        let protects = if review.policy.protects() { "true".into() } else { Value::Null };
        object::set_or_remove(&mut object, &label_path(keys::PROTECTS), protects);
        record_requester(&review, &mut object);
        let patch = (object != request.object).then(|| json_patch::diff(&request.object, &object));
        Ok(Admitted { patch, is_parked: Parking::of(&object).is_some(), ..Admitted::default() })
    }

    async fn park_if_unmet(&self, review: &Review<'_>, object: &mut Value) -> Result<(), Refusal> {
        let (Review { request, policy, record, .. }, entries) = (review, review.entries());
        let is_create = request.old.is_none();
        let follows_workload = is_create && record.owner.is_some() && label(object, keys::STAMP).is_some();
        if entries.is_empty() && !follows_workload {
            return Ok(());
        }
        let parking = self.parking_for(request, object).await;
        let parks = parking.is_some() && policy.mode.parks();
        // Where the validating step will confirm and hold, this look serves only `depends-on/met`.
        let entries = if parks || review.may_follow_a_run { entries } else { &[] };
        let confirm = |(evaluation, _): &(Evaluation, Option<Lineage>)| {
            let is_unknown = follows_workload && evaluation.is_blocked_by(&[Cause::Absent, Cause::Unknown]);
            if is_unknown || parks && !entries.is_empty() { Confirm::Everything } else { Confirm::Nothing }
        };
        let decide = |view: &View<'_>| {
            let (mut evaluation, lineage) = evaluate_record(view, record, entries);
            if parks {
                evaluation.suggest(view, &record.key);
            }
            (evaluation, lineage)
        };
        let (mut evaluation, lineage) = self.cache.view().settle(decide, confirm).await;

        let catalog = self.cache.catalog();
        let workload_waits = follows_workload && lineage.as_ref().is_some_and(|lineage| lineage.blocker.is_some());
        if let Some(lineage) = &lineage {
            remember_on_workload(&self.cache, lineage, &evaluation.met);
        } else {
            if !parks && policy.waits() {
                evaluation.met.0.extend(optimistic_met(&catalog, &Subject::of(record), entries).0);
            }
            evaluation.met.0.extend(met_for_pods(&catalog, record).0);
        }
        object::set_or_remove(object, &annotation_path(keys::MET), evaluation.met.to_json());

        let must_wait = workload_waits || parks && !evaluation.holds();
        // A pod that need not wait may still need a sidecar gate.
        let Some(mut parking) = parking.filter(|parking| must_wait || matches!(parking, Parking::Gate { .. })) else {
            return Ok(());
        };
        let sight = Sight::of_namespace(&self.cache.view(), &record.key.namespace, &evaluation);
        let mark = evaluation.mark(&|key| sight.sees(key));
        if let Parking::Gate { workload, sidecar } = &mut parking {
            let workloads = lineage.as_ref().filter(|_| follows_workload);
            // Without its workload it is not known whether the pod needs a gate, and none can be added later.
            if workloads
                .and_then(|lineage| lineage.blocker.as_ref())
                .is_some_and(|blocker| blocker.cause == Cause::Unknown)
            {
                return Err(Refusal::Denied(sentence(&mark)));
            }
            let policies =
                workloads.into_iter().flat_map(|lineage| &lineage.chain).filter_map(|workload| workload.policy());
            let has_gate = sidecar::gate_entries(object).is_some();
            let gate = Sidecar::asked_for([policy].into_iter().chain(policies));
            let gate = gate.or_else(|| (*sidecar && must_wait && !has_gate).then(Sidecar::default));
            gate.iter().for_each(|gate| gate.inject(object, &self.cache.config().gate_image));
            *sidecar = has_gate || gate.is_some();
            *workload = lineage.map(|lineage| lineage.workload);
            if *sidecar && must_wait {
                object::set(object, &annotation_path(keys::SIGNAL), sentence(&mark).into());
            }
        }
        if must_wait {
            parking.apply(object);
            object::set(object, &annotation_path(keys::WAITING_FOR), mark.into());
        }
        Ok(())
    }
}

/// A workload's pods get their gate from the pod webhook. The stamp goes only with a template that is new anyway.
fn stamp_for_sidecar(Review { request, policy, .. }: &Review<'_>, object: &mut Value) {
    let template = |workload| object::pod_template(&request.key.kind, workload);
    if policy.uses_sidecar() && request.old.as_ref().is_none_or(|old| template(old) != template(object)) {
        parking::stamp(object);
    }
}

/// The controller and a template's pods have no requester of their own, and need one for what is still open-ended.
fn record_requester(review: &Review<'_>, object: &mut Value) {
    let path = annotation_path(keys::REQUESTER);
    // The first requester stays while the entries do, so that an administrator's later change lends them no rights.
    let starts_protecting =
        review.policy.protects() && review.request.old.as_ref().is_none_or(|old| label(old, keys::PROTECTS).is_none());
    if review.request.changes_entries() || starts_protecting {
        object::remove(object, &path);
    }
    let outlives_request = Parking::of(object).is_some()
        || object::has_template_entries(object)
        || review.policy.protects()
        || label(object, keys::FOLLOWED).is_some();
    if let Some(requester) =
        review.lasting_requester.as_ref().filter(|_| outlives_request && object::at(object, &path).is_null())
    {
        object::set(object, &path, requester.to_mark().into());
    }
}
