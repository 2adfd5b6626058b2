//! Writes the manifests of a run.

use depgate_e2e::manifests::{Manifest, object, readiness};
use serde_json::{Value, json};

use crate::model::{Entry, Key, Kind, Reference};

/// What stays the same in each version of an object.
pub struct Outline<'a> {
    pub key: &'a Key,
    pub entries: &'a [Entry],
    /// The labels `group`, for selectors, and `wave`, for clearing up.
    pub group: &'a str,
    pub wave: usize,
    /// What the user says of a Widget's `spec.paused`, which a release has to put back.
    pub paused: Option<bool>,
    /// The same for a Job's `spec.parallelism`.
    pub parallelism: Option<u32>,
}

impl Outline<'_> {
    /// Only a custom resource heeds `is_ready`.
    pub fn manifest(&self, version: usize, is_ready: bool) -> Value {
        let Key { kind, namespace, name } = self.key;
        let version = version.to_string();
        let selector = json!({"matchLabels": {"workload": name}});
        let pod_spec =
            json!({"containers": [{"name": "main", "image": "app:1"}], "automountServiceAccountToken": false});
        // Each version has a template of its own, since one that has served before is never parked.
        let template = json!({"metadata": {"labels": {"workload": name, "version": version}}, "spec": pod_spec});
        let body = match kind {
            Kind::ConfigMap => json!({"data": {"version": version}}),
            Kind::Widget | Kind::Gizmo => {
                readiness(is_ready).with(json!({"spec": {"version": version, "paused": self.paused}}))
            }
            Kind::Pod => json!({"metadata": {"labels": {"version": version}}, "spec": pod_spec}),
            Kind::Deployment => json!({"spec": {"selector": selector, "template": template}}),
            // A selector of its own, since a generated one would differ from that of its dry run.
            Kind::Job => json!({"spec": {
                "manualSelector": true,
                "parallelism": self.parallelism,
                "completions": 1,
                "selector": selector,
                "template": template.with(json!({"spec": {"restartPolicy": "Never"}})),
            }}),
        };
        let metadata = json!({"namespace": namespace, "labels": {"group": self.group, "wave": self.wave.to_string()}});
        let manifest = object(kind.api_version(), &format!("{kind:?}"), name, body).with(json!({"metadata": metadata}));
        let entry = |entry: &Entry| entry.iter().map(|each| spell(each, namespace)).collect::<Vec<_>>().join(" || ");
        match self.entries {
            [] => manifest,
            entries => manifest.after(&entries.iter().map(entry).collect::<Vec<_>>().join(", ")),
        }
    }
}

fn spell(reference: &Reference, home: &str) -> String {
    let target = |kind: Kind, namespace: &str, name: &str| {
        let place = if namespace == home { String::new() } else { format!("{namespace}/") };
        format!("{}/{place}{name}", kind.singular())
    };
    let named = |key: &Key| target(key.kind, &key.namespace, &key.name);
    match reference {
        Reference::Ready(key) => named(key),
        Reference::Exists(key) => format!("{} for=exists", named(key)),
        Reference::Absent(key) => format!("{} for=absent", named(key)),
        Reference::Optional(key) => format!("{} optional", named(key)),
        Reference::Selected(group, min) => {
            let selector = target(group.kind, &group.namespace, &format!("{{group={}}}", group.label));
            if *min > 1 { format!("{selector} min={min}") } else { selector }
        }
    }
}
