//! The little that is kept of a watched object.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

use crate::catalog::Kind;
use crate::grammar::Entry;
use crate::labels::Labels;
use crate::object::{self, ObjectKey, Owner, annotation, text, well_known};
use crate::parking::Parking;
use crate::policy::Policy;
use crate::protection::Protection;
use crate::readiness::{self, Outcome, Readiness};
use crate::request::User;
use crate::text::list_words;
use crate::{BadInput, keys, request, sidecar};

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
    /// Set while it is parked.
    pub parking: Option<Parking>,
    /// While it is parked: since when, in RFC 3339. For an update, that is the time of the latest change.
    pub parked_since: SmolStr,
    /// `depends-on/requester`.
    pub requester: Option<Arc<User>>,
    /// `depends-on/met`.
    pub met: Met,
    /// `depends-on/signal`.
    pub signal: String,
    /// `depends-on/waiting-for`.
    pub waiting_for: String,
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
}

/// The run-once references that were met for a dependent. It prints one a line, a stored format.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Met(pub BTreeSet<String>);

impl Met {
    /// Reads an object's mark.
    pub fn of(object: &Value) -> Self {
        let mark = annotation(object, keys::MET).filter(|_| object::has_entries(object));
        Self(mark.unwrap_or_default().lines().map(str::to_owned).collect())
    }

    /// The annotation's value; null for none.
    pub fn to_json(&self) -> Value {
        if self.0.is_empty() { Value::Null } else { self.to_string().into() }
    }
}

impl fmt::Display for Met {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(String::as_str).collect::<Vec<_>>().join("\n"))
    }
}

impl Record {
    /// Digests an object whose readiness has been assessed.
    pub fn new(key: ObjectKey, object: &Value, readiness: Readiness) -> Self {
        let metadata = &object["metadata"];
        let conditions = readiness::conditions(object).into_iter().map(|(name, status)| (name.into(), status.into()));
        let owner = Owner::of(object).filter(|owner| owner.kind.is_workload() || key.kind == well_known::REPLICA_SET);
        Self {
            uid: text(&metadata["uid"]).into(),
            version: text(&metadata["resourceVersion"]).into(),
            readiness,
            outcome: readiness::outcome(object),
            terminating: object::is_terminating(object),
            labels: Labels::from_json(&metadata["labels"]),
            conditions: conditions.collect(),
            dependent: Dependent::of(&key, object, owner.is_some()).map(Box::new),
            owner: owner.map(Box::new),
            release: annotation(object, "meta.helm.sh/release-namespace")
                .zip(annotation(object, "meta.helm.sh/release-name"))
                .map(|(namespace, name)| format!("{namespace}/{name}").into()),
            fact: Fact::of(&key, object).map(Box::new),
            key,
        }
    }

    /// How it is parked, if it is.
    pub fn parking(&self) -> Option<&Parking> {
        self.dependent.as_ref()?.parking.as_ref()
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
            outcome,
            terminating,
            labels,
            conditions,
            owner,
            release,
            dependent,
            fact,
        } = self;
        (key, uid, readiness, outcome) != (&other.key, &other.uid, &other.readiness, &other.outcome)
            || (terminating, labels, conditions) != (&other.terminating, &other.labels, &other.conditions)
            || (owner, release, dependent, fact) != (&other.owner, &other.release, &other.dependent, &other.fact)
    }
}

impl Default for Dependent {
    fn default() -> Self {
        Self {
            policy: Ok(Policy::default()),
            pod_entries: Vec::new(),
            has_template_entries: false,
            parking: None,
            parked_since: SmolStr::default(),
            requester: None,
            met: Met::default(),
            signal: String::new(),
            waiting_for: String::new(),
        }
    }
}

impl Dependent {
    fn of(key: &ObjectKey, object: &Value, has_workload: bool) -> Option<Self> {
        let parking = Parking::of(object);
        let template = object::pod_template(&key.kind, object);
        let is_followed = object::label(object, keys::FOLLOWED).is_some();
        if parking.is_none() && !is_followed && !object::has_entries(object) {
            return None;
        }
        // Once released, a workload's pod has had its wait; the template speaks for the pods to come.
        let is_released_pod = key.kind == well_known::POD && has_workload && parking.is_none() && !is_followed;
        if is_released_pod {
            return None;
        }
        let inherited = request::has_inherited_entries(&key.kind, object);
        let pod_policy = Policy::of(template).ok().filter(|policy| policy.waits() && policy.when.create && !inherited);
        Some(Self {
            policy: if inherited {
                Ok(Policy::default())
            } else {
                Policy::of(object).or_else(|error| Policy::bypass_of(object).ok_or(error))
            },
            pod_entries: pod_policy.map(|policy| policy.entries).unwrap_or_default(),
            has_template_entries: object::has_template_entries(object),
            parked_since: parking.as_ref().map(|parking| parking.since(object).into()).unwrap_or_default(),
            parking,
            requester: User::on_record(object).map(Arc::new),
            met: Met::of(object),
            signal: annotation(object, keys::SIGNAL).unwrap_or_default().to_owned(),
            waiting_for: annotation(object, keys::WAITING_FOR).unwrap_or_default().to_owned(),
        })
    }
}

impl Fact {
    fn of(key: &ObjectKey, object: &Value) -> Option<Self> {
        let (kind, spec) = (&key.kind, &object["spec"]);
        let labels = |map: &Value| Some(Labels::from_json(map)).filter(|labels| !labels.is_empty());
        if *kind == well_known::SERVICE && spec["type"] != "ExternalName" {
            labels(&spec["selector"]).map(Self::Selects)
        } else if kind.is_workload() {
            labels(&object::pod_template(kind, object)["metadata"]["labels"]).map(Self::Runs)
        } else if *kind == well_known::POD {
            sidecar::gate_entries(object).map(Self::Gate)
        } else if *kind == well_known::STORAGE_CLASS {
            readiness::binds_late(object).then_some(Self::BindsLate)
        } else if *kind == well_known::NAMESPACE {
            Some(Self::AllowsFrom(list_words(annotation(object, keys::ALLOW_FROM)?).map(SmolStr::from).collect()))
        } else if *kind == well_known::VALIDATING_WEBHOOKS {
            Some(Self::Protection(Protection::of(object)?))
        } else if *kind == well_known::CRD {
            let mut conditions = object["status"]["conditions"].as_array()?.iter();
            let is_established = conditions.any(|each| each["type"] == "Established" && each["status"] == "True");
            Kind::defined_by(object).filter(|_| is_established).map(|kind| Self::Defines(Arc::new(kind)))
        } else {
            None
        }
    }
}
