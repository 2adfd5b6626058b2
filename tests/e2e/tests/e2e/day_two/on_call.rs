//! What the engineer on call sees and does while an update is parked.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{
    CHANGING, assert_only_ever, assert_parked, changing, image_of, serve_then_break_the_dependency, set_db, uids,
    wait_serving,
};

fn nightly(image: &str, schedule: &str) -> Value {
    let spec = json!({"schedule": schedule, "jobTemplate": {"spec": job("nightly").image(image)["spec"]}});
    object("batch/v1", "CronJob", "nightly", json!({"spec": spec})).after("widget/db")
}

#[test]
fn the_counts_follow_the_serving_pods() {
    let ns = shared().namespace("counts");
    serve_then_break_the_dependency(&ns);
    ns.apply(&changing("app:2")).ok();
    for (state, count) in [("running", 0), ("ready", 1)] {
        ns.pods_are("default", state);
        for reference in CHANGING {
            let available =
                |it: &Value| it["status"]["availableReplicas"].as_u64().or(it["status"]["numberAvailable"].as_u64());
            ns.wait_until(reference, "true counts", |it| is_parked(it) && available(it).unwrap_or(0) == count);
            let answer = ns.apply(&[question("asks", &format!("{reference} for=available"))]).arg("--dry-run=server");
            assert_eq!(answer.ok().stderr.is_empty(), count == 1, "{reference}");
        }
    }
}

#[test]
fn a_cron_job_keeps_its_schedule_at_the_serving_version() {
    let ns = shared().namespace("schedule");
    ns.apply(&[widget("db", true), nightly("app:1", "0 0 30 2 *")]).ok();
    set_db(&ns, false);
    ns.apply(&[nightly("app:2", "@every 2s")]).ok();
    ns.kubectl("create job by-hand --from=cronjob/nightly").ok();
    eventually("a scheduled run", || ns.list("pods").len() >= 2);
    assert_only_ever(&ns, &["app:1"]);
    assert_parked(&ns, &["cronjob/nightly"], true);

    set_db(&ns, true);
    ns.wait_released("cronjob/nightly");
    ns.kubectl("create job afterwards --from=cronjob/nightly").ok();
    eventually("a run of the new version", || ns.list("pods").iter().any(|pod| image_of(pod) == "app:2"));
    ns.kubectl("delete cronjob/nightly").ok();
}

#[test]
fn cancel_keeps_the_serving_version_and_leaves_its_fields_to_their_manager() {
    shared().each_apply("cancel", |ns| {
        let at = |image: &str| [changing(image), vec![nightly(image, "0 0 30 2 *")]].concat();
        let first = at("app:1").into_iter().map(|it| {
            if it["kind"] == "Deployment" {
                it.with(json!({"spec": {"template": {"spec": {"hostname": "first"}}}}))
            } else {
                it
            }
        });
        set_db(ns, true);
        ns.apply(&first.collect::<Vec<_>>()).ok();
        CHANGING.into_iter().for_each(|each| ns.wait_rolled_out(each));
        let all = format!("{} cronjob/nightly", CHANGING.join(" "));
        let specs = || Vec::from_iter(ns.list(&all).into_iter().map(|mut it| it["spec"].take()));
        let (before, pods) = (specs(), uids(ns, ""));
        set_db(ns, false);
        ns.apply(&[at("app:2"), vec![deployment("new").after("widget/db")]].concat()).ok();

        assert_eq!(ns.cli("cancel --all --dry-run").ok().stdout.lines().count(), 5);
        assert_parked(ns, &CHANGING, true);
        ns.cli("cancel deployment/new").fails(&["only an update"]);
        let told = ns.cli("cancel --all").ok();
        assert_has(&told.stderr, "may now report success");
        assert_eq!((specs(), told.stdout.lines().filter(|line| line.ends_with(" cancelled")).count()), (before, 5));
        CHANGING.into_iter().for_each(|each| ns.wait_rolled_out(each));
        assert_eq!(uids(ns, ""), pods);
        ns.wait_event("web", "Cancelled", "");

        // A server-side apply would conflict here, or keep the hostname, if the fields had not gone back.
        ns.apply(&at("app:3")).ok();
        assert_parked(ns, &CHANGING, true);
        let is_server_side =
            ns.get("deployment/web")["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"]
                .is_null();
        assert!(!is_server_side || ns.get("deployment/web")["spec"]["template"]["spec"]["hostname"].is_null());
        set_db(ns, true);
        wait_serving(ns, &CHANGING, &["app:3"]);
        eventually("every release", || ns.list("all -l depends-on/parked").is_empty());
        assert_eq!(ns.get("deployment/recreate")["spec"]["strategy"], json!({"type": "Recreate"}));
        let rolling = json!({"spec": {"strategy": {"type": "RollingUpdate"}}});
        ns.apply(&[changing("app:3").remove(1).with(rolling)]).ok();
    });
}

#[test]
fn all_keeps_to_the_current_namespace() {
    let ns = shared().namespace("all-here");
    ns.apply(&[deployment("app").after("gone")]).ok();
    let named =
        |flags: &str| shared().cli(&format!("release --all --dry-run {flags}")).finish().stdout.contains("/all-here/");
    assert_eq!([named(""), named("-A"), named("-n all-here")], [false, true, true]);
}

#[test]
fn orphaned_pods_serve_and_heal_when_their_workload_comes_back_parked() {
    let ns = shared().namespace("orphaned");
    serve_then_break_the_dependency(&ns);
    let before = uids(&ns, "");
    // The first time nothing was parked, and the second time the same update was.
    for _ in 0..2 {
        ns.kubectl(&format!("delete {} --cascade=orphan", CHANGING.join(" "))).ok();
        ns.apply(&changing("app:2")).ok();
        assert_parked(&ns, &CHANGING, true);
        eventually("their revisions", || {
            ns.list("replicasets,controllerrevisions -l depends-on/unreleased").len() == 4
        });
        assert_eq!(uids(&ns, ""), before);
    }
    ns.delete_pods("app");
    wait_serving(&ns, &CHANGING, &["app:1"]);
    assert_only_ever(&ns, &["app:1"]);
    set_db(&ns, true);
    wait_serving(&ns, &CHANGING, &["app:2"]);
}

#[test]
fn a_stateful_set_that_has_lost_its_revision_makes_no_pod_and_why_says_so() {
    let ns = shared().namespace("lost-revision");
    serve_then_break_the_dependency(&ns);
    ns.apply(&changing("app:2")).ok();
    ns.kubectl("delete controllerrevisions -l app=set,!depends-on/unreleased").ok();
    assert_has(&ns.cli("why statefulset/set").ok().stdout, "the revision that serves is gone");
    ns.delete_pods("app=set");
    ns.wait_event("set", "FailedCreate", "depgate has parked");
    assert_only_ever(&ns, &["app:1"]);
}

#[test]
fn a_daemon_set_whose_nodes_change_keeps_its_pods() {
    let ns = shared().namespace("placement");
    serve_then_break_the_dependency(&ns);
    let (before, elsewhere) =
        (uids(&ns, ""), json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "other"}}}}}));
    assert_has(&ns.apply(&[changing("app:2").remove(3).with(elsewhere)]).ok().stderr, "makes no pods");
    ns.wait_event("agent", "Parked", "");
    ns.kubectl("rollout status daemonset/agent --timeout=2s").fails(&["timed out"]);
    assert_eq!(uids(&ns, ""), before);
    set_db(&ns, true);
    eventually("its pod to leave the node", || ns.list("pods -l app=agent").is_empty());
}
