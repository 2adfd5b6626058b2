//! `depgate doctor`, on an installation that is broken in one way after another.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

/// Each problem as `check: detail: fix`.
fn problems(cluster: &Cluster) -> Vec<String> {
    let run = cluster.cli("doctor -o json").finish();
    let findings: Vec<serde_json::Value> = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}"));
    assert!(findings.iter().all(|finding| finding["state"] != "unknown"), "{findings:#?}");
    let problems = findings.iter().filter(|finding| finding["state"] == "problem");
    let line = |it: &serde_json::Value| ["check", "detail", "fix"].map(|key| it[key].as_str().unwrap()).join(": ");
    let problems: Vec<String> = problems.map(line).collect();
    assert_eq!(run.code, Some(i32::from(!problems.is_empty())));
    problems
}

#[test]
fn each_fault_is_found_with_its_fix() {
    let cluster = Cluster::start(Some("apiGroups: ['', apps, ec2.aws.upbound.io]"), &[]);
    let ns = cluster.namespace("doctor");
    let finds = |parts: &[&str]| {
        let has_all = |problem: &String| parts.iter().all(|part| problem.contains(part));
        eventually(&format!("doctor to find {parts:?}"), || problems(&cluster).iter().any(has_all));
    };
    ns.apply(&[deployment("app").after("widget/db")]).ok();
    eventually("a healthy installation", || problems(&cluster).is_empty());

    let node = |name: &str| object("v1", "Node", name, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.35.3"}}}));
    let tainted = json!({"spec": {"taints": [{"key": "apart", "effect": "NoSchedule"}]}});
    ns.kubectl("create").objects(&["gated", "idle"].map(|name| node(name).with(tainted.clone()))).ok();
    let placed = json!({"spec": {"nodeName": "gated", "restartPolicy": "Always"}});
    ns.apply(&[pod("probing").after(&Port::closed().entry()).with(placed)]).ok();
    finds(&["kubelets: after the kubelet restarts", "nodes: gated: upgrade their kubelets to 1.35.4"]);

    ns.apply(&[widget("unseen", true).after("widget/db")]).ok();
    finds(&["widget.example.com has entries, but no webhook sees", "config.apiGroups"]);
    cluster.install(&crd("ec2.aws.upbound.io", "Instance"));
    ns.apply(&[object("ec2.aws.upbound.io/v1", "Instance", "x", json!({})).after("widget/unseen")]).ok();
    finds(&["may not patch instance.ec2.aws.upbound.io", "rbac.patch"]);
    cluster
        .kubectl("patch clusterrole/depgate-objects --type=json -p")
        .arg(json!([{"op": "remove", "path": "/rules/0"}]))
        .ok();
    finds(&["may not get widget.example.com", "rbac.readGroups"]);
    cluster.kubectl("delete validatingadmissionpolicybinding/depgate").ok();
    finds(&["policy: the admission policy is not in force", "helm upgrade"]);
    cluster.kubectl("-n depgate-system delete rolebinding/depgate").ok();
    finds(&["leader: no replica renews the Lease"]);

    cluster.depgate().kill();
    finds(&["call: ", "connection refused", "get pods", "mutatingwebhookconfiguration/0-depgate"]);
    let blank = json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]);
    cluster.kubectl("patch mutatingwebhookconfiguration/depgate --type=json -p").arg(blank).ok();
    finds(&["certificates: webhook depgate-is-down", "has no caBundle"]);
    cluster.kubectl("delete mutatingwebhookconfiguration/0-depgate").ok();
    finds(&["webhooks: MutatingWebhookConfiguration/0-depgate is missing", "helm upgrade"]);
    cluster.kubectl("delete mutatingwebhookconfiguration/depgate").ok();
    finds(&["webhooks: MutatingWebhookConfiguration/depgate is missing"]);
}
