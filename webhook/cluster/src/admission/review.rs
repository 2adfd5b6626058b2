//! What both steps first make of a request: its policy, checked, and its record.

use std::sync::Arc;

use depgate_core::BadInput;
use depgate_core::bind::{Bound, Home, bind};
use depgate_core::catalog::Catalog;
use depgate_core::evaluate::{Evaluation, Subject, evaluate_record};
use depgate_core::grammar::{Entry, Goal, Reference, references};
use depgate_core::keys;
use depgate_core::object::{GroupKind, TEMPLATE_PATHS, annotation, at, well_known};
use depgate_core::parking::Parking;
use depgate_core::policy::Policy;
use depgate_core::readiness;
use depgate_core::record::{Dependent, Met, Record};
use depgate_core::request::{Request, User};
use depgate_core::tenancy::CrossNamespace;
use depgate_core::world::Query;
use serde_json::Value;

use super::{Admission, Refusal};
use crate::cache::View;

pub struct Review<'a> {
    pub request: &'a Request,
    /// Empty for a child that inherited its annotation.
    pub policy: Policy,
    /// The object as it would be stored, remembering only what the stored object remembers.
    pub record: Arc<Record>,
    /// Whether it is a create, or a change of more than metadata, scale and pause.
    pub changes_content: bool,
    /// Whether an entry may be for a run-once object, which `depends-on/met` has to remember.
    pub may_follow_a_run: bool,
    /// Whose rights will be needed after this request, if anyone's.
    pub lasting_requester: Option<Arc<User>>,
}

/// A reference of the object or of a template in it.
pub struct Written {
    pub reference: Reference,
    pub bound: Bound,
    /// Whether it asks for deletion order.
    pub protects: bool,
}

impl Written {
    /// To depend on an object in one's own namespace takes no right.
    fn needs_rights(&self, home: &str) -> bool {
        self.protects || home.is_empty() || self.bound.queries.iter().any(|query| query.scope().namespace != home)
    }
}

impl Admission {
    pub(super) async fn review<'a>(&self, request: &'a Request, object: &Value) -> Result<Review<'a>, Refusal> {
        let catalog = self.cache.catalog();
        let is_inherited = self.parents.is_inherited(&self.cache, request).await;
        let mut record = Record::new(request.key.clone(), object, readiness::assess(object, true));
        // Break-glass works on whatever is stored; only new mistakes are refused.
        let break_glass = Policy::bypass_of(object).filter(|_| !request.changes_entries());
        let (policy, written) = match break_glass {
            Some(bypass) => (bypass, Vec::new()),
            None => {
                // A record's policy is the object's own if it has entries; otherwise it may stand in for a bad one.
                let own = match record.policy().filter(|policy| !policy.entries.is_empty()) {
                    _ if is_inherited => Policy::default(),
                    Some(policy) => policy.clone(),
                    None => Policy::of(object)?,
                };
                let written = read_references(&catalog, request, object, &own)?;
                (own, written)
            }
        };
        if request.old.is_none() {
            record.version = "".into();
            // A restore may have dropped the owner reference of a pod that was parked with its workload.
            if let Some(Parking::Gate { workload, .. }) = Parking::of(&request.object) {
                record.owner = record.owner.or(workload.map(Box::new));
            }
        }
        let changes_content = request.changes_content(object, self.cache.config().parking.switch(&request.key.kind));
        let requester = self.requester(request, &record).await?;
        let is_checked = !request.is_from_template() && (changes_content || request.changes_policy());
        if is_checked && written.iter().any(|reference| reference.needs_rights(&record.key.namespace)) {
            let subject = Subject { requester: requester.clone(), ..Subject::of(&record) };
            Box::pin(self.check_tenancy(&subject, &written)).await?;
        }
        let kinds = || written.iter().flat_map(|reference| &reference.bound.queries).map(Query::kind);
        if is_checked && policy.bypass.is_none() {
            self.cache.check_room(kinds()).map_err(Refusal::Forbidden)?;
        }
        let may_follow_a_run = request.key.kind == well_known::POD || kinds().any(GroupKind::runs_once);
        let is_open_ended = is_checked && written.iter().any(|reference| reference.bound.is_open_ended());
        let is_needed_later = request.is_from_template()
            || is_checked && policy.protects()
            || is_open_ended && self.cache.config().cross_namespace != CrossNamespace::Allow;
        let lasting_requester = requester.clone().filter(|_| is_needed_later);
        // A submitted pod has had no wait yet, whoever owns it.
        record.dependent =
            record.dependent.or_else(|| (!policy.entries.is_empty()).then(|| Box::new(Dependent::default())));
        if let Some(dependent) = &mut record.dependent {
            if dependent.policy.as_ref() != Ok(&policy) {
                dependent.policy = Ok(policy.clone());
            }
            dependent.met = request.old.as_ref().map(Met::of).unwrap_or_default();
            dependent.requester = requester;
        }
        Ok(Review { request, policy, record: Arc::new(record), changes_content, may_follow_a_run, lasting_requester })
    }
}

/// The references of the object's own policy and of its templates.
fn read_references(
    catalog: &Catalog,
    request: &Request,
    object: &Value,
    own: &Policy,
) -> Result<Vec<Written>, BadInput> {
    let has_pods = request.key.kind == well_known::POD || request.key.kind.is_workload();
    if let Some(need) = own.sidecar_need().filter(|_| !has_pods) {
        let kind = &request.key.kind.kind;
        return Err(BadInput(format!(
            "{need} needs a sidecar gate, and a {kind} has no pods; put it on a workload or a pod template"
        )));
    }
    let home = Home { namespace: &request.key.namespace, kind: &request.key.kind };
    // Bare names on a workload's pod mean the workload's kind, and were checked with it.
    let mut written = if request.is_workload_pod() { Vec::new() } else { bind_all(catalog, home, own)? };
    for path in TEMPLATE_PATHS.into_iter().filter(|path| !at(object, path)["metadata"]["annotations"].is_null()) {
        let in_template = |error: BadInput| BadInput(format!("in {}: {error}", path.join(".")));
        let policy = Policy::of(at(object, path)).map_err(in_template)?;
        // A pod made while depgate is down keeps its template's marks unchecked.
        if annotation(at(object, path), keys::REQUESTER).is_some() {
            return Err(in_template(BadInput(format!("only depgate writes {}; remove it", keys::REQUESTER))));
        }
        if policy.when.delete {
            return Err(in_template(BadInput(
                "depends-on/when cannot be `delete` here; put it on the workload".into(),
            )));
        }
        let kind = if path.last() == Some(&"jobTemplate") { &well_known::JOB } else { home.kind };
        written.extend(bind_all(catalog, Home { kind, ..home }, &policy).map_err(in_template)?);
    }
    Ok(written)
}

fn bind_all(catalog: &Catalog, home: Home<'_>, policy: &Policy) -> Result<Vec<Written>, BadInput> {
    let written = |reference: &Reference| {
        let protects = policy.when.delete && reference.goal != Goal::Absent;
        Ok(Written { reference: reference.clone(), bound: bind(catalog, home, reference)?, protects })
    };
    references(&policy.entries).map(written).collect()
}

impl Review<'_> {
    /// The entries that this write has to meet. A parked object still waits as it did when it was parked.
    pub fn entries(&self) -> &[Entry] {
        let parking = self.record.parking().cloned().or_else(|| Parking::of(self.request.old.as_ref()?));
        self.policy.entries_for(parking.map_or(self.request.old.is_some(), |parking| parking.is_update()))
    }

    /// Those entries' state, with suggestions.
    pub fn evaluate(&self, view: &View<'_>) -> Evaluation {
        let (mut evaluation, _) = evaluate_record(view, &self.record, self.entries());
        evaluation.suggest(view, &self.record.key);
        evaluation
    }
}
