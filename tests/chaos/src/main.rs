//! `depgate-chaos`: the seeded run under faults.

use std::process::ExitCode;

use clap::Parser;
use depgate_chaos::check::Rule;
use depgate_chaos::{Settings, run, table};

const VIOLATIONS_SHOWN: usize = 20;

/// Applies random graphs under faults and checks the history. Exits with 1 on a violation, and with 2 if the run broke.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    settings: Settings,
}

fn main() -> ExitCode {
    match run(&Args::parse().settings) {
        Ok(report) => {
            for rule in Rule::ALL {
                let violations = report.violations.iter().filter(|violation| violation.rule == rule);
                violations.take(VIOLATIONS_SHOWN).for_each(|violation| eprintln!("{violation}"));
            }
            print!("{}", table(&report));
            ExitCode::from(u8::from(!report.violations.is_empty()))
        }
        Err(error) => {
            eprintln!("depgate-chaos: {error:#}");
            ExitCode::from(2)
        }
    }
}
