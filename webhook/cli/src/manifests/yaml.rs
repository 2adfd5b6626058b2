//! YAML documents, with scalars read as kubectl reads them.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Options, Spanned};

use super::{Document, Flaw};

/// The parser recurses with large frames: at this depth a debug build needs the main thread's stack.
const MAX_DEPTH: usize = 64;

pub fn parse(text: &str) -> Result<Vec<Document>, Flaw> {
    let documents: Vec<Spanned<Node>> =
        serde_saphyr::from_str_multiple_with_options(text, options(text.len())).map_err(|error| flaw(&error, text))?;
    // Letting the last key win here would drop a whole object.
    if let Some(line) = documents.iter().find_map(|node| node.value.second_object_line) {
        let message = "a second apiVersion, kind or metadata in one object; put `---` between objects".into();
        return Err(Flaw { line, message });
    }
    let document = |node: Spanned<Node>| Document {
        line: line_of(&node),
        value: node.value.value,
        item_lines: node.value.item_lines,
    };
    Ok(documents.into_iter().map(document).collect())
}

/// The file's size bounds what is written out. What aliases add is bounded in proportion to it.
fn options(size: usize) -> Options {
    let (copied_events, scalar_bytes) = (250_000 + size, (16 << 20) + 8 * size);
    let mut budget = Budget::default();
    budget.max_documents = usize::MAX;
    budget.max_events = usize::MAX;
    budget.max_nodes = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.max_total_comment_bytes = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget.max_depth = MAX_DEPTH;
    budget.max_recorded_anchor_events = copied_events;
    budget.max_recorded_anchor_bytes = scalar_bytes;
    budget.max_total_scalar_bytes = scalar_bytes;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = copied_events;
    options.with_snippet = false;
    options.emit_comments = false;
    // Charts often repeat a label, and write file modes as `0644`.
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.legacy_octal_numbers = true;
    // A hash such as `12e4567` overflows a float. The other policies would change it to `.inf` or null.
    options.non_finite_float_policy = NonFiniteFloatPolicy::Reject;
    options
}

/// In depgate's own words, since the parser's may quote a value.
fn flaw(error: &Error, text: &str) -> Flaw {
    let (line, column) = error.location().map_or((1, 1), |location| (location.line() as usize, location.column()));
    let mut cause = error;
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    let is_template = text.lines().nth(line.saturating_sub(1)).is_some_and(|line| line.contains("{{"));
    let message = match cause {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested more than {MAX_DEPTH} levels deep; flatten it")
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            "aliases expand to far more than the file's size; use fewer of them".into()
        }
        Error::UnknownAnchor { .. } => {
            "an alias has no anchor before it in this document; define it, or quote a value that starts with `*`".into()
        }
        Error::MergeValueNotMapOrSeqOfMaps { .. } => "`<<` merges maps only; give it a map or a list of maps".into(),
        Error::NonFiniteFloat { .. } => "a value reads as a number that JSON cannot hold; put it in quotes".into(),
        _ if is_template => "invalid YAML that looks like a template; render it first, as with `helm template`".into(),
        _ => format!(
            "invalid YAML at column {column}; check the indentation (spaces, not tabs), close quotes and brackets, \
             and quote values that hold `: ` or start with a symbol"
        ),
    };
    Flaw { line, message }
}

fn line_of<T>(spanned: &Spanned<T>) -> usize {
    spanned.referenced.line() as usize
}

/// A value that remembers where its elements, or those of its `items`, start.
#[derive(Default)]
struct Node {
    value: Value,
    item_lines: Vec<usize>,
    /// Where it, or one of its items, repeats a key that an object has once.
    second_object_line: Option<usize>,
}

impl Node {
    fn scalar<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self { value: value.into(), ..Self::default() })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<Reader: Deserializer<'de>>(reader: Reader) -> Result<Self, Reader::Error> {
        reader.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a YAML value")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<Node, Fields::Error> {
        let (mut map, mut node) = (Map::new(), Node::default());
        while let Some(key) = fields.next_key::<Spanned<String>>()? {
            if matches!(key.value.as_str(), "apiVersion" | "kind" | "metadata") && map.contains_key(&key.value) {
                node.second_object_line.get_or_insert(line_of(&key));
            }
            let value = if key.value == "items" {
                let items: Node = fields.next_value()?;
                node.item_lines = items.item_lines;
                node.second_object_line = node.second_object_line.or(items.second_object_line);
                items.value
            } else {
                fields.next_value()?
            };
            map.insert(key.value, value);
        }
        Ok(Node { value: map.into(), ..node })
    }

    fn visit_seq<Items: SeqAccess<'de>>(self, mut items: Items) -> Result<Node, Items::Error> {
        let (mut values, mut node) = (Vec::new(), Node::default());
        while let Some(item) = items.next_element::<Spanned<Node>>()? {
            node.item_lines.push(line_of(&item));
            node.second_object_line = node.second_object_line.or(item.value.second_object_line);
            values.push(item.value.value);
        }
        Ok(Node { value: Value::Array(values), ..node })
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Node::scalar(value)
    }
}
