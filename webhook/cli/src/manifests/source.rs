//! Sets annotations in the text of manifests. Writing the values out again would lose comments, and would leave the
//! meaning of `0644` or `on` to depgate's reader instead of the user's tool.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::{anyhow, bail};
use depgate_core::kube::object::{annotation, annotation_path, set};
use depgate_core::kube::yaml::{self, Node, Shape};
use serde_json::{Map, Value};

use super::{Flaw, Manifest, Place, display_name, objects, parse, read_text};

/// New values by key.
pub type NewValues = Map<String, Value>;

/// One input: its text and its objects.
pub struct Source {
    text: String,
    /// In input order.
    pub manifests: Vec<Manifest>,
    /// The node of each manifest, unless an alias stands for it.
    nodes: Vec<Option<Rc<Node>>>,
}

/// Text to put in place of some bytes.
type Edit = (Range<usize>, String);

impl Source {
    /// Reads a file or standard input, which may hold no object.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file = display_name(path).into();
        Self::of(read_text(path)?, &Place { file, line: 1 })
    }

    fn of(text: String, start: &Place) -> anyhow::Result<Self> {
        let place = |line| Place { line, ..start.clone() };
        let explain = |flaw: Flaw| anyhow!("{}: {}", place(flaw.line), flaw.message);
        let documents = parse(&text).map_err(explain)?;
        let mut outlines = yaml::documents(&text, usize::MAX).map(|each| Some(each.ok()?.root));
        let (mut manifests, mut nodes) = (Vec::new(), Vec::new());
        for document in documents {
            let outline = outlines.next().flatten();
            if objects::is_kubernetes(&document.value) {
                collect_nodes(&document.value, outline.as_ref(), &mut nodes);
                let mut accept = |object, line| manifests.push(Manifest { object, place: place(line) });
                objects::unpack(document, &mut accept).map_err(explain)?;
            }
        }
        drop(outlines);
        Ok(Self { text, manifests, nodes })
    }

    /// The text with `changes`, one for each manifest. It is read again, to prove that nothing else changed.
    pub fn annotated(&self, changes: &[NewValues]) -> anyhow::Result<String> {
        let mut edits = Vec::new();
        for ((manifest, node), change) in self.manifests.iter().zip(&self.nodes).zip(changes) {
            if !change.is_empty() {
                let own = node.as_ref().and_then(|node| self.edits(&manifest.object, node, change));
                edits.extend(own.ok_or_else(|| cannot_edit(&manifest.place))?);
            }
        }
        let Some((first, _)) = self.manifests.iter().zip(changes).find(|(_, change)| !change.is_empty()) else {
            return Ok(self.text.clone());
        };
        edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut copied) = (String::new(), 0);
        for (range, replacement) in edits {
            text += self.text.get(copied..range.start).ok_or_else(|| cannot_edit(&first.place))?;
            text += &replacement;
            copied = range.end;
        }
        text += &self.text[copied..];

        let edited = Self::of(text, &first.place).map_err(|_| cannot_edit(&first.place))?;
        for (index, (manifest, change)) in self.manifests.iter().zip(changes).enumerate() {
            let mut expected = manifest.object.clone();
            change.iter().for_each(|(key, value)| set(&mut expected, &annotation_path(key), value.clone()));
            if edited.manifests.get(index).is_none_or(|found| found.object != expected) {
                bail!(cannot_edit(&manifest.place));
            }
        }
        Ok(edited.text)
    }

    fn edits(&self, object: &Value, node: &Node, change: &NewValues) -> Option<Vec<Edit>> {
        let (_, metadata) = node.field("metadata")?;
        let Some((key, annotations)) = metadata.field("annotations") else {
            return Some(vec![
                self.insert(metadata, &Map::from_iter([("annotations".into(), change.clone().into())]))?,
            ]);
        };
        if object["metadata"]["annotations"].is_null() {
            return Some(vec![self.replace(key, annotations, &change.clone().into())?]);
        }
        let (mut edits, mut added) = (Vec::new(), Map::new());
        for (name, value) in change {
            match annotations.field(name) {
                Some((key, old)) => edits.push(self.replace(key, old, value)?),
                // It comes from a `<<`, and readers differ on which of the two would count.
                None if annotation(object, name).is_some() => return None,
                None => drop(added.insert(name.clone(), value.clone())),
            }
        }
        if !added.is_empty() {
            edits.insert(0, self.insert(annotations, &added)?);
        }
        Some(edits)
    }

    /// Puts `fields` first in `map`.
    fn insert(&self, map: &Node, fields: &NewValues) -> Option<Edit> {
        let (at, text) = match map.shape {
            Shape::FlowMap => {
                let pairs: Vec<String> = fields.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
                (map.range.end, pairs.join(", ") + if map.children.is_empty() { "" } else { ", " })
            }
            Shape::BlockMap => {
                let first = map.children.first()?;
                let is_crlf = self.text[..first.range.start].trim_end_matches(' ').ends_with("\r\n");
                let next_line = format!("{}\n{}", if is_crlf { "\r" } else { "" }, " ".repeat(first.column));
                (first.range.start, block(fields, &next_line) + &next_line)
            }
            _ => return None,
        };
        Some((at..at, text))
    }

    /// Replaces the scalar after `key`, from the colon on, so that the `|` of a block scalar goes too.
    fn replace(&self, key: &Node, old: &Node, value: &Value) -> Option<Edit> {
        let start = key.range.end + self.text[key.range.end..].find(':')? + 1;
        let typed = self.text.get(start..old.range.end).filter(|_| !old.range.is_empty()).unwrap_or_default();
        old.children.is_empty().then(|| (start..start + typed.trim_end().len(), format!(" {value}")))
    }
}

/// `fields` as lines of YAML. A JSON string is a YAML string too.
fn block(fields: &NewValues, next_line: &str) -> String {
    let deeper = format!("{next_line}  ");
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) => format!("{key}:{deeper}{}", block(inner, &deeper)),
        _ => format!("{key}: {value}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join(next_line)
}

/// One element for each object that `objects::unpack` finds in `value`.
fn collect_nodes(value: &Value, node: Option<&Rc<Node>>, nodes: &mut Vec<Option<Rc<Node>>>) {
    if !objects::is_list(value) {
        return nodes.push(node.cloned());
    }
    let (items, list) = match value {
        Value::Array(_) => (value, node.map(Rc::as_ref)),
        _ => (&value["items"], node.and_then(|node| node.field("items")).map(|(_, items)| items)),
    };
    let mut children = list.into_iter().flat_map(|list| &list.children);
    for item in items.as_array().into_iter().flatten() {
        collect_nodes(item, children.next(), nodes);
    }
}

fn cannot_edit(place: &Place) -> anyhow::Error {
    anyhow!(
        "{place}: cannot change this object's annotations and nothing else; write its metadata and annotations as \
         plain maps, without YAML anchors, aliases or tags"
    )
}
