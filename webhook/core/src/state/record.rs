//! The little that is kept of a watched object.

use std::sync::Arc;

use smol_str::SmolStr;

use super::marks::{Marks, Met};
use super::parking::Parking;
use super::protection::Protection;
use super::rollout::Rollout;
use super::sync::{Artifact, Syncer};
use super::verdict::{Outcome, Readiness, Serving};
use crate::BadInput;
use crate::kube::catalog::Kind;
use crate::kube::labels::Labels;
use crate::kube::object::{ObjectKey, Owner, well_known};
use crate::kube::query::Query;
use crate::kube::request::User;
use crate::spec::grammar::Entry;
use crate::spec::keys;
use crate::spec::policy::Policy;

/// One object, without its body.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its identity.
    pub key: ObjectKey,
    /// Tells it from an earlier object of the same name.
    pub uid: Box<str>,
    /// Its resource version.
    pub version: SmolStr,
    /// What it says of itself.
    pub readiness: Readiness,
    /// How much of it serves.
    #[doc(hidden)]
    pub serving: Serving,
    /// The node of a pod that belongs to a DaemonSet or is followed. Empty for anything else.
    #[doc(hidden)]
    pub node: SmolStr,
    /// Set for run-once kinds.
    pub outcome: Option<Outcome>,
    /// Whether it is being deleted.
    pub terminating: bool,
    /// Its labels.
    pub labels: Labels,
    /// The type and status of each current condition.
    pub conditions: Box<[(SmolStr, SmolStr)]>,
    /// The workload that controls it; for a ReplicaSet, any controller.
    pub owner: Option<Box<Owner>>,
    /// The Helm release that has marked it as its own, as `namespace/name`.
    pub release: Option<Box<str>>,
    /// The Argo CD Application that tracks it by an annotation, as `name` or `namespace_name`.
    pub application: Option<Box<str>>,
    /// Set if it has entries or marks.
    pub dependent: Option<Box<Dependent>>,
    /// What others need to know of its spec.
    pub fact: Option<Box<Fact>>,
}

/// An object's own entries and marks.
#[derive(Clone, Debug, PartialEq)]
pub struct Dependent {
    /// An error only where no webhook saw the object.
    pub policy: Result<Policy, BadInput>,
    /// What each of its new pods waits for.
    pub pod_entries: Vec<Entry>,
    /// Whether any template in it has `depends-on`.
    pub has_template_entries: bool,
    /// For a workload with such a template, its controller, which may have copied its own annotations there.
    #[doc(hidden)]
    pub operator: Option<Box<Owner>>,
    /// Set while it is parked.
    pub parking: Option<Parking>,
    /// While it is parked or followed: since when, in RFC 3339. For an update, that is the time of the latest change.
    pub parked_since: SmolStr,
    /// Set while the update of a Deployment, StatefulSet or DaemonSet is parked.
    #[doc(hidden)]
    pub rollout: Option<Box<Rollout>>,
    /// `depends-on/requester`.
    pub requester: Option<Arc<User>>,
    /// `depends-on/met`.
    pub met: Met,
    /// `depends-on/signal`.
    pub signal: String,
    /// `depends-on/waiting-for`.
    pub waiting_for: String,
    /// `depends-on/passed`.
    pub passed: String,
}

/// A part of a spec that bears on other objects.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A Service selects pods with these labels.
    Selects(Labels),
    /// A workload's pods have these labels.
    Runs(Labels),
    /// A StorageClass binds a claim when its pod is scheduled.
    BindsLate,
    /// A Namespace lets these namespaces, or `*`, depend on its objects.
    AllowsFrom(Vec<SmolStr>),
    /// depgate's own webhook configuration says which deletes it sees, and whom to ask about them.
    Protection(Protection),
    /// A pod's sidecar gate has these entries.
    Gate(Vec<Entry>),
    /// An established CRD serves this kind.
    Defines(Arc<Kind>),
    /// A Kustomization, HelmRelease or Application reads these sources.
    #[doc(hidden)]
    Syncs(Box<Syncer>),
    /// A LimitRange asks this of each container.
    #[doc(hidden)]
    Bounds(Vec<serde_json::Value>),
    /// A Flux source has fetched this.
    #[doc(hidden)]
    Offers(Box<Artifact>),
}

impl Record {
    /// How it is parked, if it is.
    pub fn parking(&self) -> Option<&Parking> {
        self.dependent.as_ref()?.parking.as_ref()
    }

    /// Its marks, but for the details of a hand-back.
    #[doc(hidden)]
    pub fn marks(&self) -> Marks {
        let Dependent { parking, requester, met, signal, waiting_for, passed, .. } =
            self.dependent.as_deref().cloned().unwrap_or_default();
        let [protects, followed] = [keys::PROTECTS, keys::FOLLOWED].map(|key| self.labels.get(key).is_some());
        Marks { parking, hand_back: None, protects, followed, waiting_for, met, requester, signal, passed }
    }

    /// Set while the update of a Deployment, StatefulSet or DaemonSet is parked.
    #[doc(hidden)]
    pub fn rollout(&self) -> Option<&Rollout> {
        self.dependent.as_ref()?.rollout.as_deref()
    }

    /// For a pod, whether its init containers, a sidecar gate among them, have let it start.
    #[doc(hidden)]
    pub fn is_initialized(&self) -> bool {
        self.conditions.iter().any(|(name, status)| name == "Initialized" && status == "True")
    }

    /// Whether the API server has it. A create that is still being admitted or held has no resource version.
    pub(crate) fn is_stored(&self) -> bool {
        !self.version.is_empty()
    }

    /// Its annotations, if it has readable ones.
    pub fn policy(&self) -> Option<&Policy> {
        self.dependent.as_ref()?.policy.as_ref().ok()
    }

    /// The labels by which a Service selects it, or the pods that it makes.
    pub fn pod_labels(&self) -> Option<&Labels> {
        match self.fact.as_deref() {
            Some(Fact::Runs(labels)) => Some(labels),
            _ => (self.key.kind == well_known::POD).then_some(&self.labels),
        }
    }

    /// Whether it is a Service that selects the pods of `owner`, which have these labels.
    pub(crate) fn selects(&self, owner: &ObjectKey, pod_labels: &Labels) -> bool {
        self.key.namespace == owner.namespace
            && matches!(self.fact.as_deref(), Some(Fact::Selects(selector)) if pod_labels.includes(selector))
    }

    /// Whether `service` is served by its pods. Pods that run to an end are not what a Service is for.
    pub(crate) fn is_backend_of(&self, service: &Self) -> bool {
        ![well_known::JOB, well_known::CRON_JOB].contains(&self.key.kind)
            && self.pod_labels().is_some_and(|labels| service.selects(&self.key, labels))
    }

    /// Set for a Kustomization, HelmRelease or Application.
    #[doc(hidden)]
    pub fn syncer(&self) -> Option<&Syncer> {
        let Fact::Syncs(syncer) = self.fact.as_deref()? else { return None };
        Some(syncer)
    }

    /// Set for a Flux source.
    #[doc(hidden)]
    pub fn artifact(&self) -> Option<&Artifact> {
        let Fact::Offers(artifact) = self.fact.as_deref()? else { return None };
        Some(artifact)
    }

    /// For an established CRD, the kind that it defines.
    #[doc(hidden)]
    pub fn defined_kind(&self) -> Option<Arc<Kind>> {
        match self.fact.as_deref()? {
            Fact::Defines(kind) => Some(kind.clone()),
            _ => None,
        }
    }

    /// For an APIService that another server answers, its API group.
    #[doc(hidden)]
    pub fn aggregated_group(&self) -> Option<&str> {
        let is_local = self.labels.get("kube-aggregator.kubernetes.io/automanaged").is_some();
        self.key.name.split_once('.').map(|(_version, group)| group).filter(|_| !is_local)
    }

    /// Whether it is a run-once object that has ended.
    pub fn is_finished(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Succeeded | Outcome::Failed))
    }

    /// Whether anything but the resource version differs.
    pub fn differs_from(&self, other: &Self) -> bool {
        let Self {
            key,
            uid,
            version: _,
            readiness,
            serving,
            node,
            outcome,
            terminating,
            labels,
            conditions,
            owner,
            release,
            application,
            dependent,
            fact,
        } = self;
        (key, uid, readiness, outcome) != (&other.key, &other.uid, &other.readiness, &other.outcome)
            || (terminating, labels, conditions) != (&other.terminating, &other.labels, &other.conditions)
            || (application, serving, node) != (&other.application, &other.serving, &other.node)
            || (owner, release, dependent, fact) != (&other.owner, &other.release, &other.dependent, &other.fact)
    }
}

impl Default for Dependent {
    fn default() -> Self {
        Self {
            policy: Ok(Policy::default()),
            pod_entries: Vec::new(),
            has_template_entries: false,
            operator: None,
            parking: None,
            parked_since: SmolStr::default(),
            rollout: None,
            requester: None,
            met: Met::default(),
            signal: String::new(),
            waiting_for: String::new(),
            passed: String::new(),
        }
    }
}

impl Query {
    /// Whether `record` belongs in the answer.
    pub fn matches(&self, record: &Record) -> bool {
        match self {
            Self::Named(key) => *key == record.key,
            Self::Matching { kind, namespace, selector } => {
                *kind == record.key.kind
                    && namespace.as_ref().is_none_or(|namespace| *namespace == record.key.namespace)
                    && selector.matches(&record.labels)
            }
        }
    }
}
