//! The one binary, `depgate`.

mod annotate;
mod cluster;
mod gate;
mod manifests;
mod offline;
mod output;
mod plan;
mod release;
mod serve;
mod snapshot;
mod status;
mod webhooks;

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
    Serve(Box<serve::Args>),
    /// Run the sidecar that holds a pod back; depgate injects it
    Gate(gate::Args),
    /// Show the readiness of saved objects, offline
    Status(status::Args),
    /// Show the order of manifests and check their entries, offline
    Plan(plan::Args),
    /// Add entries to the manifests on standard input, and print them
    Annotate(annotate::Args),
    /// Release parked objects by hand
    Release(release::Args),
    /// Print the webhook definitions for the chart
    #[command(hide = true)]
    Webhooks,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(*args),
        Command::Gate(args) => gate::run(args),
        Command::Status(args) => status::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Annotate(args) => annotate::run(&args),
        Command::Release(args) => release::run(args),
        Command::Webhooks => webhooks::run(),
    };
    outcome.unwrap_or_else(|error| {
        output::note(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
