//! Labels in compact form, and label selectors.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

use crate::text::quoted;

/// An object's labels, as one `key=value,…` string: neither part can hold those two characters.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Labels(Arc<str>);

impl Labels {
    pub fn from_json(map: &Value) -> Self {
        let pairs = map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
        let mut text = String::with_capacity(256);
        pairs.for_each(|(key, value)| text.extend([",", key, "=", value]));
        text.get(1..).map_or_else(Self::default, |text| Self(text.into()))
    }

    pub(crate) fn from_text(text: &str) -> Self {
        Self(text.into())
    }

    pub(crate) fn as_text(&self) -> &str {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        pairs(&self.0)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        value_of(&self.0, key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether these labels include all of `other`.
    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

fn pairs(labels: &str) -> impl Iterator<Item = (&str, &str)> {
    labels.split(',').filter_map(|pair| pair.split_once('='))
}

fn value_of<'a>(labels: &'a str, key: &str) -> Option<&'a str> {
    pairs(labels).find_map(|(own, value)| (own == key).then_some(value))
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
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let equals =
            |&(key, value): &(&str, &str)| Requirement { key: key.into(), values: vec![value.into()], negated: false };
        Self(pairs.iter().map(equals).collect())
    }

    /// Reads `matchLabels` and `matchExpressions`, as the API server has checked them.
    pub fn from_json(selector: &Value) -> Self {
        let words = |value: &Value| SmolStr::new(value.as_str().unwrap_or_default());
        let equals = |(key, value): (&String, &Value)| Requirement {
            key: key.into(),
            values: vec![words(value)],
            negated: false,
        };
        let expression = |each: &Value| Requirement {
            key: words(&each["key"]),
            values: each["values"].as_array().into_iter().flatten().map(words).collect(),
            negated: each["operator"] == "NotIn" || each["operator"] == "DoesNotExist",
        };
        let labels = selector["matchLabels"].as_object().into_iter().flatten().map(equals);
        Self(labels.chain(selector["matchExpressions"].as_array().into_iter().flatten().map(expression)).collect())
    }

    /// Selects objects that carry this label, with any value.
    pub fn having(key: &str) -> Self {
        Self(vec![Requirement { key: key.into(), values: Vec::new(), negated: false }])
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

    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_text(labels.as_text())
    }

    /// Each key that a selected object must have, with the values of which it must have one. No values means any.
    pub(crate) fn required(&self) -> impl Iterator<Item = (&str, &[SmolStr])> {
        self.0.iter().filter(|each| !each.negated).map(|each| (each.key.as_str(), each.values.as_slice()))
    }

    /// Each term: its key, its values, and whether it is negated. With no values it asks only for the key.
    pub fn terms(&self) -> impl Iterator<Item = (&str, &[SmolStr], bool)> {
        self.0.iter().map(|each| (each.key.as_str(), each.values.as_slice(), each.negated))
    }

    pub(crate) fn matches_text(&self, labels: &str) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let holds =
                value_of(labels, key).is_some_and(|value| values.is_empty() || values.iter().any(|own| own == value));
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

pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_name(name),
        None => is_label_name(text),
    }
}

pub(crate) fn is_label_name(text: &str) -> bool {
    is_word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

/// Whether `text` is a lower-case DNS name, as most objects' names must be.
pub fn is_dns_name(text: &str) -> bool {
    is_word(text, 253, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-.")
}

pub fn is_namespace_name(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_name(text)
}

fn is_word(text: &str, limit: usize, at_ends: impl Fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(&at_ends)
        && bytes.last().is_some_and(&at_ends)
        && bytes.iter().all(|byte| at_ends(byte) || inside.contains(byte))
}

pub fn parse_namespace(text: &str) -> Result<String, &'static str> {
    is_namespace_name(text).then(|| text.to_owned()).ok_or("write up to 63 lower-case letters, digits and `-`")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
