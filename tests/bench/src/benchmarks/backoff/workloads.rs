//! The workloads that are parked, and their twins.

use serde_json::{Value, json};

use crate::objects::{self, REPLICAS};
use crate::parked::DEPENDENCY;

pub const NAMESPACE: &str = "backoff";
/// The values of the pod label `version`.
pub const OLD: &str = "old";
pub const NEW: &str = "new";

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Deployment,
    Recreate,
    StatefulSet,
    DaemonSet,
    Job,
}

#[derive(Clone, Copy)]
pub struct Workload {
    shape: Shape,
    /// It has an old version that serves.
    pub is_changed: bool,
    /// It has no `depends-on`.
    is_twin: bool,
}

pub const PARKED: [Workload; 8] = [
    Workload::parked(Shape::Deployment, false),
    Workload::parked(Shape::Deployment, true),
    Workload::parked(Shape::Recreate, true),
    Workload::parked(Shape::StatefulSet, false),
    Workload::parked(Shape::StatefulSet, true),
    Workload::parked(Shape::DaemonSet, false),
    Workload::parked(Shape::DaemonSet, true),
    Workload::parked(Shape::Job, false),
];

impl Workload {
    const fn parked(shape: Shape, is_changed: bool) -> Self {
        Self { shape, is_changed, is_twin: false }
    }

    pub fn twin(self) -> Self {
        Self { is_twin: true, ..self }
    }

    /// Whether an autoscaler can change the pods that it has.
    pub fn scales(self) -> bool {
        self.is_changed && self.shape != Shape::DaemonSet
    }

    /// How many pods it has once it is rolled out. There is one node.
    pub fn size(self) -> usize {
        if matches!(self.shape, Shape::DaemonSet | Shape::Job) { 1 } else { REPLICAS as usize }
    }

    /// Its name in the table.
    pub fn title(self) -> String {
        let age = if self.is_changed { "Changed" } else { "New" };
        format!("{age} {}{}", if self.shape == Shape::Recreate { "Recreate " } else { "" }, self.kind())
    }

    /// None is the start of another, so the name of a ReplicaSet or a pod tells whose it is.
    pub fn name(self) -> String {
        format!("{}{}", if self.is_twin { "twin-" } else { "" }, self.title().to_lowercase().replace(' ', "-"))
    }

    pub fn collection(self) -> String {
        let group = if self.shape == Shape::Job { "batch" } else { "apps" };
        format!("/apis/{group}/v1/namespaces/{NAMESPACE}/{}", objects::plural(self.kind()))
    }

    pub fn path(self) -> String {
        format!("{}/{}", self.collection(), self.name())
    }

    pub fn manifest(self, version: &str) -> Value {
        let name = self.name();
        let mut spec = json!({"template": {
            "metadata": {"labels": {"workload": name, "version": version}},
            "spec": {"containers": [{"name": "main", "image": format!("app:{version}")}]},
        }});
        if self.shape != Shape::Job {
            spec["selector"] = json!({"matchLabels": {"workload": name}});
        }
        if !matches!(self.shape, Shape::DaemonSet | Shape::Job) {
            spec["replicas"] = REPLICAS.into();
        }
        match self.shape {
            Shape::Recreate => spec["strategy"] = json!({"type": "Recreate"}),
            Shape::StatefulSet => spec["serviceName"] = json!(name),
            Shape::Job => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
            Shape::Deployment | Shape::DaemonSet => {}
        }
        let manifest = json!({"metadata": {"name": name}, "spec": spec});
        if self.is_twin { manifest } else { objects::after(manifest, &format!("widget/{DEPENDENCY}")) }
    }

    fn kind(self) -> &'static str {
        match self.shape {
            Shape::Deployment | Shape::Recreate => "Deployment",
            Shape::StatefulSet => "StatefulSet",
            Shape::DaemonSet => "DaemonSet",
            Shape::Job => "Job",
        }
    }
}
