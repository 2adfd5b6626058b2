//! JSONPath in kubectl's dialect.
//!
//! The crates for JSONPath read RFC 9535, which has no `\.` in a name, no `-` in a bare one, and no braces.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::text::quoted;

const MAX_BYTES: usize = 256;
/// Unions and `..` multiply what a step finds, so each step keeps only this much.
const MAX_FOUND: usize = 10_000;
/// Longer ones first. Each has the orders of its two sides that make it true.
const OPERATORS: [(&str, &[Ordering]); 6] = [
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

/// One expression, such as `{.status.conditions[?(@.type=="Ready")].status}`.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct JsonPath {
    text: Arc<str>,
    steps: Arc<[Step]>,
}

#[derive(Debug, Eq, Hash, PartialEq)]
enum Step {
    Field(String),
    Index(i64),
    Slice { start: i64, end: Option<i64>, stride: usize },
    Children,
    Descendants,
    Union(Vec<Step>),
    Filter(Vec<Step>, Option<(&'static [Ordering], Operand)>),
}

#[derive(Debug, Eq, Hash, PartialEq)]
enum Operand {
    Path(Vec<Step>),
    Literal(Value),
}

impl JsonPath {
    /// As in `kubectl wait`, the braces and the first dot may be left out.
    pub fn parse(text: &str) -> Result<Self, String> {
        let inside = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).trim();
        let inside = inside.strip_prefix('$').unwrap_or(inside);
        // Printing adds the first dot, so it does not count.
        if inside.strip_prefix('.').unwrap_or(inside).len() > MAX_BYTES {
            return Err(format!("the path is longer than {MAX_BYTES} bytes"));
        }
        if matches!(inside, "" | ".") || inside.contains(['{', '}']) || inside.contains(char::is_control) {
            return Err("it takes one path, on one line".into());
        }
        let text = format!("{}{inside}", if inside.starts_with('.') { "" } else { "." });
        if text.matches("..").count() > 1 {
            return Err("a path takes one `..`".into());
        }
        Ok(Self { steps: steps(&text)?.into(), text: text.into() })
    }

    pub fn find<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        follow(&self.steps, object)
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{{{}}}", self.text)
    }
}

/// The characters of `text` that are outside any brackets, with their places. An opening bracket counts as outside.
pub(crate) fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    text.char_indices().filter(move |&(_, character)| {
        let is_outside = depth == 0 && !is_escaped;
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            _ if quote.is_some() => quote = quote.filter(|opening| *opening != character),
            '"' | '\'' if depth > 0 => quote = Some(character),
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside
    })
}

fn steps(text: &str) -> Result<Vec<Step>, String> {
    let mut starts: Vec<usize> =
        outside_brackets(text).filter(|(_, it)| ".[".contains(*it)).map(|(at, _)| at).collect();
    starts.insert(0, 0);
    starts.push(text.len());
    starts.dedup();
    let mut steps = Vec::new();
    for part in starts.windows(2) {
        let (piece, rest) = (&text[part[0]..part[1]], &text[part[1]..]);
        match (piece.strip_prefix('.'), piece.strip_prefix('[').and_then(|it| it.strip_suffix(']'))) {
            (Some(""), _) if rest.starts_with('.') => steps.push(Step::Descendants),
            (Some(""), _) if rest.starts_with('[') => {}
            (Some("*"), _) => steps.push(Step::Children),
            (Some(name), _) if is_bare_name(name) => steps.push(Step::Field(name.replace('\\', ""))),
            (_, Some(inside)) => steps.push(bracket(inside.trim())?),
            _ => return Err(format!("{} is no step of a path", quoted(piece))),
        }
    }
    Ok(steps)
}

fn is_bare_name(name: &str) -> bool {
    let is_special = |character: char| character.is_whitespace() || ",]()$@=!<>|&\"'".contains(character);
    !name.is_empty() && !name.ends_with('\\') && !outside_brackets(name).any(|(_, it)| is_special(it))
}

fn bracket(inside: &str) -> Result<Step, String> {
    if let Some(test) = inside.strip_prefix("?(").and_then(|rest| rest.strip_suffix(')')) {
        return filter(test);
    }
    let wrong = || format!("{} is no index, slice, quoted key or filter", quoted(&format!("[{inside}]")));
    let number = |text: &str| (!text.trim().is_empty()).then(|| text.trim().parse::<i64>().map_err(|_| wrong()));
    if let Some(key) = unquoted(inside) {
        return Ok(Step::Field(key.replace('\\', "")));
    }
    if inside.contains(',') {
        return inside.split(',').map(|each| bracket(each.trim())).collect::<Result<_, _>>().map(Step::Union);
    }
    let bounds = inside.split(':').map(|each| number(each).transpose());
    let (start, end, stride) = match inside {
        "*" => return Ok(Step::Children),
        _ => match bounds.collect::<Result<Vec<_>, _>>()?[..] {
            [Some(index)] => return Ok(Step::Index(index)),
            [start, end] | [start, end, None] => (start, end, 1),
            [start, end, Some(stride @ 1..)] => (start, end, usize::try_from(stride).unwrap_or(usize::MAX)),
            _ => return Err(wrong()),
        },
    };
    Ok(Step::Slice { start: start.unwrap_or_default(), end, stride })
}

fn filter(test: &str) -> Result<Step, String> {
    let wrong = || format!("{} is no filter; write one comparison, such as `@.type==\"Ready\"`", quoted(test));
    let path = |text: &str| steps(text.trim().strip_prefix('@').filter(|it| !it.contains("?(")).ok_or_else(wrong)?);
    let Some((at, _)) = outside_brackets(test).find(|(_, character)| "=!<>".contains(*character)) else {
        return Ok(Step::Filter(path(test)?, None));
    };
    let (left, rest) = test.split_at(at);
    let operator = OPERATORS.iter().find_map(|(sign, orders)| Some((*orders, rest.strip_prefix(sign)?.trim())));
    let (orders, right) = operator.ok_or_else(wrong)?;
    let operand = match (unquoted(right), serde_json::from_str(right)) {
        (Some(text), _) => Operand::Literal(text.into()),
        (_, Ok(literal @ (Value::Number(_) | Value::Bool(_)))) => Operand::Literal(literal),
        _ => Operand::Path(path(right)?),
    };
    Ok(Step::Filter(path(left)?, Some((orders, operand))))
}

fn unquoted(text: &str) -> Option<&str> {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\''))
}

fn follow<'a>(steps: &[Step], start: &'a Value) -> Vec<&'a Value> {
    let next = |found: Vec<&'a Value>, step: &Step| {
        found.into_iter().flat_map(|value| step.take(value)).take(MAX_FOUND).collect()
    };
    steps.iter().fold(vec![start], next)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

impl Step {
    fn take<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let place = |index: i64| usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok();
        match self {
            Self::Field(name) => value.get(name).into_iter().collect(),
            Self::Index(index) => place(*index).and_then(|place| items.get(place)).into_iter().collect(),
            Self::Slice { start, end, stride } => {
                let end = end.map_or(items.len(), |end| place(end).unwrap_or_default());
                items.iter().take(end).skip(place(*start).unwrap_or_default()).step_by(*stride).collect()
            }
            Self::Children => children(value).collect(),
            Self::Descendants => {
                let (mut all, mut visited) = (vec![value], 0);
                while let Some(parent) = all.get(visited).copied().filter(|_| visited < MAX_FOUND) {
                    all.extend(children(parent).filter(|child| child.is_object() || child.is_array()));
                    visited += 1;
                }
                all
            }
            Self::Union(steps) => steps.iter().flat_map(|step| step.take(value)).take(MAX_FOUND).collect(),
            Self::Filter(path, test) => items.iter().filter(|item| passes(item, path, test.as_ref())).collect(),
        }
    }
}

fn passes(item: &Value, path: &[Step], test: Option<&(&[Ordering], Operand)>) -> bool {
    let Some(left) = follow(path, item).pop() else { return false };
    let Some((orders, operand)) = test else { return true };
    let right = match operand {
        Operand::Literal(literal) => Some(literal),
        Operand::Path(path) => follow(path, item).pop(),
    };
    let order = match (left, right) {
        (Value::String(left), Some(Value::String(right))) => Some(left.cmp(right)),
        (Value::Bool(left), Some(Value::Bool(right))) => Some(left.cmp(right)),
        (Value::Number(left), Some(Value::Number(right))) => left.as_f64().partial_cmp(&right.as_f64()),
        _ => None,
    };
    order.is_some_and(|order| orders.contains(&order))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_find_what_kubectl_finds() {
        let ports = json!([{"name": "a", "port": 1}, {"name": "b, c]", "port": 2, "tls": true}, {"port": 3, "to": 3}]);
        let object = json!({"metadata": {"labels": {"a.io/b-c": "x"}}, "spec": {"ports": ports}});
        for (path, expected) in [
            (r"{.metadata.labels.a\.io/b-c}", json!(["x"])),
            (r"metadata.labels['a\.io/b-c']", json!(["x"])),
            (r#"{$.metadata.labels["a.io/b-c"]}"#, json!(["x"])),
            ("{ .metadata.labels.* }", json!(["x"])),
            (".spec.ports[0].port", json!([1])),
            ("{.spec.ports[-1].port}", json!([3])),
            ("{.spec.ports[3].port}", json!([])),
            ("{.spec.ports[-9223372036854775808]}", json!([])),
            ("{.spec.ports[*].port}", json!([1, 2, 3])),
            ("{.spec.ports[1:].port}", json!([2, 3])),
            ("{.spec.ports[:-1].port}", json!([1, 2])),
            ("{.spec.ports[::2].port}", json!([1, 3])),
            ("{.spec.ports[2,0].port}", json!([3, 1])),
            ("{.spec.ports[0]['name','port']}", json!(["a", 1])),
            ("{..port}", json!([1, 2, 3])),
            (r#"{.spec.ports[?(@.name=="b, c]")].port}"#, json!([2])),
            ("{.spec.ports[?(@.name != 'a')].port}", json!([2])),
            ("{.spec.ports[?(@.port>=2)].port}", json!([2, 3])),
            ("{.spec.ports[?(@.tls==true)].port}", json!([2])),
            ("{.spec.ports[?(@.port==@.to)].port}", json!([3])),
            ("{.spec.ports[?(@.tls)].port}", json!([2])),
            ("{.spec.ports.port}", json!([])),
        ] {
            assert_eq!(json!(JsonPath::parse(path).unwrap().find(&object)), expected, "{path}");
        }
    }

    #[test]
    fn the_longest_path_prints_as_one_that_parses() {
        let longest = JsonPath::parse(&"a".repeat(MAX_BYTES)).unwrap();
        assert_eq!(JsonPath::parse(&longest.to_string()), Ok(longest));
        assert!(JsonPath::parse(&"a".repeat(MAX_BYTES + 1)).is_err());
    }

    #[test]
    fn a_bad_path_is_refused_with_its_bad_part() {
        for (path, expected) in [
            ("{}", "one path"),
            ("{.a}{.b}", "one path"),
            ("{.a.}", "`.` is no step"),
            ("{.a b}", "`.a b` is no step"),
            ("{.a[0}", "`[0` is no step"),
            ("{.a[b]}", "`[b]` is no index"),
            ("{.a[::0]}", "is no index"),
            ("{.a[?(@.b=1)]}", "write one comparison"),
            ("{.a[?(@.b==c)]}", "write one comparison"),
            ("{.a[?(@.b=='c' && @.d=='e')]}", "write one comparison"),
            ("{..a..b}", "one `..`"),
            (&".a".repeat(129), "longer than 256"),
        ] {
            let error = JsonPath::parse(path).unwrap_err();
            assert!(error.contains(expected), "{path}: {error}");
        }
    }
}
