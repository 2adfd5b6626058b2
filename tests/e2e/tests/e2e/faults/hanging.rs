//! Requests of depgate's that get no answer.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use depgate_testbed::{free_port, wait_for};
use serde_json::{Value, json};

use super::{as_depgate, metric, register_webhook, remove_webhook};

/// A webhook that takes connections and never answers. The API server gives each call up after 10 s.
struct Silent(TcpListener);

impl Silent {
    fn open(port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn first_call(&self) -> TcpStream {
        wait_for("a call to the webhook", || self.0.accept().ok()).unwrap().0
    }
}

/// Asserts that the pod `free` is released before the API server gives up `call`, and so while the others are stuck.
#[track_caller]
fn assert_released_during(ns: &Namespace<'_>, mut call: TcpStream) {
    ns.apply(&[config_map("free")]).ok();
    ns.wait_released("pod/free");
    call.set_nonblocking(true).unwrap();
    let is_open = io::copy(&mut call, &mut io::sink()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    assert!(is_open, "the pod was released only after a hanging call had timed out");
}

/// Parks the pod `free`, and `count` objects of another kind that wait for `entry`.
fn park_many(ns: &Namespace<'_>, count: usize, entry: &str) {
    ns.cluster.install(&crd("source.toolkit.fluxcd.io", "OCIRepository"));
    let source = |number| object("source.toolkit.fluxcd.io/v1", "OCIRepository", &format!("s{number}"), json!({}));
    let sources: Vec<Value> = (0..count).map(|number| source(number).after(entry)).collect();
    ns.kubectl("create").objects(&sources).ok();
    ns.apply(&[pod("free").after("cm/free")]).ok();
    ns.wait_event("free", "Parked", "not found");
    assert_eq!(ns.list("ocirepositories -l depends-on/parked").len(), count);
}

#[test]
fn writes_that_hang_for_one_kind_delay_no_release_of_another() {
    let ns = shared().namespace("hung-writes");
    park_many(&ns, 40, "cm/go");
    let port = free_port();
    register_webhook(&ns, port, "UPDATE", "ocirepositories");
    eventually("the webhook to be in force", || {
        as_depgate(ns.kubectl("label ocirepository/s0 a=b --dry-run=server")).finish().stderr.contains("other.example")
    });

    let webhook = Silent::open(port);
    ns.apply(&[config_map("go")]).ok();
    assert_released_during(&ns, webhook.first_call());
    remove_webhook(&ns);
    drop(webhook);
    eventually("every release", || ns.list("ocirepositories -l depends-on/parked").is_empty());
}

/// A kind that cannot be listed stalls the garbage collector too, so this test has a cluster of its own.
#[test]
fn a_list_that_hangs_for_one_kind_delays_no_release_that_needs_another() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("hung-list");
    let definition = crd("slow.example", "Sloth");
    cluster.install(&definition);
    ns.apply(&[object("slow.example/v1", "Sloth", "db", readiness(false))]).ok();
    // Each object waits 2 s for the list, so it takes this many to outlast the call at 32 a time.
    park_many(&ns, 200, "sloth/db");

    // depgate lists the new storage version, to which the stored object has to be converted.
    let (port, old) = (free_port(), &definition["spec"]["versions"][0]);
    let webhook = Silent::open(port);
    let client =
        json!({"clientConfig": {"url": format!("https://127.0.0.1:{port}")}, "conversionReviewVersions": ["v1"]});
    let versions = [json!({"storage": false}), json!({"name": "v2"})].map(|change| old.clone().with(change));
    let spec = json!({"versions": versions, "conversion": {"strategy": "Webhook", "webhook": client}});
    ns.patch("crd/sloths.slow.example", json!({"spec": spec})).ok();
    let call = webhook.first_call();
    eventually("the list to begin", || {
        metric(&cluster, "watches", "syncing") + metric(&cluster, "watches", "broken") > 0.0
    });
    assert_released_during(&ns, call);
}

#[test]
fn a_review_whose_reads_hang_is_answered_before_the_api_server_gives_up() {
    let cluster = Cluster::start(None, &["--webhook-timeout=3"]);
    let ns = cluster.namespace("deadline");
    ns.apply(&[widget("db", true), config_map("before").after("widget/db")]).ok();
    cluster.proxy.delay_requests(Duration::from_secs(600));
    let refusal = ns.apply(&[question("during", "widget/db")]).fails(&["TooManyRequests", "could not decide in time"]);
    assert!(!refusal.stderr.contains("failed calling webhook"), "{refusal:#?}");
}
