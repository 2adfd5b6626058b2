//! The `depends-on` annotation: its one parser, and what it gives.

mod entry;
mod field;
mod reference;
mod split;
mod target;
#[cfg(test)]
mod tests;

pub use self::entry::{Entry, Goal, Reference, Share, Target, references};
pub use self::reference::parse_duration;
use crate::BadInput;

pub const MAX_ENTRIES: usize = 256;

pub const MAX_BYTES: usize = 16 * 1024;

pub fn parse(annotation: &str) -> Result<Vec<Entry>, BadInput> {
    if annotation.len() > MAX_BYTES {
        let size = annotation.len();
        return Err(BadInput(format!(
            "depends-on has {size} bytes, and the limit is 16 KiB; name many objects with one label selector"
        )));
    }
    let entries: Vec<Entry> =
        split::entries(annotation)?.iter().map(|text| parse_entry(text)).collect::<Result<_, _>>()?;
    let extra = references(&entries).nth(MAX_ENTRIES);
    match extra {
        Some(extra) => Err(BadInput::in_entry(
            &extra.to_string(),
            format!("it is past the limit of {MAX_ENTRIES} entries; name many objects with one label selector"),
        )),
        None => Ok(entries),
    }
}

fn parse_entry(text: &str) -> Result<Entry, BadInput> {
    let alternatives = if text.contains('|') {
        alternatives(text).into_iter().map(reference::parse).collect()
    } else {
        reference::parse(text).map(|sole| vec![sole])
    };
    Ok(Entry { alternatives: alternatives.map_err(|problem| BadInput::in_entry(text, problem))? })
}

/// Splits at each `||` that is not in a path or its value.
fn alternatives(mut text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    while let Some(first) = text.find("||") {
        let skipped = field::find(&text[..first]).map_or(0, |path| path.start + field::length(&text[path.start..]));
        let Some(end) = text[skipped..].find("||").map(|at| skipped + at) else { break };
        all.push(&text[..end]);
        text = &text[end + 2..];
    }
    all.push(text);
    all
}
