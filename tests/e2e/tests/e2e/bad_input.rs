//! Bad and oversized input gets the right answer, and the server carries on.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

fn post(route: &str, body: impl ToString) -> Run {
    let server = shared().depgate().url().to_owned();
    // No kubeconfig, so that the administrator's token goes nowhere but to the API server.
    let client =
        shared().kubectl("--kubeconfig=/dev/null --token=none --insecure-skip-tls-verify --server").arg(server);
    client.arg("create").arg("--raw").arg(shared().plane.webhook_path(route).unwrap()).arg("-f").arg("-").input(body)
}

fn review(object: &Value, old: &Value) -> Value {
    let request = json!({
        "uid": "42",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "namespace": "default",
        "operation": if old.is_null() { "CREATE" } else { "UPDATE" },
        "object": object,
        "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

#[test]
fn bad_annotations_are_refused_with_the_entry_and_the_fix() {
    shared().each_apply("bad", |ns| {
        let many = (0..257).map(|number| format!("n{number},")).collect::<String>();
        for (object, expected) in [
            (config_map("x").after("ok, a/b/c/d"), "entry `a/b/c/d`: it has too many `/`; write `name`"),
            (config_map("x").after("db for=redy"), "did you mean `ready`?"),
            (config_map("x").after(&"a".repeat(17 * 1024)), "the limit is 16 KiB"),
            (config_map("x").after(&many), "past the limit of 256 entries"),
            (config_map("x").after("db").mode("hodl"), "did you mean `hold`?"),
            (config_map("x").after("namespace/a/b"), "is cluster-scoped"),
            (deployment("x").pods_after("db optinal"), "in spec.template: depends-on entry `db optinal`"),
            (config_map("x").after("field is immutable"), "`field is-immutable`"),
            (pod("x").after("tcp://db:5432").mode("hold"), "needs the sidecar gate; set depends-on/mode to auto"),
        ] {
            ns.apply(&[object]).fails(&["Forbidden", expected]);
        }
        ns.apply(&[config_map("x").after(" # nothing\n")]).ok();
    });
}

#[test]
fn malformed_reviews_get_400_and_the_server_carries_on() {
    let good = review(&question("x", "gone"), &Value::Null);
    let other_version = good.clone().with(json!({"apiVersion": "admission.k8s.io/v1beta1"})).to_string();
    for route in ["/mutate", "/validate"] {
        for body in ["", "{", "[]", "{}", r#"{"apiVersion":"admission.k8s.io/v1","request":{"uid":1}}"#, &other_version]
        {
            post(route, body).fails(&["BadRequest"]);
        }
        let no_object = post(route, review(&json!("text"), &Value::Null)).json();
        assert_eq!(
            (&no_object["response"]["uid"], &no_object["response"]["status"]["code"]),
            (&json!("42"), &json!(403))
        );
    }
    let status = post("/validate", good).json()["response"]["status"].clone();
    assert_eq!(
        (&status["code"], &status["reason"], &status["details"]),
        (&json!(429), &json!("TooManyRequests"), &Value::Null)
    );
}

#[test]
fn objects_of_three_mebibytes_are_judged_like_any_other() {
    let ns = shared().namespace("large");
    let large = |entries: &str| {
        widget("large", true).after(entries).mode("deny").with(json!({"spec": {"text": "x".repeat((3 << 20) - 4096)}}))
    };
    ns.kubectl("create").objects(&[large("gone")]).fails(&["TooManyRequests", "Widget/large/gone: not found"]);
    // depgate admits it; etcd is what cannot store it.
    let admitted = ns.kubectl("create").objects(&[large("gone optional")]).fails(&["larger than max"]);
    assert!(!admitted.stderr.contains("webhook"), "{}", admitted.stderr);

    let sized = |text: &str, size: usize| question("x", "gone").with(json!({"data": {"key": text.repeat(size)}}));
    let update = post("/validate", review(&sized("a", 3 << 20), &sized("b", 3 << 20))).json();
    assert_eq!(update["response"]["status"]["code"], 429);
    post("/validate", review(&sized("a", 17 << 20), &Value::Null)).fails(&[]);
    ns.apply(&[question("after", "gone optional")]).ok();
}

#[test]
fn a_bad_configuration_stops_the_start_with_its_line() {
    let path = shared().plane.dir().join("bad-config.yaml");
    std::fs::write(&path, "maxHeld: 5\nmaxHold: 6\n").unwrap();
    let serve =
        Run::new(shared().plane.command(depgate_binary().to_str().unwrap()), "serve --config").arg(path.display());
    assert_eq!(serve.fails(&["bad-config.yaml", "line 2", "unknown field `maxHold`"]).code, Some(2));
}
