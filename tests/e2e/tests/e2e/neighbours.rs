//! What other projects' controllers and commands write. Each test sends the request that their source does.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

/// Flags that make kubectl a controller's service account, with every right.
fn as_controller(ns: &Namespace<'_>) -> String {
    let user = format!("system:serviceaccount:{}:controller", ns.name);
    ns.kubectl(&format!("create clusterrolebinding {} --clusterrole=cluster-admin --user={user}", ns.name)).ok();
    eventually("its rights", || ns.kubectl(&format!("auth can-i create pods --as={user}")).finish().code == Some(0));
    format!("--as={user}")
}

fn with_status_subresource(mut definition: Value) -> Value {
    definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    definition
}

#[test]
fn a_controllers_write_to_its_own_spec_is_no_new_version() {
    shared().install(&with_status_subresource(crd("cluster.x-k8s.io", "MachinePool")));
    let ns = shared().namespace("own-spec");
    let controller = as_controller(&ns);
    let (fills_in, resizes) = (json!({"spec": {"providerIDList": ["a"]}}), json!({"spec": {"size": 2}}));
    let manager = format!("{controller} --field-manager=manager");
    // Each with who writes the status, and who then changes the spec.
    let writes = [
        ("own", &manager, &*manager, &fills_in, false),
        ("topology", &manager, &format!("{controller} --field-manager=capi-topology"), &fills_in, true),
        ("user", &manager, "--field-manager=manager", &fills_in, true),
        ("pipeline", &controller, &controller, &fills_in, true),
        ("named-pipeline", &manager, &manager, &resizes, true),
    ];
    let pool = |name: &str| object("cluster.x-k8s.io/v1", "MachinePool", name, json!({"spec": {"size": 1}}));
    ns.apply(&[widget("db", true)]).ok();
    ns.apply(&writes.map(|(name, ..)| pool(name).after("widget/db"))).ok();
    // An update of this kind is parked only for a dependency that is not on its way.
    ns.kubectl("delete widget/db").ok();
    for (name, reporter, sender, change, waits) in writes {
        let patch = |flags: &str, body: &Value| {
            ns.kubectl(&format!("patch machinepool/{name} --type=merge {flags} -p")).arg(body).ok()
        };
        patch(&format!("{reporter} --subresource=status"), &json!({"status": {"phase": "Running"}}));
        patch(sender, change);
        assert_eq!(is_parked(&ns.get(&format!("machinepool/{name}"))), waits, "{name}");
    }
}

#[test]
fn a_workflow_is_terminated_whatever_its_dependencies_do_and_a_cron_workflow_stays_suspended() {
    let cluster = Cluster::start(None, &[]);
    ["Workflow", "CronWorkflow"].into_iter().for_each(|kind| cluster.install(&crd("argoproj.io", kind)));
    let ns = cluster.namespace("workflows");
    let dependent =
        |kind: &str| object("argoproj.io/v1", kind, "x", json!({"spec": {"entrypoint": "a"}})).after("widget/db");
    ns.apply(&[widget("db", true), dependent("Workflow")]).ok();
    ns.apply(&[widget("db", false), dependent("CronWorkflow")]).ok();
    ns.patch("workflow/x", json!({"spec": {"shutdown": "Terminate"}})).ok();
    assert!(is_released(&ns.get("workflow/x")));

    // `argo cron suspend` sends the object back with `suspend` set, and names no field manager.
    let path = "/apis/argoproj.io/v1/namespaces/workflows/cronworkflows/x";
    let stored = cluster.kubectl("get --raw").arg(path).json();
    cluster.kubectl("replace --raw").arg(path).objects(&[stored]).ok();
    ns.apply(&[widget("db", true)]).ok();
    assert_eq!(ns.wait_released("cronworkflow/x")["spec"]["suspend"], true);
}

#[test]
fn a_helm_repository_of_type_oci_is_held_since_nothing_obeys_its_suspend() {
    shared().install(&crd("source.toolkit.fluxcd.io", "HelmRepository"));
    let ns = shared().namespace("oci-repository");
    let repository = |kind: &str| {
        object("source.toolkit.fluxcd.io/v1", "HelmRepository", kind, json!({"spec": {"type": kind}}))
            .after("widget/db")
    };
    ns.apply(&[repository("default")]).ok();
    ns.wait_parked("helmrepository/default", "/db");
    let held = ns.apply(&[repository("oci")]).start();
    ns.wait_event("oci", "Held", "/db");
    assert!(ns.find("helmrepository/oci").is_none());
    ns.apply(&[widget("db", true)]).ok();
    held.finish().ok();
}

#[test]
fn a_crossplane_composite_passes_with_the_entries_of_its_claim() {
    shared().install(&crd("platform.example", "Database"));
    shared().install(&crd("platform.example", "XDatabase").with(json!({"spec": {"scope": "Cluster"}})));
    let ns = shared().namespace("claim");
    let create = format!("create {}", as_controller(&ns));
    ns.apply(&[widget("db", true), object("platform.example/v1", "Database", "shop", json!({})).after("widget/db")])
        .ok();
    let composite = |name: &str, entries: &str| {
        let claim =
            json!({"apiVersion": "platform.example/v1", "kind": "Database", "namespace": ns.name, "name": "shop"});
        let composite = object("platform.example/v1", "XDatabase", name, json!({"spec": {"claimRef": claim}}));
        composite.labelled("crossplane.io/claim-name", "shop").after(entries)
    };
    ns.kubectl(&create).objects(&[composite("shop-abcde", "widget/db")]).ok();
    ns.kubectl(&create).objects(&[composite("other-entries", "widget/other")]).fails(&["Forbidden", "namespace"]);
    ns.kubectl("create").objects(&[composite("by-a-user", "widget/db")]).fails(&["Forbidden", "namespace"]);
}

#[test]
fn a_helm_release_with_a_target_namespace_is_found_with_its_members() {
    shared().install(&crd("helm.toolkit.fluxcd.io", "HelmRelease"));
    let (storage, target) = (shared().namespace("flux-storage"), shared().namespace("flux-target"));
    target.pods_are("db", "running");
    target.chart("flux-target-db", &[deployment("db")]).deploy("helm4", "").ok();
    // helm-controller keeps the same Secret in the namespace of the HelmRelease.
    let mut secret = target.list_some("secrets -l owner=helm").remove(0);
    target.kubectl("delete secrets -l owner=helm").ok();
    secret["metadata"] = json!({"name": secret["metadata"]["name"], "labels": secret["metadata"]["labels"]});
    let history = json!([{"name": "flux-target-db", "namespace": target.name, "version": 1, "status": "deployed"}]);
    let status = json!({"status": {"storageNamespace": storage.name, "history": history}});
    storage.apply(&[secret, object("helm.toolkit.fluxcd.io/v1", "HelmRelease", "db", status)]).ok();

    let dependents = [("by-owner", "helm/flux-storage/db"), ("by-release", "helm/flux-storage/flux-target-db")];
    target.apply(&dependents.map(|(name, entry)| pod(name).after(entry))).ok();
    dependents.iter().for_each(|(name, _)| drop(target.wait_parked(&format!("pod/{name}"), "not ready")));
    assert_has(&target.cli("why pod/by-owner").finish().stdout, "Deployment/flux-target/db");
    target.pods_are("db", "ready");
    dependents.iter().for_each(|(name, _)| drop(target.wait_released(&format!("pod/{name}"))));
}

#[test]
fn sync_is_only_for_what_syncs() {
    let ns = shared().namespace("no-sync");
    ns.apply(&[deployment("web").after("db").annotated("depends-on/when", "sync")]).fails(&["only a Kustomization"]);
}
