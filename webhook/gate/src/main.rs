//! `depgate-gate`: the gate alone. Each gated pod runs one, so the image has it as a small program of its own.

use std::process::ExitCode;

use clap::Parser;
use depgate_gate::command;

#[derive(Parser)]
#[command(name = "depgate-gate", bin_name = "depgate gate")]
struct Cli {
    #[command(flatten)]
    args: command::Args,
}

fn main() -> ExitCode {
    command::run(Cli::parse().args)
}
