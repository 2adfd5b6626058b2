//! `withoutZeros(value)`, to compare a spec with the copy that a Go controller wrote into a status.

use std::collections::HashMap;
use std::sync::Arc;

use cel::{ResolveResult, Value};

/// `value` without the map entries that Go's `omitempty` may drop or add, at any depth.
pub(super) fn without_zeros(value: Value) -> ResolveResult {
    Ok(strip(&value))
}

fn strip(value: &Value) -> Value {
    match value {
        Value::List(items) => Value::List(Arc::new(items.iter().map(strip).collect())),
        Value::Map(fields) => {
            let stripped = fields.map.iter().map(|(key, value)| (key.clone(), strip(value)));
            stripped.filter(|(_, value)| !is_zero(value)).collect::<HashMap<_, _>>().into()
        }
        other => other.clone(),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Int(0) => true,
        Value::String(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(fields) => fields.map.is_empty(),
        _ => false,
    }
}
