//! `for=available`, `for=jsonpath`, `ready=`, `key=`, `stable=` and `on=node`.

use std::sync::Arc;

use jiff::Timestamp;

use super::*;
use crate::testing::user;

/// A Deployment that wants three replicas, with (all, updated, ready) pods.
pub(super) fn deployment(name: &str, [all, updated, ready]: [u32; 3]) -> Value {
    let status = json!({"observedGeneration": 1, "replicas": all, "updatedReplicas": updated, "readyReplicas": ready,
        "availableReplicas": ready});
    object(&format!("Deployment/shop/{name}"), json!({"spec": {"replicas": 3}, "status": status}))
}

#[test]
fn available_takes_one_replica_of_any_version_and_ready_counts_the_current_one() {
    let world = testing::world(&[
        deployment("two", [3, 3, 2]),
        deployment("none", [3, 3, 0]),
        deployment("rolling", [4, 1, 3]),
        deployment("nearly", [4, 3, 3]),
        parked(deployment("parked", [3, 3, 3])),
        merged(deployment("changed", [3, 3, 3]), json!({"metadata": {"generation": 2}})),
        merged(deployment("zero", [0, 0, 0]), json!({"spec": {"replicas": 0}})),
        terminating(deployment("going", [3, 3, 3])),
        widget("Widget/shop/up", true),
        widget("Widget/shop/down", false),
    ]);
    check(
        &world,
        &[
            ("deploy/two for=available, deploy/rolling for=available, up for=available", ""),
            ("deploy/parked for=available, deploy/changed for=available", ""),
            ("deploy/none for=available", "0 of 3 replicas"),
            ("deploy/zero for=available", "scaled to zero"),
            ("deploy/going for=available", "being deleted"),
            ("down for=available", "condition Ready is False"),
            ("deploy/two ready=2, deploy/two ready=66%, deploy/nearly ready=2", ""),
            ("deploy/two ready=3", "2 of 3 needed replicas ready at its current version"),
            ("deploy/two ready=67%", "2 of 3 needed"),
            ("deploy/two ready=4", "and it is scaled to 3"),
            ("deploy/rolling ready=1", "0 of 1 needed"),
            ("deploy/changed ready=1", "0 of 1 needed"),
            ("deploy/parked ready=1", "parked"),
            ("deploy/zero ready=50%", "scaled to zero"),
            ("up ready=1", "its status counts no replicas"),
        ],
    );
}

#[test]
fn ready_on_a_selector_counts_matches() {
    let members = [("a", true), ("b", true), ("c", false)];
    let world = testing::world(&members.map(|(name, ready)| widget(&format!("Widget/shop/{name}"), ready)));
    check(
        &world,
        &[
            ("widget/{tier} ready=2, widget/{tier} ready=60%, widget/{tier} ready=4 for=exists || a", ""),
            ("widget/{tier} ready=1 for=condition=Ready=False", ""),
            ("widget/{tier} ready=3", "(1 of 3 matches to go)"),
            ("widget/{tier} ready=2 min=4", "3 of 4 matches"),
            ("widget/{none} ready=50%", "nothing matches"),
            ("widget/{none} ready=2 optional", ""),
        ],
    );
}

#[test]
fn a_path_or_a_key_is_read_and_no_reason_has_its_value() {
    let status = json!({"phase": "hunter2", "port": 80, "on": true, "none": null, "all": [{"a": 1}, {"a": 2}]});
    let world = testing::world(&[
        object("Widget/shop/db", json!({"status": status})),
        object("Secret/shop/tls", json!({"data": {"tls.crt": "aHVudGVyMg==", "tls.key": ""}})),
        object("ConfigMap/shop/blob", json!({"binaryData": {"a": "eA=="}})),
    ]);
    let cases = [
        ("db for=jsonpath={.status.phase}, db for=jsonpath={.status.port}=80, db for=jsonpath={.status.on}=true", ""),
        ("db for=jsonpath={.status.all[1].a}=2, db for=jsonpath={.status.all[?(@.a==1)]}", ""),
        ("db for=jsonpath={.status.phase}=Up", "{.status.phase} is not Up"),
        ("db for=jsonpath={.status.none}", "{.status.none} is not set"),
        ("db for=jsonpath={.status.all[*].a}=1", "is not 1"),
        ("db for=jsonpath={.status}=x", "is not x"),
        ("secret/tls key=tls.crt, cm/blob key=a, secret/gone key=a optional", ""),
        ("secret/tls key=tls.key", "key tls.key is missing or empty"),
        ("secret/tls key=TLS.crt", "missing or empty"),
    ];
    check(&world, &cases);
    for (entries, _) in cases {
        let mark = run(&world, &subject(), entries).mark(&|_| true);
        assert!(!mark.contains("hunter2") && !mark.contains("aHVudGVyMg"), "{mark}");
    }
}

#[test]
fn a_path_or_a_key_takes_the_requesters_own_right() {
    let granting = object("Namespace/open", json!({"metadata": {"annotations": {"depends-on/allow-from": "*"}}}));
    let world = testing::world(&[granting]);
    for entries in ["cm/open/x key=a", "cm/x key=a", "widget/open/x for=jsonpath={.a}", "widget/{a} for=jsonpath={.a}"]
    {
        let is_refused = |name| {
            let subject = Subject { requester: Some(Arc::new(user(name))), ..subject() };
            run(&world, &subject, entries).mark(&|_| true).contains("not permitted: a path or a key needs")
        };
        assert_eq!(["tenant", "admin"].map(is_refused), [true, false], "{entries}");
    }
}

#[test]
fn stable_counts_from_the_latest_change_of_all_that_it_rests_on() {
    let now: Timestamp = "2030-01-01T00:01:00Z".parse().unwrap();
    let changed = |object: Value, second: u8| {
        let times = [0, second].map(|second| json!({"time": format!("2030-01-01T00:00:{second:02}Z")}));
        merged(object, json!({"metadata": {"managedFields": times}}))
    };
    let slice = json!({"metadata": {"labels": {"kubernetes.io/service-name": "front"}},
        "endpoints": [{"addresses": ["192.0.2.1"]}]});
    let objects = [
        changed(widget("Widget/shop/old", true), 9),
        changed(widget("Widget/shop/new", true), 49),
        changed(widget("Widget/shop/down", false), 0),
        object("ConfigMap/shop/undated", json!({})),
        changed(object("Service/shop/front", json!({"spec": {"selector": {"a": "b"}}})), 0),
        changed(object("EndpointSlice/shop/front-x", slice), 49),
    ];
    check(
        &Snapshot { now: Some(now), ..testing::world(&objects) },
        &[
            ("old stable=50s, new stable=10s, svc/front stable=10s, gone optional stable=1h", ""),
            ("old stable=51s", "not yet stable for 51 s"),
            ("svc/front stable=11s", "not yet stable"),
            ("widget/{tier} ready=2 stable=11s", "not yet stable"),
            ("cm/undated stable=1s", "not yet stable"),
            ("down stable=1s", "condition Ready is False"),
        ],
    );
}

#[test]
fn on_node_looks_only_at_the_daemon_sets_pod_on_that_node() {
    let pod = |node: &str, owner: &str, ready: &str| {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": owner, "controller": true});
        let body = json!({"metadata": {"labels": {"app": "agent"}, "ownerReferences": [owner]}, "spec": {"nodeName": node},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}});
        object(&format!("Pod/shop/agent-{node}"), body)
    };
    let own = "DaemonSet/shop/agent";
    let world = testing::world(&[
        object(own, json!({"spec": {"selector": {"matchLabels": {"app": "agent"}}}})),
        pod("up", own, "True"),
        pod("down", own, "False"),
        terminating(pod("leaving", own, "True")),
        pod("foreign", "another", "True"),
    ]);
    for (node, expected) in [
        ("up", ""),
        ("down", "its pod on this node is not ready"),
        ("leaving", "it has no pod on this node"),
        ("foreign", "it has no pod on this node"),
        ("", "this pod has no node yet"),
    ] {
        let mark = run(&world, &Subject { node: Some(node.into()), ..subject() }, "ds/agent on=node").mark(&|_| true);
        assert!(mark.ends_with(expected) && mark.is_empty() == expected.is_empty(), "{node}: {mark}");
    }
}
