//! Helm's verdict on a parked release, and its ways back.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::Value;

use super::{ARRIVING, CHANGING, arriving, assert_only_ever, assert_parked, changing, set_db, uids, wait_serving};

#[test]
fn wait_succeeds_for_no_kind_while_it_is_parked_and_for_each_after_the_release() {
    shared().each_helm("each-kind", |ns, helm| {
        // A release for each workload, so that one that waits cannot cover for another.
        let deploy = |objects: &[Value], timeout: &str| -> Vec<Running> {
            let start = |object: &Value| {
                let chart = ns.chart(object["metadata"]["name"].as_str().unwrap(), std::slice::from_ref(object));
                chart.deploy(helm, &format!("--wait --wait-for-jobs --timeout={timeout}")).start()
            };
            objects.iter().map(start).collect()
        };
        ns.pods_are("new-job", "succeeded");
        set_db(ns, true);
        deploy(&changing("app:1"), "5m").into_iter().for_each(|run| drop(run.finish().ok()));
        set_db(ns, false);

        let objects = [changing("app:2"), arriving("app:2")].concat();
        deploy(&objects, "3s").into_iter().for_each(|run| drop(run.finish().fails(&["is parked", "deadline"])));
        let upgrades = deploy(&objects, "5m");
        eventually("every upgrade to begin", || ns.list("secrets -l status=pending-upgrade").len() == objects.len());
        assert_only_ever(ns, &["app:1"]);
        assert!(upgrades.iter().all(Running::is_running));

        set_db(ns, true);
        upgrades.into_iter().for_each(|run| drop(run.finish().ok()));
        wait_serving(ns, &[&CHANGING[..], &ARRIVING[..]].concat(), &["app:2"]);
        assert_eq!(ns.get("job/new-job")["status"]["succeeded"], 1);
    });
}

#[test]
fn atomic_and_rollback_leave_the_old_version_and_the_failed_one_never_starts() {
    shared().each_helm("way-back", |ns, helm| {
        let atomic = if helm == "helm3" { "--atomic" } else { "--rollback-on-failure" };
        set_db(ns, true);
        ns.chart("shop", &changing("app:1")).deploy(helm, "--wait").ok();
        wait_serving(ns, &CHANGING, &["app:1"]);
        set_db(ns, false);
        let before = uids(ns, "");

        // The rollback has the same timeout, so it cannot be much shorter.
        let failing = ns.chart("shop", &[changing("app:2"), arriving("app:2")].concat());
        failing.deploy(helm, &format!("{atomic} --timeout=8s")).fails(&["has been rolled back"]);
        assert_parked(ns, &CHANGING, false);

        ns.chart("shop", &changing("app:3")).deploy(helm, "").ok();
        assert_parked(ns, &CHANGING, true);
        ns.helm(helm, "rollback shop 1 --wait").ok();
        assert_parked(ns, &CHANGING, false);
        assert_eq!(uids(ns, ""), before);

        // The next version shows that each controller has acted since the dependency came back.
        set_db(ns, true);
        ns.chart("shop", &changing("app:4")).deploy(helm, "--wait").ok();
        wait_serving(ns, &CHANGING, &["app:4"]);
        assert_only_ever(ns, &["app:1", "app:4"]);
    });
}

#[test]
fn a_failed_migration_fails_the_upgrade_and_a_good_one_goes_before_its_workloads() {
    const APPS: [&str; 2] = ["deployment/web", "statefulset/set"];
    shared().each_helm("migration", |ns, helm| {
        let release = |number: &str| {
            let app = |app: Value| app.after("job/{role=migrate} same=version").image(&format!("app:{number}"));
            let migration = job(&format!("migrate{number}")).labelled("role", "migrate");
            let objects = [app(deployment("web")), app(workload("StatefulSet", "set")), migration];
            ns.chart("shop", &objects.map(|each| each.labelled("version", number)))
        };
        ns.pods_are("migrate1", "succeeded");
        ns.pods_are("migrate2", "failed");
        release("1").deploy(helm, "--wait").ok();

        release("2").deploy(helm, "--wait --timeout=3s").fails(&["UPGRADE FAILED"]);
        APPS.into_iter().for_each(|app| drop(ns.wait_parked(app, "migrate2: failed")));
        wait_serving(ns, &APPS, &["app:1"]);
        ns.helm(helm, "rollback shop 1 --wait").ok();
        assert_parked(ns, &APPS, false);

        let upgrade = release("3").deploy(helm, "--wait").start();
        APPS.into_iter().for_each(|app| drop(ns.wait_parked(app, "migrate3")));
        assert_only_ever(ns, &["app:1"]);
        assert!(upgrade.is_running());
        ns.pods_are("migrate3", "succeeded");
        upgrade.finish().ok();
        wait_serving(ns, &APPS, &["app:3"]);
        assert_only_ever(ns, &["app:1", "app:3"]);
    });
}
