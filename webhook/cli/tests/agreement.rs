//! `depgate plan` and the server's decision agree on what is a cycle.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use depgate_core::decide::{submission, validate};
use depgate_core::kube::catalog::Kind;
use depgate_core::kube::object::{GroupKind, ObjectKey};
use depgate_core::kube::request::{Request, User};
use depgate_core::parking::stored::Marks;
use depgate_core::spec::depends_on::DependsOn;
use depgate_core::state::record::Record;
use depgate_core::state::snapshot::{Index, Snapshot};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use serde_json::{Value, json};

/// Every object of a graph, as apiVersion, kind and name. The Service selects the pods of `a`, `b` and `i`.
const OBJECTS: [(&str, &str, &str); 9] = [
    ("apps/v1", "Deployment", "a"),
    ("apps/v1", "StatefulSet", "b"),
    ("batch/v1", "Job", "c"),
    ("batch/v1", "CronJob", "d"),
    ("v1", "Pod", "e"),
    ("v1", "ConfigMap", "f"),
    ("v1", "ConfigMap", "g"),
    ("v1", "Service", "h"),
    ("apps/v1", "DaemonSet", "i"),
];

fn reference() -> impl Strategy<Value = String> {
    let named = OBJECTS.map(|(_, kind, name)| format!("{kind}/{name}"));
    let others = ["configmap/gone", "configmap/n/f", "unknown.example.com/x", "helm/shop", "tcp://db:1", "a"];
    let selectors = ["configmap/{team=x}", "deployment,statefulset/{team}", "job/*/{team in (x,y)}", "pod/{team!=x}"];
    let target = select([&named[..], &named, &others.map(Into::into), &selectors.map(Into::into)].concat());
    let goals = [
        "ready",
        "exists",
        "absent",
        "succeeded",
        "failed",
        "finished",
        "condition=Ready",
        "available",
        "jsonpath={.a}",
    ];
    let goal = prop::option::weighted(0.4, select(goals.map(|goal| format!(" for={goal}")).to_vec()));
    let words = [
        "optional",
        "optional",
        "optional",
        "same=team",
        "min=2",
        "ready=1",
        "ready=50%",
        "key=a",
        "stable=1m",
        "on=node",
    ];
    let word = prop::option::weighted(0.4, select(words.map(|word| format!(" {word}")).to_vec()));
    (target, goal, word).prop_map(|(target, goal, word)| target + &goal.unwrap_or_default() + &word.unwrap_or_default())
}

fn annotations(share: f64) -> impl Strategy<Value = Value> {
    let entry = prop::collection::vec(reference(), 1..3).prop_map(|references| references.join(" || "));
    let setting = |values: &'static [&str]| prop::option::weighted(0.3, select(values));
    let settings = (
        setting(&["auto", "hold", "deny", "warn", "sidecar"]),
        setting(&["create", "update", "delete", "create,update,delete", "update,delete"]),
        prop::option::weighted(0.1, Just("now")),
        prop::option::weighted(0.1, Just("true")),
    );
    let annotations =
        (prop::collection::vec(entry, 1..3), settings).prop_map(|(entries, (mode, when, bypass, follow))| {
            let mut all = json!({"depends-on": entries.join("\n"), "depends-on/mode": mode, "depends-on/when": when,
            "depends-on/bypass": bypass, "depends-on/follow": follow});
            all.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            all
        });
    prop::option::weighted(share, annotations).prop_map(|annotations| annotations.unwrap_or(json!({})))
}

fn manifest((api_version, kind, name): (&str, &str, &str), (own, pods, team): (Value, Value, &str)) -> Value {
    let template = json!({"template": {"metadata": {"labels": {"app": "shop", "team": team}, "annotations": pods}}});
    let spec = match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" | "Job" => template,
        "CronJob" => json!({"jobTemplate": {"spec": template}}),
        "Service" => json!({"selector": {"app": "shop", "team": team}}),
        _ => json!({}),
    };
    let metadata = json!({"name": name, "namespace": "n", "labels": {"team": team}, "annotations": own});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// A cluster that has been sent all of `manifests`: what can be parked is, and the rest is being held.
fn cluster(manifests: &[Value]) -> Snapshot {
    let kind = |(api_version, name, _): (&str, &str, &str)| Kind {
        id: GroupKind::from_api_version(api_version, name),
        version: "v1".into(),
        plural: format!("{}s", name.to_lowercase()).into(),
        aliases: Default::default(),
        namespaced: true,
        declares_status: false,
    };
    let mut world = Snapshot { catalog: OBJECTS.map(kind).map(Arc::new).into_iter().collect(), ..Snapshot::default() };
    let record = |manifest: &Value| {
        let (mut object, key) = (manifest.clone(), ObjectKey::of(manifest));
        let policy = DependsOn::of(manifest).unwrap();
        let parking = world.config.parking.parking_for(&key.kind, manifest, None).filter(|_| policy.mode.parks());
        if let Some(parking) = parking.filter(|_| policy.waits() && policy.when.create) {
            parking.make_inert(&mut object);
            Marks { parking: Some(parking), ..Marks::default() }.write(&mut object);
            object["metadata"]["resourceVersion"] = "1".into();
        }
        Arc::new(Record::of(key, &object))
    };
    world.index = Index::new(&manifests.iter().map(record).collect::<Vec<_>>());
    world
}

/// Whether the server refuses the create of `manifest` as a cycle. None if it refuses it for anything else.
fn is_refused(world: &Snapshot, manifest: &Value) -> Option<bool> {
    let user = User { groups: vec!["system:masters".into()], ..User::default() };
    let (key, object) = (ObjectKey::of(manifest), manifest.clone());
    let request = Request { key, object, old: None, user, field_manager: "kubectl".into(), dry_run: false };
    let write = submission::read(world, &request, manifest).outcome.ok()?;
    Some(validate::check_cycle(world, &write, false).outcome.is_err())
}

fn plan(manifests: &[Value]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_depgate"));
    command.args(["plan", "-f", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(json!(manifests).to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn summary(manifests: &[Value]) -> String {
    let line = |manifest: &Value| {
        let (own, pods) = (&manifest["metadata"], &manifest["spec"]["template"]["metadata"]["annotations"]);
        format!("{} {} {}, pods {pods}\n", own["name"], own["labels"], own["annotations"])
    };
    manifests.iter().map(line).collect()
}

#[test]
fn plan_finds_a_cycle_exactly_when_the_server_refuses_one() {
    let empty = cluster(&[]);
    let object = |name| {
        let parts = (annotations(0.7), annotations(0.25), select(&["x", "y"][..]));
        let is_valid = |manifest: &Value| is_refused(&empty, manifest).is_some();
        parts.prop_map(move |parts| manifest(name, parts)).prop_filter("the server reads it", is_valid)
    };
    let cases = std::env::var("PROPTEST_CASES").map_or(600, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_local_rejects: u32::MAX,
        ..Config::default()
    };
    let cycles = std::cell::Cell::new(0);
    let agree = |manifests: [Value; 9]| {
        let (world, (code, said)) = (cluster(&manifests), plan(&manifests));
        let is_cycle = manifests.iter().any(|manifest| is_refused(&world, manifest).unwrap());
        cycles.set(cycles.get() + u32::from(is_cycle));
        prop_assert_eq!(code, Some(i32::from(is_cycle)), "{}{}", said, summary(&manifests));
        Ok(())
    };
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) =
        TestRunner::new(config).run(&OBJECTS.map(object), agree)
    {
        panic!("{reason}");
    }
    assert!((cases / 10..cases * 9 / 10).contains(&cycles.get()), "{} of the graphs have a cycle", cycles.get());
}
