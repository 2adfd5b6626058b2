//! Writes the manifests of a run.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use depgate_e2e::manifests::{Manifest, object, readiness};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::model::{Entry, Key, Kind, Reference};

/// What stays the same in each version of an object.
pub struct Outline<'a> {
    pub key: &'a Key,
    pub entries: &'a [Entry],
    /// The labels `group`, for selectors, and `wave`, for clearing up.
    pub group: &'a str,
    pub wave: usize,
    /// A merge patch for each version.
    pub extras: Value,
}

/// What changes from one version to the next. Each kind heeds only some of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Of a custom resource or a Helm revision.
    pub is_ready: bool,
    /// The version that first had this pod template.
    pub template: usize,
    /// A workload's replicas, or a Job's parallelism. None leaves the default.
    pub size: Option<u32>,
}

impl Shape {
    /// With a pod template of its own.
    pub fn new(version: usize, is_ready: bool) -> Self {
        Self { is_ready, template: version, size: None }
    }
}

impl Outline<'_> {
    pub fn manifest(&self, version: usize, shape: Shape) -> Value {
        let Key { kind, namespace, name } = self.key;
        let version = version.to_string();
        let selector = json!({"matchLabels": {"workload": name}});
        let pod_spec =
            json!({"containers": [{"name": "main", "image": "app:1"}], "automountServiceAccountToken": false});
        let labels = json!({"workload": name, "version": shape.template.to_string()});
        let template = json!({"metadata": {"labels": labels}, "spec": pod_spec});
        let workload =
            json!({"metadata": {"labels": {"version": version}}, "spec": {"selector": selector, "template": template}});
        let body = match kind {
            Kind::ConfigMap => json!({"data": {"version": version}}),
            Kind::Widget | Kind::Gizmo => readiness(shape.is_ready).with(json!({"spec": {"version": version}})),
            Kind::Pod => json!({"metadata": {"labels": {"version": version}}, "spec": pod_spec}),
            Kind::Deployment | Kind::StatefulSet => workload.with(json!({"spec": {"replicas": shape.size}})),
            Kind::DaemonSet => workload,
            // A selector of its own, since a generated one would differ from that of its dry run.
            Kind::Job => workload.with(json!({"spec": {
                "manualSelector": true,
                "parallelism": shape.size,
                "completions": 1,
                "template": {"spec": {"restartPolicy": "Never"}},
            }})),
            // Helm has the label `version` for the number of the revision.
            Kind::Secret => {
                let status = if shape.is_ready { "deployed" } else { "pending-upgrade" };
                json!({"metadata": {"labels": {"step": version, "status": status}}})
            }
            Kind::Kustomization => json!({"metadata": {"labels": {"version": version}}}),
        };
        let metadata = json!({"namespace": namespace, "labels": {"group": self.group, "wave": self.wave.to_string()}});
        let manifest = object(kind.api_version(), &format!("{kind:?}"), name, body).with(json!({"metadata": metadata}));
        let manifest = manifest.with(self.extras.clone());
        let entry = |entry: &Entry| entry.iter().map(|each| spell(each, namespace)).collect::<Vec<_>>().join(" || ");
        match self.entries {
            [] => manifest,
            entries => manifest.after(&entries.iter().map(entry).collect::<Vec<_>>().join(", ")),
        }
    }
}

/// The extras for a deadline.
pub fn deadline(seconds: u64, on_timeout: &str) -> Value {
    json!({}).annotated("depends-on/timeout", &format!("{seconds}s")).annotated("depends-on/on-timeout", on_timeout)
}

/// The name and the extras of the Secret in which Helm would store this revision of a release.
pub fn helm_revision(release: &str, number: usize, members: &[Key]) -> (String, Value) {
    let document = |Key { kind, name, .. }: &Key| {
        format!("---\napiVersion: {}\nkind: {kind:?}\nmetadata:\n  name: {name}\n", kind.api_version())
    };
    let revision =
        json!({"name": release, "version": number, "manifest": members.iter().map(document).collect::<String>()});
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = gzip.write_all(revision.to_string().as_bytes()).and_then(|()| gzip.finish()).expect("it is in memory");
    let extras = json!({
        "metadata": {"labels": {"owner": "helm", "name": release, "version": number.to_string()}},
        "type": "helm.sh/release.v1",
        "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed))},
    });
    (format!("sh.helm.release.v1.{release}.v{number}"), extras)
}

fn spell(reference: &Reference, home: &str) -> String {
    let place = |namespace: &str| if namespace == home { String::new() } else { format!("{namespace}/") };
    let target = |kind: Kind, namespace: &str, name: &str| format!("{}/{}{name}", kind.singular(), place(namespace));
    let named = |key: &Key| target(key.kind, &key.namespace, &key.name);
    match reference {
        Reference::Ready(key) => named(key),
        Reference::Exists(key) => format!("{} for=exists", named(key)),
        Reference::Absent(key) => format!("{} for=absent", named(key)),
        Reference::Optional(key) => format!("{} optional", named(key)),
        Reference::Release(revisions, _) => format!("helm/{}{}", place(&revisions.namespace), revisions.label),
        Reference::Selected(group, min) => {
            let selector = target(group.kind, &group.namespace, &format!("{{group={}}}", group.label));
            if *min > 1 { format!("{selector} min={min}") } else { selector }
        }
    }
}
