//! Cuts the annotation into the text of its entries, whichever way the list is written.

use super::field;
use crate::BadInput;

/// The text of each entry, without comments, quotes and list punctuation.
pub fn entries(annotation: &str) -> Result<Vec<String>, BadInput> {
    let mut entries: Vec<String> = Vec::new();
    for piece in pieces(annotation, true)? {
        match entries.last_mut() {
            // A long `||` may go on over several lines.
            Some(last) if last.ends_with("||") || piece.starts_with("||") => *last = format!("{last} {piece}"),
            _ => entries.push(piece),
        }
    }
    Ok(entries)
}

fn pieces(text: &str, may_be_list: bool) -> Result<Vec<String>, BadInput> {
    let mut pieces = Vec::new();
    let mut in_list = false;
    let mut rest = text;
    loop {
        rest = rest
            .trim_start_matches(|character: char| character.is_whitespace() || matches!(character, ',' | '\u{feff}'));
        let Some(first) = rest.chars().next() else { break };
        let after_first = &rest[first.len_utf8()..];
        rest = match first {
            '#' => skip_line(rest),
            '-' if after_first.is_empty() || after_first.starts_with(char::is_whitespace) => after_first,
            '[' | ']' if may_be_list && in_list == (first == ']') => {
                in_list = !in_list;
                after_first
            }
            '"' | '\'' if may_be_list => {
                let (inside, after) = unquote(rest, first)?;
                pieces.extend(self::pieces(&inside, false)?);
                after
            }
            _ => {
                let (piece, after) = bare(rest, in_list)?;
                pieces.push(piece);
                after
            }
        };
    }
    if in_list {
        return Err(BadInput("depends-on: the list has no closing `]`; add it".into()));
    }
    Ok(pieces)
}

fn skip_line(text: &str) -> &str {
    text.trim_start_matches(|character| !is_line_end(character))
}

fn is_line_end(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

/// The content of the string that `text` starts with, and what follows it.
fn unquote(text: &str, quote: char) -> Result<(String, &str), BadInput> {
    let line = &text[..text.len() - skip_line(text).len()];
    let unquoted = if quote == '"' {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        strings.next().and_then(Result::ok).map(|inside| (inside, &text[strings.byte_offset()..]))
    } else {
        text[1..].split_once('\'').map(|(inside, after)| (inside.to_owned(), after))
    };
    let (inside, after) = unquoted
        .ok_or_else(|| BadInput::in_entry(line, "the quoted string is not closed; close it or drop the quotes"))?;
    match after.trim_start_matches([' ', '\t']).chars().next() {
        None | Some(',' | '#' | ']' | '\n' | '\r') => Ok((inside, after)),
        Some(_) => Err(BadInput::in_entry(line, "text follows the closing quote; move it inside, or add a comma")),
    }
}

/// The unquoted entry that `text` starts with, and what follows it.
fn bare(text: &str, in_list: bool) -> Result<(String, &str), BadInput> {
    let mut piece = String::new();
    let (mut in_braces, mut in_url, mut in_address) = (false, false, false);
    let mut rest = text;
    loop {
        let ordinary =
            rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/'));
        let (ordinary, special) = rest.split_at(ordinary.count());
        piece.push_str(ordinary);
        rest = special;
        let Some(character) = rest.chars().next() else { break };
        let after = &rest[character.len_utf8()..];
        match character {
            _ if is_line_end(character) && !in_braces => break,
            _ if character.is_whitespace() => in_url = false,
            ',' if in_url && !after.is_empty() && !after.starts_with(char::is_whitespace) => {}
            ',' if !in_braces => break,
            '#' if !in_url => {
                rest = skip_line(rest);
                continue;
            }
            '{' | '}' if !in_url => in_braces = character == '{',
            ':' if after.starts_with("//") => in_url = true,
            '|' if after.starts_with('|') => in_url = false,
            '[' if in_url => in_address = true,
            ']' if in_address => in_address = false,
            ']' if in_list => break,
            _ => {}
        }
        piece.push(character);
        rest = after;
        if character == '=' && !in_braces && !in_url && field::announces_a_path(&piece) {
            let (path, after) = rest.split_at(field::length(rest));
            piece.push_str(path);
            rest = after;
        }
    }
    if in_braces {
        return Err(BadInput::in_entry(&piece, "the selector has no closing `}`; add it"));
    }
    piece.truncate(piece.trim_end().len());
    Ok((piece, rest))
}
