//! What a run submits, in the terms that the planner and the checker share.

use std::fmt;

use serde_json::Value;

/// One of etcd's revisions, which the API server gives out as resource versions.
pub type Revision = u64;

/// The annotation with etcd's revision just before the request was sent. Each attempt writes its own.
pub const SENT_AT: &str = "chaos.example/sent-at";
/// The annotation with that revision for the first attempt. Only the counts use it.
pub const FIRST_SENT_AT: &str = "chaos.example/first-sent-at";
/// The annotation that parks a Gizmo.
pub const PAUSED: &str = "chaos.example/paused";
/// The API group of the custom kinds.
pub const GROUP: &str = "chaos.example";

/// The kinds in a run.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    /// Held; ready by existing.
    ConfigMap,
    /// A custom kind, parked by `spec.paused`.
    Widget,
    /// A custom kind, parked by an annotation. Its CRD comes and goes.
    Gizmo,
    /// Parked by the scheduling gate.
    Pod,
    /// Parked by the policy, which refuses its new ReplicaSet.
    Deployment,
    /// Parked by `spec.parallelism`.
    Job,
}

impl Kind {
    /// Every one.
    pub const ALL: [Self; 6] = [Self::ConfigMap, Self::Widget, Self::Gizmo, Self::Pod, Self::Deployment, Self::Job];

    /// Its name in lower case.
    pub fn singular(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its `apiVersion`.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::ConfigMap | Self::Pod => "v1",
            Self::Widget | Self::Gizmo => "chaos.example/v1",
            Self::Deployment => "apps/v1",
            Self::Job => "batch/v1",
        }
    }

    /// The URL path of its objects in one namespace.
    pub fn path(self, namespace: &str) -> String {
        let root = if self.api_version() == "v1" { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{namespace}/{}s", self.api_version(), self.singular())
    }

    /// Whether it is a pod or makes pods, so that its status is the cluster's to write.
    pub fn runs(self) -> bool {
        matches!(self, Self::Pod | Self::Deployment | Self::Job)
    }
}

/// Names an object.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Key {
    /// Its URL path.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path(&self.namespace), self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}/{}/{}", self.kind, self.namespace, self.name)
    }
}

/// The objects of one kind and namespace that have one value of the label `group`.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Group {
    /// Their kind.
    pub kind: Kind,
    /// Their namespace.
    pub namespace: String,
    /// The label's value.
    pub label: String,
}

/// One alternative of an entry.
#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    /// The default goal.
    Ready(Key),
    /// `for=exists`.
    Exists(Key),
    /// `for=absent`.
    Absent(Key),
    /// `optional`.
    Optional(Key),
    /// A selector, with its `min=`.
    Selected(Group, usize),
}

/// Alternatives, of which one must hold.
pub type Entry = Vec<Reference>;

/// All that is asked for under one name.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    /// The object.
    pub key: Key,
    /// Its `depends-on`, the same in each version.
    pub entries: Vec<Entry>,
    /// Each manifest in turn. The content of each has its index as `version`.
    pub versions: Vec<Value>,
    /// Whether the last step deletes it.
    pub ends_deleted: bool,
}
