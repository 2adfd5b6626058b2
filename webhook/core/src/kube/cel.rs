//! Writes CEL for the API server's match conditions.

use smol_str::SmolStr;

use super::labels::Selector;

/// The namespace of a request; empty for a cluster-scoped object.
pub const NAMESPACE: &str = "request.?namespace.orValue('')";

/// Any text, quoted. A JSON string is a CEL string too.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(|item| format!("'{item}'")).collect::<Vec<_>>().join(", "))
}

pub fn any(terms: impl IntoIterator<Item = String>) -> String {
    joined(terms, " || ", "false")
}

pub fn all(terms: impl IntoIterator<Item = String>) -> String {
    joined(terms, " && ", "true")
}

fn joined(terms: impl IntoIterator<Item = String>, operator: &str, if_none: &str) -> String {
    let terms: Vec<String> = terms.into_iter().collect();
    if terms.is_empty() { if_none.into() } else { format!("({})", terms.join(operator)) }
}

/// The terms that are all true if `selector` selects the variable `object`.
pub fn selector_terms(selector: &Selector, object: &str) -> impl Iterator<Item = String> {
    selector.terms().map(move |(key, values, is_negated)| {
        let test = match values {
            [] => "hasValue()".into(),
            _ => format!("orValue('?') in {}", list(values.iter().map(SmolStr::as_str))),
        };
        format!("{}({object}.metadata.?labels[?'{key}'].{test})", if is_negated { "!" } else { "" })
    })
}
