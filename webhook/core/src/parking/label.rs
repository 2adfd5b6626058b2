//! A pod template that waits has a label, and the admission policy lets no pod with that label be created.
//!
//! So the workload's controller runs as usual, and only never gets a new pod.

use serde_json::{Value, json};

use super::intent;
use super::state::{Kept, Parking};
use crate::kube::object::{self, GroupKind, TEMPLATE_PATHS, at, label, label_path, pod_template, pod_template_path};
use crate::kube::request::Request;
use crate::spec::keys;

const ROLLING: &str = "RollingUpdate";

/// What a kind needs beside the label.
pub(super) trait Workload {
    /// The templates that get the label.
    fn templates(&self) -> &'static [&'static [&'static str]] {
        &TEMPLATE_PATHS[..1]
    }

    fn strategy_path(&self) -> [&'static str; 2] {
        ["spec", "updateStrategy"]
    }

    /// The `rollingUpdate` under which the serving pods stay although no new one comes.
    fn safe_rolling_update(&self) -> Value {
        json!({"maxSurge": 1, "maxUnavailable": 0})
    }

    /// Whether they do under `strategy`.
    fn is_safe(&self, _strategy: &Value) -> bool {
        true
    }

    /// Whether its controller would do harm before it asks for a pod, and so must not get the revision.
    fn refuses_revision(&self, _workload: &Value, _update: Option<&Kept>) -> bool {
        false
    }

    /// What to remember of the `serving` workload.
    fn keep(&self, _serving: &Value) -> Kept {
        Kept::default()
    }

    /// Whether its status shows that the rollout of its version has been completed.
    fn has_completed(&self, _workload: &Value) -> bool {
        true
    }
}

pub(super) struct Plain;

impl Workload for Plain {}

impl dyn Workload {
    /// What [`Kept::strategy`] is for a user who wants `strategy`.
    pub fn replaced(&self, strategy: &Value) -> Value {
        if self.is_safe(strategy) { Value::Null } else { strategy.clone() }
    }

    fn stand_in(&self) -> Value {
        json!({"type": ROLLING, "rollingUpdate": self.safe_rolling_update()})
    }

    fn set_labels(&self, object: &mut Value, keys: &[&str], set: fn(&mut Value, &[&str])) {
        for (template, key) in self.templates().iter().flat_map(|path| keys.iter().map(move |key| (*path, key))) {
            set(object, &[template, &label_path(key)].concat());
        }
    }

    pub fn unlabel(&self, workload: &mut Value) {
        self.set_labels(workload, &[keys::UNRELEASED, keys::NO_REVISION], |it, path| drop(object::remove(it, path)));
    }

    pub fn make_inert(&self, workload: &mut Value, parking: &Parking) {
        let update = parking.labelled_update();
        let count = 1 + usize::from(self.refuses_revision(workload, update));
        self.unlabel(workload);
        let labels = &[keys::UNRELEASED, keys::NO_REVISION][..count];
        self.set_labels(workload, labels, |it, path| object::set(it, path, "true".into()));
        if update.is_some_and(|kept| !kept.strategy.is_null()) {
            let mut strategy = at(workload, &self.strategy_path()).clone();
            json_patch::merge(&mut strategy, &self.stand_in());
            object::set(workload, &self.strategy_path(), strategy);
        }
    }

    pub fn is_inert(&self, workload: &Value, parking: &Parking) -> bool {
        let (template, update) = (pod_template(&GroupKind::of(workload), workload), parking.labelled_update());
        label(template, keys::UNRELEASED).is_some()
            && (label(template, keys::NO_REVISION).is_some() || !self.refuses_revision(workload, update))
            && (update.is_none() || self.is_safe(at(workload, &self.strategy_path())))
    }

    /// Of the strategy, this sets only the fields that depgate has set, so a mark can bring no others.
    pub fn undo_in(&self, patch: &mut Value, Kept { strategy, .. }: &Kept) {
        self.set_labels(patch, &[keys::UNRELEASED, keys::NO_REVISION], |it, path| object::set(it, path, Value::Null));
        if !strategy.is_null() {
            let (own, mut rolling) = (&strategy["rollingUpdate"], self.safe_rolling_update());
            rolling.as_object_mut().into_iter().flatten().for_each(|(key, value)| *value = own[key].clone());
            let undone = json!({"type": strategy["type"], "rollingUpdate": own.is_object().then_some(rolling)});
            object::set(patch, &self.strategy_path(), undone);
        }
    }

    /// The strategy that a write means, of which a part may be depgate's, only carried along. `was` is the user's last.
    pub fn meant_strategy(&self, request: &Request, was: &Value) -> Value {
        let (path, ours) = (self.strategy_path(), self.stand_in());
        let mut meant = at(&request.object, &path).clone();
        if was.is_null() {
            return meant;
        }
        let whole = |rest: &[&str]| Vec::from_iter(path.iter().chain(rest).copied().map(Into::into));
        let is_stated = |rest: &[&str]| intent::stated_value(request, &whole(rest), at(&ours, rest)).is_some();
        let mut is_typed = is_stated(&["type"]) || intent::is_dropped(request, &whole(&["type"]));
        for key in ours["rollingUpdate"].as_object().into_iter().flat_map(|fields| fields.keys()) {
            match ["rollingUpdate", key] {
                field if is_stated(&field) => is_typed = true,
                field => object::set_or_remove(&mut meant, &field, at(was, &field).clone()),
            }
        }
        let kind = &(if is_typed { &meant } else { was })["type"];
        if kind == ROLLING { meant } else { json!({"type": kind}) }
    }
}

pub fn is_labelled(workload: &Value) -> bool {
    label(pod_template(&GroupKind::of(workload), workload), keys::UNRELEASED).is_some()
}

/// Sends a workload's new pods to the pod webhook, for their sidecar gate.
pub fn stamp(workload: &mut Value) {
    let kind = GroupKind::of(workload);
    if kind.is_workload() {
        object::set(workload, &[pod_template_path(&kind), &label_path(keys::STAMP)].concat(), "true".into());
    }
}
