//! `helm/NAME` as a dependency, with releases that the real Helm wrote.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn a_release_is_ready_once_its_crds_jobs_and_webhooks_are() {
    for helm in ["helm3", "helm4"] {
        let (ns, infra) = (shared().namespace(&format!("{helm}-user")), shared().namespace(&format!("{helm}-infra")));
        let entry = format!("helm/{}/operator", infra.name);
        let says = |reason: &str| {
            eventually(reason, || {
                ns.apply(&[question("ask", &entry)]).fails(&["TooManyRequests"]).stderr.contains(reason)
            });
        };
        ns.apply(&[deployment("app").after(&entry)]).ok();
        says("no such release");

        // It has no rules, so the API server never calls it.
        let hook = json!({
            "name": "check.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": infra.name, "name": "hook"}},
        });
        let hooks = object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            helm,
            json!({"webhooks": [hook]}),
        );
        let expiring = job("setup").with(json!({"spec": {"ttlSecondsAfterFinished": 0}}));
        let definition = crd(&format!("{helm}.example"), "Part");
        let chart = infra.chart("operator", &[deployment("operator"), service("hook", "hook"), hooks, expiring]);
        chart.file("crds/part.yaml", &definition.to_string()).deploy(helm, "").ok();
        says("/hook: no ready endpoint");
        infra.apply(&[pod("hook")]).ok();
        says("CA bundle");
        let bundle = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "eA=="}]);
        infra.kubectl(&format!("patch validatingwebhookconfiguration/{helm} --type=json -p")).arg(bundle).ok();
        says("/setup: ");
        infra.kubectl("delete").objects(std::slice::from_ref(&definition)).ok();
        infra.pods_are("setup", "succeeded");
        says(&format!("CustomResourceDefinition/parts.{helm}.example: not found (1 of 5 objects to go)"));
        assert!(is_parked(&ns.get("deployment/app")));

        ns.cluster.install(&definition);
        ns.wait_rolled_out("deployment/app");
        ns.apply(&[pod("successor").after(&format!("{entry} for=absent"))]).ok();
        infra.helm(helm, "uninstall operator --keep-history").ok();
        ns.wait_released("pod/successor");
    }
}

#[test]
fn a_release_is_read_however_odd_its_yaml() {
    shared().each_helm("odd-yaml", |ns, helm| {
        let group = format!("odd-{helm}.example");
        ns.cluster.install(&crd(&group, "Part"));
        let aliases: String = (0..101).map(|number| format!("  k{number}: *a\n")).collect();
        let odd = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: odd\n  labels:\n    sha: 12e4567\n\
             data:\n  a: &a \"x\"# c\n  b: \"it\\'s\nlong\"\n{aliases}\
             ---apiVersion: {group}/v1\nkind: Part\nmetadata: {{name: part}}\nspec: [\ndata:, =\n]\n"
        );
        let chart = ns.chart("odd", &[]);
        chart.file("templates/odd.yaml", &odd).deploy(helm, "").ok();
        let says = |reason: &str| {
            eventually(reason, || {
                let ask = ns.kubectl("create --dry-run=server").objects(&[question("ask", "helm/odd")]);
                ask.finish().stderr.contains(reason)
            });
        };
        ns.kubectl("delete configmap/odd").ok();
        says("/odd: not found");
        ns.apply(&[pod("user").after("helm/odd")]).ok();
        assert!(is_parked(&ns.get("pod/user")));
        ns.kubectl("create configmap odd").ok();
        says("/part: no status yet");
        ns.patch(&format!("parts.{group}/part"), readiness(true)).ok();
        ns.wait_released("pod/user");

        let deep = format!("{odd}deep: {}{}\n", "[".repeat(300), "]".repeat(300));
        chart.file("templates/odd.yaml", &deep).deploy(helm, "").ok();
        says("from `odd/templates/odd.yaml`: nested more than 200");
    });
}

#[test]
fn a_loop_through_a_releases_members_is_refused() {
    let ns = shared().namespace("helm-loop");
    ns.chart("own", &[deployment("member").after("helm/own")])
        .deploy("helm3", "")
        .fails(&["Deployment/helm-loop/member -> Deployment/helm-loop/member"]);
    ns.chart("base", &[deployment("base").after("app")]).deploy("helm4", "").ok();
    ns.apply(&[deployment("app").after("helm/base")])
        .fails(&["Forbidden", "Deployment/helm-loop/app -> Deployment/helm-loop/base -> Deployment/helm-loop/app"]);
}
