//! Where the nodes of a text are, so that one can be changed and the rest left as typed.

use std::ops::Range;

use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

/// A YAML or JSON node.
pub struct Node {
    /// Its bytes in the text. Of a map or list, only the start counts.
    pub range: Range<usize>,
    /// Where it starts in its line.
    pub column: usize,
    pub shape: Shape,
    /// A list's items, or a map's keys and values in turn.
    pub children: Vec<Node>,
}

#[derive(PartialEq)]
pub enum Shape {
    Scalar(String),
    Alias,
    List,
    BlockMap,
    FlowMap,
}

impl Node {
    /// A key of this map and its value. Of two equal keys the last counts.
    pub fn field(&self, name: &str) -> Option<(&Node, &Node)> {
        self.position(name).map(|key| (&self.children[key], &self.children[key + 1]))
    }

    /// The value of a key of this map.
    pub fn into_field(mut self, name: &str) -> Option<Node> {
        self.position(name).map(|key| self.children.swap_remove(key + 1))
    }

    fn position(&self, name: &str) -> Option<usize> {
        let is_named = |key: &usize| matches!(&self.children[*key].shape, Shape::Scalar(own) if own == name);
        (0..self.children.len() / 2).map(|pair| 2 * pair).rfind(is_named)
    }
}

/// The documents of `text` that are maps or lists.
pub fn documents(text: &str) -> Option<Vec<Node>> {
    // JSON values may follow one another with no `---`.
    let json: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let parts = json.map_or(vec![text], |values| values.into_iter().map(RawValue::get).collect());
    let mut documents = Vec::new();
    for part in parts {
        documents.extend(parse(part, part.as_ptr().addr() - text.as_ptr().addr())?);
    }
    documents.retain(|node| !matches!(node.shape, Shape::Scalar(_)));
    Some(documents)
}

fn parse(part: &str, offset: usize) -> Option<Vec<Node>> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Node>::new());
    for event in Parser::new_from_str(part) {
        let (event, span) = event.ok()?;
        let node = |shape| {
            let Range { start, end } = span.byte_range()?;
            Some(Node { range: start + offset..end + offset, column: span.start.col(), shape, children: Vec::new() })
        };
        let finished = match event {
            Event::Scalar(value, ..) => node(Shape::Scalar(value.into_owned()))?,
            Event::Alias(_) => node(Shape::Alias)?,
            Event::SequenceEnd | Event::MappingEnd => open.pop()?,
            Event::SequenceStart(..) => {
                open.push(node(Shape::List)?);
                continue;
            }
            Event::MappingStart(style, ..) => {
                open.push(node(if style == StructureStyle::Flow { Shape::FlowMap } else { Shape::BlockMap })?);
                continue;
            }
            _ => continue,
        };
        open.last_mut().map_or(&mut documents, |parent| &mut parent.children).push(finished);
    }
    Some(documents)
}
