//! The mutating step: restores depgate's marks, and parks what has to wait and can be made inert.

use depgate_core::evaluate::{Cause, Evaluation, Lineage, Subject, evaluate_record, met_for_pods, optimistic_met};
use depgate_core::keys;
use depgate_core::object::{self, annotation_path, label, label_path};
use depgate_core::parking::{self, Parking};
use depgate_core::policy::Mode;
use depgate_core::request::Request;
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
        let protects = if review.policy.protects() { "true".into() } else { Value::Null };
        object::set_or_remove(&mut object, &label_path(keys::PROTECTS), protects);
        record_requester(&review, &mut object);
        let patch = Some(json_patch::diff(&request.object, &object)).filter(|patch| !patch.is_empty());
        Ok(Admitted { patch, is_parked: Parking::of(&object).is_some(), ..Admitted::default() })
    }

    async fn park_if_unmet(&self, review: &Review<'_>, object: &mut Value) -> Result<(), Refusal> {
        let (Review { request, policy, record, .. }, entries) = (review, review.entries());
        let is_create = request.old.is_none();
        let follows_workload = is_create && record.owner.is_some() && label(object, keys::STAMP).is_some();
        if entries.is_empty() && !follows_workload {
            return Ok(());
        }
        let parking = self.cache.config().parking.parking_for(&record.key.kind, object, request.old.as_ref());
        let parks = parking.is_some() && policy.mode == Mode::Auto;
        // Where the validating step will confirm and hold, this look serves only `depends-on/met`.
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

        let sight = Sight::of_namespace(&self.cache.view(), &record.key.namespace, &evaluation);
        match parking {
            Some(mut parking) if workload_waits || parks && !evaluation.holds() => {
                if let Parking::Gate { workload } = &mut parking {
                    *workload = lineage.map(|lineage| lineage.workload);
                }
                parking.apply(object);
                object::set(
                    object,
                    &annotation_path(keys::WAITING_FOR),
                    evaluation.mark(&|key| sight.sees(key)).into(),
                );
                Ok(())
            }
            // Its controller tries again.
            None if workload_waits => Err(Refusal::Denied(evaluation.message(&|key| sight.sees(key)))),
            _ => Ok(()),
        }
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
    let outlives_request =
        Parking::of(object).is_some() || object::has_template_entries(object) || review.policy.protects();
    if let Some(requester) =
        review.lasting_requester.as_ref().filter(|_| outlives_request && object::at(object, &path).is_null())
    {
        object::set(object, &path, requester.to_mark().into());
    }
}
