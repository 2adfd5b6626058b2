//! `helm upgrade` from the last release's own chart and program, under steady writes. `make test-upgrade` builds those.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use std::{fs, thread};

use depgate_e2e::deploy::{OWN_NAMESPACE, in_repository, kubeconfig_of};
use depgate_e2e::manifests::*;
use depgate_e2e::replicas::SetOnDrop;
use depgate_e2e::*;
use depgate_testbed::{Balancer, CalledAt, ControlPlane, Depgate, DepgateOptions, free_port};
use serde_json::Value;

const CLIENTS: usize = 2;

/// A copy of a chart whose Service has a port that anyone may listen on.
fn on_port(chart: &Path, copy: PathBuf, port: u16) -> PathBuf {
    Run::new(std::process::Command::new("cp"), "-R").arg(chart.display()).arg(copy.display()).ok();
    for (file, from, to) in [
        ("templates/server.yaml", "port: 443", format!("port: {port}")),
        ("files/webhooks.json", r#""service": {"#, format!(r#""service": {{"port": {port},"#)),
        ("templates/webhooks.yaml", r#""service":{"#, format!(r#""service":{{"port":{port},"#)),
    ] {
        let Ok(text) = fs::read_to_string(copy.join(file)) else { continue };
        fs::write(copy.join(file), text.replace(from, &to)).unwrap();
    }
    copy
}

fn upgrade_with(helm: &str) {
    let (plane, port) = (ControlPlane::start().unwrap(), free_port());
    let previous = depgate_binary().ancestors().nth(2).unwrap().join("previous");
    let kubectl = |arguments: &str| Run::new(plane.command("kubectl"), arguments);
    let count = |what: &str| kubectl(&format!("get -o name {what}")).ok().stdout.lines().count();
    let deploy = |chart: &Path, name: &str| {
        let upgrade = Run::new(plane.command(helm), "upgrade --install --create-namespace depgate -n");
        upgrade.arg(OWN_NAMESPACE).arg(on_port(chart, plane.dir().join(name), port).display()).ok();
    };
    deploy(&previous.join("chart"), "old");
    let address = kubectl("get service/depgate -o jsonpath={.spec.clusterIP} -n").arg(OWN_NAMESPACE).ok().stdout;
    let balancer = Balancer::start_at(SocketAddr::new(address.parse().unwrap(), port)).unwrap();
    let start = |binary: PathBuf| {
        let kubeconfig = Some(kubeconfig_of(&plane, "depgate"));
        let options = DepgateOptions { binary, kubeconfig, ..DepgateOptions::default() };
        Depgate::start_at(&plane, &options, CalledAt::ServiceBehind(&balancer)).unwrap()
    };
    let old = [(); 2].map(|()| start(previous.join("depgate")));

    let kept = config_map("keeper").after("configmap/kept").annotated("depends-on/when", "create,update,delete");
    kubectl("apply").objects(&[config_map("base"), config_map("kept"), kept, deployment("changed")]).ok();
    kubectl("rollout status deployment/changed").ok();
    let waiting =
        [deployment("changed").image("app:2"), deployment("new"), workload("StatefulSet", "set"), job("once")];
    kubectl("apply").objects(&waiting.map(|each| each.after("configmap/late"))).ok();
    kubectl("apply").objects(&[deployment("each").pods_after("configmap/late")]).ok();
    eventually("the protection", || kubectl("delete configmap/kept --dry-run=server").ok().stderr.contains("keeper"));

    // Each round sends a write that passes, one that is parked and one that is denied.
    let (rounds, failed, parked, is_over) =
        (AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let client = || {
        while !is_over.load(Relaxed) {
            let name = format!("steady-{}", rounds.fetch_add(1, Relaxed));
            let create = |object: Value| kubectl("create --validate=false").objects(&[object]).finish().code == Some(0);
            let passed = create(config_map(&name).after("configmap/base"));
            let is_parked = create(deployment(&name).after("configmap/late"));
            assert!(!create(config_map("early").after("configmap/late").mode("deny")));
            parked.fetch_add(is_parked.into(), Relaxed);
            failed.fetch_add(usize::from(!passed) + usize::from(!is_parked), Relaxed);
        }
    };
    let a_few_more = || {
        let enough = parked.load(Relaxed) + 2 * CLIENTS;
        eventually("more writes", || parked.load(Relaxed) >= enough);
    };
    let (_new, took) = thread::scope(|scope| {
        let _end = SetOnDrop(&is_over);
        (0..CLIENTS).for_each(|_| drop(scope.spawn(client)));
        a_few_more();
        let began = Instant::now();
        deploy(&in_repository("deploy/chart"), "new");
        let new = old.map(|mut replica| {
            let new = start(depgate_binary());
            replica.terminate().unwrap();
            new
        });
        let took = began.elapsed();
        a_few_more();
        (new, took)
    });
    let (sent, failed, parked) = (2 * rounds.into_inner(), failed.into_inner(), parked.into_inner());
    println!("{helm}: {failed} of {sent} writes failed, in an upgrade of {took:.1?}");

    assert_eq!(count("deployments,statefulsets,jobs -l depends-on/parked"), parked + 4);
    let on_a_node = kubectl("get pods --field-selector spec.nodeName!= -o jsonpath={..image}").ok().stdout;
    assert!(!on_a_node.contains("app:2") && count("pods --field-selector spec.nodeName!=") == 1, "{on_a_node}");
    kubectl("delete configmap/kept").fails(&["keeper"]);

    kubectl("create").objects(&[config_map("late")]).ok();
    eventually("every release", || count("deployments,statefulsets,jobs,pods -l depends-on/parked") == 0);
    kubectl("wait deployments --all --for=condition=Available --timeout=120s").ok();
    for workload in ["deployment/changed", "statefulset/set"] {
        kubectl("rollout status --timeout=90s").arg(workload).ok();
    }
}

#[test]
#[ignore = "make test-upgrade"]
fn an_upgrade_from_the_last_release_starts_nothing_early_and_loses_no_wait() {
    ["helm3", "helm4"].into_iter().for_each(upgrade_with);
}
