//! `why`, `graph` and `wait`, also as a kubectl plugin and for a user who may not watch.

use std::net::TcpListener;

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn why_and_graph_lead_to_the_root_cause() {
    let ns = shared().namespace("why");
    let api = deployment("api").after("widget/db, widget/cache");
    ns.apply(&[
        widget("db", false),
        widget("cache", true),
        api,
        service("api", "api"),
        deployment("shop").after("svc/api"),
    ])
    .ok();
    let tree = ns.cli("why deploy shop").ok().stdout;
    let lines: Vec<&str> = tree.lines().collect();
    let expected = [
        "Deployment/why/shop  parked for ",
        "└─ Service/why/api  waiting: no ready endpoint",
        "   └─ Deployment/why/api [selects]  parked for ",
        "      └─ Widget/why/db  waiting: condition Ready is False: Warming",
    ];
    assert!(lines.len() == 4 && lines.iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{tree}");
    assert_eq!(ns.cli("why deploy/shpo").fails(&["not found"]).code, Some(1));
    assert_eq!(ns.cli("why shop").fails(&["write KIND/NAME"]).code, Some(2));

    let graph = ns.cli("graph -o json").json();
    let states: Vec<String> =
        graph["nodes"].as_array().unwrap().iter().map(|node| format!("{} {}", node["id"], node["state"])).collect();
    assert!(states.len() == 5 && states.contains(&r#""Widget/why/cache" "ready""#.to_owned()), "{graph:#}");

    let files = ns.cli("graph").objects(&[pod("a").after("b for=exists, cm/c"), pod("b")]).ok().stdout;
    assert_eq!(files, "Pod/why/a\n├─ Pod/why/b [for=exists]\n└─ ConfigMap/why/c  absent: not in the input\n");

    let plugins = ns.cluster.plane.dir().join("plugins");
    std::fs::create_dir_all(&plugins).unwrap();
    std::os::unix::fs::symlink(depgate_binary(), plugins.join("kubectl-depgate")).unwrap();
    let plugin =
        |arguments: &str| ns.cluster.kubectl(&format!("depgate {arguments}")).env("PATH", &plugins).ok().stdout;
    assert_has(&plugin("graph -n why -o dot"), "Widget/why/db\\nwaiting");
    assert_has(&plugin("--help"), "Usage: kubectl depgate");
    assert_has(&plugin("completion bash"), "--all-namespaces");
}

#[test]
fn a_misspelled_name_gets_its_suggestion_over_a_slow_link_too() {
    let ns = shared().namespace("slow-link");
    ns.apply(&[deployment("shop")]).ok();
    let link = depgate_testbed::Proxy::start(&ns.cluster.plane).unwrap();
    let kubeconfig = link.kubeconfig(ns.cluster.plane.kubeconfig()).unwrap();
    for delay in [0, 400] {
        link.delay_requests(std::time::Duration::from_millis(delay));
        // A suggestion is left out when its own read is slow too, as on a busy machine.
        eventually("a suggestion", || {
            let refusal = ns.cli("why deploy/shpo").env("KUBECONFIG", &kubeconfig).fails(&["not found"]);
            refusal.stderr.contains("not found; did you mean `deployment/shop`?")
        });
    }
}

#[test]
fn wait_ends_when_all_holds_on_a_failure_or_at_the_timeout() {
    let ns = shared().namespace("wait");
    ns.pods_are("bad", "failed");
    ns.chart("base", &[widget("db", false), job("bad")]).deploy("helm3", "").ok();
    ns.chart("slow", &[widget("slow", false)]).deploy("helm3", "").ok();
    let port = depgate_testbed::free_port();
    let all = ns.cli(&format!("wait helm/slow tcp://127.0.0.1:{port} --timeout 5m")).start();
    ns.kubectl("create role reader --verb=get --resource=widgets.example.com").ok();
    ns.kubectl("create rolebinding reader --role=reader --serviceaccount=wait:default").ok();
    let kubeconfig = ns.cluster.plane.kubeconfig_for_token("wait", &ns.kubectl("create token default").ok().stdout);
    let unwatched = ns.cli("wait widget/slow --timeout 5m").env("KUBECONFIG", kubeconfig).start();

    assert_eq!(ns.cli("wait helm/base --timeout 5m").fails(&["Job/wait/bad", "failed"]).code, Some(1));
    assert_eq!(ns.cli("wait widget/db --timeout 5s").fails(&["timed out waiting for"]).code, Some(1));
    assert_eq!(ns.cli("wait ns/a/b").fails(&["cluster-scoped"]).code, Some(2));
    assert!(all.is_running() && unwatched.is_running());

    ns.patch("widget/slow", json!(readiness(true))).ok();
    unwatched.finish().ok();
    assert!(all.is_running());
    let _listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let progress = all.finish().ok().stdout;
    for line in ["waiting helm/wait/slow: Widget/wait/slow: ", "ready   helm/slow\n", "ready   tcp://"] {
        assert_has(&progress, line);
    }
    assert!(!progress.contains('\u{1b}'));
}
