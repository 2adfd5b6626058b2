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
