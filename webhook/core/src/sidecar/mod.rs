//! The sidecar gate as a pod sees it: when it is needed, its container, and the signal that it reads.

pub mod kubelet;
mod resources;

use serde_json::{Value, json};

use self::resources::gate_resources;
use crate::evaluate::{Cause, Evaluation, Lineage, Subject, evaluate, exempting_owner};
use crate::kube::object::well_known::LIMIT_RANGE;
use crate::kube::object::{self, at};
use crate::kube::query::Query;
use crate::parking::pod::{CONTAINER, INIT_CONTAINERS, READY};
use crate::parking::stored::Marks;
use crate::spec::depends_on::DependsOn;
use crate::spec::grammar::Entry;
use crate::spec::keys;
use crate::state::record::{Fact, Record};
use crate::state::world::World;

const VOLUMES: [&str; 2] = ["spec", "volumes"];
const SIGNALS: (&str, &str) = ("depends-on-signals", "/depends-on/signals");
const STATE: (&str, &str) = ("depends-on-state", "/depends-on/state");
/// The API server mounts no token in a container that has something here already.
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Debug, Default, Eq, PartialEq)]
pub struct Sidecar {
    /// The entries that only a gate can wait for.
    probes: Vec<Entry>,
    follows: bool,
    /// What the namespace's LimitRanges ask of each container.
    bounds: Vec<Value>,
}

impl Sidecar {
    /// The gate that the annotations of a pod and of its workloads ask for, if any does.
    pub fn asked_for<'a>(all_asked: impl Iterator<Item = &'a DependsOn>) -> Option<Self> {
        let mut sidecar = None;
        for depends_on in all_asked.filter(|depends_on| depends_on.uses_sidecar()) {
            let Self { probes, follows, .. } = sidecar.get_or_insert_default();
            *follows |= depends_on.follow;
            for entry in depends_on.entries.iter().filter(|entry| entry.needs_gate()) {
                if !probes.contains(entry) {
                    probes.push(entry.clone());
                }
            }
        }
        sidecar
    }

    /// Has the gate keep to the LimitRanges of `namespace`, as far as they can be read.
    pub(crate) fn fit_into(&mut self, world: &dyn World, namespace: &str) {
        for range in world.find(&Query::all(LIMIT_RANGE, Some(namespace))).unwrap_or_default() {
            if let Some(Fact::Bounds(bounds)) = range.fact.as_deref() {
                self.bounds.extend(bounds.iter().cloned());
            }
        }
    }

    /// Makes the gate the pod's first init container, in place of an earlier one.
    pub fn inject(&self, pod: &mut Value, image: &str) {
        let field = |key: &str| json!({"fieldPath": format!("metadata.annotations['{key}']")});
        let files = [("signal", keys::SIGNAL), ("bypass", keys::BYPASS), ("bypass-until", keys::BYPASS_UNTIL)];
        let items = files.map(|(path, key)| json!({"path": path, "fieldRef": field(key)}));
        put_first(pod, &VOLUMES, json!({"name": STATE.0, "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}));
        put_first(pod, &VOLUMES, json!({"name": SIGNALS.0, "downwardAPI": {"items": items}}));
        let container = self.container(pod, image);
        put_first(pod, &INIT_CONTAINERS, container);
        Marks { followed: self.is_followed() || Marks::of(pod).followed, ..Marks::of(pod) }.write(pod);
    }

    /// Whether the gate needs signals after the pod's release. A bypass on its workload has to reach a probe too.
    pub(crate) fn is_followed(&self) -> bool {
        self.follows || !self.probes.is_empty()
    }

    fn container(&self, pod: &Value, image: &str) -> Value {
        let state = format!("--state={}", STATE.1);
        let check = |what: &str| json!({"command": ["/depgate", "gate", state, format!("--check={what}")]});
        let mut args = vec!["gate".to_owned(), format!("--signals={}", SIGNALS.1), state.clone()];
        args.extend(self.follows.then(|| "--follow".to_owned()));
        // The kubelet would expand `$(NAME)`.
        args.extend(self.probes.iter().map(|entry| entry.to_string().replace('$', "$$")));
        let mut container = json!({
            "name": CONTAINER,
            "image": image,
            "args": args,
            "restartPolicy": "Always",
            "startupProbe": {"exec": check("started"), "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": i32::MAX},
            "resources": gate_resources(pod, &self.bounds),
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
                "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumeMounts": [
                {"name": SIGNALS.0, "mountPath": SIGNALS.1, "readOnly": true},
                {"name": STATE.0, "mountPath": STATE.1},
                {"name": SIGNALS.0, "mountPath": TOKEN_PATH, "readOnly": true},
            ],
        });
        if self.follows {
            container["readinessProbe"] =
                json!({"exec": check("ready"), "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": 1});
        }
        // The gate must not run as root. It sets no user otherwise, because some platforms assign their own.
        if pod["spec"]["securityContext"]["runAsUser"] == 0 {
            container["securityContext"]["runAsUser"] = 65532.into();
        }
        container
    }
}

fn put_first(pod: &mut Value, path: &[&str], item: Value) {
    let others = at(pod, path).as_array().into_iter().flatten().filter(|other| other["name"] != item["name"]);
    let items = [item.clone()].into_iter().chain(others.cloned()).collect();
    object::set(pod, path, items);
}

/// The signal of a released pod that is followed. None if depgate cannot tell, which must not make a pod unready.
pub fn followed_signal(world: &dyn World, pod: &Record) -> Option<String> {
    if exempting_owner(world, pod).is_some() {
        return Some(open_signal(pod));
    }
    let lineage = Lineage::of(world, pod);
    let own = (Subject::with(lineage.as_ref(), pod), pod.depends_on());
    let workloads = lineage
        .iter()
        .flat_map(|lineage| &lineage.chain)
        .map(|workload| (Subject::of(workload), workload.depends_on()));
    let all_asked: Vec<(Subject, &DependsOn)> =
        [own].into_iter().chain(workloads).filter_map(|(subject, depends_on)| Some((subject, depends_on?))).collect();

    let mut whole = Evaluation::default();
    whole.unmet.extend(
        lineage
            .iter()
            .flat_map(|lineage| &lineage.blocker)
            .filter(|each| each.cause == Cause::Unknown)
            .map(|each| vec![each.clone()]),
    );
    for (subject, depends_on) in
        all_asked.iter().filter(|(_, depends_on)| depends_on.follow && depends_on.at(world.now()).waits())
    {
        whole.unmet.extend(evaluate(world, subject, &depends_on.entries).unmet);
    }
    if whole.blockers().any(|blocker| blocker.cause == Cause::Unknown) {
        return None;
    }
    let mut signal = if whole.is_met() { READY.to_owned() } else { whole.public_message(world, &pod.key.namespace) };
    for (index, entry) in probes(pod).iter().enumerate() {
        // A gate's arguments have not passed the tenancy check, so an entry counts only if an annotation has it too.
        let author = all_asked
            .iter()
            .find(|(_, depends_on)| depends_on.at(world.now()).waits() && depends_on.entries.contains(entry));
        let Some(((subject, _), rest)) = author.zip(entry.without_probes()) else { continue };
        let evaluation = evaluate(world, &Subject { node: Some(pod.node.clone()), ..subject.clone() }, &[rest]);
        let met = format!("met {index}");
        let is_unknown = evaluation.blockers().any(|blocker| blocker.cause == Cause::Unknown);
        if evaluation.is_met() || is_unknown && pod.marks().signal.lines().any(|line| line == met) {
            signal += &format!("\n{met}");
        }
    }
    Some(signal)
}

/// The signal that opens a pod's gate, whatever its probes say.
pub(crate) fn open_signal(pod: &Record) -> String {
    (0..probes(pod).len()).fold(READY.to_owned(), |signal, index| format!("{signal}\nmet {index}"))
}

pub(crate) fn probes(pod: &Record) -> &[Entry] {
    if let Some(Fact::Gate(entries)) = pod.fact.as_deref() { entries } else { &[] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::object::{GroupKind, text};
    use crate::parking::pod::gate_entries;
    use crate::spec::grammar;
    use crate::state::snapshot::Snapshot;
    use crate::testing;
    use crate::testing::{depending, merged, object, record};

    fn injected(mut pod: Value) -> Value {
        Sidecar::asked_for([DependsOn::of(&pod).unwrap()].iter()).unwrap().inject(&mut pod, "gate:1");
        pod
    }

    #[test]
    fn the_gate_comes_first_and_once_with_its_entries_as_text() {
        let own = json!({"spec": {"initContainers": [{"name": "own"}], "containers": [{"name": "main"}]}});
        let pod = injected(merged(depending("Pod/n/p", "cm/a, http://db/$(HOME), tcp://db:1 || cm/b"), own));
        assert_eq!(injected(pod.clone()), pod);
        let containers = pod["spec"]["initContainers"].as_array().unwrap();
        assert_eq!(containers.iter().map(|each| text(&each["name"])).collect::<Vec<_>>(), [CONTAINER, "own"]);
        assert_eq!(containers[0]["args"].as_array().unwrap()[3..], ["http://db/$$(HOME)", "tcp://db:1 || cm/b"]);
        assert_eq!(gate_entries(&pod).unwrap(), grammar::parse("http://db/$(HOME), tcp://db:1 || cm/b").unwrap());
    }

    #[test]
    fn a_followed_pod_is_told_what_holds_and_nothing_when_depgate_cannot_tell() {
        let follows = json!({"metadata": {"annotations": {"depends-on/follow": "true"}}});
        let pod = record(&injected(merged(depending("Pod/n/p", "cm/a, tcp://db:1, tcp://db:2 || cm/b"), follows)));
        let signal = |names: &[&str]| {
            let objects: Vec<Value> =
                names.iter().map(|name| object(&format!("ConfigMap/n/{name}"), json!({}))).collect();
            followed_signal(&testing::world(&objects), &pod).unwrap()
        };
        assert_eq!(signal(&["a"]), "ready");
        assert_eq!(signal(&["b"]), "waiting for ConfigMap/n/a: not found\nmet 1");
        assert_eq!(
            followed_signal(
                &Snapshot { unreadable: vec![GroupKind::fixed("", "ConfigMap")], ..testing::world(&[]) },
                &pod
            ),
            None
        );
    }
}
