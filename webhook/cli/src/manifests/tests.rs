use std::fs;
use std::path::Path;

use serde_json::json;

use super::*;

const A: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const B: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n";
const JSON_A: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#;
const JSON_B: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}"#;

fn read_path(path: &Path) -> Result<(Vec<Manifest>, Vec<String>), String> {
    let (mut manifests, mut notes) = (Vec::new(), Vec::new());
    let outcome = FileArgs::of(path).read(|each| manifests.push(each), |note| notes.push(note));
    outcome.map(|()| (manifests, notes)).map_err(|error| format!("{error:#}"))
}

fn read(content: impl AsRef<[u8]>) -> Result<(Vec<Manifest>, Vec<String>), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.yaml");
    fs::write(&path, content).unwrap();
    read_path(&path)
}

fn names_and_lines(manifests: &[Manifest]) -> String {
    let each = |each: &Manifest| format!("{}@{}", each.object["metadata"]["name"].as_str().unwrap(), each.place.line);
    manifests.iter().map(each).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_layout_gives_its_objects_with_their_lines() {
    for (content, expected) in [
        (format!("{A}---\n{B}"), "a@1 b@5"),
        (format!("---\n# nothing\n---\n{A}...\n---\n---\n{B}---\n"), "a@4 b@10"),
        (format!("\u{feff}{A}---\n{B}").replace('\n', "\r\n"), "a@1 b@5"),
        (format!("apiVersion: v1\nitems:\n- {JSON_A}\n- {JSON_B}\nkind: List\n"), "a@3 b@4"),
        (format!("- {JSON_A}\n- {JSON_B}\n"), "a@1 b@2"),
        (format!("\u{feff}{JSON_A}\r\n\r\n{JSON_B}\r\n"), "a@1 b@3"),
        (format!("{JSON_A}{JSON_B}"), "a@1 b@1"),
        (format!("{A}kind: ConfigMap\nsha: 12e4567\n---# c\n{B}"), "a@1 b@7"),
        (format!("[\n{JSON_A},\n{JSON_B}]"), "a@2 b@3"),
        (format!("{{\"kind\": \"List\", \"items\": [\n{JSON_A}]}}\n{JSON_B}"), "a@2 b@3"),
        (format!("{JSON_A}\n---\n{B}"), "a@1 b@3"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".into(), "a@1"),
        ("apiVersion: x.io/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [1]".into(), "a@1"),
        ("apiVersion: v1\nkind: List\nitems: []".into(), ""),
    ] {
        let (manifests, notes) = read(&content).unwrap();
        assert_eq!((names_and_lines(&manifests).as_str(), notes.len()), (expected, 0), "{content}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{A}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(names_and_lines(&read(utf16).unwrap().0), "a@1");
}

#[test]
fn items_of_a_typed_list_get_its_type() {
    let (manifests, _) = read("apiVersion: apps/v1\nkind: DeploymentList\nitems:\n- metadata: {name: a}").unwrap();
    assert_eq!(manifests[0].object, json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}}));
}

#[test]
fn scalars_anchors_and_merges_read_as_for_kubectl() {
    let spec = "base: &base {a: 1, b: 2}\nspec:\n  <<: *base\n  b: 3\n  at: 2024-01-02T03:04:05Z\n  mode: 0644\n  \
                flag: yes\n  quoted: 'yes'\n  80: web\n  whole: 2.0\n  twice: 1\n  twice: 2\n  none: ~\n";
    let expected = json!({"a": 1, "b": 3, "at": "2024-01-02T03:04:05Z", "mode": 420, "flag": true, "quoted": "yes",
        "80": "web", "whole": 2, "twice": 2, "none": null});
    assert_eq!(read(format!("{A}{spec}")).unwrap().0[0].object["spec"], expected);
}

#[test]
fn errors_give_the_line_and_the_fix_and_never_the_input() {
    for (content, expected) in [
        (format!("{A}data:\n  key: hunter2: x\n"), ":5: invalid YAML"),
        (format!("{A}data:\n  key: *hunter2\n"), ":5: an alias has no anchor"),
        (format!("{A}data:\n  key: !!int hunter2\n"), ":5: invalid YAML"),
        (format!("{A}data:\n  key: {{{{ hunter2 }}}}\n"), ":5: invalid YAML that looks like a template"),
        (format!("{A}---\n{A}{B}"), ":8: a second apiVersion"),
        (format!("{A}limit: .inf"), ":4: a value reads as a number"),
        (format!("{JSON_A}\n{JSON_A}\n{{\"key\": hunter2}}"), ":3: invalid JSON"),
        (format!("{A}---\nkind: Secret\nmetadata: {{name: hunter2}}"), ":5: this object has no apiVersion"),
        ("apiVersion: v1\nmetadata: {name: hunter2}".into(), ":1: this object has no kind"),
        ("apiVersion: v1\nkind: Secret".into(), ":1: this object has no metadata.name"),
        (A.replace("name: a", "name: a, namespace: no"), ":1: this object's metadata.namespace is not a string"),
        (format!("[{JSON_A},\n\"hunter2\"]"), ":2: this item is not a Kubernetes object"),
        (format!("{A}x: {}{}", "[".repeat(200), "]".repeat(200)), ":4: nested more than 200"),
        ("password: hunter2".into(), ": holds no Kubernetes object"),
        (String::new(), ": holds no Kubernetes object"),
    ] {
        let error = read(&content).unwrap_err();
        assert!(error.contains(&format!("in.yaml{expected}")) && !error.contains("hunter2"), "{content}: {error}");
    }
    assert!(read(b"a: b\nc: \xe9\n").unwrap_err().contains("in.yaml:2: not UTF-8"));
}

#[test]
fn a_stray_document_among_objects_is_noted() {
    let (manifests, notes) = read(format!("{A}---\nkind: Secret\n")).unwrap();
    assert_eq!(names_and_lines(&manifests), "a@1");
    assert!(notes.len() == 1 && notes[0].contains("in.yaml:5: skipped"), "{notes:?}");
}

#[test]
fn text_that_kubectl_drops_is_noted() {
    let (manifests, notes) = read(format!("{A}...\n{B}")).unwrap();
    assert_eq!(names_and_lines(&manifests), "a@1");
    assert!(notes.len() == 1 && notes[0].contains("in.yaml:5: skipped up to the next `---`"), "{notes:?}");
}

#[test]
fn odd_text_is_annotated_in_place() {
    let change = json!({"k": "v"}).as_object().unwrap().clone();
    for content in [
        "apiVersion: v1\nkind: A\nb: \"é\\'\nx\"# c\nc: [d:]\nmetadata: &m {@name: a}\ne: |\n  f",
        r#"{"apiVersion": "v1", "kind": "A", "b": "\ud83d\ude00é", "metadata": {@"name": "a"}}"#,
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, content.replace('@', "")).unwrap();
        let annotated = Source::of(read_text(file.path()).unwrap(), "in.yaml")
            .unwrap()
            .annotated(std::slice::from_ref(&change))
            .unwrap();
        assert_eq!(annotated, content.replace('@', r#""annotations": {"k":"v"}, "#));
    }
}

#[test]
fn a_folder_is_read_in_order_without_hidden_and_foreign_files() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [
        ("z.JSON", JSON_A),
        ("sub/b.yml", B),
        (".git/c.yaml", A),
        (".d.yaml", A),
        ("notes.txt", A),
        ("Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"),
        ("values.yaml", "kind: Deployment\nreplicas: 2\n"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    std::os::unix::fs::symlink("nowhere", folder.path().join(".#z.yaml")).unwrap();
    let (manifests, notes) = read_path(folder.path()).unwrap();
    assert_eq!(names_and_lines(&manifests), "b@1 a@1");
    assert!(manifests[0].place.file.ends_with("sub/b.yml"));
    assert!(notes.len() == 3 && notes[0].contains("Chart.yaml: skipped"), "{notes:?}");
}

#[test]
fn alias_bombs_are_refused() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(","));
    let nested = format!("{A}l0: &l0 x\n{}", (1..12).map(level).collect::<String>());
    let wide = format!("{A}big: &big {}\ncopies: [{}]", "x".repeat(100_000), "*big,".repeat(2_000));
    for bomb in [nested, wide] {
        let error = read(bomb).map(|_| ()).unwrap_err();
        assert!(error.contains("aliases expand"), "{error}");
    }
}

#[test]
fn an_oversized_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((256 << 20) + 1).unwrap();
    assert!(read_path(file.path()).unwrap_err().contains("larger than 256 MiB"));
}

#[test]
fn fifty_thousand_documents_are_within_the_budgets() {
    let (manifests, _) = read(format!("{A}---\n").repeat(50_000)).unwrap();
    assert_eq!((manifests.len(), manifests[49_999].place.line), (50_000, 199_997));
}
