//! Children that inherit the annotation, and updates that change no content.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

fn owned_by(child: Value, owner: &Value) -> Value {
    let (api_version, kind, metadata) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]);
    let reference = json!({"apiVersion": api_version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    child.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn children_that_inherit_the_annotation_pass() {
    let ns = shared().namespace("children");
    for kind in ["Certificate", "CertificateRequest"] {
        ns.cluster.install(&crd("cert-manager.io", kind));
    }
    let certificate = object("cert-manager.io/v1", "Certificate", "tls", json!({}));
    let parents = [widget("parent", true), certificate, workload("StatefulSet", "set")];
    ns.apply(&[widget("db", true)]).ok();
    ns.apply(&parents.map(|each| each.after("widget/db").mode("deny"))).ok();
    ns.apply(&[widget("db", false)]).ok();
    ns.kubectl("create rolebinding operator --clusterrole=cluster-admin --serviceaccount=children:default").ok();
    let as_operator = |child: Value| ns.apply(&[child]).arg("--as=system:serviceaccount:children:default");

    let renewal =
        object("cert-manager.io/v1", "CertificateRequest", "tls-2", json!({})).after("widget/db").mode("deny");
    as_operator(owned_by(renewal, &ns.get("certificate/tls"))).ok();
    let parent = ns.get("widget/parent");
    as_operator(owned_by(question("copied", "widget/db"), &parent)).ok();
    ns.kubectl("delete controllerrevisions --all").ok();
    ns.kubectl("scale statefulset/set --replicas=2").ok();
    eventually("a new revision", || ns.list("controllerrevisions").len() == 1);
    assert_eq!(ns.list("controllerrevisions")[0]["metadata"]["annotations"]["depends-on"], "widget/db");

    as_operator(owned_by(question("its-own", "widget/db, widget/parent"), &parent)).fails(&["Warming"]);
    ns.apply(&[owned_by(question("by-a-person", "widget/db"), &parent)]).fails(&["Warming"]);
}

#[test]
fn adding_or_changing_entries_on_a_live_object_makes_nothing_wait() {
    shared().each_apply("live", |ns| {
        ns.apply(&[deployment("app"), config_map("map")]).ok();
        for entries in ["widget/gone", "widget/gone-too"] {
            assert_eq!(ns.apply(&[deployment("app").after(entries), question("map", entries)]).ok().stderr, "");
        }
        ns.apply(&[question("map", "a b")]).fails(&["Forbidden", "unknown word"]);
        ns.wait_rolled_out("deployment/app");
        assert_eq!(ns.list("replicasets").len(), 1);
    });
}
