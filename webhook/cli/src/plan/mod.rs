//! `depgate plan`.
//!
//! [`demands`] reads the entries, [`needs`] makes them a [`graph`] that falls into groups, and [`advice`] warns.

mod advice;
mod demands;
mod graph;
mod input;
mod needs;
mod print;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use depgate_core::config::Config;
use depgate_core::cycle::Cycle;
use depgate_core::labels::Selector;
use depgate_core::text::plain;

use self::input::{Input, Matches};
use self::print::Format;
use crate::manifests::{self, FileArgs};
use crate::offline::Offline;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  depgate plan -f manifests/                         the groups that can go in parallel
  helm template ./shop | depgate plan -n shop -f -   check a chart in CI
  depgate plan -f manifests/ -l tier=backend         a subset, and what it needs from outside
  depgate plan -f manifests/ -o yaml | kubectl apply -f -
  depgate plan -f manifests/ -o yaml --reverse | kubectl delete -f -

Exit codes: 0 there is an order, perhaps with warnings; 1 a cycle; 2 bad usage or input.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// The form of the output
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    /// The order for deletion: dependents first
    #[arg(long)]
    reverse: bool,
    /// Only objects with these labels; what they need of the rest is listed as external
    #[arg(long, short = 'l', value_parser = Selector::parse)]
    selector: Option<Selector>,
    /// Where objects that name no namespace will go
    #[arg(long, short, default_value = "default")]
    namespace: String,
    /// The configuration file, for its parking rows and readKptAnnotation
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// Prints nothing on standard output unless every object has its place.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let config = args.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
    let mut manifests = Vec::new();
    args.files.read(|manifest| manifests.push(manifest), output::note)?;
    let world = Offline::new(&manifests, &args.namespace, config)?;
    let input = Input::new(&manifests, &world, args.selector.as_ref());
    if args.selector.is_some() && input.chosen().next().is_none() {
        output::note("no object has these labels; check -l");
    }

    let demands = match demands::read(&input) {
        Ok(demands) => demands,
        Err(errors) => {
            errors.iter().for_each(output::note);
            return Ok(ExitCode::from(2));
        }
    };
    let matches = Matches::new(&input, &demands);
    let mut groups = match needs::graph(&input, &matches, &demands).groups() {
        Ok(groups) => groups,
        Err(cycles) => {
            cycles.iter().for_each(|cycle| output::note(describe(&input, cycle)));
            return Ok(ExitCode::from(1));
        }
    };
    // Sorted manifests are applied as printed, whatever the order of the input.
    let sequence = if args.output == Format::Yaml { groups.concat() } else { input.in_input_order() };
    advice::warnings(&input, &matches, &demands, &sequence).iter().for_each(output::note);
    if args.reverse {
        groups.reverse();
    }
    print::plan(args.output, &input, &groups, &matches.external(&input, &demands))?;
    Ok(ExitCode::SUCCESS)
}

fn read_config(path: &Path) -> anyhow::Result<Config> {
    Config::parse(&manifests::read_text(path)?).with_context(|| manifests::display_name(path))
}

fn describe(input: &Input<'_>, cycle: &[usize]) -> String {
    let keys = cycle.iter().map(|object| input.key(*object).clone()).collect();
    let path = plain(&Cycle(keys).path(input.key(cycle[0]), &|_| true), 16_000);
    let fix = "remove one of these entries, or give it an alternative with `||`";
    format!("{}: error: cycle: {path}; {fix}", input.manifest(cycle[0]).place)
}
