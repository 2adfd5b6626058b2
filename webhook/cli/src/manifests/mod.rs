//! Reads Kubernetes objects from files, folders and standard input.
//!
//! No error or note quotes the input, which may hold a Secret's value.

mod files;
mod json;
mod objects;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use depgate_core::kube::yaml::Flaw;
use depgate_core::spec::config::Config;
use serde_json::Value;

pub use self::files::{display_name, read_text};
pub use self::source::{NewValues, Source};

/// The `-f` flag.
#[derive(clap::Args)]
pub struct FileArgs {
    /// A YAML or JSON file, a folder of them, or - for standard input; repeatable
    #[arg(long = "filename", short = 'f', value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

/// One object, with an `apiVersion`, a `kind`, and a `name` or `generateName`.
#[derive(Debug)]
pub struct Manifest {
    /// Its content.
    pub object: Value,
    /// Where it starts.
    pub place: Place,
}

/// A line of an input. It prints as `file:line`.
#[derive(Clone, Debug)]
pub struct Place {
    /// The file's name, safe to print.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

/// One top-level value of a file.
struct Document {
    value: Value,
    line: usize,
    /// Where each element starts, if the value is an array or has an `items` array.
    item_lines: Vec<usize>,
    /// Where text that kubectl drops follows the value.
    ignored_line: Option<usize>,
}

impl From<Vec<PathBuf>> for FileArgs {
    fn from(paths: Vec<PathBuf>) -> Self {
        Self { paths }
    }
}

/// Reads a `--config` file.
pub fn read_config(path: &Path) -> anyhow::Result<Config> {
    Config::parse(&read_text(path)?).with_context(|| display_name(path))
}

impl FileArgs {
    /// Hands each object to `accept` in input order, and tells `note` what is skipped.
    pub fn read(&self, mut accept: impl FnMut(Manifest), mut note: impl FnMut(String)) -> anyhow::Result<()> {
        if self.paths.iter().filter(|path| files::is_standard_input(path)).count() > 1 {
            bail!("standard input can be read only once; give `-f -` once");
        }
        for path in &self.paths {
            let mut has_objects = false;
            let is_folder = !files::is_standard_input(path) && path.is_dir();
            for file in if is_folder { files::in_folder(path)? } else { vec![path.clone()] } {
                if read_file(&file, &mut accept, &mut note)? {
                    has_objects = true;
                } else if is_folder {
                    note(format!("{}: skipped: it holds no Kubernetes object", display_name(&file)));
                }
            }
            if !has_objects {
                bail!(
                    "{}: holds no Kubernetes object; give YAML or JSON with apiVersion, kind and metadata.name, as \
                     `kubectl get -o yaml`, `helm template` and `kustomize build` write it",
                    display_name(path)
                );
            }
        }
        Ok(())
    }
}

/// Whether the file holds an object or a `List`, even an empty one.
fn read_file(path: &Path, accept: &mut impl FnMut(Manifest), note: &mut impl FnMut(String)) -> anyhow::Result<bool> {
    let file: Arc<str> = display_name(path).into();
    let place = |line| Place { file: file.clone(), line };
    let explain = |flaw: Flaw| anyhow!("{}: {}", place(flaw.line), flaw.message);
    let (mut has_objects, mut skipped_lines) = (false, Vec::new());
    for document in parse(&read_text(path)?).map_err(explain)? {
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
fn parse(text: &str) -> Result<Vec<Document>, Flaw> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::parse(text);
    }
    json::parse(text).or_else(|as_json| match yaml::parse(text) {
        // YAML stops after the first of several JSON values, and so would miss the broken one.
        Ok(documents) if documents.first().is_some_and(|first| first.ignored_line.is_some()) => Err(as_json),
        Err(as_yaml) if as_yaml.line <= as_json.line => Err(as_json),
        as_yaml => as_yaml,
    })
}
