//! With depgate down, and after it.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

const UNREACHABLE: &[&str] = &["failed calling webhook"];

#[test]
fn parked_objects_are_released_after_a_restart() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("restart");
    let timed = job("timed").with(json!({"spec": {"activeDeadlineSeconds": 600}}));
    let objects = [deployment("app"), workload("StatefulSet", "set"), job("job"), timed, pod("pod")];
    ns.apply(&objects.map(|each| each.after("widget/db"))).ok();
    ["app", "set", "job"].into_iter().for_each(|name| ns.assert_no_pods(name));
    let certificate = || cluster.kubectl("get secret/depgate-tls -n depgate-system -o json").json()["data"].clone();
    let before = certificate();

    cluster.depgate().kill();
    ns.apply(&[widget("db", true)]).ok();
    assert_eq!(ns.list("deployments,statefulsets,jobs -l depends-on/parked").len(), 4);
    cluster.depgate().restart().unwrap();
    eventually("every release", || ns.list("all -l depends-on/parked").is_empty() && ns.list("pods").len() == 5);
    ns.kubectl("wait pods --all --for=condition=Ready --timeout=90s").ok();
    assert_eq!(certificate(), before);
    assert_eq!(cluster.depgate().ops_get("/healthz").0, 200);
}

#[test]
fn with_depgate_down_only_gated_writes_are_refused() {
    let cluster = Cluster::start(Some("excludeNamespaces: [kube-system, excluded]"), &[]);
    let (ns, excluded) = (cluster.namespace("down"), cluster.namespace("excluded"));
    let finalized = |object: Value| object.with(json!({"metadata": {"finalizers": ["example.com/keep"]}}));
    let app = deployment("app").after("widget/db");
    ns.apply(&[app.clone(), deployment("templated").pods_after("widget/db"), widget("db", true)]).ok();
    ns.apply(&[finalized(config_map("kept")).after("widget/db"), widget("custom", true).after("db")]).ok();
    ns.apply(&[finalized(deployment("parked")).after("gone")]).ok();
    ns.wait_rolled_out("deployment/app");
    ns.wait_rolled_out("deployment/templated");
    cluster.depgate().kill();

    ns.apply(&[config_map("new").after("widget/db")]).fails(UNREACHABLE);
    ns.apply(&[pod("new").after("widget/db")]).fails(UNREACHABLE);
    ns.apply(&[app.clone().image("app:2")]).fails(UNREACHABLE);
    ns.kubectl("label deployment/parked depends-on/parked-").fails(UNREACHABLE);

    ns.kubectl("create --as=system:serviceaccount:kube-system:cronjob-controller")
        .objects(&[job("run").pods_after("widget/db")])
        .ok();
    ns.apply(&[config_map("plain"), deployment("plain")]).ok();
    ns.apply(&[deployment("plain").image("app:2")]).ok();
    ns.kubectl("label deployment/app configmap/kept team=a").ok();
    ns.apply(&[widget("custom", false).after("db")]).ok();
    ns.kubectl("rollout pause deployment/app").ok();
    ns.kubectl("rollout resume deployment/app").ok();

    // Scaling makes the Deployment controller write to a ReplicaSet that inherited the annotation.
    ns.kubectl("scale deployment/app deployment/parked --replicas=2").ok();
    ns.apply(&[app.with(json!({"spec": {"replicas": 3}}))]).ok();
    ns.wait_until("deployment/app", "three replicas", |app| app["status"]["availableReplicas"] == 3);
    ns.delete_pods("app in (app, templated)");
    ns.kubectl("delete replicasets -l app=app").ok();
    eventually("new pods", || ns.list("pods -l app=app --field-selector status.phase=Running").len() == 3);
    ns.wait_rolled_out("deployment/templated");

    let unfinalized = json!({"metadata": {"finalizers": null}});
    ns.patch("deployment/parked", unfinalized.clone()).ok();
    ns.kubectl("delete deployment/parked deployment/app configmap/kept --wait=false").ok();
    ns.patch("configmap/kept", unfinalized).ok();
    assert_eq!((ns.find("configmap/kept"), ns.find("deployment/parked")), (None, None));

    // A webhook that matched these could take down what would restart it.
    let event = object("v1", "Event", "event", json!({"involvedObject": {"namespace": "down", "name": "x"}}));
    let lease = object("coordination.k8s.io/v1", "Lease", "lease", json!({}));
    ns.apply(&[event, lease, object("v1", "Node", "node", json!({}))].map(|each| each.after("gone"))).ok();
    for namespace in ["depgate-system", "kube-system", &excluded.name] {
        cluster.kubectl("create -n").arg(namespace).objects(&[config_map("own").after("gone")]).ok();
    }
}

#[test]
fn match_conditions_tell_a_metadata_update_on_any_shape_and_size_of_object() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("shapes");
    let wide: Value = (0..20_000).map(|key| (format!("k{key}"), json!("v"))).collect::<serde_json::Map<_, _>>().into();
    let bodies = [
        json!({}),
        json!({"spec": "text"}),
        json!({"spec": [1]}),
        json!({"spec": {"template": [], "jobTemplate": "text"}}),
        json!({"spec": {"template": {"metadata": {"annotations": []}}}}),
        json!({"spec": {"items": vec!["x".repeat(100); 10_000]}}),
        json!({"spec": wide}),
    ];
    let shapes = |prefix: &str| {
        let shape = |(body, number): (&Value, usize)| widget(&format!("{prefix}{number}"), true).with(body.clone());
        bodies.iter().zip(0..).map(shape).collect::<Vec<_>>()
    };
    let large = config_map("large").with(json!({"data": {"key": "x".repeat(1024 * 1024 - 100)}}));
    let annotated: Vec<_> =
        shapes("a").into_iter().chain([large]).map(|each| each.after("secret/none optional")).collect();
    ns.kubectl("create").objects(&annotated).ok();
    cluster.depgate().kill();

    ns.kubectl("create").objects(&shapes("plain")).ok();
    ns.kubectl("label widgets,configmaps --all team=a").ok();
    ns.patch("configmap/large", json!({"data": {"key": "y"}})).fails(UNREACHABLE);
    for number in 0..bodies.len() {
        ns.patch(&format!("widget/a{number}"), json!({"spec": {"size": 2}})).fails(UNREACHABLE);
    }
}

#[test]
fn the_pod_webhook_can_fail_closed() {
    let cluster = Cluster::start(Some("podWebhookFailurePolicy: Fail"), &[]);
    let ns = cluster.namespace("closed");
    ns.apply(&[workload("ReplicaSet", "app").after("gone")]).ok();
    ns.assert_pods_gated("app");
    cluster.depgate().kill();
    ns.kubectl("scale replicaset/app --replicas=2").ok();
    ns.wait_until("replicaset/app", "a refused pod", |app| {
        app["status"].to_string().contains("failed calling webhook")
    });
    assert_eq!(ns.list("pods").len(), 1);
}
