//! Reading untyped objects. A missing or mistyped field reads as its zero value, as in the Kubernetes API.

use serde_json::Value;

use crate::spec::keys;

pub(super) trait Fields {
    fn text(&self, key: &str) -> &str;
    fn items(&self, key: &str) -> &[Value];
    fn count(&self, key: &str) -> u64;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn items(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self, key: &str) -> u64 {
        self[key].as_u64().unwrap_or_default()
    }
}

pub(super) fn group_and_kind(object: &Value) -> (&str, &str) {
    let group = object.text("apiVersion").split_once('/').map_or("", |(group, _version)| group);
    (group, object.text("kind"))
}

pub(super) fn is_parked(object: &Value) -> bool {
    object["metadata"]["labels"][keys::PARKED] == "true"
}

/// Whether `observed` names an earlier generation than the object's. A hash, or nothing, is not behind.
pub(super) fn is_behind(observed: &Value, object: &Value) -> bool {
    match (generation(observed), generation(&object["metadata"]["generation"])) {
        (Some(observed), Some(current)) => observed < current,
        _ => false,
    }
}

pub(super) fn generation(value: &Value) -> Option<i64> {
    match value {
        Value::String(digits) => digits.parse().ok(),
        // Some serializers write every number as a float.
        _ => value.as_i64().or_else(|| value.as_f64().map(|float| float as i64)),
    }
}

/// A boolean, or one spelled as a string in any letter case.
pub(super) fn truth(value: &Value) -> Option<bool> {
    match value {
        Value::String(text) if text.eq_ignore_ascii_case("true") => Some(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Some(false),
        _ => value.as_bool(),
    }
}

/// Whether a value is null, an empty string, or a collection with nothing in it.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
