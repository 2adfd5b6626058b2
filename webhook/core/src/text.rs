//! Keeps users' and other controllers' text harmless inside messages.

use std::fmt::Write;

use smol_str::SmolStr;

/// `text` on one line of at most `limit` characters, with control characters spelled out.
pub fn plain(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len().min(limit));
    for (position, character) in text.chars().enumerate() {
        if position == limit {
            line.push('…');
            break;
        }
        match character {
            '\n' | '\r' | '\t' => line.push(' '),
            _ if character.is_control() || reorders_text(character) => line.extend(character.escape_unicode()),
            _ => line.push(character),
        }
    }
    line
}

fn reorders_text(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without ASCII capitals. A short name that has none costs no allocation.
pub fn lower_case(text: &str) -> SmolStr {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) { text.to_ascii_lowercase().into() } else { text.into() }
}

/// A short piece of a user's text, in backquotes.
pub fn quoted(text: &str) -> String {
    format!("`{}`", plain(text, 120))
}

/// A refusal that no client takes for an immutable field.
///
/// With their force options, Flux and others search an error for these phrases and then delete the live object.
pub fn defused(message: &str) -> String {
    let mut message = plain(message, 8192);
    for phrase in ["is immutable", "immutable field"] {
        while let Some(start) = message.to_ascii_lowercase().find(phrase) {
            let range = start..start + phrase.len();
            let hyphenated = message[range.clone()].replace(' ', "-");
            message.replace_range(range, &hyphenated);
        }
    }
    message
}

/// Joins `lines` while they fit in `limit` bytes, then counts the rest. The first line always stands.
pub fn joined(lines: &[String], separator: &str, limit: usize) -> String {
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if index > 0 {
            text.push_str(separator);
            if text.len() + line.len() > limit {
                let _ = write!(text, "and {} more", lines.len() - index);
                break;
            }
        }
        text.push_str(line);
    }
    text
}

/// The words of a list, in lower case, however it is punctuated: commas, lines, `- `, brackets, quotes, `#` comments.
pub fn list_words(list: &str) -> impl Iterator<Item = String> {
    let is_separator = |character: char| character.is_whitespace() || ",[]\"'".contains(character);
    let lines = list.lines().filter_map(|line| line.split('#').next());
    lines
        .flat_map(move |line| line.split(is_separator))
        .filter(|word| !["", "-"].contains(word))
        .map(str::to_ascii_lowercase)
}

/// How many slips of the finger turn `typed` into `meant`, if few enough to call it a typo.
pub fn typo_distance(typed: &str, meant: &str) -> Option<usize> {
    let allowed = match meant.len() {
        0..=1 => 0,
        2..=7 => 1,
        _ => 2,
    };
    if typed.len().abs_diff(meant.len()) > allowed {
        return None;
    }
    Some(strsim::osa_distance(typed, meant)).filter(|distance| *distance <= allowed)
}

/// `did you mean …? ` for the candidate that `typed` is a typo of, or nothing.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_ascii_lowercase();
    let near = candidates.into_iter().filter_map(|meant| Some((typo_distance(&typed, meant)?, meant)));
    near.min().map(|(_, meant)| format!("did you mean `{meant}`? ")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(plain("a\nb\u{1b}[31m\u{202e}", 50), "a b\\u{1b}[31m\\u{202e}");
        assert_eq!(plain("ééééé", 3), "ééé…");
    }

    #[test]
    fn phrases_that_trigger_a_forced_delete_cannot_come_through() {
        assert_eq!(defused("é field IS\tImmutable field"), "é field IS-Immutable-field");
        assert_eq!(defused("ConfigMap/a/immutable-config"), "ConfigMap/a/immutable-config");
    }

    #[test]
    fn lines_past_the_limit_are_counted() {
        let lines = ["aaaa", "bbbb", "cccc"].map(String::from);
        assert_eq!(joined(&lines, "; ", 10), "aaaa; bbbb; and 1 more");
        assert_eq!(joined(&lines, "; ", 100), "aaaa; bbbb; cccc");
    }
}
