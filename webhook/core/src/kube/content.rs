//! An object's content as hashes, so that a manifest can be compared with what is stored and no value is kept.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::object::text;

/// Top-level fields whose change is no change of content. Argo's kinds have no status subresource.
pub const NOT_CONTENT: [&str; 5] = ["apiVersion", "kind", "metadata", "status", "operation"];
/// The API server rewrites what is at or just below these keys: `0.5` becomes `500m`.
const QUANTITIES: [&str; 4] = ["limits", "requests", "hard", "sizeLimit"];

/// For each scalar, a hash of its path and one of its value, in the order of the paths.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Leaves(Vec<(u64, u64)>);

/// The hash of `false`, `0` and an empty text, which the API server leaves out.
pub const ZERO: u64 = 0;

impl Leaves {
    pub fn of(object: &Value) -> Self {
        let mut all = BTreeMap::new();
        for (key, value) in object.as_object().into_iter().flatten() {
            if key == "stringData" && object["kind"] == "Secret" {
                let pairs = value.as_object().into_iter().flatten();
                let data = pairs.map(|(key, value)| (key.clone(), STANDARD.encode(text(value)))).collect();
                collect(&data, hash((0_u64, "data")), false, &mut all);
            } else if !NOT_CONTENT.contains(&key.as_str()) {
                collect(value, hash((0_u64, key.as_str())), false, &mut all);
            }
        }
        Self(all.into_iter().collect())
    }

    pub fn get(&self, path: u64) -> Option<u64> {
        self.0.binary_search_by_key(&path, |(own, _)| *own).ok().map(|at| self.0[at].1)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Each path at which `new` differs, with its value here and there.
    pub fn changes<'a>(&'a self, new: &'a Self) -> impl Iterator<Item = (u64, Option<u64>, Option<u64>)> + 'a {
        let removed = self.0.iter().filter(|(path, _)| new.get(*path).is_none());
        new.0.iter().chain(removed).map(|(path, _)| (*path, self.get(*path), new.get(*path))).filter(|it| it.1 != it.2)
    }
}

/// Whether two values are the same to a Go program, which leaves out what is empty.
pub fn are_alike(left: &Value, right: &Value) -> bool {
    let [left, right] = [left, right].map(|value| {
        let mut all = BTreeMap::new();
        collect(value, 0, false, &mut all);
        all.retain(|_, value| *value != ZERO);
        all
    });
    left == right
}

fn collect(value: &Value, path: u64, is_quantity: bool, all: &mut BTreeMap<u64, u64>) {
    let number = value.as_f64().or_else(|| quantity(value.as_str().filter(|_| is_quantity)?));
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            collect(value, hash((path, key.as_str())), is_quantity || QUANTITIES.contains(&key.as_str()), all);
        }),
        // A webhook may put an item in front, so one that has a name goes by that.
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            let name = item["name"].as_str().map(|name| hash((path, name, text(&item["mountPath"]))));
            collect(item, name.unwrap_or_else(|| hash((path, index))), false, all);
        }),
        _ if *value == false || *value == "" || number == Some(0.0) => drop(all.insert(path, ZERO)),
        _ => drop(all.insert(path, hash(number.map_or_else(|| value.to_string(), |it| format!("{it:.3}"))))),
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The amount that a quantity such as `500m` or `2Gi` stands for.
pub fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |suffix: &str| Some("KMGTPE".find(suffix.to_ascii_uppercase().as_str())? as i32 + 1);
    let factor = match &text[number.len()..] {
        "" => 1.0,
        "m" => return Some(number.parse::<f64>().ok()? / 1000.0),
        suffix => match suffix.strip_suffix('i') {
            Some(binary) => 1024_f64.powi(power(binary)?),
            None => 1000_f64.powi(power(suffix)?),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_manifest_has_the_leaves_of_what_the_api_server_makes_of_it() {
        let limits = |cpu: Value, memory: &str| json!({"spec": {"limits": {"cpu": cpu, "memory": memory}}});
        for (manifest, stored, are_same) in [
            (limits(json!(0.5), "1024Mi"), limits(json!("500m"), "1Gi"), true),
            (limits(json!(1), "1Gi"), limits(json!("1"), "1G"), false),
            (json!({"spec": {"tag": "1.0"}}), json!({"spec": {"tag": "1.00"}}), false),
            (json!({"kind": "Secret", "stringData": {"a": "x"}}), json!({"data": {"a": "eA=="}}), true),
            (json!({"env": [{"name": "a"}, {"name": "b"}]}), json!({"env": [{"name": "b"}, {"name": "a"}]}), true),
            (json!({"args": ["a", "b"]}), json!({"args": ["b", "a"]}), false),
            (json!({"metadata": {"labels": {"a": "1"}}, "spec": null}), json!({"status": {"a": 1}}), true),
        ] {
            assert_eq!(Leaves::of(&manifest) == Leaves::of(&stored), are_same, "{manifest}");
        }
    }
}
