//! Selectors, alternatives, outcomes and conditions, and the corner cases of "ready".

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn a_selector_waits_for_enough_matches_and_for_all_of_them() {
    let (ns, other) = (shared().namespace("selector"), shared().namespace("selector-other"));
    let member = |object: serde_json::Value| object.labelled("part-of", "selector");
    ns.apply(&[member(deployment("app")).after("deploy+widget/*/{part-of=selector} min=3")]).ok();
    ns.wait_parked("deployment/app", "Deployment+Widget/*/{part-of=selector}");
    ns.apply(&[question("none", "widget/{part-of=selector}")]).fails(&["nothing matches"]);

    ns.apply(&[member(widget("a", true)), member(widget("b", false))]).ok();
    other.apply(&[member(deployment("c"))]).ok();
    other.wait_rolled_out("deployment/c");
    ns.apply(&[question("some", "widget/{part-of in (selector,other)}")])
        .fails(&["Widget/selector/b: ", "(1 of 2 matches to go)"]);
    assert!(is_parked(&ns.get("deployment/app")));
    ns.apply(&[member(widget("b", true))]).ok();
    ns.wait_rolled_out("deployment/app");
}

#[test]
fn either_alternative_or_a_condition_releases() {
    let ns = shared().namespace("either");
    ns.apply(&[
        pod("either").after("widget/a || widget/b"),
        pod("condition").after("widget/a for=condition=Ready=False"),
    ])
    .ok();
    ns.wait_parked("pod/either", "Widget/either/a: not found || Widget/either/b: not found");
    ns.apply(&[widget("a", false)]).ok();
    ns.wait_released("pod/condition");
    ns.wait_parked("pod/either", "Warming");
    ns.apply(&[widget("b", true)]).ok();
    ns.wait_released("pod/either");
}

#[test]
fn outcomes_release_or_skip_and_a_failed_dependency_may_recover() {
    let ns = shared().namespace("outcomes");
    ns.pods_are("work", "failed");
    let goals = ["ready", "succeeded", "failed", "finished"];
    ns.apply(&goals.map(|goal| pod(goal).after(&format!("job/work for={goal}")))).ok();
    ns.apply(&[job("work")]).ok();
    ns.wait_released("pod/failed");
    ns.wait_released("pod/finished");
    ns.wait_parked("pod/succeeded", "Job/outcomes/work: skipped");
    ns.wait_event("succeeded", "Skipped", "it failed");
    ns.wait_parked("pod/ready", "Job/outcomes/work: failed: ");
    ns.wait_event("ready", "DependencyFailed", "BackoffLimitExceeded");

    ns.pods_are("work", "succeeded");
    ns.kubectl("replace --force").objects(&[job("work")]).ok();
    ns.wait_released("pod/ready");
    ns.wait_released("pod/succeeded");
}

#[test]
fn objects_with_generated_names_wait_and_are_found_by_selector() {
    let ns = shared().namespace("generated");
    let generated =
        |name: &str| job(name).with(json!({"metadata": {"name": null, "generateName": format!("{name}-")}}));
    ns.pods_are("default", "succeeded");
    ns.kubectl("create").objects(&[generated("second").after("job/{step=first}")]).ok();
    ns.assert_no_pods("second");
    ns.kubectl("create").objects(&[generated("first").labelled("step", "first")]).ok();
    ns.kubectl("wait jobs --all --for=condition=Complete --timeout=90s").ok();
}

#[test]
fn a_custom_resource_without_a_status_waits_only_if_its_crd_declares_one() {
    let ns = shared().namespace("untouched");
    let mut plain = crd("example.com", "Setting");
    plain["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({});
    ns.cluster.install(&plain);
    let new = object("example.com/v1", "Widget", "new", json!({}));
    let seen = object("example.com/v1", "Widget", "seen", json!({"status": {"observedGeneration": 1}}));
    ns.apply(&[new, seen, object("example.com/v1", "Setting", "s", json!({}))]).ok();
    ns.apply(&[question("a", "widget/new")]).fails(&["waiting for Widget/untouched/new: ", "status"]);
    ns.apply(&[question("b", "widget/seen")]).fails(&["waiting for Widget/untouched/seen: ", "status"]);
    ns.apply(&[config_map("c").after("setting/s")]).ok();
}

#[test]
fn a_crd_that_is_not_served_is_not_ready() {
    let ns = shared().namespace("unserved");
    ns.cluster.install(&crd("unserved.example", "Holder").with(json!({"spec": {"names": {"shortNames": ["taken"]}}})));
    ns.apply(&[crd("unserved.example", "Late").with(json!({"spec": {"names": {"shortNames": ["taken"]}}}))]).ok();
    ns.apply(&[pod("app").after("crd/lates.unserved.example")]).ok();
    ns.wait_parked("pod/app", "already in use");
    ns.kubectl("delete crd/holders.unserved.example").ok();
    ns.wait_released("pod/app");
}

#[test]
fn a_workload_cannot_wait_for_the_service_that_selects_it() {
    let ns = shared().namespace("own-service");
    let path = "Deployment/own-service/app -> Service/own-service/front -> Deployment/own-service/app";
    ns.apply(&[service("front", "app"), deployment("app").after("svc/front")]).fails(&["Forbidden", path]);
    // The Service has no annotation, so when it comes second no webhook sees it.
    ns.apply(&[deployment("early").after("svc/late"), service("late", "early")]).ok();
    ns.wait_parked("deployment/early", "dependency cycle: Deployment/own-service/early -> Service/own-service/late");
}

#[test]
fn a_loop_through_a_selector_or_every_alternative_is_refused() {
    let ns = shared().namespace("selector-loop");
    ns.apply(&[deployment("a").after("deploy/{tier=back}"), deployment("b").after("a")]).ok();
    let closing = |entries: &str| [deployment("c").labelled("tier", "back").after(entries)];
    ns.apply(&closing("a || b")).fails(&["Forbidden", "Deployment/selector-loop/c -> Deployment/selector-loop/a -> "]);
    ns.apply(&closing("a || b || elsewhere")).ok();
}

#[test]
fn a_claim_that_waits_for_its_pod_is_ready() {
    let ns = shared().namespace("claims");
    for (name, mode) in [("late", "WaitForFirstConsumer"), ("now", "Immediate")] {
        let class = json!({"provisioner": "example.com/none", "volumeBindingMode": mode});
        let spec = json!({"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let claim = object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}));
        ns.apply(&[
            object("storage.k8s.io/v1", "StorageClass", name, class),
            claim,
            pod(name).after(&format!("pvc/{name}")),
        ])
        .ok();
    }
    assert_eq!((is_parked(&ns.get("pod/late")), is_parked(&ns.get("pod/now"))), (false, true));
}

#[test]
fn a_deployment_scaled_to_zero_exists_but_is_not_ready() {
    let ns = shared().namespace("zero");
    ns.apply(&[deployment("db").with(json!({"spec": {"replicas": 0}}))]).ok();
    ns.wait_rolled_out("deployment/db");
    ns.apply(&[question("ready", "deploy/db")]).fails(&["scaled to zero"]);
    ns.apply(&[question("exists", "deploy/db for=exists")]).ok();
}

#[test]
fn references_follow_a_kustomize_overlay_and_a_renamed_object_is_suggested() {
    let ns = shared().namespace("overlaid");
    let folder = ns.cluster.plane.dir().join("overlay");
    std::fs::create_dir_all(&folder).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [pod("app").after("cm/settings"), pod("fine").after("cm/kube-root-ca.crt")]});
    let overlay = "namespace: overlaid\nnamePrefix: prod-\nresources: [all.json]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n";
    std::fs::write(folder.join("all.json"), list.to_string()).unwrap();
    std::fs::write(folder.join("kustomization.yaml"), overlay).unwrap();
    ns.cluster.kubectl("apply -k").arg(folder.display()).ok();
    ns.wait_released("pod/prod-fine");
    ns.wait_parked("pod/prod-app", "ConfigMap/overlaid/settings: not found; did you mean `configmap/prod-settings-");
}
