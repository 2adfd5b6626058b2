//! depgate's watches, reads and writes follow what is named, and not the size of the cluster.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use depgate_testbed::sum_of_series;
use serde_json::{Value, json};

/// One of the API server's series for Widgets.
fn widget_series(cluster: &Cluster, name: &str, scope: &str, verb: &str) -> f64 {
    let metrics = cluster.kubectl("get --raw /metrics").ok().stdout;
    sum_of_series(&metrics, name, &format!(r#"resource="widgets",scope="{scope}",subresource="",verb="{verb}""#))
}

fn requests(cluster: &Cluster, scope: &str, verb: &str) -> f64 {
    widget_series(cluster, "apiserver_request_total", scope, verb)
}

fn watches_by_name(cluster: &Cluster) -> f64 {
    widget_series(cluster, "apiserver_longrunning_requests", "resource", "WATCH")
}

fn stalling(message: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": message}]}})
}

#[test]
fn a_large_kind_is_watched_by_name_until_many_are_named_and_then_confirmed_by_one_list() {
    let cluster = Cluster::start(None, &[]);
    let (ns, crowd) = (cluster.namespace("named"), cluster.namespace("crowd"));
    crowd.kubectl("create").objects(&Vec::from_iter((0..1010).map(|number| widget(&format!("w{number}"), true)))).ok();
    ns.apply(&[widget("ledger", false), pod("first").after("widget/ledger")]).ok();
    ns.wait_parked("pod/first", "Warming");
    ns.apply(&[question("typo", "widget/legder")]).fails(&["did you mean `widget/ledger`?"]);
    assert_eq!(watches_by_name(&cluster), 2.0);
    ns.apply(&[widget("ledger", true)]).ok();
    ns.wait_released("pod/first");

    // A waiter of a narrow watch goes over to the wide one.
    ns.apply(&[pod("second").after("widget/legder")]).ok();
    let many: String = (0..100).map(|number| format!("widget/w{number},")).collect();
    crowd.apply(&[config_map("many").after(&many)]).ok();
    eventually("one watch in the place of the narrow ones", || watches_by_name(&cluster) == 0.0);
    ns.apply(&[widget("legder", true)]).ok();
    ns.wait_released("pod/second");

    let before = (requests(&cluster, "resource", "GET"), requests(&cluster, "namespace", "LIST"));
    crowd.apply(&[config_map("again").after(&many)]).ok();
    assert_eq!(requests(&cluster, "resource", "GET"), before.0);
    // Each of the two reviews may list, and these Widgets fill four pages.
    let pages = requests(&cluster, "namespace", "LIST") - before.1;
    assert!((1.0..=8.0).contains(&pages), "{pages}");

    // The list shows a change that a silent watch has missed.
    cluster.proxy.stall();
    crowd.apply(&[widget("w7", false)]).ok();
    eventually("a refusal for that change", || {
        crowd.apply(&[question("stale", &many)]).fails(&["TooManyRequests"]).stderr.contains("Warming")
    });
}

#[test]
fn a_cut_watch_resumes_without_a_list_and_a_restart_loses_no_change() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("resume");
    ns.apply(&[
        widget("a", false),
        widget("b", true),
        pod("a").after("widget/a"),
        pod("b").after("widget/b for=absent"),
    ])
    .ok();
    eventually("the wide watch", || watches_by_name(&cluster) == 0.0);
    let is_cut = || cluster.depgate().metric("watches", "live").unwrap() == 0.0;
    let lost_places =
        || cluster.depgate().log().lines().filter(|it| it.contains("widget") && it.contains("too old")).count();

    cluster.proxy.cut();
    eventually("depgate to notice", is_cut);
    ns.apply(&[widget("a", true)]).ok();
    // A long cut ends the leader's term, and the next one lists the dependents.
    let own_lists = |cluster: &Cluster| cluster.depgate().metric("lists_total", "dependencies").unwrap();
    let lists = own_lists(&cluster);
    cluster.proxy.mend();
    ns.wait_released("pod/a");
    assert_eq!((own_lists(&cluster), lost_places()), (lists, 0));

    cluster.proxy.cut();
    eventually("depgate to notice", is_cut);
    ns.kubectl("delete widget/b").ok();
    cluster.plane.restart_api_server().unwrap();
    cluster.proxy.mend();
    ns.wait_released("pod/b");
    eventually("a new list", || lost_places() > 0 && own_lists(&cluster) > lists);
}

#[test]
fn a_changing_message_costs_a_waiter_few_writes_and_a_running_pod_none() {
    let ns = shared().namespace("chatter");
    ns.apply(&[widget("db", true), pod("running").after("widget/db").annotated("depends-on/follow", "true")]).ok();
    ns.wait_pod_ready("running");
    ns.patch("widget/db", stalling("try 0")).ok();
    ns.apply(&[pod("parked").after("widget/db")]).ok();
    let signal = |pod: &Value| pod["metadata"]["annotations"]["depends-on/signal"].as_str().unwrap().to_owned();
    ns.wait_until("pod/running", "its signal", |pod| signal(pod).contains("try 0"));

    let deferred = || ns.cluster.depgate().metric("writes_deferred_total", "wording").unwrap();
    let (before, mut tries) = (deferred(), 0);
    eventually("the budget to run out", || {
        tries += 1;
        ns.patch("widget/db", stalling(&format!("try {tries}"))).ok();
        deferred() > before
    });
    assert_has(&signal(&ns.get("pod/running")), "try 0");
    assert!(ns.list_some("events --field-selector involvedObject.name=parked,reason=Parked").len() <= 5);
    ns.apply(&[widget("db", true)]).ok();
    ns.wait_released("pod/parked");
    ns.wait_until("pod/running", "its signal", |pod| signal(pod) == "ready");
}

#[test]
fn an_unrelated_delete_lists_no_protectors_and_a_new_one_still_counts_past_a_silent_watch() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("protectors");
    let keeper = |name: &str| {
        widget(name, true).after(&format!("cm/{name}")).annotated("depends-on/when", "delete").mode("deny")
    };
    ns.apply(&[config_map("old"), config_map("new"), config_map("free"), keeper("old")]).ok();
    eventually("a delete without a list", || {
        let before = requests(&cluster, "cluster", "LIST");
        ns.kubectl("delete cm/free --dry-run=server").ok();
        requests(&cluster, "cluster", "LIST") == before
    });
    ns.kubectl("delete cm/old").fails(&["is to be deleted after"]);

    cluster.proxy.stall();
    eventually("new connections", || ns.apply(&[keeper("new")]).finish().code == Some(0));
    ns.kubectl("delete cm/new").fails(&["is to be deleted after Widget/protectors/new"]);
}

#[test]
fn a_namespace_that_holds_every_seat_gives_way_to_another() {
    let cluster = Cluster::start(Some("maxHeld: 4"), &[]);
    let (greedy, other) = (cluster.namespace("greedy"), cluster.namespace("other"));
    [&greedy, &other].into_iter().for_each(|ns| drop(ns.apply(&[widget("db", false)]).ok()));
    let crowd = ["a", "b", "c", "d"].map(|name| greedy.apply(&[config_map(name).after("widget/db")]).start());
    eventually("every seat to be taken", || cluster.depgate().metric("held_requests", "").unwrap() == 4.0);
    let late = other.apply(&[config_map("late").after("widget/db")]).start();
    other.wait_event("late", "Held", "");
    eventually("one of the crowd to be turned away", || cluster.depgate().log().contains("maxHeld is reached"));
    [&greedy, &other].into_iter().for_each(|ns| drop(ns.apply(&[widget("db", true)]).ok()));
    crowd.into_iter().chain([late]).for_each(|request| drop(request.finish().ok()));
    assert!(!cluster.depgate().log().lines().any(|line| line.contains("maxHeld") && line.contains("other/late")));
}

#[test]
fn with_namespace_labels_only_those_namespaces_are_gated() {
    let cluster = Cluster::start(Some("namespaceLabels: {depgate: enabled}"), &[]);
    let (inside, outside) = (cluster.namespace("inside"), cluster.namespace("outside"));
    outside.apply(&[question("free", "cm/absent"), widget("db", false), config_map("kept")]).ok();
    cluster.kubectl("label namespace/inside depgate=enabled").ok();
    cluster.kubectl("annotate namespace/outside depends-on/allow-from=inside").ok();
    eventually("the label to count", || {
        inside.apply(&[pod("probe").after("a/b/c/d/e")]).arg("--dry-run=server").finish().code != Some(0)
    });
    let keeper = config_map("keeper").after("cm/outside/kept").annotated("depends-on/when", "delete").mode("deny");
    inside.apply(&[pod("app").after("widget/outside/db"), keeper]).ok();
    inside.wait_parked("pod/app", "Widget/outside/db: not ready");
    outside.kubectl("delete cm/kept").fails(&["is to be deleted after"]);

    cluster.kubectl("label namespace/inside depgate-").ok();
    inside.wait_event("app", "Released", "is left out");
    outside.kubectl("delete cm/kept").ok();
}
