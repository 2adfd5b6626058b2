//! Reads an object's JSON without the bulky parts that no decision looks at.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use self::Part::{Except, Only, Unread, Whole};
use crate::kube::object::{GroupKind, well_known};

/// How deep an object may be nested. Every function on a [`Value`] recurses.
pub const MAX_DEPTH: u8 = 127;

/// How much of a value is read. For a list, that goes for each item.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// All of it.
    Whole,
    /// None of it: its key is left out.
    Unread,
    /// All of a map, but these keys as given.
    Except(&'static [(&'static str, Part)]),
    /// Just this key of a map.
    Only(&'static str),
}

/// In [`Except`], it stands for each key that is not listed before it.
const OTHERS: &str = "*";
const SYSTEM: Part = Except(&[("os", Whole), ("nodeSelector", Whole), (OTHERS, Unread)]);
const METADATA: (&str, Part) = ("metadata", Except(&[("managedFields", Unread)]));
const TEMPLATED: (&str, Part) = (
    "spec",
    Except(&[
        ("template", Except(&[("metadata", Whole), ("spec", SYSTEM), (OTHERS, Unread)])),
        ("selector", Unread),
        ("strategy", Unread),
        ("progressDeadlineSeconds", Unread),
        ("revisionHistoryLimit", Unread),
        ("volumeClaimTemplates", Unread),
    ]),
);

impl Part {
    /// What the admission of a create reads or patches. An update is read whole, since any change may be one of content.
    pub fn of_create(kind: &GroupKind) -> Self {
        if *kind == well_known::POD {
            Except(&[METADATA, ("spec", Except(&[("containers", Only("resources")), ("tolerations", Unread)]))])
        } else if *kind == well_known::CRON_JOB {
            Except(&[METADATA, ("spec", Except(&[("jobTemplate", Except(&[TEMPLATED]))]))])
        } else if kind.is_workload() {
            Except(&[METADATA, TEMPLATED, ("status", Unread)])
        } else if *kind == well_known::CONFIG_MAP || *kind == well_known::SECRET {
            Except(&[METADATA, ("data", Unread), ("binaryData", Unread), ("stringData", Unread)])
        } else {
            Except(&[METADATA])
        }
    }

    fn at(self, key: &str) -> Self {
        match self {
            Except(parts) => {
                parts.iter().find(|(own, _)| *own == key || *own == OTHERS).map_or(Whole, |(_, part)| *part)
            }
            Only(own) if own == key => Whole,
            Only(_) => Unread,
            Whole | Unread => self,
        }
    }
}

/// Gives None for an object that is nested deeper than [`MAX_DEPTH`], and leaves the reader fit to go on.
impl<'de> DeserializeSeed<'de> for Part {
    type Value = Option<Value>;

    fn deserialize<Reader: Deserializer<'de>>(self, reader: Reader) -> Result<Option<Value>, Reader::Error> {
        let is_too_deep = Cell::new(false);
        let value = Skim { part: self, depth: 0, is_too_deep: &is_too_deep }.deserialize(reader)?;
        Ok((!is_too_deep.get()).then_some(value))
    }
}

#[derive(Clone, Copy)]
struct Skim<'a> {
    part: Part,
    depth: u8,
    is_too_deep: &'a Cell<bool>,
}

impl Skim<'_> {
    /// For the items of a map or a list; None past the limit.
    fn inside(self) -> Option<Self> {
        self.is_too_deep.set(self.is_too_deep.get() || self.depth == MAX_DEPTH);
        (self.depth < MAX_DEPTH).then(|| Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Skim<'_> {
    type Value = Value;

    fn deserialize<Reader: Deserializer<'de>>(self, reader: Reader) -> Result<Value, Reader::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<Error>(self, scalar: $type) -> Result<Value, Error> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Skim<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<Error>(self) -> Result<Value, Error> {
        Ok(Value::Null)
    }

    fn visit_seq<Items: SeqAccess<'de>>(self, mut items: Items) -> Result<Value, Items::Error> {
        let Some(inside) = self.inside() else { return IgnoredAny.visit_seq(items).map(|_| Value::Null) };
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(inside)? {
            list.push(item);
        }
        Ok(Value::Array(list))
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<Value, Fields::Error> {
        let Some(inside) = self.inside() else { return IgnoredAny.visit_map(fields).map(|_| Value::Null) };
        let mut map = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            match self.part.at(&key) {
                Unread => _ = fields.next_value::<IgnoredAny>()?,
                part => _ = map.insert(key, fields.next_value_seed(Self { part, ..inside })?),
            }
        }
        Ok(Value::Object(map))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn skim(part: Part, json: &str) -> Option<Value> {
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.disable_recursion_limit();
        let value = part.deserialize(&mut reader).unwrap();
        reader.end().unwrap();
        value
    }

    #[test]
    fn a_create_is_read_without_its_bulk() {
        let marked = json!({"annotations": {"depends-on": "a\n\"b\""}});
        let template = json!({"metadata": marked, "spec": {"containers": []}});
        let containers = json!([{"name": "a", "resources": {"limits": {"cpu": 0.5}}}, {"name": "b"}]);
        for (kind, whole, read) in [
            (
                well_known::DEPLOYMENT,
                json!({"spec": {"replicas": -1, "paused": null, "template": template}}),
                json!({"spec": {"replicas": -1, "paused": null, "template": {"metadata": marked, "spec": {}}}}),
            ),
            (
                well_known::CRON_JOB,
                json!({"spec": {"jobTemplate": {"metadata": marked, "spec": {"template": template}}}}),
                json!({"spec": {"jobTemplate": {"metadata": marked, "spec": {"template": {"metadata": marked, "spec": {}}}}}}),
            ),
            (
                well_known::POD,
                json!({"spec": {"containers": containers, "initContainers": containers}}),
                json!({"spec": {"containers": [{"resources": {"limits": {"cpu": 0.5}}}, {}], "initContainers": containers}}),
            ),
            (
                well_known::SECRET,
                json!({"metadata": {"managedFields": [{}], "annotations": {"a": "b"}}, "data": {"a": ""}}),
                json!({"metadata": {"annotations": {"a": "b"}}}),
            ),
            // The operator may park a custom kind by any field.
            (well_known::WORKFLOW, json!({"spec": {"template": template}}), json!({"spec": {"template": template}})),
        ] {
            assert_eq!(skim(Whole, &whole.to_string()).as_ref(), Some(&whole));
            assert_eq!(skim(Part::of_create(&kind), &whole.to_string()), Some(read));
        }
    }

    #[test]
    fn depth_is_limited_without_exhausting_the_stack() {
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            let nested = |depth: usize| skim(Whole, &format!("{}1{}", open.repeat(depth), close.repeat(depth)));
            assert_eq!([127, 128, 1_000_000].map(|depth| nested(depth).is_some()), [true, false, false]);
        }
    }
}
