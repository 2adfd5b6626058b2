mod budget;
mod features;
mod workloads;

use std::time::Duration;

use depgate_e2e::manifests::Manifest;
use serde_json::{Value, json};

use super::state::{GATE, PARKED, PARKED_BY, State, UNRELEASED};
use super::*;
use crate::manifest::{Outline, Shape};
use crate::model::Reference::*;
use crate::model::{Entry, FIRST_SENT_AT, Group, Intent, Kind, PAUSED, Revision, SENT_AT, SENT_TIME};

/// A name starts with its kind, as in `widget-a`.
fn key(name: &str) -> Key {
    let kind = Kind::ALL.into_iter().find(|kind| name.starts_with(&kind.singular())).unwrap();
    Key { kind, namespace: "n".into(), name: name.into() }
}

fn manifest(name: &str, entries: &[Entry], version: usize, is_ready: bool) -> Value {
    shaped(name, entries, version, Shape::new(version, is_ready))
}

fn shaped(name: &str, entries: &[Entry], version: usize, shape: Shape) -> Value {
    let extras = if key(name).kind == Kind::Job { json!({"spec": {"parallelism": 2}}) } else { json!({}) };
    Outline { key: &key(name), entries, group: &name[..name.len() - 1], wave: 0, extras }.manifest(version, shape)
}

fn intent(name: &str, entries: &[Entry], versions: usize) -> Intent {
    let versions = (0..versions).map(|version| manifest(name, entries, version, true)).collect();
    Intent { key: key(name), entries: entries.to_vec(), versions, ends_deleted: false }
}

fn parked(kind: Kind, object: Value) -> Value {
    object.labelled(PARKED, "true").annotated(PARKED_BY, "{}").with(match kind {
        Kind::Widget => json!({"spec": {"paused": true}}),
        Kind::Gizmo => json!({"metadata": {"annotations": {PAUSED: "true"}}}),
        Kind::Pod => json!({"spec": {"schedulingGates": [{"name": GATE}]}}),
        Kind::Job => json!({"spec": {"parallelism": 0}}),
        _ => unreleased(),
    })
}

fn parked_by(text: &str) -> Value {
    json!({"metadata": {"annotations": {PARKED_BY: text}}})
}

fn unreleased() -> Value {
    json!({"spec": {"template": {"metadata": {"labels": {UNRELEASED: "true"}}}}})
}

fn partition(ordinal: i32) -> Value {
    json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": ordinal}}}})
}

fn ready() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
}

fn push(history: &mut History, key: Key, object: Option<Value>) {
    history.advance(history.revision() + 1).unwrap();
    history.write(key, object);
}

/// Plays words, a revision each. `+a`, `-a` and `xa` make `widget-a` ready, unready and absent. The rest are of the
/// dependent: `send` starts a request, `park` and `run` store it, `next` moves to its next version and `gone` deletes
/// it. `half` is the first write of a release. `gated` and `pod` write its pod with and without the gate, `up` makes
/// that ready and `lost` deletes it. `heal` is a ready replacement at the first version. `(` and `)` bound an outage.
/// `count` puts one ready pod in its status, and `done` a complete rollout. `^a` makes `pod-a` ready at the latest pod
/// template, and `~a` deletes it. `wait` lets a minute pass.
fn play(intent: &Intent, words: &str) -> (History, Vec<std::ops::RangeInclusive<Revision>>) {
    let (mut history, mut outages) = (History::default(), Vec::new());
    let (mut version, mut sent, mut outage) = (0, String::new(), 0);
    let (mut now, mut sent_time) = (Duration::from_secs(1000), String::new());
    for word in words.split(' ') {
        history.set_clock(now);
        let own = intent.versions[version].clone().annotated(SENT_AT, &sent).annotated(FIRST_SENT_AT, &sent);
        let own = own.annotated(SENT_TIME, &sent_time);
        let pod = own["spec"]["template"].clone();
        match word {
            "send" => (sent, sent_time) = (history.revision().to_string(), now.as_millis().to_string()),
            "wait" => now += Duration::from_secs(60),
            "done" => {
                let size = own["spec"]["replicas"].as_u64().unwrap_or(1);
                let counts = [
                    "replicas",
                    "updatedReplicas",
                    "readyReplicas",
                    "availableReplicas",
                    "desiredNumberScheduled",
                    "updatedNumberScheduled",
                    "numberAvailable",
                ];
                let status: Value = counts.into_iter().map(|name| (name, size)).collect();
                push(&mut history, intent.key.clone(), Some(own.with(json!({"status": status}))));
            }
            "next" => version += 1,
            "(" => outage = history.revision() + 1,
            ")" => outages.push(outage..=history.revision()),
            "park" => push(&mut history, intent.key.clone(), Some(parked(intent.key.kind, own))),
            "label" => push(&mut history, intent.key.clone(), Some(own.labelled(PARKED, "true"))),
            "half" => push(&mut history, intent.key.clone(), Some(own.labelled(PARKED, "releasing"))),
            "run" => push(&mut history, intent.key.clone(), Some(own)),
            "count" => {
                let counted =
                    history.stored(&intent.key).unwrap().clone().with(json!({"status": {"readyReplicas": 1}}));
                push(&mut history, intent.key.clone(), Some(counted));
            }
            "gone" => push(&mut history, intent.key.clone(), None),
            "gated" => push(&mut history, key(&format!("pod-{version}")), Some(parked(Kind::Pod, pod))),
            "pod" => push(&mut history, key(&format!("pod-{version}")), Some(pod)),
            "up" => push(&mut history, key(&format!("pod-{version}")), Some(pod.with(ready()))),
            "lost" => push(&mut history, key("pod-0"), None),
            "heal" => {
                let first = intent.versions[0]["spec"]["template"].clone();
                push(&mut history, key("pod-again"), Some(first.with(ready())));
            }
            _ if word.starts_with(['^', '~']) => {
                push(
                    &mut history,
                    key(&format!("pod-{}", &word[1..])),
                    word.starts_with('^').then(|| pod.with(ready())),
                );
            }
            _ => {
                let (sign, name) = (&word[..1], format!("widget-{}", &word[1..]));
                push(&mut history, key(&name), (sign != "x").then(|| manifest(&name, &[], 0, sign == "+")));
            }
        }
    }
    (history, outages)
}

fn on_a() -> Vec<Entry> {
    vec![vec![Ready(key("widget-a"))]]
}

#[test]
fn each_entry_must_hold_at_some_revision_between_the_submission_and_the_effect() {
    let (a, b) = (key("widget-a"), key("widget-b"));
    let group =
        |min| vec![vec![Selected(Group { kind: Kind::Widget, namespace: "n".into(), label: "widget-".into() }, min)]];
    let both = vec![vec![Ready(a.clone())], vec![Ready(b.clone())]];
    let either = vec![vec![Ready(a.clone()), Ready(b)]];
    for (entries, words, early) in [
        (on_a(), "+a send run", 0),
        (on_a(), "send park +a run", 0),
        (on_a(), "+a send -a run", 0),
        (on_a(), "send park +a xa run", 0),
        (on_a(), "send park", 0),
        (on_a(), "send run", 1),
        (on_a(), "send run +a", 1),
        (on_a(), "send park -a run +a", 1),
        (on_a(), "+a -a send run", 1),
        (on_a(), "+a xa send run", 1),
        // An attempt that was refused lends the next one nothing.
        (on_a(), "send +a -a send run", 1),
        // A repeat of a stored request is no new submission.
        (on_a(), "send park +a -a send park run", 0),
        (on_a(), "send label", 1),
        (on_a(), "send park half +a run", 1),
        (on_a(), "send park +a half -a run", 0),
        (on_a(), "+a send run -a next send park", 0),
        (on_a(), "+a send run -a next send run", 1),
        (on_a(), "+a send run gone -a send run", 1),
        (both.clone(), "send park +a -a +b run", 0),
        (both, "send park +a run", 1),
        (either.clone(), "-a +b send run", 0),
        (either, "-a -b send run", 1),
        (group(1), "+a +b send run", 0),
        (group(1), "-a +b send xa run", 0),
        (group(1), "send run", 1),
        (group(1), "+a -b send park -a +b run", 1),
        (group(2), "+a send run", 1),
        (vec![vec![Exists(a.clone())]], "-a send run", 0),
        (vec![vec![Exists(a.clone())]], "+a xa send run", 1),
        (vec![vec![Absent(a.clone())]], "+a xa send run", 0),
        (vec![vec![Absent(a.clone())]], "-a send run", 1),
        (vec![vec![Optional(a.clone())]], "send run", 0),
        (vec![vec![Optional(a)]], "-a send run", 1),
    ] {
        for name in ["gizmo-x", "pod-x", "deployment-x", "job-x", "statefulset-x", "daemonset-x"] {
            let intent = intent(name, &entries, 2);
            let (violations, _) = never_early(&play(&intent, words).0, &[intent], &[], &[]);
            assert_eq!(violations.len(), early, "{name} on {entries:?}: {words}: {violations:?}");
        }
    }
}

#[test]
fn a_workload_waits_only_with_the_label_and_its_means_of_parking() {
    let (step, pause) = (parked_by(r#"{"by":"step"}"#), json!({"spec": {"paused": true}}));
    for (name, label, change, is_waiting) in [
        ("deployment-x", "true", step.clone(), true),
        ("deployment-x", "true", parked_by(r#"{"by":"step","serving":"1a"}"#), true),
        ("deployment-x", "true", pause, false),
        ("deployment-x", "true", unreleased(), true),
        ("deployment-x", "true", parked_by(r#"{"by":"stamp"}"#), false),
        ("deployment-x", "releasing", step.clone(), false),
        ("statefulset-x", "true", step.clone(), true),
        ("statefulset-x", "true", partition(i32::MAX), false),
        ("statefulset-x", "true", partition(i32::MAX).with(parked_by(r#"{"by":"field"}"#)), true),
        ("statefulset-x", "true", partition(1), false),
        ("daemonset-x", "true", step.clone(), true),
        ("daemonset-x", "true", json!({}), false),
        ("job-x", "true", json!({"spec": {"parallelism": 0}}), true),
        ("job-x", "true", unreleased(), false),
        ("job-x", "true", step, false),
        ("job-x", "releasing", json!({}), false),
    ] {
        let object = manifest(name, &[], 0, false).labelled(PARKED, label).with(change.clone());
        assert_eq!(State::of(key(name).kind, &object).unwrap().is_waiting, is_waiting, "{name}, {label}, {change}");
    }
}

#[test]
fn no_pod_of_a_workload_may_be_early_even_during_an_outage() {
    for (words, early, in_outages, replaced) in [
        ("send park +a run pod", 0, 0, 0),
        ("+a send run -a pod", 0, 0, 0),
        ("+a send run ( pod )", 0, 0, 0),
        ("+a send run pod ( lost heal )", 0, 0, 1),
        ("+a send run pod -a next send park ( lost heal )", 0, 0, 1),
        ("send park pod", 1, 0, 0),
        ("send park gated +a run pod", 1, 0, 0),
        ("send park ( pod )", 1, 1, 0),
        ("send park ( -a ) pod", 1, 0, 0),
        ("( send run )", 1, 0, 0),
        ("+a send run pod -a next send park pod", 1, 0, 0),
        ("+a send run pod -a next send park ( lost pod )", 1, 1, 0),
        ("+a send run next pod", 1, 0, 0),
    ] {
        for name in ["deployment-x", "job-x", "statefulset-x", "daemonset-x"] {
            let intent = intent(name, &on_a(), 2);
            let (history, outages) = play(&intent, words);
            let (violations, counts) = never_early(&history, &[intent], &outages, &[]);
            let found = (violations.len(), counts.early_pods_in_outages, counts.pods_replaced_in_outages);
            assert_eq!(found, (early, in_outages, replaced), "{name}: {words}");
        }
    }
}

#[test]
fn the_serving_pods_are_told_apart_by_whether_an_update_is_parked() {
    for (words, expected) in [
        ("send park", [0, 0]),
        ("+a send run pod", [0, 0]),
        ("+a send run up", [0, 0]),
        ("+a send run up count", [0, 1]),
        ("+a send run up count lost", [0, 0]),
        ("+a send run up count gone", [0, 0]),
        ("+a send run up -a next send park count", [1, 0]),
    ] {
        let (history, _) = play(&intent("deployment-x", &on_a(), 2), words);
        assert_eq!([true, false].map(|is_parked| history.serving_pods(is_parked).len()), expected, "{words}");
    }
}

#[test]
fn the_counts_tell_waits_from_free_passes() {
    let count = |name, words, faults: &[Revision]| {
        let intent = intent(name, &on_a(), 1);
        never_early(&play(&intent, words).0, &[intent], &[], faults).1
    };
    let passed = Counts { effects: 1, ..Counts::default() };
    assert_eq!(count("configmap-x", "+a send run", &[2]), passed);
    assert_eq!(count("configmap-x", "send +a run", &[9]), Counts { held: 1, ..passed });
    let expected = Counts { parked: 1, waited_across_a_fault: 1, after_a_relapse: 1, ..passed };
    assert_eq!(count("pod-x", "+a -a send park +a run", &[4]), expected);
}

#[test]
fn what_is_due_in_the_end_must_be_in_effect() {
    for (name, versions, words, complaint, waiting) in [
        ("gizmo-x", 1, "send park +a run", "", 0),
        ("gizmo-x", 1, "+a send run -a", "", 0),
        ("gizmo-x", 1, "send park +a -a", "", 1),
        ("gizmo-x", 1, "send park +a", "still parked", 0),
        ("gizmo-x", 1, "send park gone", "never accepted", 0),
        ("gizmo-x", 2, "+a send run", "never accepted", 0),
        ("configmap-x", 1, "-a", "", 1),
        ("configmap-x", 1, "+a", "not admitted", 0),
        ("configmap-x", 2, "+a send run", "not admitted", 0),
        ("job-x", 1, "send park", "", 1),
        ("job-x", 1, "send park +a half", "half done", 0),
        ("job-x", 1, "send park +a run gated", "a gated pod", 0),
        ("job-x", 1, "send park +a run pod", "not become ready", 0),
        ("deployment-x", 1, "send park", "", 1),
        ("deployment-x", 1, "+a send run up lost", "no ready one", 0),
        ("deployment-x", 2, "+a send run up -a next send park", "", 1),
        ("deployment-x", 2, "+a send run up -a next send park lost heal", "", 1),
    ] {
        let intent = intent(name, &on_a(), versions);
        let (violations, still_waiting) = released(&play(&intent, words).0, &[intent]);
        assert_eq!((violations.len(), still_waiting), (usize::from(!complaint.is_empty()), waiting), "{name}: {words}");
        assert!(violations.iter().all(|violation| violation.detail.contains(complaint)), "{violations:?}");
    }
}

#[test]
fn only_the_documented_marks_may_differ_from_the_manifest() {
    let annotation = |key: &str| json!({"metadata": {"annotations": {key: "true"}}});
    let gates = |gates: Value| json!({"spec": {"schedulingGates": gates}});
    for (name, is_parked, change, difference) in [
        ("widget-x", false, json!({"metadata": {"uid": "1", "generation": 2}}), ""),
        ("widget-x", false, annotation("depends-on/met"), ""),
        ("widget-x", true, annotation("depends-on/waiting-for"), ""),
        ("gizmo-x", true, json!({}), ""),
        ("pod-x", true, json!({"status": {"phase": "Pending"}}), ""),
        ("job-x", true, json!({}), ""),
        ("deployment-x", true, json!({}), ""),
        ("statefulset-x", false, partition(i32::MAX), "updateStrategy"),
        ("widget-x", false, json!({}).labelled("depends-on/protects", "true"), "protects"),
        ("pod-x", false, json!({"spec": {"initContainers": [{"name": "depends-on-gate"}]}}), "initContainers"),
        ("job-x", false, unreleased(), "unreleased"),
        ("job-x", true, unreleased(), "unreleased"),
        ("job-x", false, json!({"spec": {"parallelism": 0}}), "/spec/parallelism"),
        ("job-x", false, json!({"spec": {"parallelism": 1}}), "/spec/parallelism"),
        ("deployment-x", false, unreleased(), "unreleased"),
        ("deployment-x", true, unreleased(), ""),
        ("deployment-x", true, json!({"spec": {"paused": true}}), "/spec/paused"),
        ("deployment-x", false, parked_by(r#"{"by":"step"}"#), "parked-by"),
        ("widget-x", false, json!({"spec": {"paused": true}}), "/spec/paused"),
        ("widget-x", false, json!({"spec": {"paused": false}}), "/spec/paused"),
        ("widget-x", false, json!({"status": null}), "/status"),
        ("widget-x", false, json!({"spec": {"version": "7"}}), "none of the versions"),
        ("widget-x", false, annotation("depends-on/waiting-for"), "waiting-for"),
        ("widget-x", true, annotation("depends-on/other"), "other"),
        ("widget-x", true, json!({"metadata": {"annotations": {"depends-on": null}}}), "depends-on"),
        ("gizmo-x", false, annotation(PAUSED), "paused"),
        ("configmap-x", false, json!({"metadata": {"labels": {PARKED: "true"}}}), "parked"),
        ("pod-x", false, gates(json!([{"name": GATE}])), "schedulingGates"),
        ("pod-x", true, gates(json!([{"name": GATE}, {"name": "other"}])), "schedulingGates"),
    ] {
        let (intent, mut history) = (intent(name, &on_a(), 1), History::default());
        let submitted = intent.versions[0].clone();
        let stored = if is_parked { parked(intent.key.kind, submitted) } else { submitted };
        push(&mut history, key(name), Some(stored.with(change.clone())));
        let violations = intact(&history, &[intent]);
        assert_eq!(violations.len(), usize::from(!difference.is_empty()), "{name} with {change}: {violations:?}");
        assert!(violations.iter().all(|violation| violation.detail.contains(difference)), "{violations:?}");
    }
}

#[test]
fn readiness_is_as_documented() {
    let condition = |name: &str| json!({"status": {"conditions": [{"type": name, "status": "True"}]}});
    let rollout = |observed: u8, replicas: u8, updated: u8, available: u8| {
        json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": {
            "observedGeneration": observed, "replicas": replicas, "updatedReplicas": updated,
            "availableReplicas": available,
        }})
    };
    for (name, change, is_ready) in [
        ("configmap-x", json!({}), true),
        ("configmap-x", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), false),
        ("widget-x", json!({}), false),
        ("widget-x", condition("Ready"), true),
        ("widget-x", condition("Ready").labelled(PARKED, "true"), false),
        ("widget-x", condition("Ready").with(json!({"spec": {"paused": true}})), false),
        ("pod-x", condition("PodScheduled"), false),
        ("pod-x", condition("Ready"), true),
        ("job-x", condition("SuccessCriteriaMet"), false),
        ("job-x", condition("Complete"), true),
        ("deployment-x", rollout(2, 1, 1, 1), true),
        ("deployment-x", rollout(1, 1, 1, 1), false),
        ("deployment-x", rollout(2, 1, 1, 0), false),
        ("deployment-x", rollout(2, 1, 0, 1), false),
        ("deployment-x", rollout(2, 2, 1, 1), false),
        ("deployment-x", rollout(2, 1, 1, 1).with(json!({"spec": {"replicas": 0}})), false),
        ("statefulset-x", json!({"status": {"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}}), true),
        ("statefulset-x", json!({"status": {"replicas": 2, "readyReplicas": 1, "updatedReplicas": 1}}), false),
        ("statefulset-x", json!({"status": {"replicas": 1, "readyReplicas": 1}}), false),
        (
            "daemonset-x",
            json!({"status": {"desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1}}),
            true,
        ),
        ("daemonset-x", json!({"status": {"desiredNumberScheduled": 1, "numberAvailable": 1}}), false),
        ("daemonset-x", json!({}), false),
    ] {
        let state = State::of(key(name).kind, &manifest(name, &[], 0, false).with(change.clone())).unwrap();
        assert_eq!(state.is_ready, is_ready, "{name} with {change}");
    }
}

#[test]
fn a_missing_revision_is_a_gap() {
    let mut history = History::default();
    [2, 3, 3, 4].into_iter().for_each(|revision| history.advance(revision).unwrap());
    assert_eq!(history.advance(6).unwrap_err().to_string(), "the record has a gap: revision 6 follows 4");
    assert!(history.advance(3).is_err());
}
