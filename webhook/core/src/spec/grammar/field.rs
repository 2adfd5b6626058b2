//! `for=jsonpath=PATH=VALUE`. Both parts may hold what separates words and entries elsewhere.

use std::ops::Range;

use super::entry::Goal;
use crate::kube::json_path::{JsonPath, outside_brackets};
use crate::text::plain;

const QUOTES: [char; 2] = ['"', '\''];
const EXAMPLE: &str = "write it as in `for=jsonpath={.status.phase}=Running`";

/// Whether `text` ends with the `for=jsonpath=` that a path follows.
pub fn announces_a_path(text: &str) -> bool {
    let before = ["=", "jsonpath", "=", "for"].into_iter().try_fold(text, |text, word| {
        let (before, last) = text.trim_end().split_at_checked(text.trim_end().len().checked_sub(word.len())?)?;
        last.eq_ignore_ascii_case(word).then_some(before)
    });
    before.is_some_and(|before| before.ends_with(char::is_whitespace))
}

/// Where the first path in `text` stands, with its value.
pub fn find(text: &str) -> Option<Range<usize>> {
    let start = text.match_indices('=').map(|(at, _)| at + 1).find(|end| announces_a_path(&text[..*end]))?;
    Some(start..start + length(&text[start..]))
}

/// The length of the path and value that `text` starts with.
pub fn length(text: &str) -> usize {
    text.len() - cut(text).2.len()
}

/// The path, the value if there is one, and what follows them.
fn cut(text: &str) -> (&str, Option<&str>, &str) {
    const BLANKS: [char; 2] = [' ', '\t'];
    let ends_word = |character: char| character.is_whitespace() || ",]#|".contains(character);
    let text = text.trim_start_matches(BLANKS);
    let line = text.split(['\n', '\r']).next().unwrap_or_default();
    let end = outside_brackets(line).find(|(_, it)| *it == '=' || ends_word(*it)).map_or(line.len(), |(at, _)| at);
    let Some(rest) = line[end..].trim_start_matches(BLANKS).strip_prefix('=') else {
        return (&text[..end], None, &text[end..]);
    };
    let rest = rest.trim_start_matches(BLANKS);
    let quote = rest.chars().next().filter(|first| QUOTES.contains(first));
    let closed = quote.and_then(|quote| Some(rest[1..].find(quote)? + 2));
    let length = closed.or_else(|| rest.find(ends_word)).unwrap_or(rest.len());
    (&text[..end], Some(&rest[..length]), &text[line.len() - rest.len() + length..])
}

/// Reads a path and its value. Quotes around either, or around both, are those of a pasted shell command.
pub fn parse(text: &str) -> Result<Goal, String> {
    let (path, value, _) = cut(text);
    let path = JsonPath::parse(path.trim_matches(QUOTES)).map_err(|problem| format!("{problem}; {EXAMPLE}"))?;
    if value.is_some_and(|it| it.starts_with(QUOTES) && (it.len() == 1 || !it.ends_with(&it[..1]))) {
        return Err("the value has no closing quote; add it".into());
    }
    match value.map(|value| value.trim_matches(|it: char| QUOTES.contains(&it) || it.is_whitespace())) {
        Some("") => Err(format!("the value is empty; leave `=` out to wait for any value, or {EXAMPLE}")),
        Some(value) if QUOTES.iter().all(|quote| value.contains(*quote)) || plain(value, 256) != value => {
            Err("a value is up to 256 printable characters, with one kind of quote in it".into())
        }
        value => Ok(Goal::JsonPath { path, value: value.map(Into::into) }),
    }
}
