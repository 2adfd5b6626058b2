//! Measures depgate beside baselines on a real local control plane, and prints Markdown tables.
//!
//! `docs/performance.md` describes the method.

mod audit;
mod benchmarks;
mod client;
mod objects;
mod parked;
mod process;
mod report;
mod reviews;
mod servers;
mod site;
mod stats;
mod wait;
mod webhooks;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use crate::benchmarks::Benchmark;

/// Measure depgate beside baselines. A missed target is reported; only a benchmark that cannot run is an error.
#[derive(Parser)]
struct Settings {
    /// The depgate executable
    #[arg(long, value_name = "PATH")]
    depgate: PathBuf,
    /// The empty handler's executable [default: empty-handler, beside this program]
    #[arg(long, value_name = "PATH")]
    empty_handler: Option<PathBuf>,
    /// The folder that `make controllers` fills, for flux-chain
    #[arg(long, value_name = "PATH", default_value = "target/debug/controllers")]
    controllers: PathBuf,
    /// Small sizes and few rounds, to see that everything runs
    #[arg(long)]
    quick: bool,
    /// The largest number of watched objects in `scale` [default: 100000, or 2000 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1000..))]
    objects: Option<u32>,
    /// How long `backoff` leaves its workloads parked [default: 60, or 10 s with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    wait_minutes: Option<u32>,
    /// What to run [default: all but backoff]
    #[arg(value_enum, value_name = "NAME")]
    benchmarks: Vec<Benchmark>,
}

impl Settings {
    /// `full`, or `quick` with `--quick`.
    fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    if cfg!(debug_assertions) {
        println!("This is a debug build of the driver, which slows the baselines down.\n");
    }
    let chosen = if settings.benchmarks.is_empty() { Benchmark::usual() } else { settings.benchmarks.clone() };
    let mut code = ExitCode::SUCCESS;
    for benchmark in chosen {
        let started = Instant::now();
        match benchmark.run(&settings) {
            Ok(table) => println!("### {benchmark}{}\n\n{table}", settings.size("", " (quick)")),
            Err(error) => {
                eprintln!("{benchmark} failed: {error:#}");
                code = ExitCode::FAILURE;
            }
        }
        eprintln!("{benchmark} took {:.0?}", started.elapsed());
    }
    code
}
