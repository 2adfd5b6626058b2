//! From a text to its objects.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use depgate_core::kube::yaml::Flaw;
use depgate_core::spec::config::Config;

use super::document::{Document, Manifest, Place};
use super::files::{display_name, read_text};
use super::input::Input;
use super::{json, objects, yaml};

pub fn read_config(path: &Path) -> anyhow::Result<Config> {
    Config::parse(&read_text(path)?).with_context(|| display_name(path))
}

/// Whether the file holds an object or a `List`, even an empty one.
pub fn read_file(
    input: &Input,
    accept: &mut impl FnMut(Manifest),
    note: &mut impl FnMut(String),
) -> anyhow::Result<bool> {
    let file: Arc<str> = input.name().into();
    let place = |line| Place { file: file.clone(), line };
    let explain = |flaw: Flaw| anyhow!("{}: {}", place(flaw.line), flaw.message);
    let (mut has_objects, mut skipped_lines) = (false, Vec::new());
    for document in parse(&input.text()?).map_err(explain)? {
        if let Some(line) = document.ignored_line {
            note(format!(
                "{}: skipped up to the next `---`, as kubectl does: the document ends before it",
                place(line)
            ));
        }
        if objects::is_kubernetes(&document.value) {
            has_objects = true;
            let mut accept = |object, line| accept(Manifest { object, place: place(line) });
            objects::unpack(document, &mut accept).map_err(explain)?;
        } else if !document.value.is_null() {
            skipped_lines.push(document.line);
        }
    }
    if has_objects {
        for line in skipped_lines {
            note(format!("{}: skipped: this document is not a Kubernetes object", place(line)));
        }
    }
    Ok(has_objects)
}

/// As for kubectl, text that opens with a bracket is JSON unless only YAML can read it.
pub fn parse(text: &str) -> Result<Vec<Document>, Flaw> {
    // A Helm template can open with `{{`, and the YAML reader has the better words for that.
    if !text.trim_start().starts_with(['{', '[']) || text.trim_start().starts_with("{{") {
        return yaml::parse(text);
    }
    json::parse(text).or_else(|as_json| match yaml::parse(text) {
        // YAML stops after the first of several JSON values, and so would miss the broken one.
        Ok(documents) if documents.first().is_some_and(|first| first.ignored_line.is_some()) => Err(as_json),
        Err(as_yaml) if as_yaml.line <= as_json.line => Err(as_json),
        as_yaml => as_yaml,
    })
}

/// The YAML parser panics on a few odd tags. The reader makes an error of that, and only the error should be seen.
pub fn hide_parser_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
            report(panic);
        }
    }));
}
