//! Which marks depgate can have written. Its account has more rights than whoever could forge one.

use smol_str::SmolStr;

use super::job;
use super::state::{Mechanism, Parking};
use super::stored::HandBack;
use super::ways::workload;
use crate::kube::object::GroupKind;
use crate::kube::object::well_known::JOB;
use crate::spec::switches::{Switch, Table};

impl Table {
    /// Whether a release may undo this. Only a switch has its path in the mark.
    pub fn can_have_done(&self, kind: &GroupKind, parking: &Parking) -> bool {
        let Mechanism::Switch(field) = &parking.by else { return true };
        self.switch_at(kind, &field.path).is_some_and(|own| own.value == field.value) && field.is_restorable()
    }

    /// Whether a release of this kind can have set that field.
    pub fn can_have_set(&self, kind: &GroupKind, HandBack { path, .. }: &HandBack) -> bool {
        let is_strategy = path.get(..2).is_some_and(|start| start == workload(kind).strategy_path());
        kind.revision_kind().is_some() && is_strategy || self.switch_at(kind, path).is_some()
    }

    fn switch_at(&self, kind: &GroupKind, path: &[SmolStr]) -> Option<Switch> {
        let own = if *kind == JOB { job::switches().into() } else { Vec::from_iter(self.switch(kind).cloned()) };
        own.into_iter().find(|switch| switch.path == path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::kube::object::well_known::STATEFUL_SET;
    use crate::testing::object;

    fn marked(kind: &str, mark: &Value) -> (GroupKind, Parking) {
        let marks =
            json!({"labels": {"depends-on/parked": "true"}, "annotations": {"depends-on/parked-by": mark.to_string()}});
        let object = object(&format!("{kind}/n/x"), json!({"metadata": marks}));
        (GroupKind::of(&object), Parking::of(&object).unwrap())
    }

    #[test]
    fn a_mark_counts_only_if_the_table_has_its_way() {
        for (kind, path, value, was, counts) in [
            ("HelmRelease", "spec.suspend", json!(true), json!(false), true),
            ("HelmRelease", "spec.suspend", json!(false), json!(true), false),
            ("HelmRelease", "spec.suspend", json!(true), json!({"a": 1}), false),
            ("DaemonSet", "spec.template.spec.hostPID", json!(false), json!(true), false),
            ("Deployment", "spec.template.spec.hostPID", json!(false), json!(true), false),
            ("ReplicaSet", "spec.paused", json!(true), Value::Null, false),
            ("Job", "spec.parallelism", json!(0), json!(3), true),
            ("Job", "spec.suspend", json!(true), json!(false), true),
            ("Widget", "spec.suspend", json!(true), json!(false), false),
        ] {
            let mark = json!({"by": "field", "path": Vec::from_iter(path.split('.')), "value": value, "was": was});
            let (kind, parking) = marked(kind, &mark);
            assert_eq!(Table::default().can_have_done(&kind, &parking), counts, "{kind:?}: {mark}");
        }
    }

    #[test]
    fn a_strategy_in_a_mark_brings_only_the_fields_that_depgate_sets() {
        let strategy =
            json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1, "maxUnavailable": 9}, "other": 1});
        for (kind, expected) in [
            ("StatefulSet", json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1}})),
            ("Widget", Value::Null),
        ] {
            let ((kind, parking), mut patch) = (marked(kind, &json!({"by": "label", "strategy": strategy})), json!({}));
            parking.undo_in(&kind, &mut patch);
            assert_eq!(patch["spec"]["updateStrategy"], expected);
        }
    }

    #[test]
    fn only_a_field_of_the_table_is_handed_back() {
        for (kind, path, counts) in [
            (JOB, "spec.parallelism", true),
            (STATEFUL_SET, "spec.updateStrategy.type", true),
            (JOB, "spec.template", false),
        ] {
            let pending = HandBack { path: path.split('.').map(Into::into).collect(), owners: Vec::new() };
            assert_eq!(Table::default().can_have_set(&kind, &pending), counts, "{path}");
        }
    }
}
