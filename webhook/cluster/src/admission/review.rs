//! What both steps first make of a request: its policy, checked, and its record.

use std::sync::Arc;

use depgate_core::BadInput;
use depgate_core::bind::{Home, bind};
use depgate_core::catalog::Catalog;
use depgate_core::grammar::{Entry, references};
use depgate_core::object::{TEMPLATE_PATHS, at, well_known};
use depgate_core::parking::Parking;
use depgate_core::policy::Policy;
use depgate_core::readiness;
use depgate_core::record::{Met, Record};
use depgate_core::request::Request;
use serde_json::Value;

use super::{Admission, Refusal};

pub struct Review<'a> {
    pub request: &'a Request,
    /// Empty for a child that inherited its annotation.
    pub policy: Policy,
    /// The object as it would be stored, remembering only what the stored object remembers.
    pub record: Arc<Record>,
    /// Whether it is a create, or a change of more than metadata, scale and pause.
    pub changes_content: bool,
}

impl Admission {
    pub(super) async fn review<'a>(&self, request: &'a Request, object: &Value) -> Result<Review<'a>, Refusal> {
        let catalog = self.cache.catalog();
        let is_inherited = self.parents.is_inherited(&self.cache, request).await;
        let policy = match read_policies(&catalog, request, object, is_inherited) {
            Ok(policy) => policy,
            // Break-glass works on whatever is stored; only new mistakes are refused.
            Err(error) => Policy::bypass_of(object).filter(|_| !request.changes_entries()).ok_or(error)?,
        };
        let mut record = Record::new(request.key.clone(), object, readiness::assess(object, true));
        if request.old.is_none() {
            record.version = "".into();
            // A restore may have dropped the owner reference of a pod that was parked with its workload.
            if let Some(Parking::Gate { workload }) = Parking::of(&request.object) {
                record.owner = record.owner.or(workload.map(Box::new));
            }
        }
        if let Some(dependent) = &mut record.dependent {
            dependent.policy = Ok(policy.clone());
            dependent.met = request.old.as_ref().map(Met::of).unwrap_or_default();
        }
        Ok(Review { request, policy, record: Arc::new(record), changes_content: request.changes_content(object) })
    }
}

/// The object's own policy, once it and those of its templates have proved readable.
fn read_policies(catalog: &Catalog, request: &Request, object: &Value, is_inherited: bool) -> Result<Policy, BadInput> {
    let own = if is_inherited { Policy::default() } else { Policy::of(object)? };
    let home = Home { namespace: &request.key.namespace, kind: &request.key.kind };
    // Bare names on a workload's pod mean the workload's kind, and were checked with it.
    if !request.is_workload_pod() {
        check_entries(catalog, home, &own.entries)?;
    }
    for path in TEMPLATE_PATHS {
        let in_template = |error: BadInput| BadInput(format!("in {}: {error}", path.join(".")));
        let policy = Policy::of(at(object, path)).map_err(in_template)?;
        let kind = if path.last() == Some(&"jobTemplate") { &well_known::JOB } else { home.kind };
        check_entries(catalog, Home { kind, ..home }, &policy.entries).map_err(in_template)?;
    }
    Ok(own)
}

fn check_entries(catalog: &Catalog, home: Home<'_>, entries: &[Entry]) -> Result<(), BadInput> {
    references(entries).try_for_each(|reference| bind(catalog, home, reference).map(drop))
}
