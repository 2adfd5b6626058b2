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
    ns.apply(&[app.clone(), widget("db", true)]).ok();
    ns.apply(&[finalized(config_map("kept")).after("widget/db"), widget("custom", true).after("db")]).ok();
    ns.apply(&[finalized(deployment("parked")).after("gone")]).ok();
    ns.wait_rolled_out("deployment/app");
    cluster.depgate().kill();

    ns.apply(&[config_map("new").after("widget/db")]).fails(UNREACHABLE);
    ns.apply(&[pod("new").after("widget/db")]).fails(UNREACHABLE);
    ns.apply(&[app.clone().image("app:2")]).fails(UNREACHABLE);
    ns.kubectl("label deployment/parked depends-on/parked-").fails(UNREACHABLE);

    ns.kubectl("create --as=system:serviceaccount:kube-system:cronjob-controller")
        .objects(&[job("run").pods_after("widget/db")])
        .fails(UNREACHABLE);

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
    ns.delete_pods("app=app");
    ns.kubectl("delete replicasets -l app=app").ok();
    eventually("new pods", || ns.list("pods -l app=app --field-selector status.phase=Running").len() == 3);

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
    ns.kubectl("annotate widgets --all depends-on/bypass=outage").ok();
    for (number, body) in bodies.iter().rev().enumerate() {
        ns.kubectl(&format!("patch widget/a{number} --type=merge --patch-file=/dev/stdin")).input(body).ok();
    }
    ns.kubectl("annotate widgets,configmaps --all depends-on-").ok();
}

fn assert_pods_refused(ns: &Namespace<'_>, app: &str) {
    let is_refused = |set: &Value| set["status"].to_string().contains(UNREACHABLE[0]);
    eventually("a refused pod", || ns.list(&format!("replicasets -l app={app}")).iter().any(is_refused));
    assert_eq!(ns.list(&format!("pods -l app={app}")), [] as [Value; 0]);
}

#[test]
fn with_depgate_down_no_pod_starts_early_and_no_rollout_stops_what_it_cannot_replace() {
    let cluster = Cluster::start(None, &[]);
    let (ns, port) = (cluster.namespace("closed"), Port::closed());
    let _listener = port.open();
    let critical = json!({"spec": {"template": {"spec": {"priorityClassName": "system-node-critical"}}}});
    let templated = |name: &str| deployment(name).pods_after("widget/db");
    ns.apply(&[widget("db", false), templated("template"), templated("network").with(critical)]).ok();
    ns.apply(&[deployment("probe").after(&port.entry())]).ok();
    ["template", "network"].into_iter().for_each(|name| ns.assert_no_pods(name));
    ns.apply(&[widget("db", true)]).ok();
    ["template", "network", "probe"].iter().for_each(|name| ns.wait_rolled_out(&format!("deployment/{name}")));
    cluster.depgate().kill();

    assert_has(&ns.cli("release --all --for 1h").ok().stderr, "remove depends-on from it and its pod template");
    for name in ["template", "probe"] {
        ns.kubectl(&format!("rollout restart deployment/{name}"))
            .fails(&["to-go-on-take-depends-on-and-its-stamp-off"]);
        ns.delete_pods(&format!("app={name}"));
        assert_pods_refused(&ns, name);
    }
    ns.kubectl("rollout restart deployment/network").ok();
    ns.wait_rolled_out("deployment/network");

    // The way out that the refusal names.
    let bare = json!({"annotations": {"depends-on": null}, "labels": {"depends-on/stamp": null}});
    for name in ["deployment/template", "deployment/probe"] {
        ns.patch(name, json!({"metadata": bare, "spec": {"template": {"metadata": bare}}})).ok();
        ns.wait_rolled_out(name);
    }
}

#[test]
fn the_pod_webhook_can_fail_open_for_pods_without_marks() {
    let cluster = Cluster::start(Some("podWebhookFailurePolicy: Ignore"), &[]);
    let ns = cluster.namespace("open");
    let marked = json!({"spec": {"template": {"metadata": {"labels": {"depends-on/followed": "true"}}}}});
    ns.gate_the_pods_of(
        &[deployment("app"), deployment("marked").with(marked)].map(|it| it.pods_after("configmap/gone")),
    );
    cluster.depgate().kill();
    ns.kubectl("rollout restart deployment/app").ok();
    ns.wait_rolled_out("deployment/app");
    ns.delete_pods("app=marked");
    assert_pods_refused(&ns, "marked");
}

#[test]
fn with_depgate_down_a_team_restarts_and_rolls_back_by_itself() {
    let cluster = Cluster::start(None, &[]);
    let stack = |version: &str| {
        let settings = config_map("settings").with(json!({"data": {"key": version}}));
        let schedule = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("nightly").image(version).pods_after("widget/db")["spec"]}});
        let nightly = object("batch/v1", "CronJob", "nightly", json!({"spec": schedule}));
        [settings, deployment("web").image(version), workload("StatefulSet", "set").image(version), nightly]
            .map(|it| it.after("widget/db"))
    };
    let teams = ["helm3", "helm4", "kubectl"].map(|tool| (tool, cluster.namespace(tool)));
    for (tool, ns) in &teams {
        ns.apply(&[widget("db", true)]).ok();
        for version in ["app:1", "app:2"] {
            if *tool == "kubectl" {
                ns.apply(&stack(version)).ok()
            } else {
                ns.chart("shop", &stack(version)).deploy(tool, "").ok()
            };
            ns.wait_rolled_out("deployment/web");
        }
    }
    cluster.depgate().kill();

    for (tool, ns) in &teams {
        ns.kubectl("rollout restart deployment/web statefulset/set").ok();
        ns.kubectl("set env deployment/web STAKATER_SETTINGS_CONFIGMAP=1").ok();
        ns.kubectl("set env deployment/web MODE=1").fails(UNREACHABLE);
        ns.kubectl("rollout undo deployment/web --to-revision=1").fails(UNREACHABLE);
        let scope = if *tool == "kubectl" { "--all" } else { "helm/shop" };
        assert_eq!(ns.cli(&format!("release {scope} --for 1h")).ok().stdout.matches("bypassed until").count(), 4);
        if *tool == "kubectl" {
            ns.kubectl("rollout undo deployment/web --to-revision=1").ok();
            ns.apply(&stack("app:1")).ok();
        } else {
            ns.helm(tool, "rollback shop 1").ok();
        }
        ns.wait_rolled_out("deployment/web");
        let image = |name: &str| ns.get(name)["spec"]["template"]["spec"]["containers"][0]["image"].clone();
        assert_eq!(
            [image("deployment/web"), image("statefulset/set"), ns.get("cm/settings")["data"]["key"].clone()],
            ["app:1"; 3]
        );
    }

    // A bypass opens nothing that takes a right, and lapses without depgate too.
    let ns = &teams[2].1;
    for change in ["depends-on=secret/other/x", "depends-on/requester={}", "depends-on/when=create,update,delete"] {
        ns.kubectl("annotate --overwrite cm/settings").arg(change).fails(UNREACHABLE);
    }
    ns.kubectl("label cm/settings depends-on/parked=true").fails(UNREACHABLE);
    ns.cli("release cm/settings --for 1s").ok();
    let mut values = 0..;
    let mut change = || ns.patch("cm/settings", json!({"data": {"key": values.next().unwrap().to_string()}})).finish();
    eventually("the bypass to lapse", || change().stderr.contains(UNREACHABLE[0]));
    ns.kubectl("annotate cm/settings depends-on-").ok();
    change().ok();
}
