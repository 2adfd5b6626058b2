//! JSON values, one after another.

use std::collections::HashMap;

use depgate_core::kube::yaml::Flaw;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::document::Document;

pub fn parse(text: &str) -> Result<Vec<Document>, Flaw> {
    let mut lines = LineCounter { text, offset: 0, line: 1 };
    let mut documents = Vec::new();
    for raw in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let raw = raw.map_err(|error| flaw(&error, 1))?.get();
        let line = lines.line_of(raw);
        let value: Value = serde_json::from_str(raw).map_err(|error| flaw(&error, line))?;
        let items = raw_items(raw, &value).map_err(|error| flaw(&error, line))?;
        let item_lines = items.iter().map(|item| lines.line_of(item.get())).collect();
        documents.push(Document { value, line, item_lines, ignored_line: None });
    }
    Ok(documents)
}

/// The text of each element of an array or of a list's `items`.
fn raw_items<'a>(raw: &'a str, value: &Value) -> serde_json::Result<Vec<&'a RawValue>> {
    if value.is_array() {
        serde_json::from_str(raw)
    } else if value["items"].is_array() {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(raw)?;
        fields.get("items").map_or(Ok(Vec::new()), |items| serde_json::from_str(items.get()))
    } else {
        Ok(Vec::new())
    }
}

/// Any JSON fits a `Value`, so these are syntax errors, whose messages are fixed words.
fn flaw(error: &serde_json::Error, first_line: usize) -> Flaw {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let fix = if error.is_eof() { "the input is cut short, so save it again" } else { "correct the syntax there" };
    Flaw {
        line: first_line + error.line().saturating_sub(1),
        message: format!("invalid JSON at column {}: {cause}; {fix}", error.column()),
    }
}

/// Finds the lines of slices of `text`, asked in order, in one pass.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}
