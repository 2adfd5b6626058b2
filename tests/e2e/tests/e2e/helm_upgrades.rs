//! Helm 3 and Helm 4 as the applier: upgrades, rollbacks and force.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

fn force_flags(helm: &str) -> &'static [&'static str] {
    if helm == "helm3" {
        &["--force"]
    } else {
        &["--force-conflicts --server-side=true", "--force-replace --server-side=false"]
    }
}

/// Every kind of force but a server-side apply is a replace.
fn deploy_with(chart: &Chart<'_>, helm: &str, flags: &str) -> Run {
    let deploy = chart.deploy(helm, flags);
    if flags.contains("--force") && !flags.contains("--server-side=true") {
        deploy.racing_a_controller()
    } else {
        deploy
    }
}

fn app(image: &str) -> Value {
    deployment("app").after("widget/db").image(image)
}

fn images(ns: &Namespace<'_>) -> Vec<Value> {
    let sets = ns.list("replicasets -l app=app").into_iter().filter(|set| set["spec"]["replicas"] != 0);
    sets.map(|set| set["spec"]["template"]["spec"]["containers"][0]["image"].clone()).collect()
}

/// Leaves `app:1` serving, with its dependency no longer ready.
fn install_then_break_the_dependency(ns: &Namespace<'_>, helm: &str, objects: &[Value]) {
    ns.apply(&[widget("db", true)]).ok();
    ns.chart("shop", objects).deploy(helm, "--wait").ok();
    ns.apply(&[widget("db", false)]).ok();
}

#[test]
fn a_second_upgrade_writes_nothing_and_force_starts_no_rollout() {
    shared().each_helm("again", |ns, helm| {
        ns.apply(&[widget("db", false)]).ok();
        let chart = ns.chart("shop", &[app("app:1"), config_map("map").after("widget/db for=exists")]);
        chart.deploy(helm, "").ok();
        ns.assert_no_pods("app");
        ns.assert_writes_nothing("deployments,configmaps", chart.deploy(helm, ""));
        deploy_with(&chart, helm, force_flags(helm)[0]).ok();
        assert!(is_parked(&ns.get("deployment/app")));
        ns.assert_no_pods("app");

        ns.apply(&[widget("db", true)]).ok();
        ns.wait_rolled_out("deployment/app");
        ns.assert_writes_nothing("deployments,configmaps", chart.deploy(helm, ""));
        force_flags(helm).iter().for_each(|force| drop(deploy_with(&chart, helm, force).ok()));
        ns.wait_rolled_out("deployment/app");
        assert_eq!((ns.released_sets(), ns.list("pods").len()), (1, 1));
    });
}

#[test]
fn with_force_on_no_refusal_deletes_a_live_object() {
    shared().each_helm("force", |ns, helm| {
        install_then_break_the_dependency(ns, helm, &[app("app:1")]);
        let uid = ns.get("deployment/app")["metadata"]["uid"].clone();
        for force in force_flags(helm) {
            for (refused, reason) in [
                (app("app:2").mode("deny"), "waiting for Widget/"),
                (app("app:2").after("db field is immutable"), "unknown word"),
                (app("app:2").after("app"), "dependency cycle"),
            ] {
                deploy_with(&ns.chart("shop", &[refused]), helm, force).fails(&[reason]);
            }
        }
        for force in force_flags(helm) {
            deploy_with(&ns.chart("shop", &[app("app:2")]), helm, force).ok();
            assert!(is_parked(&ns.get("deployment/app")));
        }
        assert_eq!((&ns.get("deployment/app")["metadata"]["uid"], images(ns)), (&uid, vec![json!("app:1")]));
        ns.apply(&[widget("db", true)]).ok();
        eventually("the new version", || images(ns) == ["app:2"]);
    });
}

#[test]
fn wait_times_out_on_a_parked_update_and_a_rollback_releases_it() {
    shared().each_helm("paused", |ns, helm| {
        install_then_break_the_dependency(ns, helm, &[app("app:1")]);
        let chart = ns.chart("shop", &[app("app:2")]);
        chart.deploy(helm, "--wait --timeout=3s").fails(&["app is parked, waiting for Widget/", "deadline"]);
        ns.wait_for_empty_replica_set("app");
        let parked = ns.get("deployment/app");
        assert!(is_parked(&parked) && parked["spec"]["paused"].is_null() && images(ns) == ["app:1"]);
        ns.assert_writes_nothing("deployments", chart.deploy(helm, ""));
        ns.kubectl("rollout status deployment/app --timeout=2s").fails(&["timed out"]);

        ns.helm(helm, "rollback shop 1 --wait").ok();
        assert_ne!(ns.wait_released("deployment/app")["spec"]["paused"], true);
        eventually("the labelled ReplicaSet to go", || ns.list("replicasets").len() == 1);

        // A rollback to a version that has never served is a change like any other.
        ns.helm(helm, "rollback shop 2").ok();
        assert!(is_parked(&ns.get("deployment/app")));
        ns.apply(&[widget("db", true)]).ok();
        ns.wait_rolled_out("deployment/app");
        assert_eq!(images(ns), ["app:2"]);
        ns.assert_writes_nothing("deployments", chart.deploy(helm, ""));
    });
}

#[test]
fn hold_keeps_wait_honest_for_an_update() {
    shared().each_helm("hold-mode", |ns, helm| {
        install_then_break_the_dependency(ns, helm, &[app("app:1").mode("hold")]);
        let upgrade = ns.chart("shop", &[app("app:2").mode("hold")]).deploy(helm, "--wait").start();
        eventually("a retry", || ns.times_told_to_wait("Deployment", "app") >= 1);
        assert!(upgrade.is_running() && images(ns) == ["app:1"]);
        ns.apply(&[widget("db", true)]).ok();
        upgrade.finish().ok();
        assert!(images(ns).contains(&json!("app:2")));
    });
}

#[test]
fn an_atomic_upgrade_with_a_post_upgrade_hook_rolls_a_parked_update_back() {
    shared().each_helm("check", |ns, helm| {
        let check = job("check").annotated("helm.sh/hook", "post-upgrade").after("deployment/app");
        ns.pods_are("check", "succeeded");
        install_then_break_the_dependency(ns, helm, &[app("app:1")]);
        let atomic = if helm == "helm3" { "--atomic" } else { "--rollback-on-failure" };
        let chart = ns.chart("shop", &[app("app:2"), check]);
        chart.deploy(helm, &format!("{atomic} --timeout=8s")).fails(&["has been rolled back"]);
        assert_ne!(ns.wait_released("deployment/app")["spec"]["paused"], true);
        assert_eq!((ns.released_sets(), ns.release_status(helm, "shop")), (1, json!("deployed")));

        let upgrade = chart.deploy(helm, atomic).start();
        ns.wait_parked("deployment/app", "Warming");
        ns.apply(&[widget("db", true)]).ok();
        upgrade.finish().ok();
        assert_eq!(images(ns), ["app:2"]);
    });
}

#[test]
fn an_app_waits_for_the_migration_of_its_own_version() {
    const VERSION: &str = "app.kubernetes.io/version";
    shared().each_helm("same", |ns, helm| {
        // Helm sends Deployments before Jobs, so the app arrives while the old migration is there and complete.
        let release = |number: &str| {
            let app = app(&format!("app:{number}")).after(&format!("job/{{role=migrate}} same={VERSION}"));
            let migration = job(&format!("migrate{number}")).labelled("role", "migrate");
            ns.chart("shop", &[app, migration].map(|each| each.labelled(VERSION, number)))
        };
        ns.pods_are("migrate1", "succeeded");
        release("1").deploy(helm, "--wait").ok();
        release("2").deploy(helm, "").ok();
        ns.wait_parked("deployment/app", "migrate2");
        assert_eq!(images(ns), ["app:1"]);
        ns.pods_are("migrate2", "succeeded");
        eventually("the new version", || images(ns) == ["app:2"]);
    });
}

#[test]
fn a_job_that_its_ttl_removed_holds_up_no_later_upgrade() {
    shared().each_helm("ttl", |ns, helm| {
        let app = |image| app(image).after("job/migrate");
        let migration = job("migrate").with(json!({"spec": {"ttlSecondsAfterFinished": 2}}));
        ns.chart("shop", &[app("app:1")]).deploy(helm, "").ok();
        ns.chart("migrate", &[migration]).deploy(helm, "").ok();
        ns.pods_are("migrate", "succeeded");
        ns.wait_rolled_out("deployment/app");
        eventually("the Job to expire", || ns.find("job/migrate").is_none());
        for (image, flags) in [("app:2", ""), ("app:3", force_flags(helm).last().unwrap())] {
            deploy_with(&ns.chart("shop", &[app(image).with(json!({"spec": {"replicas": 2}}))]), helm, flags).ok();
            assert!(!is_parked(&ns.get("deployment/app")));
            eventually("the new version", || images(ns) == [image]);
        }
    });
}
