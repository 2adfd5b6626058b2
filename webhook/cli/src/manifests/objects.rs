//! Tells Kubernetes objects from other documents, and takes them out of lists.

use depgate_core::kube::object::{GroupKind, at, text};
use depgate_core::kube::yaml::Flaw;
use serde_json::Value;

use super::document::Document;

/// Groups of files that are shaped like objects, but configure a tool and never reach an API server.
const TOOL_GROUPS: [&str; 9] = [
    "apiserver.config.k8s.io",
    "audit.k8s.io",
    "kapp.k14s.io",
    "kind.x-k8s.io",
    "kpt.dev",
    "kubeadm.k8s.io",
    "kubelet.config.k8s.io",
    "kustomize.config.k8s.io",
    "skaffold",
];

/// Whether a document is meant as an object or a list of them, however incomplete.
///
/// One telling key is not enough: Chart.yaml has an `apiVersion`, and a values.yaml may have a `kind`.
pub fn is_kubernetes(value: &Value) -> bool {
    if let Some(items) = value.as_array() {
        return items.iter().any(is_kubernetes);
    }
    let GroupKind { group, kind } = GroupKind::of(value);
    let is_for_a_tool = TOOL_GROUPS.contains(&group.as_str()) || group.is_empty() && kind == "Config";
    let keys = ["apiVersion", "kind", "metadata", "spec"].into_iter().filter(|key| value.get(key).is_some());
    let has_objects = value["items"].as_array().is_some_and(|items| items.iter().any(is_kubernetes));
    !is_for_a_tool && (keys.count() >= 2 || has_objects)
}

/// Hands each object of `document` to `accept`, with its line.
pub fn unpack(document: Document, accept: &mut impl FnMut(Value, usize)) -> Result<(), Flaw> {
    let Document { mut value, line, item_lines, .. } = document;
    if !is_list(&value) {
        check(&value).map_err(|message| Flaw { line, message })?;
        make_whole_numbers_integers(&mut value);
        accept(value, line);
        return Ok(());
    }
    let item_kind = text(&value["kind"]).strip_suffix("List").unwrap_or_default().to_owned();
    let api_version = value["apiVersion"].clone();
    let items = match if value.is_array() { value } else { value["items"].take() } {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(Flaw { line, message: "`items` is not a list; start each item with `- `".into() }),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves the type off the items of a typed list.
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| api_version.clone());
        }
        let line = item_lines.get(index).copied().unwrap_or(line);
        unpack(Document { value: item, line, item_lines: Vec::new(), ignored_line: None }, accept)?;
    }
    Ok(())
}

/// A custom kind may be called `AllowList` and have `items`, but then it has a name.
pub fn is_list(value: &Value) -> bool {
    let kind = text(&value["kind"]);
    let is_nameless = text(&value["metadata"]["name"]).is_empty();
    let is_typed_list = (kind.is_empty() || kind.ends_with("List")) && is_nameless;
    value.is_array() || value.get("items").is_some() && (kind == "List" || is_typed_list)
}

fn check(object: &Value) -> Result<(), String> {
    if !object.is_object() {
        return Err("this item is not a Kubernetes object; give it apiVersion, kind and metadata, or remove it".into());
    }
    let is_generated = !text(&object["metadata"]["generateName"]).is_empty();
    let fields: [(&[&str], bool); 4] = [
        (&["apiVersion"], true),
        (&["kind"], true),
        (&["metadata", "name"], !is_generated),
        (&["metadata", "namespace"], false),
    ];
    for (path, is_required) in fields {
        let value = at(object, path);
        if !value.is_null() && !value.is_string() {
            return Err(format!("this object's {} is not a string; put it in quotes", path.join(".")));
        } else if is_required && text(value).is_empty() {
            return Err(format!("this object has no {}; add it", path.join(".")));
        }
    }
    Ok(())
}

/// Generators that have only floats write `replicas: 2.0`, which kubectl sends as `2`.
fn make_whole_numbers_integers(value: &mut Value) {
    const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < LARGEST_EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}
