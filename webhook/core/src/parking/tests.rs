use serde_json::{Value, json};

use super::*;
use crate::kube::object::GroupKind;
use crate::parking::state::Parking;
use crate::parking::stored::{HandBack, Marks};
use crate::spec::switches::Table;
use crate::testing::{create, object, parked, update};

fn job(spec: Value) -> Value {
    object("Job/a/x", json!({"spec": spec}))
}

#[test]
fn each_kind_is_parked_its_own_way() {
    for (key, spec, expected) in [
        ("Pod/a/x", json!({}), json!({"by": "gate"})),
        ("Pod/a/x", json!({"nodeName": "n"}), json!({"by": "gate", "sidecar": true})),
        ("Deployment/a/x", json!({}), json!({"by": "label"})),
        ("StatefulSet/a/x", json!({"template": {"spec": {"nodeName": "n"}}}), json!({"by": "label"})),
        ("Job/a/x", json!({}), json!({"by": "field", "path": ["spec", "parallelism"], "value": 0})),
        (
            "Job/a/x",
            json!({"activeDeadlineSeconds": 5, "suspend": false}),
            json!({"by": "field", "path": ["spec", "suspend"], "value": true, "was": false}),
        ),
        ("Job/a/x", json!({"scheduling": {}}), json!({"by": "field", "path": ["spec", "suspend"], "value": true})),
        ("ConfigMap/a/x", json!({}), json!(null)),
    ] {
        let object = object(key, json!({"spec": spec}));
        let parking = Table::default().parking_for(&GroupKind::of(&object), &object, None);
        let mark = Marks::default().patch_to(&Marks { parking, ..Marks::default() });
        let mark = mark["metadata"]["annotations"]["depends-on/parked-by"].as_str().unwrap_or("null");
        assert_eq!(serde_json::from_str::<Value>(mark).unwrap(), expected, "{object}");
    }
}

#[test]
fn a_replace_gets_every_mark_back() {
    let other_gate = json!({"spec": {"schedulingGates": [{"name": "other"}]}});
    for manifest in
        [object("Pod/a/x", other_gate), object("Deployment/a/x", json!({})), job(json!({"activeDeadlineSeconds": 5}))]
    {
        let stored = parked(manifest.clone());
        assert_eq!(with_true_marks(&Table::default(), &update(manifest, stored.clone())), stored);
    }
}

#[test]
fn a_restored_object_is_as_its_user_wrote_it() {
    for suspend in [true, false] {
        let restored = with_true_marks(
            &Table::default(),
            &create(parked(job(json!({"activeDeadlineSeconds": 5, "suspend": suspend})))),
        );
        assert_eq!((Parking::of(&restored), &restored["spec"]["suspend"]), (None, &json!(suspend)));
    }
    let pod = with_true_marks(&Table::default(), &create(parked(object("Pod/a/x", json!({})))));
    assert_eq!(pod["spec"]["schedulingGates"], json!([]));
}

#[test]
fn a_release_restores_what_the_user_last_asked_for() {
    let stored = parked(job(json!({"activeDeadlineSeconds": 5, "suspend": false})));
    let after_release = |edit: Value| {
        let mut submitted = stored.clone();
        json_patch::merge(&mut submitted, &edit);
        let restored = with_true_marks(&Table::default(), &update(submitted, stored.clone()));
        assert_eq!(restored["spec"]["suspend"], true);
        let mut released = restored.clone();
        Parking::of(&restored).unwrap().undo(&mut released);
        released["spec"]["suspend"].take()
    };
    let applied_by = |manager: &str| {
        json!({"metadata": {"managedFields": [
            {"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": {"f:suspend": {}}}},
        ]}})
    };
    let last_applied = json!({"metadata": {"annotations": {
        "kubectl.kubernetes.io/last-applied-configuration": r#"{"spec":{"suspend":true}}"#,
    }}});
    assert_eq!(after_release(json!({"spec": {"parallelism": 2}})), false);
    assert_eq!(after_release(applied_by("someone-else")), false);
    assert_eq!(after_release(applied_by("kubectl")), true);
    assert_eq!(after_release(last_applied), true);
}

#[test]
fn the_table_has_each_projects_own_switch_and_the_operators_rows_come_first() {
    let rows = "[{apiVersion: keda.sh/v1, kind: scaledjob, field: /spec/a~1b, value: 0}, {apiVersion: a.b/v1, kind: C, annotation: a.b/off, value: true}]";
    let table: Table = serde_saphyr::from_str(rows).unwrap();
    for (group, kind, expected) in [
        ("batch", "CronJob", "spec suspend true"),
        ("helm.toolkit.fluxcd.io", "HelmRelease", "spec suspend true"),
        ("argoproj.io", "Application", "metadata annotations argocd.argoproj.io/skip-reconcile \"true\""),
        ("s3.aws.upbound.io", "Bucket", "metadata annotations crossplane.io/paused \"true\""),
        ("aws.upbound.io", "ProviderConfig", ""),
        ("apiextensions.crossplane.io", "Composition", ""),
        ("cluster.x-k8s.io", "Cluster", "spec paused true"),
        ("keda.sh", "ScaledObject", "metadata annotations autoscaling.keda.sh/paused \"true\""),
        ("keda.sh", "ScaledJob", "spec a/b 0"),
        ("a.b", "C", "metadata annotations a.b/off \"true\""),
    ] {
        let switch = table.switch(&GroupKind::fixed(group, kind));
        assert_eq!(
            switch.map(|each| format!("{} {}", each.path.join(" "), each.value)).unwrap_or_default(),
            expected,
            "{kind}"
        );
    }
}

#[test]
fn a_field_goes_back_to_its_manager_and_no_other_entry_changes() {
    let entry = |manager: &str, fields: Value| json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": fields}});
    let managed = |entries: Value| json!({"metadata": {"managedFields": entries}});
    let (suspend, other) = (json!({"f:suspend": {}}), entry("other", json!({"f:parallelism": {}})));
    let parking = Parking::of(&parked(job(json!({"activeDeadlineSeconds": 5, "suspend": false})))).unwrap();
    let pending = HandBack::of(
        parking.field_to_hand_back(&GroupKind::of(&job(json!({})))).unwrap(),
        &managed(json!([entry("helm", suspend.clone())])),
    );
    for (now, expected) in [
        (json!([entry("depgate", suspend.clone()), other]), json!([other, entry("helm", suspend.clone())])),
        (json!([entry("later", suspend.clone()), other]), json!([entry("later", suspend.clone()), other])),
    ] {
        assert_eq!(pending.patch(&managed(now))["metadata"]["managedFields"], expected);
    }
}

#[test]
fn a_switch_is_set_only_where_it_does_no_harm() {
    let rollout = ("argoproj.io/v1alpha1", "Rollout");
    for ((api_version, kind), spec, parks_new, parks_update) in [
        (("monitoring.coreos.com/v1", "Prometheus"), json!({}), true, true),
        (("postgresql.cnpg.io/v1", "Cluster"), json!({}), true, false),
        (("kubeflow.org/v1", "PyTorchJob"), json!({}), true, false),
        (rollout, json!({"strategy": {"canary": {}}, "progressDeadlineAbort": false}), true, false),
        (rollout, json!({"strategy": {"blueGreen": {}}}), false, false),
        (("serving.knative.dev/v1", "Service"), json!({}), false, false),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec});
        let parks = |old| Table::default().parking_for(&GroupKind::of(&object), &object, old).is_some();
        assert_eq!((parks(None), parks(Some(&object))), (parks_new, parks_update), "{object}");
    }
}

#[test]
fn an_orphan_that_an_earlier_release_parked_loses_its_gated_pods_before_its_mark() {
    let annotations = json!({"depends-on/parked-by": r#"{"by":"stamp"}"#, "deployment.kubernetes.io/revision": "1"});
    let metadata = json!({"labels": {"depends-on/parked": "true"}, "annotations": annotations});
    for (wanted, running, is_parked) in [(2, 2, true), (0, 1, true), (0, 0, false)] {
        let set = object(
            "ReplicaSet/a/x",
            json!({"metadata": metadata, "spec": {"replicas": wanted}, "status": {"replicas": running}}),
        );
        let migrated = earlier::migrated(&set, &[]);
        assert_eq!((&migrated["spec"]["replicas"], Parking::of(&migrated).is_some()), (&json!(0), is_parked));
    }
}
