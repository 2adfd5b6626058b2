//! What is read, and where it stands.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

/// One object, with an `apiVersion`, a `kind`, and a `name` or `generateName`.
#[derive(Debug)]
pub struct Manifest {
    pub object: Value,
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

pub struct Document {
    pub value: Value,
    pub line: usize,
    /// Where each element starts, if the value is an array or has an `items` array.
    pub item_lines: Vec<usize>,
    /// Where text that kubectl drops follows the value.
    pub ignored_line: Option<usize>,
}
