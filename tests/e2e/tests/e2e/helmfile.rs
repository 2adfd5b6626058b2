//! Helmfile as the applier, over each Helm.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

/// Writes the chart, and returns its entry in `releases`.
fn release(ns: &Namespace<'_>, name: &str, objects: &[Value]) -> Value {
    ns.chart(name, objects);
    json!({"name": name, "chart": format!("./{name}")})
}

#[test]
fn releases_in_the_worst_order_converge_in_one_sync_and_a_second_writes_nothing() {
    shared().each_helm("file-order", |ns, helm| {
        let arguments = [ns.prepare_post_renderer(helm), vec!["helm/api", "--kind=deploy,sts"]].concat();
        let rendered = json!({"postRenderer": "depgate", "postRendererArgs": arguments});
        let releases = [
            release(ns, "web", &[deployment("web"), config_map("web")]).with(rendered),
            release(ns, "api", &[deployment("api").after("helm/db")]),
            release(ns, "db", &[deployment("db")]),
        ];
        ns.pods_are("db", "running");
        ns.helmfile(helm, &releases, "sync --concurrency=1").ok();
        ns.assert_no_pods("web");
        ns.wait_parked("deployment/api", "Deployment/");
        ns.pods_are("db", "ready");
        ns.wait_rolled_out("deployment/web");
        ns.assert_started_in_order(&[("db", "api"), ("api", "web")]);
        ns.assert_writes_nothing("deployments,configmaps", ns.helmfile(helm, &releases, "sync"));
        assert_eq!(ns.released_sets(), 3);
    });
}

#[test]
fn a_subset_stays_parked_until_another_sync_brings_the_rest() {
    shared().each_helm("file-subset", |ns, helm| {
        let releases =
            [release(ns, "app", &[deployment("app").after("helm/db")]), release(ns, "db", &[deployment("db")])];
        ns.helmfile(helm, &releases, "sync --selector name=app --wait --timeout=3").fails(&["deadline exceeded"]);
        ns.assert_no_pods("app");

        ns.assert_writes_nothing("deployments", ns.helmfile(helm, &releases, "sync --selector name=app"));
        ns.helmfile(helm, &releases, "sync --selector name=db").ok();
        ns.wait_rolled_out("deployment/app");
        ns.helmfile(helm, &releases, "sync --wait").ok();
        assert_eq!(ns.released_sets(), 2);
    });
}

#[test]
fn a_held_object_needs_its_dependency_synced_beside_it() {
    shared().each_helm("file-held", |ns, helm| {
        let releases =
            [release(ns, "app", &[config_map("map").after("helm/db")]), release(ns, "db", &[widget("db", true)])];
        ns.helmfile(helm, &releases, "sync --concurrency=1").fails(&["no such release", "split the two"]);
        assert_eq!(ns.times_told_to_wait("ConfigMap", "map"), 11);
        ns.helmfile(helm, &releases, "destroy").ok();
        ns.helmfile(helm, &releases, "sync").ok();
        assert!(version(&ns.get("configmap/map")) > version(&ns.get("widget/db")));
    });
}

#[test]
fn a_forced_upgrade_deletes_nothing_and_waits_for_its_own_version() {
    shared().each_helm("file-force", |ns, helm| {
        let releases = |number: &str, mode: &str, settings: Value| {
            let versioned = |name| deployment(name).image(&format!("app:{number}")).labelled("version", number);
            let app = release(ns, "app", &[versioned("app").after("db same=version").mode(mode)]);
            [app.with(settings), release(ns, "db", &[versioned("db")])]
        };
        let force = json!({if helm == "helm3" { "force" } else { "forceConflicts" }: true});
        ns.helmfile(helm, &releases("1", "auto", json!({})), "sync --wait").ok();
        let uid = ns.get("deployment/app")["metadata"]["uid"].clone();
        ns.helmfile(helm, &releases("2", "deny", force.clone()), "sync --selector name=app")
            .racing_a_controller()
            .fails(&["waiting for"]);
        let upgrade = releases("2", "auto", force);
        ns.helmfile(helm, &upgrade, "sync --selector name=app").racing_a_controller().ok();
        assert!(is_parked(&ns.get("deployment/app")) && ns.released_sets() == 2);
        // Only db: a forced replace of app would race with its release, as with any other write.
        ns.helmfile(helm, &upgrade, "sync --selector name=db").ok();
        ns.wait_rolled_out("deployment/app");
        assert_eq!((&ns.get("deployment/app")["metadata"]["uid"], ns.released_sets()), (&uid, 4));
    });
}

#[test]
fn destroy_removes_a_protected_release_last() {
    shared().each_helm("file-destroy", |ns, helm| {
        let tenant = widget("tenant", true).after("helm/operator").annotated("depends-on/when", "create,update,delete");
        let tenant = tenant.with(json!({"metadata": {"finalizers": ["example.com/clean"]}}));
        let releases = [release(ns, "tenant", &[tenant]), release(ns, "operator", &[deployment("operator")])];
        ns.helmfile(helm, &releases, "sync").ok();
        let try_delete = || ns.kubectl("delete --dry-run=server deployment/operator").finish();
        eventually("the protection", || try_delete().stderr.contains("tenant"));
        let destroy = ns.helmfile(helm, &releases, "destroy").start();
        ns.wait_until("widget/tenant", "its deletion", |tenant| tenant["metadata"]["deletionTimestamp"].is_string());
        eventually("a refusal", || ns.times_told_to_wait("Deployment", "operator") >= 1);
        assert!(ns.find("deployment/operator").is_some());
        ns.patch("widget/tenant", json!({"metadata": {"finalizers": null}})).ok();
        destroy.finish().ok();
        assert_eq!(ns.list("deployments,widgets").len(), 0);
    });
}
