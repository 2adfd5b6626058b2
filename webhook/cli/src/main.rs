//! The one binary, `depgate`.

mod cluster;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Order any Kubernetes objects with a depends-on annotation.
#[derive(Parser)]
#[command(name = "depgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook and the controller
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("depgate: {error:#}");
        ExitCode::from(2)
    })
}
