//! What a run submits, in the terms that the planner and the checker share.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

/// One of etcd's revisions, which the API server gives out as resource versions.
pub type Revision = u64;

/// The annotation with etcd's revision just before the request was sent. Each attempt writes its own.
pub const SENT_AT: &str = "chaos.example/sent-at";
/// The annotation with that revision for the first attempt. Only the counts use it.
pub const FIRST_SENT_AT: &str = "chaos.example/first-sent-at";
/// The annotation with the time of the request, in milliseconds of Unix time. Of a held one, that of its first attempt.
pub const SENT_TIME: &str = "chaos.example/sent-time";
/// The label of the pods that wait for good.
pub const GATED: &str = "chaos.example/gated";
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
    /// Parked by the policy when it is new, and by its partition when it changes.
    StatefulSet,
    /// Parked by the policy, which refuses its new ControllerRevision.
    DaemonSet,
    /// One revision of a Helm release; ready while it says `deployed`.
    Secret,
    /// Flux's, parked by `spec.suspend` while its sync waits.
    Kustomization,
}

impl Kind {
    /// Every one that a wave has. Kustomizations outlast the waves.
    pub const ALL: [Self; 9] = [
        Self::ConfigMap,
        Self::Widget,
        Self::Gizmo,
        Self::Pod,
        Self::Deployment,
        Self::Job,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Secret,
    ];
    /// Those that roll out a new pod template.
    pub const ROLLING: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    /// Its name in lower case.
    pub fn singular(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its `apiVersion`.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::ConfigMap | Self::Pod | Self::Secret => "v1",
            Self::Widget | Self::Gizmo => "chaos.example/v1",
            Self::Deployment | Self::StatefulSet | Self::DaemonSet => "apps/v1",
            Self::Kustomization => "kustomize.toolkit.fluxcd.io/v1",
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
        matches!(self, Self::Pod | Self::Job) || self.rolls()
    }

    /// Whether it rolls out a new pod template.
    pub fn rolls(self) -> bool {
        Self::ROLLING.contains(&self)
    }

    /// Whether it has `spec.replicas`.
    pub fn scales(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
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
    /// A Helm release: the Secrets of its revisions, whose group has its name, and its members.
    Release(Group, Vec<Key>),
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

impl Intent {
    /// After how long a wait ends by itself, with `on-timeout: release`.
    pub fn deadline(&self) -> Option<Duration> {
        let seconds = self.annotation("depends-on/timeout").strip_suffix('s')?.parse().ok()?;
        (self.annotation("depends-on/on-timeout") == "release").then(|| Duration::from_secs(seconds))
    }

    /// Whether it is a pod that asks for the sidecar gate.
    pub fn has_sidecar(&self) -> bool {
        self.annotation("depends-on/mode") == "sidecar"
    }

    /// What may be deleted only after it.
    pub fn protected(&self) -> impl Iterator<Item = &Key> {
        let protects = self.annotation("depends-on/when").contains("delete");
        self.entries.iter().flatten().filter_map(move |reference| match reference {
            Reference::Ready(key) if protects => Some(key),
            _ => None,
        })
    }

    /// Whether its pod template has an entry. In a run, no such entry ever holds.
    pub fn has_gated_pods(&self) -> bool {
        self.versions[0]["spec"]["template"]["metadata"]["annotations"]["depends-on"].is_string()
    }

    fn annotation(&self, key: &str) -> &str {
        self.versions[0]["metadata"]["annotations"][key].as_str().unwrap_or_default()
    }
}

/// Kustomizations with `when: sync`, each of which depends on the one before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    /// Each applies a ConfigMap of its own name, whose `version` is the number of the commit.
    pub links: Vec<Key>,
}

/// The workloads of a Helm chart, each with those that it depends on. Every upgrade changes them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// The template of each has the number of the upgrade as `version`.
    pub workloads: Vec<(Key, Vec<Key>)>,
}

/// Unix time, which the clients, the recorder and depgate share on one machine.
pub fn clock() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
