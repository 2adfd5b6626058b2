//! Writing to standard output and standard error, either of which may be a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use anyhow::Context;
use depgate_core::graph::Status;

/// Runs `write` on standard output. A reader that stops early, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn note(message: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr().lock(), "depgate: {message}");
}

/// Aligns every column but the last. The cells are already plain text.
pub fn table<const COLUMNS: usize>(out: &mut dyn Write, rows: &[[String; COLUMNS]]) -> io::Result<()> {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; COLUMNS] = std::array::from_fn(widest);
    for row in rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// A state's word, in its colour on a terminal unless `NO_COLOR` is set.
pub fn coloured(state: Status) -> String {
    if !io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return state.word().to_owned();
    }
    let colour = match state {
        Status::Ready => 32,
        Status::Parked => 34,
        Status::Waiting => 33,
        Status::Failed => 31,
        Status::Absent | Status::Unknown => 35,
    };
    format!("\x1b[{colour}m{}\x1b[0m", state.word())
}
