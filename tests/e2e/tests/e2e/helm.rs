//! Helm 3 and Helm 4 as the applier: installs, waits, hooks and uninstalls.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

#[test]
fn a_chart_in_the_worst_order_converges_in_one_install() {
    shared().each_helm("worst", |ns, helm| {
        // Helm sorts by kind, and sends these in this order.
        let objects = [
            workload("DaemonSet", "agent").after("deploy/a"),
            pod("bare").after("deploy/a"),
            deployment("a").after("b"),
            deployment("b").after("c"),
            deployment("c").after("job/migrate"),
            job("migrate"),
        ];
        let install = ns.chart("shop", &objects).deploy(helm, "--wait").start();
        ns.assert_pods_gated("bare");
        ["agent", "a", "b", "c"].into_iter().for_each(|name| ns.assert_no_pods(name));
        assert!(install.is_running());
        ns.pods_are("migrate", "succeeded");
        assert_has(&install.finish().ok().stderr, "is parked, waiting for");
        assert_eq!(ns.list("pods -l depends-on/parked").len(), 0);
        ns.assert_started_in_order(&[("c", "b"), ("b", "a"), ("a", "bare"), ("a", "agent")]);
        assert_eq!(ns.released_sets(), 3);
    });
}

#[test]
fn wait_times_out_on_every_kind_of_parked_workload() {
    shared().each_helm("honest", |ns, helm| {
        let timed = job("timed").with(json!({"spec": {"activeDeadlineSeconds": 600}}));
        let strategy = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}}});
        let strict = workload("DaemonSet", "strict").with(strategy);
        let kinds = ["Deployment", "StatefulSet", "DaemonSet", "Job"].map(|kind| workload(kind, &kind.to_lowercase()));
        let objects = kinds.into_iter().chain([pod("pod"), timed, strict]);
        let installs = objects.map(|object| {
            let name = object["metadata"]["name"].as_str().unwrap().to_owned();
            let chart = ns.chart(&name, &[object.after("widget/db")]);
            chart.deploy(helm, "--wait --wait-for-jobs --timeout=5s").start()
        });
        let installs: Vec<_> = installs.collect();
        for install in installs {
            install.finish().fails(&["deadline exceeded"]);
        }
    });
}

#[test]
fn a_release_that_timed_out_is_still_released_and_the_next_upgrade_succeeds() {
    shared().each_helm("timeout", |ns, helm| {
        let chart = ns.chart("shop", &[deployment("app").after("widget/db")]);
        chart.deploy(helm, "--wait --timeout=2s").fails(&["deadline exceeded"]);
        ns.apply(&[pod("user").after("helm/shop"), widget("db", true)]).ok();
        ns.wait_rolled_out("deployment/app");
        ns.wait_parked("pod/user", "the release failed at revision 1");
        chart.deploy(helm, "--wait").ok();
        ns.wait_released("pod/user");
        assert_eq!(ns.released_sets(), 1);
    });
}

#[test]
fn an_atomic_install_that_times_out_is_removed_with_no_pod_started() {
    shared().each_helm("atomic", |ns, helm| {
        let atomic = if helm == "helm3" { "--atomic" } else { "--rollback-on-failure" };
        let chart = ns.chart("shop", &[deployment("app").after("widget/db")]);
        chart.deploy(helm, &format!("{atomic} --timeout=6s")).fails(&["has been uninstalled"]);
        eventually("the objects to go", || ns.list("deployments,pods").is_empty());
        ns.assert_never_any_pod();
    });
}

#[test]
fn a_held_object_converges_when_another_release_brings_its_dependency() {
    shared().each_helm("held", |ns, helm| {
        let install = ns.chart("shop", &[config_map("map").after("widget/db")]).deploy(helm, "").start();
        eventually("two retries", || ns.times_told_to_wait("ConfigMap", "map") >= 2);
        assert_eq!(ns.find("configmap/map"), None);
        ns.chart("db", &[widget("db", true)]).deploy(helm, "").ok();
        assert_eq!(install.finish().ok().stderr, "");
        assert!(version(&ns.get("configmap/map")) > version(&ns.get("widget/db")));
    });
}

#[test]
fn a_held_object_whose_dependency_is_later_in_its_chart_is_refused_at_once_with_advice() {
    shared().each_helm("later", |ns, helm| {
        let chart = ns.chart("shop", &[deployment("db"), config_map("map").after("deployment/db")]);
        chart.deploy(helm, "").fails(&["/db: not found", "split the two"]);
        assert_eq!(ns.times_told_to_wait("ConfigMap", "map"), 1);
        assert_eq!(ns.find("configmap/map"), None);
    });
}

#[test]
fn helm_waits_for_a_parked_hook() {
    shared().each_helm("hooks", |ns, helm| {
        let hook = |name: &str, event: &str, entry: &str| job(name).annotated("helm.sh/hook", event).after(entry);
        let objects = [
            hook("before", "pre-install", "widget/db"),
            deployment("app"),
            hook("after", "post-install", "deploy/app"),
        ];
        for (name, state) in [("before", "succeeded"), ("after", "succeeded"), ("app", "running")] {
            ns.pods_are(name, state);
        }
        let install = ns.chart("shop", &objects).deploy(helm, "").start();
        ns.assert_no_pods("before");
        assert_eq!(ns.find("deployment/app"), None);
        ns.apply(&[widget("db", true)]).ok();
        ns.assert_no_pods("after");
        assert!(install.is_running());
        ns.pods_are("app", "ready");
        install.finish().ok();
        assert_eq!(ns.get("job/after")["status"]["succeeded"], 1);
    });
}

#[test]
fn the_post_renderer_orders_a_chart_that_has_no_annotations() {
    shared().each_helm("render", |ns, helm| {
        let hook = job("hook").annotated("helm.sh/hook", "test");
        let chart = ns.chart("shop", &[deployment("app"), deployment("db"), hook]);
        let values = "data:\n  a: \"yes\"\n  b: '1e3'\n  c: \"007\"\n  d: |\n    one\n    two\n";
        chart.file("templates/map.yaml", &format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: map\n{values}"));
        let volume = "  volumes:\n  - name: v\n    configMap: {name: map, defaultMode: 0644}\n";
        let spec = format!("spec:\n  containers: [{{name: main, image: app}}]\n{volume}");
        chart.file("templates/pod.yaml", &format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: bare\n{spec}"));
        let arguments = [ns.prepare_post_renderer(helm), vec!["deployment/db", "--kind=deploy,pods,job"]].concat();
        let flags: String = arguments.iter().map(|each| format!(" --post-renderer-args={each}")).collect();
        let flags = format!("--post-renderer=depgate {flags}");

        ns.pods_are("db", "running");
        chart.deploy(helm, &flags).ok();
        ns.assert_no_pods("app");
        let bare = ns.wait_parked("pod/bare", "/db: ");
        assert_eq!(bare["spec"]["volumes"][0]["configMap"]["defaultMode"], 0o644);
        assert_eq!(ns.get("configmap/map")["data"], json!({"a": "yes", "b": "1e3", "c": "007", "d": "one\ntwo\n"}));
        assert_has(&ns.helm(helm, "get manifest shop").ok().stdout, "# Source: shop/templates/pod.yaml");
        assert_eq!(ns.helm(helm, "get hooks shop").ok().stdout.contains("depends-on"), helm == "helm4");
        ns.pods_are("db", "ready");
        chart.deploy(helm, &format!("--wait {flags}")).ok();

        let refused = chart.deploy(helm, &format!("{flags} --post-renderer-args=--mode=hodl")).fails(&["post render"]);
        assert_eq!(refused.stderr.contains("did you mean `hold`?"), helm == "helm3", "{refused:?}");
    });
}

fn protector(entry: &str) -> Value {
    widget("tenant", true).after(entry).annotated("depends-on/when", "create,update,delete")
}

/// Protection starts once the API server has the new webhook rules.
fn wait_protected(ns: &Namespace<'_>, reference: &str) {
    let is_refused = || ns.kubectl("delete --dry-run=server").arg(reference).finish().stderr.contains("tenant");
    eventually("the protection", is_refused);
}

#[test]
fn uninstalling_a_protected_release_waits_for_its_dependent() {
    shared().each_helm("protected", |ns, helm| {
        ns.chart("operator", &[deployment("operator")]).deploy(helm, "--wait").ok();
        ns.chart("tenant", &[protector("helm/operator")]).deploy(helm, "").ok();
        wait_protected(ns, "deployment/operator");
        let uninstall = ns.helm(helm, "uninstall operator").start();
        eventually("two refusals", || ns.times_told_to_wait("Deployment", "operator") >= 2);
        assert!(uninstall.is_running() && ns.find("deployment/operator").is_some());
        ns.helm(helm, "uninstall tenant").ok();
        uninstall.finish().ok();
        assert_eq!(ns.find("deployment/operator"), None);
    });
}

#[test]
fn an_uninstall_that_is_refused_to_the_end_can_be_repeated() {
    shared().each_helm("refused", |ns, helm| {
        ns.chart("operator", &[deployment("operator")]).deploy(helm, "--wait").ok();
        ns.apply(&[protector("helm/operator")]).ok();
        wait_protected(ns, "deployment/operator");
        ns.helm(helm, "uninstall operator").fails(&["failed to delete release"]);
        assert_eq!(ns.times_told_to_wait("Deployment", "operator"), 11);
        assert_eq!(ns.release_status(helm, "operator"), "uninstalling");
        ns.kubectl("delete widget/tenant").ok();
        ns.helm(helm, "uninstall operator").ok();
        assert_eq!(ns.find("deployment/operator"), None);
    });
}

#[test]
fn an_operator_outlives_the_finalizers_of_its_own_charts_resources() {
    shared().each_helm("together", |ns, helm| {
        let tenant = protector("deployment/operator").with(json!({"metadata": {"finalizers": ["example.com/clean"]}}));
        ns.chart("all", &[deployment("operator"), tenant]).deploy(helm, "").ok();
        wait_protected(ns, "deployment/operator");
        // Helm deletes custom resources last, so it has given up on the operator by then.
        ns.helm(helm, "uninstall all").fails(&["failed to delete release"]);
        assert!(ns.get("widget/tenant")["metadata"]["deletionTimestamp"].is_string());
        assert!(ns.find("deployment/operator").is_some());
        ns.patch("widget/tenant", json!({"metadata": {"finalizers": null}})).ok();
        ns.helm(helm, "uninstall all").ok();
        assert_eq!(ns.list("deployments,widgets").len(), 0);
    });
}

#[test]
fn a_namespace_with_parked_and_protected_releases_is_deleted() {
    shared().each_helm("gone", |ns, helm| {
        ns.chart("operator", &[deployment("operator")]).deploy(helm, "--wait").ok();
        ns.chart("shop", &[protector("helm/operator"), deployment("app").after("never")]).deploy(helm, "").ok();
        wait_protected(ns, "deployment/operator");
        ns.kubectl("delete namespace --timeout=90s").arg(&ns.name).ok();
        assert_eq!(ns.list("deployments,widgets,secrets").len(), 0);
    });
}
