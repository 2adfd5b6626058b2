//! Reads manifests as kubectl and Helm do. Their reader is a port of libyaml, and so is the parser here.
//!
//! No error quotes the input, which may hold a Secret's value.

use std::collections::HashMap;
use std::io::BufReader;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use libyaml_safer::{Encoding, Error, Event, EventData, MappingStyle, Parser, ScalarStyle};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Number, Value};

/// Whatever walks a value recurses, so this bounds its stack.
const MAX_DEPTH: usize = 200;
/// What a node weighs besides its text.
const NODE_WEIGHT: usize = 16;
/// Stands in for `\'`. It has as many bytes, so that positions stay.
const ESCAPED_QUOTE: &str = "\u{7fb}";

/// What is wrong at one line, and the fix.
#[derive(Debug)]
pub struct Flaw {
    pub line: usize,
    pub message: String,
}

pub struct Document {
    pub root: Rc<Node>,
    /// Where more text follows the value with no `---` between. kubectl and Helm drop it.
    pub ignored_line: Option<usize>,
}

pub struct Node {
    /// Its bytes. Of a map or list, only those that open it.
    pub range: Range<usize>,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 0.
    pub column: usize,
    pub shape: Shape,
    /// A list's items, or a map's keys and values in turn.
    pub children: Vec<Rc<Node>>,
    /// Roughly its bytes once every alias is written out.
    pub weight: usize,
    height: usize,
}

pub enum Shape {
    /// A scalar whose text decides its type.
    Plain(String),
    Text(String),
    Alias(Rc<Node>),
    List,
    BlockMap,
    FlowMap,
}

impl Node {
    /// A key that is written in this map, and its value. Of two equal keys the last counts.
    pub fn field(&self, name: &str) -> Option<(&Node, &Node)> {
        self.pairs().rfind(|(key, _)| key.text() == Some(name))
    }

    /// The value of a key, through aliases and `<<`.
    pub fn get(&self, name: &str) -> Option<&Node> {
        let mut found = None;
        self.each_pair(&mut |key, value| found = (key.text() == Some(name)).then_some(value).or(found));
        found
    }

    pub fn items(&self) -> Option<&[Rc<Node>]> {
        matches!(self.target().shape, Shape::List).then(|| &self.target().children[..])
    }

    /// A scalar as it is typed, unless it is null.
    pub fn text(&self) -> Option<&str> {
        match &self.target().shape {
            Shape::Plain(text) if is_null(text) => None,
            Shape::Plain(text) | Shape::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What kubectl would send.
    pub fn value(&self) -> Value {
        match &self.shape {
            Shape::Plain(text) => typed(text).unwrap_or_else(|| text.as_str().into()),
            Shape::Text(text) => text.as_str().into(),
            Shape::Alias(target) => target.value(),
            Shape::List => self.children.iter().map(|item| item.value()).collect(),
            Shape::BlockMap | Shape::FlowMap => {
                let mut map = serde_json::Map::new();
                self.each_pair(&mut |key, value| {
                    let key = match key.value() {
                        Value::String(key) => key,
                        Value::Number(key) if key.is_f64() => (key.as_f64().unwrap_or_default() as f32).to_string(),
                        key => key.to_string(),
                    };
                    map.insert(key, value.value());
                });
                map.into()
            }
        }
    }

    /// The keys that are written in this map, with their values.
    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&Node, &Node)> {
        let children = if self.is_map() { &self.children[..] } else { &[] };
        children.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1]))
    }

    /// Of equal keys, the one that counts comes last. For kubectl, `<<` overrides the keys before it.
    fn each_pair<'a>(&'a self, visit: &mut impl FnMut(&'a Node, &'a Node)) {
        for (key, value) in self.target().pairs() {
            match value.items() {
                _ if !key.is_merge() => visit(key, value),
                Some(maps) => maps.iter().rev().for_each(|map| map.each_pair(visit)),
                None => value.each_pair(visit),
            }
        }
    }

    fn target(&self) -> &Node {
        if let Shape::Alias(target) = &self.shape { target } else { self }
    }

    fn is_map(&self) -> bool {
        matches!(self.shape, Shape::BlockMap | Shape::FlowMap)
    }

    fn is_merge(&self) -> bool {
        matches!(&self.shape, Shape::Plain(text) if text == "<<")
    }

    /// Adds `child`, unless JSON has no form for it there.
    fn adopt(&mut self, child: Rc<Node>) -> Result<(), &'static str> {
        let is_key = self.is_map() && self.children.len().is_multiple_of(2);
        let is_merged = self.is_map() && !is_key && self.children.last().is_some_and(|key| key.is_merge());
        let merged = child.items().unwrap_or(std::slice::from_ref(&child));
        match &child.target().shape {
            _ if is_merged && !merged.iter().all(|map| map.target().is_map()) => {
                return Err("`<<` merges maps only; give it a map or a list of maps");
            }
            Shape::List | Shape::BlockMap | Shape::FlowMap if is_key => {
                return Err("invalid YAML: a key is a map or a list; put it in quotes");
            }
            Shape::Plain(text) if !is_key && is_not_finite(text) => {
                return Err("a value reads as a number that JSON cannot hold; put it in quotes");
            }
            _ => {}
        }
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
        self.children.push(child);
        Ok(())
    }
}

/// The documents of `text`, one at a time. Each may be written with up to `max_nodes` keys and values.
pub fn documents(text: &str, max_nodes: usize) -> impl Iterator<Item = Result<Document, Flaw>> {
    let values = || Deserializer::from_str(text).into_iter::<&RawValue>();
    let is_json = text.trim_start().starts_with(['{', '[']) && values().all(|value| value.is_ok());
    let parts: Box<dyn Iterator<Item = &str>> =
        if is_json { Box::new(values().flatten().map(RawValue::get)) } else { Box::new(split(text)) };
    // What aliases add is bounded in proportion to the text.
    let mut reader = Reader { is_json, max_nodes, spare_weight: (16 << 20) + 16 * text.len(), offset: 0, line: 1 };
    parts.filter_map(move |part| {
        let offset = part.as_ptr().addr() - text.as_ptr().addr();
        reader.line += text[reader.offset..offset].matches('\n').count();
        reader.offset = offset;
        reader.read(part).transpose()
    })
}

/// Both clients cut at each line that starts with `---` before they parse, whatever YAML would make of it.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut start = if text.starts_with("---") { 3 } else { 0 };
    let ends = text.match_indices("\n---").map(|(at, _)| at + 1).chain([text.len()]);
    let parts = ends.map(move |end| {
        let start = std::mem::replace(&mut start, end + 3);
        let part = if start == 0 { &text[..end] } else { text[start..end].trim_start_matches([' ', '\t']) };
        // Files that are joined keep their byte order marks.
        part.trim_start_matches(['\r', '\n']).trim_start_matches('\u{feff}')
    });
    parts.filter(|part| {
        !part.split(['\r', '\n']).all(|line| line.trim_start().chars().next().is_none_or(|first| "#%".contains(first)))
    })
}

struct Reader {
    is_json: bool,
    max_nodes: usize,
    /// What aliases and repeated parsing may still add.
    spare_weight: usize,
    /// Where the present part starts.
    offset: usize,
    line: usize,
}

impl Reader {
    /// The first value of `part`. Only Go's port takes `"\'"` and `[a:]`, so each is masked where this one stops at it.
    fn read(&mut self, part: &str) -> Result<Option<Document>, Flaw> {
        let mut input = if self.is_json { masked(part) } else { part.to_owned() };
        // kubectl ends the last line too.
        input.extend((!part.ends_with('\n')).then_some('\n'));
        loop {
            let mut stop = None;
            let outcome = self.compose(part, &input, &mut stop);
            let (Some(at), Some(spare)) = (stop, self.spare_weight.checked_sub(part.len())) else { return outcome };
            self.spare_weight = spare;
            match input.get(at..at + 2) {
                Some("\\'") => input.replace_range(at..at + 2, ESCAPED_QUOTE),
                Some(":," | ":]" | ":}") => input.replace_range(at..at + 1, "_"),
                _ => return outcome,
            }
        }
    }

    /// Parses `input`, which is `part` with its masks. Sets `stop` to the byte of a scalar that the parser refuses.
    fn compose(&mut self, part: &str, input: &str, stop: &mut Option<usize>) -> Result<Option<Document>, Flaw> {
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(BufReader::new(input.as_bytes()));

        let (mut anchors, mut open) = (HashMap::<String, Rc<Node>>::new(), Vec::<(Node, Option<String>)>::new());
        let (mut root, mut nodes, mut at) = (None, 0, libyaml_safer::Mark::default());
        let first_line = self.line;
        let flaw = |line: usize, message: &str| {
            let is_template = part.lines().nth(line - first_line).is_some_and(|line| line.contains("{{"));
            let template = "invalid YAML that looks like a template; render it first, as with `helm template`";
            Flaw {
                line,
                message: if is_template && message.starts_with("invalid") { template } else { message }.into(),
            }
        };
        // The parser panics on a few odd tags.
        let mut next = || catch_unwind(AssertUnwindSafe(|| parser.parse().map_err(Some))).unwrap_or(Err(None));
        loop {
            let Event { data, start_mark, end_mark, .. } = next().map_err(|error| {
                let is_control = |each: char| each.is_control() && !"\t\n\r\u{85}".contains(each);
                let mark = error.as_ref().and_then(Error::problem_mark);
                if let Some("found unknown escape character" | "found unexpected ':'") = error.map(|it| it.problem()) {
                    *stop = mark.map(|mark| mark.index as usize);
                }
                if let (None, Some(line)) = (mark, part.lines().position(|line| line.contains(is_control))) {
                    return flaw(first_line + line, "a control character; remove it, or escape it in double quotes");
                }
                let mark = mark.unwrap_or(at);
                let message = format!(
                    "invalid YAML at column {}; check the indentation (spaces, not tabs), close quotes and brackets, \
                     and quote values that hold `: ` or start with a symbol",
                    mark.column + 1
                );
                flaw(first_line + mark.line as usize, &message)
            })?;
            at = start_mark;
            let line = first_line + at.line as usize;
            let [start, end] = [at, end_mark].map(|mark| part.len().min(mark.index as usize));
            let node = |shape| {
                let (weight, height) = match &shape {
                    Shape::Plain(text) | Shape::Text(text) => (NODE_WEIGHT + text.len(), 1),
                    Shape::Alias(target) => (target.weight, target.height),
                    _ => (NODE_WEIGHT, 1),
                };
                let (range, column) = (self.offset + start..self.offset + end, at.column as usize);
                Node { range, line, column, shape, children: Vec::new(), weight, height }
            };
            let too_deep = || flaw(line, &format!("nested more than {MAX_DEPTH} levels deep; flatten it"));
            let (finished, anchor) = match data {
                EventData::DocumentEnd { .. } | EventData::StreamEnd => break,
                _ if open.len() > MAX_DEPTH => return Err(too_deep()),
                EventData::SequenceStart { anchor, .. } => {
                    open.push((node(Shape::List), anchor));
                    continue;
                }
                EventData::MappingStart { anchor, style, .. } => {
                    open.push((
                        node(if style == MappingStyle::Flow { Shape::FlowMap } else { Shape::BlockMap }),
                        anchor,
                    ));
                    continue;
                }
                EventData::SequenceEnd | EventData::MappingEnd if let Some(finished) = open.pop() => finished,
                EventData::Scalar { style: ScalarStyle::DoubleQuoted, .. } if self.is_json => {
                    let text =
                        serde_json::from_str(&part[start..end]).map_err(|_| flaw(line, "invalid JSON escape"))?;
                    (node(Shape::Text(text)), None)
                }
                EventData::Scalar { anchor, tag, mut value, style, .. } => {
                    if input[start..end] != part[start..end] {
                        value = match value.strip_suffix('_').filter(|_| style == ScalarStyle::Plain) {
                            Some(head) => format!("{head}:"),
                            None => value.replace(ESCAPED_QUOTE, "'"),
                        };
                    }
                    let problem = || flaw(line, "invalid YAML: a value does not fit its tag; remove the tag");
                    (node(scalar(value, tag.as_deref(), style).ok_or_else(problem)?), anchor)
                }
                EventData::Alias { anchor } => {
                    let problem = "an alias has no anchor before it in this document; define it, or quote a value \
                                   that starts with `*`";
                    let target = anchors.get(&anchor).ok_or_else(|| flaw(line, problem))?;
                    let problem = "aliases expand to far more than the file's size; use fewer of them";
                    self.spare_weight =
                        self.spare_weight.checked_sub(target.weight).ok_or_else(|| flaw(line, problem))?;
                    (node(Shape::Alias(target.clone())), None)
                }
                _ => continue,
            };
            nodes += 1;
            if nodes > self.max_nodes {
                return Err(flaw(line, "too many values in one document; split it"));
            } else if finished.height > MAX_DEPTH {
                return Err(too_deep());
            }
            let (line, finished) = (finished.line, Rc::new(finished));
            anchors.extend(anchor.map(|anchor| (anchor, finished.clone())));
            match open.last_mut() {
                Some((parent, _)) => parent.adopt(finished).map_err(|problem| flaw(line, problem))?,
                None => root = Some(finished),
            }
        }
        let Some(root) = root else { return Ok(None) };
        let ignored = match next() {
            Ok(event) => (event.data != EventData::StreamEnd).then_some(event.start_mark),
            Err(error) => Some(error.and_then(|error| error.problem_mark()).unwrap_or(at)),
        };
        Ok(Some(Document { root, ignored_line: ignored.map(|mark| first_line + mark.line as usize) }))
    }
}

/// JSON of the same layout that YAML can parse, which refuses surrogate pairs and some characters.
fn masked(json: &str) -> String {
    json.bytes().map(|byte| if byte < 0x7f { byte as char } else { '_' }).collect::<String>().replace("\\u", "__")
}

/// None if the text does not fit the tag. An unknown tag makes a string.
fn scalar(text: String, tag: Option<&str>, style: ScalarStyle) -> Option<Shape> {
    match tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default()) {
        None if style == ScalarStyle::Plain => Some(Shape::Plain(text)),
        Some("merge") if text == "<<" => Some(Shape::Plain(text)),
        Some("bool" | "float" | "int" | "null") => typed(&text).map(|_| Shape::Plain(text)),
        Some("binary") => {
            let bytes = STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
            Some(Shape::Text(String::from_utf8_lossy(&bytes).into()))
        }
        _ => Some(Shape::Text(text)),
    }
}

/// What an unquoted scalar is for kubectl, unless it is a string.
fn typed(text: &str) -> Option<Value> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => return Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            return Some(false.into());
        }
        _ if is_null(text) => return Some(Value::Null),
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => return None,
        _ => {}
    }
    let number = text.replace('_', "").to_ascii_lowercase();
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(&number);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if unsigned.starts_with('0') { 8 } else { 10 }, unsigned),
    };
    let sign = if number.starts_with('-') { -1 } else { 1 };
    let whole = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    let whole = whole.and_then(|whole| Number::from_i128(sign * i128::from(whole)));
    // A hash such as `12e4567` overflows a float, and so stays a string.
    whole.or_else(|| Number::from_f64(number.parse().ok()?)).map(Value::Number)
}

fn is_not_finite(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Vec<Value>, String> {
        let values = documents(text, 10_000).map(|each| each.map(|document| document.root.value()));
        values.collect::<Result<_, _>>().map_err(|flaw| format!("{}: {}", flaw.line, flaw.message))
    }

    /// The expected values are those that `kubectl label --local -o json` prints.
    #[test]
    fn values_read_as_for_kubectl() {
        for (text, expected) in [
            ("[12e4567, 1e3, .5, 1.2.3, 1:30, inf, -]", json!(["12e4567", 1000.0, 0.5, "1.2.3", "1:30", "inf", "-"])),
            ("[0644, 089, 0o17, -0x1F, 0x-1, 0b11, 1_000, +1, 0]", json!([420, 89.0, 15, -31, "0x-1", 3, 1000, 1, 0])),
            ("[18446744073709551615, 100000000000000000000]", json!([u64::MAX, 1e20])),
            (
                "[y, Off, oN, ~, nULL, =, <<, 2024-01-02]",
                json!([true, false, "oN", null, "nULL", "=", "<<", "2024-01-02"]),
            ),
            ("[!!str 1, !!int '3', !Ref 1, ! 1, !!binary aGk=, !x {a: 1}]", json!(["1", 3, "1", "1", "hi", {"a": 1}])),
            (
                "{on: a, 0x10: b, 1.0: c, .inf: d, '<<': e}",
                json!({"true": "a", "16": "b", "1": "c", ".inf": "d", "<<": "e"}),
            ),
            ("{a: 1, <<: [{a: 2, b: 2}, {a: 3, c: 3}], b: 4}", json!({"a": 2, "b": 4, "c": 3})),
            ("[&a x, &a z, {*a : *a}]", json!(["x", "z", {"z": "z"}])),
            ("\"x\"# c", json!("x")),
            ("|# c\n  a\n  \tb", json!("a\n\tb\n")),
            ("\tx\t# c", json!("x")),
            ("\n  a: \"x\nz\"\n  b: [\n\tc,\nd]", json!({"a": "x z", "b": ["c", "d"]})),
            ("[data:, fd00::, a_, {b:}, 'c:,']", json!(["data:", "fd00::", "a_", {"b:": null}, "c:,"])),
            (r#"["\'a\'_", "\\'", 'b\', c\']"#, json!(["'a'_", "\\'", "b\\", "c\\'"])),
            (&"é😀x".repeat(9000), json!("é😀x".repeat(9000))),
            (&format!("[&a x, {}]", "*a,".repeat(5000)), json!(vec!["x"; 5001])),
        ] {
            assert_eq!(read(&format!("v: {text}")), Ok(vec![json!({"v": expected})]), "{text}");
        }
    }

    #[test]
    fn documents_are_cut_as_the_clients_cut_them() {
        for between in
            ["---\n", "---#c\n", "---\t\r\n", "---", "--- ", "---\n\u{feff}", "...\n---\n", "---\n # c\n---\n"]
        {
            let text = format!("%YAML 1.2\n---\na: 1\n{between}b: 2\nc: 3");
            assert_eq!(read(&text), Ok(vec![json!({"a": 1}), json!({"b": 2, "c": 3})]), "{text}");
        }
        assert_eq!(read(r#"{"a": "\ud83d\ude00é\\u"}[1]"#), Ok(vec![json!({"a": "😀é\\u"}), json!([1])]));
        for (text, line) in [("a: 1\n...\nb: 2", Some(3)), (" a: 1\nb: 2", Some(2)), ("a: 1\n...\n# c", None)] {
            assert_eq!(documents(text, 10).next().unwrap().unwrap().ignored_line, line, "{text}");
        }
    }

    #[test]
    fn errors_give_the_line_and_never_the_input() {
        let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
        let level = |n: usize| format!("&l{n} [{}],", format!("*l{},", n - 1).repeat(9));
        for (text, expected) in [
            ("hunter2: x", "invalid YAML at column 11"),
            ("\"hunter2\\q\"", "invalid YAML at column 12"),
            ("[!hunter2, a]", "invalid YAML"),
            ("hunter2\u{1b}", "a control character"),
            ("!!binary hunter2", "invalid YAML: a value does not fit its tag"),
            ("{[hunter2]: a}", "invalid YAML: a key is a map or a list"),
            ("{<<: hunter2}", "`<<` merges maps only"),
            ("&hunter2 [*hunter2]", "an alias has no anchor"),
            ("-.inf", "a value reads as a number"),
            (&"[".repeat(1_000_000), "nested more than 200"),
            (&format!("[&a {}, {}]", nested(150, ""), nested(150, "*a")), "nested more than 200"),
            (&format!("[&l0 x, {}]", (1..30).map(level).collect::<String>()), "aliases expand"),
            (&format!("[{}]", "a,".repeat(10_000)), "too many values"),
        ] {
            let error = read(&format!("a: 1\n---\nb: 2\nv: {text}\n")).unwrap_err();
            assert!(error.starts_with(&format!("4: {expected}")) && !error.contains("hunter2"), "{error}");
        }
        assert!(read("a:\u{a0}b\nc: d").unwrap_err().starts_with("2: invalid YAML"));
        assert!(read(&format!("v: {}", nested(MAX_DEPTH - 1, ""))).is_ok());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn no_text_causes_a_panic(
            text in r#"(---|\.\.\.|<<|: |- |&a |\*a|\\'|[\[\]{}:,"'|>?#%\\ \t\r\naé\u{85}\u{2028}\u{feff}]){0,24}"#
        ) {
            let _ = read(&text);
        }
    }
}
