//! The admission policy that keeps a parked version from starting. The API server enforces it without calling depgate.
//!
//! It has no `paramKind`. Once no binding names a built-in one, as after an uninstall, the API server stops that
//! informer until it restarts, and a later policy would see frozen objects.

use depgate_cluster::api::{Api, Error};
use depgate_core::decide::unreleased::REFUSED;
use depgate_core::parking::earlier::LOCKED;
use depgate_core::spec::keys::{self, PARKED, PARKED_BY, UNRELEASED};
use serde_json::{Value, json};

use crate::conditions::would_run;
use crate::definitions::{CREATE, NAME, UPDATE, WRITE, rule};

/// The policy refuses a Lease of this name, so a dry run of one tells whether it is in force.
const CHECK: &str = "depgate-policy-check";
const IN_FORCE: &str = "the admission policy of depgate is in force";

/// The policy and its binding: the one source for `--url` mode and for the chart.
pub fn admission_policy() -> [Value; 2] {
    let mut check = rule(["coordination.k8s.io"], "v1", ["leases"], CREATE);
    check["resourceNames"] = json!([CHECK]);
    let workloads =
        ["deployments", "deployments/status", "statefulsets", "statefulsets/status", "daemonsets", "cronjobs"];
    let rules = [
        rule(["", "batch"], "v1", ["pods", "jobs"], CREATE),
        rule(["apps"], "v1", ["replicasets", "controllerrevisions"], WRITE),
        rule(["apps", "batch"], "v1", workloads, UPDATE),
        check,
    ];
    let is_concerned = format!(
        "request.resource.resource in ['pods', 'jobs'] ? object.metadata.?labels[?'{UNRELEASED}'].hasValue() : \
         request.resource.resource in ['replicasets', 'controllerrevisions', 'leases'] || oldObject.metadata.?labels[?'{PARKED}'].hasValue()"
    );
    let variables = [
        ("resource", "request.resource.resource"),
        ("new", "dyn(object)"),
        ("old", "request.operation == 'CREATE' ? dyn({'metadata': {}}) : dyn(oldObject)"),
    ];
    // The reason is never the default, `Invalid`: with their force options, clients answer that by deleting the object.
    let refuse = |what: &str, message: &str| json!({"expression": format!("!({what})"), "reason": "Forbidden", "message": message});
    let refused = format!("{REFUSED}; see `depgate why`");
    let mut validations = Vec::from(refused_writes().map(|write| refuse(&write, &refused)));
    validations.push(refuse("variables.resource == 'leases'", IN_FORCE));
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": NAME}, "spec": spec});
    // Server-side apply compares the constraints whole, so they are written with their defaults.
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules, "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}},
        "matchConditions": [{"name": "concerned", "expression": is_concerned}],
        "variables": variables.map(|(name, expression)| json!({"name": name, "expression": expression})),
        "validations": validations,
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
}

/// Each is true of a write that would start a parked version, or stop the one that serves.
fn refused_writes() -> [String; 7] {
    let meta = |object: &str, map: &str, key: &str| format!("variables.{object}.metadata.?{map}[?'{key}'].orValue('')");
    let (mark, old_mark) = (meta("new", "annotations", PARKED_BY), meta("old", "annotations", PARKED_BY));
    let (was_parked, is_parked) = (meta("old", "labels", PARKED), meta("new", "labels", PARKED));
    let is_locked = format!("{} != '' && {} != ''", meta("old", "labels", LOCKED), meta("new", "labels", LOCKED));
    let desired = meta("new", "annotations", "deployment.kubernetes.io/desired-replicas");
    let status = |object: &str, key: &str| format!("variables.{object}.?status.?{key}.orValue('')");
    let (current, old_current) = (status("new", "currentRevision"), status("old", "currentRevision"));
    let is_made = "variables.resource in ['pods', 'jobs', 'replicasets', 'controllerrevisions']";
    let is_revision = "variables.resource in ['replicasets', 'controllerrevisions']";
    [
        format!("{is_made} && {} != '' && ({})", meta("new", "labels", keys::UNRELEASED), would_run()),
        // Nothing would take the label off a workload that has lost its marks.
        format!(
            "{was_parked} == 'true' && {is_parked} != 'true' && variables.new.?spec.?template.orValue(variables.new.?spec.?jobTemplate.orValue({{}}))\
             .?metadata.?labels[?'{UNRELEASED}'].hasValue()"
        ),
        // A StatefulSet with no pods would call the parked revision current, and make its next pod from that.
        format!("variables.resource == 'statefulsets' && {old_current} != '' && {current} != {old_current} && {current} == {}", status("new", "updateRevision")),
        // At zero, a Deployment would call its rollout complete and delete the ReplicaSet that serves.
        "variables.resource == 'deployments' && variables.old.spec.replicas == 0 && variables.old.spec.revisionHistoryLimit == 0 && \
         variables.new.?status.?observedGeneration.orValue(0) >= variables.old.metadata.generation && request.?subResource.orValue('') == 'status'".into(),
        // These three keep what format version 2 parked inert until it is migrated: its new revision, and its locked ones.
        format!("{is_revision} && {mark}.contains('\"by\":\"step\"') && {mark} != {old_mark}"),
        format!("variables.resource == 'replicasets' && {is_locked} && variables.old.spec.replicas > 0 && variables.new.spec.replicas == 0 && {desired} != '0'"),
        format!("variables.resource == 'controllerrevisions' && {is_locked} && variables.new.revision != variables.old.revision"),
    ]
}

/// A stored policy may not be loaded yet, or may lack its binding. Only a refusal shows that it is in force.
pub async fn is_policy_in_force(api: &Api, namespace: &str) -> Result<bool, Error> {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases?dryRun=All");
    match api.create(&path, &json!({"metadata": {"name": CHECK}})).await {
        Err(Error::Refused { code: 403, message }) if message.contains(IN_FORCE) => Ok(true),
        Err(error) if !error.is(404) && !error.is(409) => Err(error),
        _ => Ok(false),
    }
}
