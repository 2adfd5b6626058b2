//! Two replicas behind a balancer: restarts, drains and the Lease.

use std::time::Instant;

use depgate_e2e::manifests::*;
use depgate_e2e::replicas::Site;
use depgate_e2e::*;
use depgate_testbed::{CalledAt, Depgate, wait_for};
use serde_json::{Value, json};

fn leads(replica: &Depgate) -> bool {
    replica.metric("leader", "").is_ok_and(|leader| leader == 1.0)
}

fn lease_holder(site: &Site) -> String {
    site.kubectl("get lease/depgate -n depgate-system -o jsonpath={.spec.holderIdentity}").ok().stdout
}

#[test]
fn a_rolling_restart_fails_no_apply_and_a_killed_leader_is_replaced() {
    let site = Site::start();
    let mut replicas: [Depgate; 2] = site.replicas(CalledAt::Balancer(&site.balancer), &["--shutdown-delay=3"]);
    site.under_steady_applies("rolling restart", || {
        for replica in &mut replicas {
            assert!(replica.terminate().unwrap().success());
            assert!(!lease_holder(&site).ends_with(replica.url().trim_start_matches("https://")));
            replica.restart().unwrap();
        }
    });

    site.kubectl("create").objects(&[deployment("app").after("configmap/late")]).ok();
    let is_app_parked = || is_parked(&site.kubectl("get deployment/app -o json").json());
    assert!(is_app_parked());
    let leader = wait_for("a leader", || replicas.iter().position(leads)).unwrap();
    assert!(!leads(&replicas[1 - leader]));
    replicas[leader].kill();
    let killed_at = Instant::now();
    site.kubectl("create").objects(&[config_map("late")]).ok();
    eventually("the release", || !is_app_parked());
    println!("released {:.1?} after the leader was killed", killed_at.elapsed());
    let survivor = &mut replicas[1 - leader];
    assert!(leads(survivor));

    // While it drains it is not ready, and still answers.
    let (ca, pid) = (site.secret("ca.crt"), survivor.pid());
    Run::new(site.plane.command("sh"), "-c").arg(format!("kill -TERM {pid}")).ok();
    eventually("/readyz to fail", || survivor.ops_get("/readyz").0 == 503);
    site.call(survivor, &ca).ok();
    assert!(survivor.terminate().unwrap().success());
    assert_eq!(lease_holder(&site), "");
}

#[test]
fn a_leader_that_cannot_renew_stops_leading_and_carries_on_later() {
    let cluster = Cluster::start(None, &[]);
    eventually("it to lead", || leads(&cluster.depgate()));
    cluster.proxy.cut();
    eventually("it to stop leading", || !leads(&cluster.depgate()));
    assert_eq!(cluster.depgate().ops_get("/healthz").0, 200);
    cluster.proxy.mend();
    eventually("it to lead again", || leads(&cluster.depgate()));

    let ns = cluster.namespace("second-term");
    ns.apply(&[deployment("app").after("configmap/late")]).ok();
    ns.wait_parked("deployment/app", "late");
    ns.apply(&[config_map("late")]).ok();
    ns.wait_released("deployment/app");
}

#[test]
fn replicas_share_the_deadline_of_a_held_write_and_a_later_write_has_its_own() {
    let site = Site::start();
    let replicas: [Depgate; 2] = site.replicas(CalledAt::Balancer(&site.balancer), &[]);
    let ca = site.secret("ca.crt");
    let impatient =
        question("x", "gone").annotated("depends-on/timeout", "2s").annotated("depends-on/on-timeout", "release");
    // The API server keeps its connections, so the calls go straight to the replica that is to get them.
    let admits = |replica: usize, route: &str, old: &Value| {
        let request = json!({
            "uid": "42", "kind": {"group": "", "version": "v1", "kind": "ConfigMap"}, "namespace": "default",
            "operation": if old.is_null() { "CREATE" } else { "UPDATE" }, "object": impatient, "oldObject": old,
        });
        let call = site.call_at(&site.plane.webhook_path(route).unwrap(), &replicas[replica], &ca);
        call.input(json!({"apiVersion": "admission.k8s.io/v1", "request": request})).json()["response"]["allowed"]
            == true
    };
    let stored =
        |version: &str| impatient.clone().with(json!({"metadata": {"resourceVersion": version}, "data": {"key": "0"}}));
    // Two changes, and then the same object made twice.
    for old in [stored("1"), stored("2"), Value::Null, Value::Null] {
        assert_eq!([1, 0].map(|replica| admits(replica, "/hold", &old)), [false; 2], "over {old}");
        eventually("the deadline", || admits(0, "/hold", &old));
        assert!(admits(1, "/validate", &old));
    }
}
