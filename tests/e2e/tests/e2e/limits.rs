//! Past a stated limit depgate refuses, and what does not depend on it goes on.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use depgate_e2e::manifests::*;
use depgate_e2e::replicas::Site;
use depgate_e2e::*;
use depgate_testbed::{CalledAt, Depgate, sum_of_series};
use serde_json::{Value, json};

const CROWD: usize = 2000;

#[test]
fn a_kind_past_the_limit_is_refused_or_waits_until_there_is_room() {
    let cluster = Cluster::start(Some("maxWatchedKinds: 1"), &[]);
    let ns = cluster.namespace("kinds");
    ns.apply(&[widget("db", false), pod("first").after("widget/db"), pod("early").after("gadget/db")]).ok();
    cluster.install(&crd("example.com", "Gadget"));
    ns.apply(&[object("example.com/v1", "Gadget", "db", readiness(true))]).ok();
    ns.wait_parked("pod/early", "cannot tell: depgate watches up to 1 custom kinds");
    for dependent in [pod("late").after("gadget/db"), deployment("late").pods_after("widget/db, gadget/db")] {
        ns.apply(&[dependent]).fails(&["Forbidden", "raise maxWatchedKinds"]);
    }
    ns.apply(&[question("built-in", "serviceaccount/default, widget/db for=exists")]).ok();

    cluster.reconfigure("maxWatchedKinds: 2");
    ns.wait_released("pod/early");
}

#[test]
fn a_graph_past_the_limit_is_refused() {
    let ns = shared().namespace("links");
    let layer = |name: &str, size: usize, entries: &str| -> Vec<Value> {
        (0..size).map(|number| config_map(&format!("{name}{number}")).labelled(name, "").after(entries)).collect()
    };
    ns.kubectl("create").objects(&layer("low", 100, "")).ok();
    // Each has 25,600 links.
    ns.kubectl("create").objects(&layer("mid", 8, &vec!["cm/{low}"; 256].join(","))).ok();
    ns.apply(&[question("top", "cm/{mid}")]).fails(&["Forbidden", "200000 links", "depend on fewer"]);
    ns.apply(&[question("top", "mid1, mid2, mid3, mid4, mid5, mid6, mid7")]).ok();
}

fn metric(replica: &Depgate, name: &str) -> usize {
    replica.metric(name, "").unwrap() as usize
}

#[test]
fn a_fifth_of_the_cap_is_for_clients_that_take_a_seat_and_depgate_queues_apart_from_them() {
    let cluster = Cluster::start(Some("maxHeld: 5"), &[]);
    let ns = cluster.namespace("seats");
    ns.kubectl("create rolebinding flux --clusterrole=edit --serviceaccount=seats:default").ok();
    ns.apply(&[widget("db", false)]).ok();
    let apply = |name: &str| ns.apply(&[config_map(name).after("widget/db")]);
    let as_account = "--as=system:serviceaccount:seats:default";
    let first = apply("first").arg(as_account).start();
    ns.wait_event("first", "Held", "");
    let administrators = apply("exempt").start();
    apply("second").arg(as_account).fails(&["TooManyRequests", "not held: a fifth of maxHeld is reached"]);
    eventually("both to be held", || metric(&cluster.depgate(), "held_requests") == 2);

    ns.apply(&[widget("db", true)]).ok();
    first.finish().ok();
    administrators.finish().ok();
    let metrics = cluster.kubectl("get --raw /metrics").ok().stdout;
    for (schema, level) in [("depgate-reads", "workload-high"), ("depgate-lease", "leader-election")] {
        let labels = format!(r#"flow_schema="{schema}",priority_level="{level}""#);
        assert!(sum_of_series(&metrics, "apiserver_flowcontrol_dispatched_requests_total", &labels) > 0.0, "{labels}");
    }
}

/// The administrator is exempt from the API server's seats, so these act as someone who is not.
fn kubeconfig_as(site: &Site, user: &str) -> PathBuf {
    site.kubectl("create clusterrolebinding --clusterrole=edit --user").arg(user).arg(user).ok();
    let mut config = site.kubectl("config view --raw -o json").json();
    config["users"][0]["user"]["as"] = user.into();
    site.write(&user.replace(':', "-"), &config.to_string())
}

/// The crowd and the bystander share a priority level; service accounts share theirs with depgate's writes too.
fn others_go_on_beside_a_crowd(level: &str, crowd: &str, bystander: &str) {
    let site = Site::start();
    let mut replicas: [Depgate; 2] = site.replicas(CalledAt::Balancer(&site.balancer), &["--shutdown-delay=5"]);
    let (crowd, bystander) = (kubeconfig_as(&site, crowd), kubeconfig_as(&site, bystander));
    site.kubectl("apply").objects(&[pod("db").with(json!({"spec": {"schedulingGates": [{"name": "a/b"}]}}))]).ok();

    // The API server starts with each level's full share, and then lends out what the level does not use.
    let seats = || {
        let metrics = site.kubectl("get --raw /metrics").ok().stdout;
        sum_of_series(&metrics, "apiserver_flowcontrol_current_limit_seats", level)
    };
    eventually("the level to have fewer seats than maxHeld", || (1.0..100.0).contains(&seats()));
    println!("{level} has {} seats", seats());

    let objects = (0..CROWD).map(|number| config_map(&format!("c{number}")).labelled("crowd", "yes").after("pod/db"));
    let request =
        json!({"engine": "crowd", "verb": "sync", "namespace": "default", "objects": objects.collect::<Vec<_>>()});
    let driver = site.plane.command(depgate_binary().with_file_name("gitops-driver").to_str().unwrap());
    let applies = Run::new(driver, "").env("KUBECONFIG", crowd).input(request).start();
    let held = |replicas: &[Depgate]| replicas.iter().map(|replica| metric(replica, "held_requests")).sum::<usize>();
    eventually("requests to be held", || held(&replicas) >= 20);

    let lease = |field: &str| site.kubectl("get lease/depgate -n depgate-system -o json").json()["spec"][field].clone();
    let (leader, mut renewals) = (lease("holderIdentity"), vec![lease("renewTime")]);
    let (mut writes, mut slowest, mut most_held) = (0, Duration::ZERO, 0);
    // Long enough for a whole round of holds.
    while renewals.len() < 12 {
        let started = Instant::now();
        let write = site.kubectl("create --raw /api/v1/namespaces/default/configmaps -f - --request-timeout=10s");
        write.input(config_map(&format!("plain-{writes}"))).env("KUBECONFIG", &bystander).ok();
        (writes, slowest, most_held) = (writes + 1, slowest.max(started.elapsed()), most_held.max(held(&replicas)));
        renewals.push(lease("renewTime"));
        renewals.dedup();
        assert_eq!(lease("holderIdentity"), leader);
    }
    for log in replicas.iter().map(Depgate::log) {
        let election: Vec<&str> = log.lines().filter(|line| line.contains("::lease")).collect();
        assert!(!log.contains("no longer leading"), "{election:#?}");
    }
    println!("{writes} unannotated writes, the slowest in {slowest:.1?}; at most {most_held} requests held");

    replicas.sort_by_key(|replica| metric(replica, "leader"));
    replicas[1].terminate().unwrap();
    eventually("the other replica to lead", || metric(&replicas[0], "leader") == 1);
    let stored = || site.kubectl("get configmaps -l crowd -o name").ok().stdout.lines().count();
    assert!(applies.is_running() && stored() == 0);

    site.kubectl("patch pod/db --type=merge -p").arg(json!({"spec": {"schedulingGates": null}})).ok();
    assert_has(&applies.finish().ok().stdout, r#""error":"""#);
    assert_eq!(stored(), CROWD);
}

#[test]
#[ignore = "takes both cores; run `make test-crowd`"]
fn a_crowd_of_a_service_accounts_held_requests_stops_no_one_else() {
    others_go_on_beside_a_crowd(
        "workload-low",
        "system:serviceaccount:default:crowd",
        "system:serviceaccount:default:bystander",
    );
}

#[test]
#[ignore = "takes both cores; run `make test-crowd`"]
fn a_crowd_of_a_users_held_requests_stops_no_one_else() {
    others_go_on_beside_a_crowd("global-default", "crowd", "bystander");
}
