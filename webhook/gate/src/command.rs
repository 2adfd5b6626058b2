//! The command line of `depgate gate` and of `depgate-gate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use depgate_core::spec::grammar::{self, Entry};

use crate::gate::{self, Options};
use crate::state::{self, Check};

/// Run the sidecar that holds a pod back; depgate injects it
#[derive(clap::Args)]
pub struct Args {
    /// The downward-API folder with the files `signal`, `bypass` and `bypass-until`
    #[arg(long, value_name = "DIR", required_unless_present = "check")]
    signals: Option<PathBuf>,
    /// Where the gate keeps its verdict
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Go on judging after the gate has passed, for `--check=ready`
    #[arg(long)]
    follow: bool,
    /// Ask a running gate: exit with 0 if it passes, else print what it waits for and exit with 1
    #[arg(long, value_enum, conflicts_with_all = ["signals", "follow", "entries"])]
    check: Option<Check>,
    /// An entry that has a probe, such as `tcp://db:5432`, or `on=node`
    #[arg(value_name = "ENTRY", value_parser = parse_entry)]
    entries: Vec<Entry>,
}

fn parse_entry(text: &str) -> Result<Entry, String> {
    match grammar::parse(text).map_err(|problem| problem.to_string())?.as_slice() {
        [entry] if entry.needs_gate() => Ok(entry.clone()),
        _ => Err("write one entry with a tcp, http, https or dns probe, or with on=node, in each argument".to_owned()),
    }
}

/// Runs the gate or a check. An error is printed, and gives exit code 2.
pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|error| {
        note(&format!("{error:#}"));
        ExitCode::from(2)
    })
}

fn note(line: &str) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "depgate: {line}");
}

fn try_run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { signals, state, follow, check, entries } = args;
    let Some(check) = check else {
        return run_gate(&Options { signals: signals.unwrap_or_default(), state, follow, entries });
    };
    let Some(unmet) = state::check(&state, check)? else { return Ok(ExitCode::SUCCESS) };
    // The exit code says it too, if nobody reads this.
    let _ = writeln!(io::stdout(), "waiting for {unmet}");
    Ok(ExitCode::FAILURE)
}

fn run_gate(options: &Options) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        // As process 1, the gate would ignore a signal that it has no handler for.
        let stop = crate::stop::requested()?;
        tokio::select! {
            Err(error) = gate::run(options, note) => Err(error.into()),
            () = stop => Ok(ExitCode::SUCCESS),
        }
    });
    // A name lookup cannot be cancelled, and must not delay the exit.
    runtime.shutdown_background();
    outcome
}
