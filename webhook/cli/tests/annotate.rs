//! `depgate annotate`, run as a user runs it.

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::Value;

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\n";
const CHART: &str = r#"[
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app", "labels": {"tier": "web"}}},
{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "labels": {"tier": "data"}},
 "spec": {"template": {"metadata": {"labels": {"app": "db"}}}}},
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "sql"}, "spec": {"selector": {"app": "db"}}},
{"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "fn", "namespace": "far"}},
{"apiVersion": "a.example/v1", "kind": "Policy", "metadata": {"name": "a"}},
{"apiVersion": "b.example/v1", "kind": "Policy", "metadata": {"name": "b"}}]"#;

/// The exit code, standard output and standard error.
fn run(args: &[&str], input: &str) -> (Option<i32>, String, String) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_depgate")).arg("annotate").args(args).stdin(file).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Asserts too that a second run changes nothing.
#[track_caller]
fn annotate(args: &[&str], input: &str) -> String {
    let (code, output, errors) = run(args, input);
    assert_eq!(code, Some(0), "{errors}\n{input}");
    assert_eq!(run(args, &output).1, output);
    output
}

fn chosen(args: &[&str]) -> String {
    let objects: Vec<Value> = serde_json::from_str(&annotate(args, CHART)).unwrap();
    let annotated = objects.iter().map(|object| &object["metadata"]).filter(|each| each["annotations"].is_object());
    annotated.map(|each| each["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_the_annotation_is_added_to_the_text() {
    let input = "# naïve\n---\n---\n# Source: c/templates/a.yaml\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n    name: a\n    \
        annotations:\n        @postrenderer.helm.sh/postrender-filename: 'c/templates/a.yaml'\nspec:\n  defaultMode: 0644 # rw\n  \
        words: [\"yes\", '1e3', \"007\", on, 123456789012345678901234567890]\n  script: |+\n    --- a\n\n...\n---\nnote\n---\n\
        apiVersion:   v1\nkind: Secret\nmetadata: {name: b}";
    let expected = input.replace('@', "depends-on: \"job/x\"\n        ");
    assert_eq!(annotate(&["job/x", "--kind=deploy"], &input.replace('@', "")), expected);
    for nothing in ["", "\n", "---\n# Source: empty.yaml\n"] {
        assert_eq!(run(&["job/x"], nothing), (Some(0), nothing.into(), String::new()));
    }
}

#[test]
fn annotations_are_found_however_they_are_written() {
    for (before, after) in [
        ("\n  name: a\n", "\n  annotations:\n    depends-on: \"x\"\n  name: a\n"),
        ("\r\n  name: a\r\n", "\r\n  annotations:\r\n    depends-on: \"x\"\r\n  name: a\r\n"),
        (" {name: a}", r#" {"annotations": {"depends-on":"x"}, name: a}"#),
        ("\n  annotations:\n  name: a", "\n  annotations: {\"depends-on\":\"x\"}\n  name: a"),
        ("\n  name: a\n  annotations: # none\n", "\n  name: a\n  annotations: {\"depends-on\":\"x\"} # none\n"),
        (" {name: a, annotations: null}", r#" {name: a, annotations: {"depends-on":"x"}}"#),
        (" {name: a, annotations: {}}", r#" {name: a, annotations: {"depends-on": "x"}}"#),
        (
            " {name: a, annotations: {depends-on: 'b, X for=ready, x'}}",
            " {name: a, annotations: {depends-on: 'b, X for=ready, x'}}",
        ),
        (" {name: a, annotations: {'depends-on': '[b]' }}", r#" {name: a, annotations: {'depends-on': "[b]\nx" }}"#),
        (
            "\n  annotations:\n    depends-on: |\n      b # why\n\n  # kept\n  name: a",
            "\n  annotations:\n    depends-on: \"b # why\\nx\"\n\n  # kept\n  name: a",
        ),
    ] {
        assert_eq!(annotate(&["x", "x"], &format!("{HEAD}metadata:{before}")), format!("{HEAD}metadata:{after}"));
    }
}

#[test]
fn lists_and_json_lines_keep_their_form() {
    let list = "kind: PodList\napiVersion: v1\nitems:\n- metadata:\n    @name: a\n- metadata:\n    @name: b\n";
    assert_eq!(
        annotate(&["x"], &list.replace('@', "")),
        list.replace('@', "annotations:\n      depends-on: \"x\"\n    ")
    );
    let lines = "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{@\"name\":\"a\"}}\n".repeat(2);
    assert_eq!(annotate(&["x"], &lines.replace('@', "")), lines.replace('@', r#""annotations": {"depends-on":"x"}, "#));
}

#[test]
fn mode_and_when_are_set_or_replaced() {
    let input = format!("{HEAD}metadata:\n  name: a\n  annotations:\n    depends-on/mode: deny\n");
    let settings = "depends-on: \"x\"\n    depends-on/when: \"create,delete\"\n    depends-on/mode: \"hold\"";
    let output = annotate(&["x", "--mode=hold", "--when=create,delete"], &input);
    assert_eq!(output, input.replace("depends-on/mode: deny", settings));
}

#[test]
fn kinds_and_labels_choose_and_no_object_waits_for_itself() {
    for (args, expected) in [
        ("job/x", "app db sql fn a b"),
        ("job/x --kind Deployments.apps,STS --kind job", "app db"),
        ("job/x --kind service", "sql"),
        ("job/x --kind services.v1.serving.knative.dev,policies.b.example", "fn b"),
        ("job/x --kind deploy,sts -l tier!=web", "db"),
        ("db", "app sql fn a b"),
        ("sts/db||job/x -l tier", "app"),
        ("deploy+sts/*/{tier=data} -l tier", "app"),
        ("svc/sql -l tier", "app"),
        ("sts/shop/db -l tier -n shop", "app"),
        ("sts/shop/db -l tier -n other", "app db"),
    ] {
        assert_eq!(chosen(&args.split(' ').collect::<Vec<_>>()), expected, "{args}");
    }
    assert!(run(&["db"], CHART).2.contains("does not get `db`: it would wait for itself"));
    let notes = run(&["db", "--kind=deploymnet"], CHART).2;
    assert!(notes.contains("did you mean `deployment`?") && notes.contains("no object is chosen"), "{notes}");
}

#[test]
fn bad_input_prints_no_manifest_and_names_the_fix() {
    let with = |annotations: &str| format!("{HEAD}metadata:\n  name: a\n  annotations: {annotations}\n");
    let full: Vec<String> = (0..256).map(|number| format!("n{number}")).collect();
    for (args, input, expected) in [
        (&["a b"][..], String::new(), "unknown word `b`"),
        (&[" "], String::new(), "no entry is given"),
        (&["x", "--mode=hodl"], String::new(), "did you mean `hold`?"),
        (&["x", "--when=never"], String::new(), "depends-on/when"),
        (&["x", "-l", "a b"], String::new(), "not a label key"),
        (&["x", "--kind=policy"], CHART.into(), "write `policy.a.example` or `policy.b.example`"),
        (&["x"], with("[a]"), "standard input:1: metadata.annotations is not a map"),
        (&["x"], with("{depends-on: [a]}"), "depends-on is not a string"),
        (&["x"], with("{depends-on: a b}"), "unknown word `b`"),
        (&["x"], with(&format!("{{depends-on: '{}'}}", full.join(","))), "limit of 256"),
        (&["x"], with("&shared {a: b}\ndata: *shared"), "without YAML anchors"),
        (&["x"], with("{"), "invalid YAML"),
    ] {
        let (code, output, errors) = run(args, &input);
        assert!(code == Some(2) && output.is_empty() && errors.contains(expected), "{args:?} {input}: {errors}");
    }
}
