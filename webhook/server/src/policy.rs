//! The admission policy that stops a workload controller's next step. The API server enforces it without calling depgate.
//!
//! It has no `paramKind`. Once no binding names a built-in one, as after an uninstall, the API server stops that
//! informer until it restarts, and a later policy would see frozen objects.

use depgate_core::spec::keys;
use serde_json::{Value, json};

use crate::definitions::NAME;

const PARKED: &str = "depgate has parked this rollout until its dependencies are ready";

/// The policy and its binding: the one source for `--url` mode and for the chart.
#[doc(hidden)]
pub fn admission_policy() -> [Value; 2] {
    let rule = |group: &str, resources: &[&str], operations: &[&str]| json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations, "scope": "*"});
    let mut check = rule("coordination.k8s.io", &["leases"], &["CREATE"]);
    check["resourceNames"] = json!([keys::POLICY_CHECK]);
    let rules = [
        rule("apps", &["replicasets", "controllerrevisions"], &["CREATE", "UPDATE"]),
        rule("apps", &["statefulsets/status"], &["UPDATE"]),
        check,
    ];
    let workload = "variables.resource == 'statefulsets' ? 'statefulset/' + object.metadata.name : \
                    variables.owner.kind.lowerAscii() + '/' + variables.owner.name";
    let variables = [
        ("resource", "request.resource.resource"),
        ("new", "dyn(object)"),
        ("old", "request.operation == 'CREATE' ? dyn({'metadata': {}}) : dyn(oldObject)"),
        ("owner", "variables.new.metadata.ownerReferences[0]"),
        ("workload", workload),
    ];
    // The reason is never the default, `Invalid`: with their force options, clients answer that by deleting the object.
    let is_not = |step: String| {
        let message =
            format!("'{PARKED}. To start it now: depgate release ' + variables.workload + ' -n ' + request.namespace");
        json!({"expression": format!("!({step})"), "reason": "Forbidden", "message": PARKED, "messageExpression": message})
    };
    let mut validations = Vec::from(refused_steps().map(is_not));
    validations.push(json!({"expression": "variables.resource != 'leases'", "reason": "Forbidden", "message": keys::POLICY_IN_FORCE}));
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": NAME}, "spec": spec});
    // Server-side apply compares the constraints whole, so they are written with their defaults.
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules, "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}},
        "variables": variables.map(|(name, expression)| json!({"name": name, "expression": expression})),
        "validations": validations,
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
}

/// Each is true of a write that would start a parked version, or stop the one that serves.
fn refused_steps() -> [String; 4] {
    let annotation =
        |object: &str, key: &str| format!("variables.{object}.metadata.?annotations[?'{key}'].orValue('')");
    let has_label = |object: &str, key: &str| format!("variables.{object}.metadata.?labels[?'{key}'].hasValue()");
    let (mark, old_mark) = (annotation("new", keys::PARKED_BY), annotation("old", keys::PARKED_BY));
    let is_locked = format!("{} && {}", has_label("old", keys::LOCKED), has_label("new", keys::LOCKED));
    let desired = annotation("new", "deployment.kubernetes.io/desired-replicas");
    let current = |object: &str| format!("variables.{object}.?status.?currentRevision.orValue('')");
    [
        // The controller copies the mark to the revision of the new version. A copy is never stored, so none goes stale.
        format!("variables.resource != 'statefulsets' && {mark}.contains('\"by\":\"step\"') && {mark} != {old_mark}"),
        // `Recreate` stops the old pods first. A scale to zero is told apart by the size that the controller notes.
        format!(
            "variables.resource == 'replicasets' && {is_locked} && variables.old.spec.replicas > 0 && \
             variables.new.spec.replicas == 0 && {desired} != '0'"
        ),
        // A return to an earlier ControllerRevision begins by renumbering that.
        format!(
            "variables.resource == 'controllerrevisions' && {is_locked} && variables.new.revision != variables.old.revision"
        ),
        // A StatefulSet with no pods would call the parked revision current, and make its next pod from that.
        format!(
            "variables.resource == 'statefulsets' && {old_mark}.contains('serving') && {0} != '' && {0} != {1}",
            current("old"),
            current("new")
        ),
    ]
}
