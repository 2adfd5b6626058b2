//! An admission request, and who sends it. The webhooks' match conditions are built from the same lists of users.

use std::collections::BTreeMap;

use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::object::{GroupKind, ObjectKey, Owner, label, text, well_known};

/// The controller manager's identities that make pods, ReplicaSets and revisions from a workload.
pub const WORKLOAD_CONTROLLERS: [&str; 7] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:deployment-controller",
    "system:serviceaccount:kube-system:job-controller",
    "system:serviceaccount:kube-system:replicaset-controller",
    "system:serviceaccount:kube-system:replication-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
];

/// The controller manager's other identities that write to users' objects: they bind claims, mirror endpoints and so on.
pub const HOUSEKEEPING_CONTROLLERS: [&str; 5] = [
    "system:serviceaccount:kube-system:clusterrole-aggregation-controller",
    "system:serviceaccount:kube-system:endpointslicemirroring-controller",
    "system:serviceaccount:kube-system:expand-controller",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:persistent-volume-binder",
];

/// The control plane's other identities that delete users' objects.
pub const CLEANERS: [&str; 7] = [
    "system:kube-scheduler",
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:serviceaccount:kube-system:endpointslice-controller",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:node-controller",
    "system:serviceaccount:kube-system:pod-garbage-collector",
    "system:serviceaccount:kube-system:ttl-after-finished-controller",
];

/// The identities that make a CronJob's Jobs.
pub const JOB_MAKERS: [&str; 2] =
    ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller"];

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// Whether it is in `system:masters`, which the API server exempts from authorization and from fair queuing.
    pub fn is_superuser(&self) -> bool {
        self.groups.iter().any(|group| group == "system:masters")
    }
}

/// A question for the API server's authorizer.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Access {
    pub verb: &'static str,
    /// An empty namespace or name stands for any.
    pub object: ObjectKey,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub key: ObjectKey,
    pub object: Value,
    /// The stored object; None on a create.
    pub old: Option<Value>,
    pub user: User,
    pub field_manager: SmolStr,
    pub dry_run: bool,
}

/// Velero puts this label on what it restores, and so do the tools that are built on it.
const RESTORED: &str = "velero.io/restore-name";

impl Request {
    pub(crate) fn operation(&self) -> &'static str {
        if self.old.is_some() { "UPDATE" } else { "CREATE" }
    }

    pub(crate) fn version(&self) -> &str {
        text(&self.object["apiVersion"]).rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn is_restore(&self) -> bool {
        self.old.is_none() && label(&self.object, RESTORED).is_some()
    }

    /// The stored object or, in a restore, the one that was backed up.
    pub(crate) fn earlier_self(&self) -> Option<&Value> {
        if self.is_restore() { Some(&self.object) } else { self.old.as_ref() }
    }

    /// Whether the controller manager is making a workload's pod.
    pub fn is_workload_pod(&self) -> bool {
        self.key.kind == well_known::POD && WORKLOAD_CONTROLLERS.contains(&self.user.username.as_str())
    }

    /// Whether the controller manager makes this object from a template, which was checked against its own submitter.
    pub fn is_from_template(&self) -> bool {
        self.is_workload_pod() || self.key.kind == well_known::JOB && JOB_MAKERS.contains(&self.user.username.as_str())
    }

    /// The owner that this object may have inherited its annotation from, if a controller submits it.
    ///
    /// A workload's pods, claims and Jobs get theirs from a template, where a user put it on purpose.
    pub fn possible_parent(&self) -> Option<Owner> {
        let name = self.user.username.as_str();
        let is_controller = name.starts_with("system:serviceaccount:") || WORKLOAD_CONTROLLERS.contains(&name);
        let from_template = |owner: &Owner| owner.kind.is_workload() && self.key.kind != well_known::REPLICA_SET;
        Owner::of(&self.object).filter(|owner| is_controller && !from_template(owner))
    }

    /// For the primary that Flagger makes of a workload: that workload, whose annotations it gets without its labels.
    pub(crate) fn canary(&self) -> Option<Owner> {
        self.possible_parent().filter(|owner| owner.kind == GroupKind::fixed("flagger.app", "Canary"))?;
        Some(Owner {
            kind: self.key.kind.clone(),
            name: self.key.name.strip_suffix("-primary")?.into(),
            uid: "".into(),
        })
    }

    /// For a Crossplane composite that a controller submits: the claim whose annotations it gets, and its namespace.
    pub(crate) fn claim(&self) -> Option<(Owner, &str)> {
        let claim = &self.object["spec"]["claimRef"];
        let is_name =
            |name: &&str| name.starts_with(|first: char| first.is_ascii_alphanumeric()) && !name.contains('/');
        let [namespace, name] = ["namespace", "name"].map(|key| claim[key].as_str().filter(is_name));
        let is_composite = self.key.namespace.is_empty() && label(&self.object, "crossplane.io/claim-name") == name;
        (is_composite && self.user.username.starts_with("system:serviceaccount:"))
            .then_some((Owner { kind: GroupKind::of(claim), name: name?.into(), uid: "".into() }, namespace?))
    }
}
