//! Labels in compact form, and label selectors.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

use crate::text::quoted;

/// An object's labels, as one `key=value,…` string: neither part can hold those two characters.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Labels(Arc<str>);

impl Labels {
    /// Reads a JSON map of strings; anything else has no labels.
    pub fn from_json(map: &Value) -> Self {
        let pairs = map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
        let mut text = String::with_capacity(256);
        pairs.for_each(|(key, value)| text.extend([",", key, "=", value]));
        text.get(1..).map_or_else(Self::default, |text| Self(text.into()))
    }

    /// Every key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }

    /// The value of one label.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(own, value)| (own == key).then_some(value))
    }

    /// Whether there are any.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether these labels include all of `other`.
    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

/// A label selector, as `kubectl -l` takes it. It prints in the form that the API server reads.
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Selector(Vec<Requirement>);

/// With no values, it asks only whether the key is there.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Requirement {
    key: SmolStr,
    values: Vec<SmolStr>,
    negated: bool,
}

impl Selector {
    /// Selects objects that carry all these labels.
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let equals =
            |&(key, value): &(&str, &str)| Requirement { key: key.into(), values: vec![value.into()], negated: false };
        Self(pairs.iter().map(equals).collect())
    }

    /// Reads `a=b, c!=d, e, !f, g in (h,i), j notin (k)`. The error names the cause and the fix.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let parts = text.split(|character| {
            in_set = character == '(' || in_set && character != ')';
            character == ',' && !in_set
        });
        parts.map(str::trim).filter(|part| !part.is_empty()).map(Requirement::parse).collect::<Result<_, _>>().map(Self)
    }

    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let holds = labels.get(key).is_some_and(|value| values.is_empty() || values.iter().any(|own| own == value));
            holds != *negated
        })
    }
}

impl Requirement {
    fn parse(text: &str) -> Result<Self, String> {
        let (key, values, negated): (&str, Vec<&str>, bool) = if let Some((head, set)) = text.split_once('(') {
            let words: Vec<&str> = head.split_whitespace().collect();
            match (&words[..], set.strip_suffix(')')) {
                ([key, word], Some(set)) if word.eq_ignore_ascii_case("in") => (key, set.split(',').collect(), false),
                ([key, word], Some(set)) if word.eq_ignore_ascii_case("notin") => (key, set.split(',').collect(), true),
                _ => return Err(format!("cannot read {}; write `key in (a,b)` or `key notin (a,b)`", quoted(text))),
            }
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, vec![value], true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, vec![value], false)
        } else {
            (text.strip_prefix('!').unwrap_or(text), Vec::new(), text.starts_with('!'))
        };
        let key = key.trim();
        if !is_label_key(key) {
            return Err(format!("{} is not a label key; write a selector as `{{key=value}}`", quoted(key)));
        }
        let values: Vec<SmolStr> = values.into_iter().map(|value| value.trim().into()).collect();
        if let Some(bad) = values.iter().find(|value| !value.is_empty() && !is_label_name(value)) {
            return Err(format!("{} is not a label value: up to 63 letters, digits, `-`, `_` and `.`", quoted(bad)));
        }
        Ok(Self { key: key.into(), values, negated })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, values, negated }) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let not = if *negated { "!" } else { "" };
            match &values[..] {
                [] => write!(out, "{comma}{not}{key}")?,
                [value] => write!(out, "{comma}{key}{not}={value}")?,
                _ => write!(out, "{comma}{key} {}in ({})", if *negated { "not" } else { "" }, values.join(","))?,
            }
        }
        Ok(())
    }
}

/// Whether the API server takes `text` as a label or annotation key.
pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_name(name),
        None => is_label_name(text),
    }
}

fn is_label_name(text: &str) -> bool {
    is_word(text, 63, |character| character.is_ascii_alphanumeric(), "-_.")
}

/// Whether `text` is a lower-case DNS name, as most objects' names must be.
pub fn is_dns_name(text: &str) -> bool {
    is_word(text, 253, |character| character.is_ascii_lowercase() || character.is_ascii_digit(), "-.")
}

/// Whether `text` can name a namespace.
pub fn is_namespace_name(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_name(text)
}

fn is_word(text: &str, limit: usize, at_ends: fn(char) -> bool, inside: &str) -> bool {
    text.len() <= limit
        && text.starts_with(at_ends)
        && text.ends_with(at_ends)
        && text.chars().all(|character| at_ends(character) || inside.contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn selectors_match_as_the_api_servers_do() {
        let labels = Labels::from_json(&json!({"tier": "backend", "example.com/empty": ""}));
        for (text, printed, matches) in [
            ("", "", true),
            (" tier == backend ,", "tier=backend", true),
            ("tier=Backend", "tier=Backend", false),
            ("tier!=backend", "tier!=backend", false),
            ("zone!=a", "zone!=a", true),
            ("tier,!zone", "tier,!zone", true),
            ("example.com/empty=", "example.com/empty=", true),
            ("tier IN (web, backend), zone notin (a,b)", "tier in (web,backend),zone notin (a,b)", true),
            ("zone in (a,b)", "zone in (a,b)", false),
        ] {
            let selector = Selector::parse(text).unwrap();
            assert_eq!((selector.to_string().as_str(), selector.matches(&labels)), (printed, matches), "{text}");
        }
    }
}
