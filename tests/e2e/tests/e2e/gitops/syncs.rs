//! How a sync ends when objects are parked, held or refused.

use depgate_e2e::gitops::*;
use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::wait_refused;

/// client-go calls again ten times when it is given `Retry-After`.
const CALLS: u64 = 11;

#[test]
fn parkable_objects_in_the_worst_order_converge_in_one_sync() {
    each_engine("worst", |ns, mut app| {
        ns.pods_are("migrate", "running");
        // Both engines sort by kind, and apply these in this order.
        let objects = [
            deployment("a-web").after("deployment/b-api"),
            deployment("b-api").after("statefulset/db"),
            workload("StatefulSet", "db").after("job/migrate"),
            job("migrate"),
        ];
        assert_eq!(app.commit(&objects).ok(), 0);
        ["a-web", "b-api", "db"].into_iter().for_each(|name| ns.assert_no_pods(name));

        ns.pods_are("migrate", "succeeded");
        ns.wait_rolled_out("deployment/a-web");
        let pods = ns.history("api/v1", "pods");
        for (dependent, api, resource, dependency, count) in [
            ("db", "apis/batch/v1", "jobs", "migrate", "succeeded"),
            ("b-api", "apis/apps/v1", "statefulsets", "db", "availableReplicas"),
            ("a-web", "apis/apps/v1", "deployments", "b-api", "availableReplicas"),
        ] {
            let is_ready = |each: &Value| each["metadata"]["name"] == dependency && each["status"][count] == 1;
            let is_ungated = |pod: &&Value| {
                pod["metadata"]["labels"]["app"] == dependent && pod["spec"]["schedulingGates"].is_null()
            };
            let ready = ns.history(api, resource).into_iter().find(is_ready).unwrap();
            assert!(version(&ready) < version(pods.iter().find(is_ungated).unwrap()), "{dependent} started early");
        }
        assert_eq!(ns.list("pods").len(), 4);
    });
}

#[test]
fn a_held_object_converges_in_one_sync_when_another_sync_brings_its_dependency() {
    each_engine("other-sync", |ns, mut app| {
        let mut infrastructure = app.sibling("infrastructure");
        let throttled = std::thread::scope(|scope| {
            let held = scope.spawn(|| app.commit(&[config_map("map").after("deployment/db")]));
            wait_refused(ns);
            assert_eq!(ns.find("configmap/map"), None);
            infrastructure.commit(&[deployment("db")]).ok();
            held.join().unwrap().ok()
        });
        println!("{:?} called again {throttled} times", app.engine);
        assert!((1..CALLS).contains(&throttled), "{throttled}");
        let is_ready = |db: &Value| db["status"]["availableReplicas"] == 1;
        let ready = ns.history("apis/apps/v1", "deployments").into_iter().find(is_ready).unwrap();
        assert!(version(&ready) < version(&ns.get("configmap/map")));
    });
}

#[test]
fn a_held_object_whose_dependency_comes_later_in_the_same_sync_gets_advice() {
    each_engine("same-sync", |ns, mut app| {
        let synced = app.commit(&[deployment("db"), config_map("map").after("deployment/db")]);
        let reason = format!("waiting for Deployment/{}/db: not found", ns.name);
        assert_eq!(synced.fails(&[&reason, "split the two, or put depends-on on the workload"]), CALLS);
        assert_eq!(ns.find("configmap/map"), None);
        // Flux stops at the refusal. Argo CD goes on with the rest of the wave, so its first retry succeeds.
        if app.engine == Engine::Flux {
            assert_eq!(ns.find("deployment/db"), None);
        } else {
            app.sync().ok();
            assert_eq!(app.drift(), [""; 0]);
        }
    });
}

#[test]
fn with_force_on_no_answer_deletes_a_live_object() {
    each_engine("force", |ns, mut app| {
        app.force = true;
        let condition = json!({"type": "Ready", "status": "False", "reason": "Bad", "message": "field is immutable"});
        ns.apply(&[widget("db", false).with(json!({"status": {"conditions": [condition]}}))]).ok();
        app.commit(&[config_map("map")]).ok();
        ns.apply(&[config_map("other").after("map")]).ok();
        let live = ns.get("configmap/map");

        let changed = || config_map("map").with(json!({"data": {"key": "2"}}));
        for (refused, says, throttled) in [
            (changed().after("field is immutable"), "`field is-immutable`", 0),
            (changed().after("an immutable field"), "`an immutable-field`", 0),
            (changed().after("other"), "dependency cycle", 0),
            (changed().after("widget/db").mode("deny"), "field is-immutable", 1),
            (changed().after("widget/db, widget/absent").mode("hold"), "field is-immutable", CALLS),
        ] {
            assert_eq!(app.commit(&[refused]).fails(&[says]), throttled, "{says}");
            assert_eq!(ns.get("configmap/map"), live);
        }

        // The control: force is in effect, for a field that is immutable. Argo CD has none under server-side apply.
        if app.engine != Engine::ArgoServerSide {
            app.commit(&[config_map("map").with(json!({"immutable": true}))]).ok();
            app.commit(&[changed()]).ok();
            assert_ne!(ns.get("configmap/map")["metadata"]["uid"], live["metadata"]["uid"]);
        }
    });
}
