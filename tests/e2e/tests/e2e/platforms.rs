//! What managed clusters and their namespaces ask of the chart and of the gate.

use depgate_e2e::deploy::{OWN_NAMESPACE, in_repository, render};
use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

/// What the chart renders with a platform's values, once the API server has checked it.
fn rendered(platform: &str) -> Vec<Value> {
    let values = std::fs::read_to_string(in_repository(&format!("deploy/platforms/{platform}.yaml"))).unwrap();
    let text = render(OWN_NAMESPACE, values).arg("--no-hooks").ok().stdout;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    // The cluster's own depgate has objects of these names.
    let renamed = |object: &Value| {
        let name = format!("{}-{platform}", object["metadata"]["name"].as_str().unwrap());
        object.clone().with(json!({"metadata": {"name": name}}))
    };
    shared().kubectl("create --dry-run=server").objects(&objects.iter().map(renamed).collect::<Vec<_>>()).ok();
    objects
}

#[test]
fn each_platforms_values_give_what_it_demands() {
    let [eks, gke, autopilot, aks, openshift] = ["eks", "gke", "gke-autopilot", "aks", "openshift"].map(rendered);
    let pod =
        |all: &[Value]| all.iter().find(|it| it["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"].clone();
    let configurations = |all: &[Value]| all.iter().filter(|it| it["webhooks"].is_array()).cloned().collect::<Vec<_>>();

    assert_eq!((&pod(&eks)["hostNetwork"], &pod(&eks)["dnsPolicy"]), (&json!(true), &json!("ClusterFirstWithHostNet")));
    assert_has(&pod(&eks).to_string(), "--ops-listen=[::]:18080");
    assert_eq!(pod(&gke)["containers"][0]["ports"][0], json!({"name": "webhook", "containerPort": 10250}));
    assert_has(&pod(&gke).to_string(), "--listen=[::]:10250");
    let has_all_groups = |all: &[Value]| json!(configurations(all)).to_string().contains(r#""apiGroups":["*"]"#);
    assert_eq!(
        (has_all_groups(&gke), has_all_groups(&autopilot), pod(&autopilot).get("hostNetwork")),
        (true, false, None)
    );
    let opted_out: Vec<_> = configurations(&aks)
        .iter()
        .map(|it| it["metadata"]["annotations"]["admissions.enforcer/disabled"].clone())
        .collect();
    assert_eq!(opted_out, ["true"; 3]);
    assert_eq!(
        pod(&openshift)["securityContext"],
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
    );
}

#[test]
fn the_gate_fits_a_limit_range_and_a_pods_own_budget() {
    let (ns, budgets) = (shared().namespace("limit-range"), shared().namespace("pod-budget"));
    let size = json!({"cpu": "500m", "memory": "128Mi"});
    let bounds = json!({"type": "Container", "default": size, "min": {"cpu": "200m", "memory": "64Mi"},
        "maxLimitRequestRatio": {"cpu": "2", "memory": "2"}});
    ns.apply(&[object("v1", "LimitRange", "bounds", json!({"spec": {"limits": [bounds]}}))]).ok();
    let gated = pod("app").after("cm/kube-root-ca.crt").mode("sidecar");
    ns.apply(std::slice::from_ref(&gated)).ok();
    assert_eq!(
        ns.wait_pod_ready("app")["spec"]["initContainers"][0]["resources"]["requests"],
        json!({"cpu": "200m", "memory": "64Mi"})
    );

    // Before Kubernetes 1.34, the API server drops the pod's budget.
    let main = json!({"name": "main", "image": "app:1", "resources": {"requests": size}});
    budgets
        .apply(&[gated.with(json!({"spec": {"resources": {"requests": size, "limits": size}, "containers": [main]}}))])
        .arg("--validate=false")
        .ok();
    budgets.wait_pod_ready("app");
}

#[test]
fn a_windows_workload_is_told_that_it_can_have_no_gate() {
    let ns = shared().namespace("windows");
    let windows = deployment("app")
        .with(json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}}}}));
    ns.apply(&[windows.clone().after("tcp://db:1")]).fails(&["Forbidden", "does not run on Windows"]);
    ns.apply(&[windows.after("service/db")]).ok();
}

#[test]
fn each_alert_links_to_a_section_of_the_runbook() {
    let text =
        render(OWN_NAMESPACE, "alerts: {enabled: true}").arg("--show-only=templates/monitoring.yaml").ok().stdout;
    let rules = serde_saphyr::from_str::<Value>(&text).unwrap()["spec"]["groups"][0]["rules"].take();
    let runbook = std::fs::read_to_string(in_repository("docs/runbook.md")).unwrap();
    let anchor = |title: &str| format!("docs/runbook.md#{}", title.to_lowercase().replace(' ', "-").replace('`', ""));
    let anchors: Vec<String> = runbook.lines().filter_map(|line| line.strip_prefix("## ")).map(anchor).collect();
    assert!(rules.as_array().unwrap().len() > 5);
    for rule in rules.as_array().unwrap() {
        assert!(anchors.iter().any(|anchor| rule["annotations"]["runbook_url"] == *anchor), "{rule}");
    }
}
