//! Without the admission policy nothing would stop a controller's step, so depgate does not rely on it.

use depgate_e2e::manifests::*;
use depgate_e2e::*;

use super::{set_db, wait_serving};

#[test]
fn without_the_policy_a_new_deployment_is_stamped_and_a_changed_one_paused() {
    let ns = without_policy().namespace("fallback");
    let web = |image: &str| [deployment("web").after("widget/db").image(image)];
    ns.apply(&web("app:1")).ok();
    ns.assert_pods_gated("web");
    set_db(&ns, true);
    ns.wait_rolled_out("deployment/web");

    set_db(&ns, false);
    ns.apply(&web("app:2")).ok();
    assert_eq!(ns.wait_parked("deployment/web", "Warming")["spec"]["paused"], true);
    set_db(&ns, true);
    wait_serving(&ns, &["web"], &["app:2"]);
}

#[test]
fn a_lost_right_to_check_the_policy_is_not_taken_for_a_missing_policy() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("unchecked");
    let account = "--as=system:serviceaccount:depgate-system:depgate";
    cluster.kubectl("-n depgate-system delete rolebinding depgate").ok();
    let may_check = format!("-n depgate-system auth can-i create leases {account}");
    eventually("the right to go", || cluster.kubectl(&may_check).finish().code == Some(1));

    let apply = ns.apply(&[deployment("web").after("widget/db")]).start();
    eventually("a 429", || gitops::refusals(&ns) > 0);
    assert_eq!(ns.find("deployment/web"), None);
    let grant = "-n depgate-system create rolebinding depgate --role=depgate --serviceaccount=depgate-system:depgate";
    cluster.kubectl(grant).ok();
    apply.finish().ok();
    assert_has(&ns.get("deployment/web")["metadata"]["annotations"]["depends-on/parked-by"].to_string(), "step");
}
