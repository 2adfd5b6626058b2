//! `depgate-chaos`: the seeded run under faults.

use std::process::ExitCode;

use clap::Parser;
use depgate_chaos::check::Rule;
use depgate_chaos::{Policy, Report, Settings, run, table};

const VIOLATIONS_SHOWN: usize = 20;

/// Applies random graphs under faults and checks the history. Exits with 1 on a violation, and with 2 if the run broke.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    settings: Settings,
    /// How the pod webhook fails
    #[arg(long, default_value = "both")]
    policy: Policies,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Policies {
    Closed,
    Open,
    Both,
}

fn main() -> ExitCode {
    let Args { settings, policy } = Args::parse();
    let policies = match policy {
        Policies::Closed => &[Policy::Closed][..],
        Policies::Open => &[Policy::Open],
        Policies::Both => &[Policy::Closed, Policy::Open],
    };
    let (mut reports, mut code) = (Vec::new(), 0);
    for policy in policies {
        match run(&settings, *policy) {
            Ok(report) => {
                print_violations(&report);
                code = code.max(u8::from(!report.violations.is_empty()));
                reports.push(report);
            }
            Err(error) => {
                eprintln!("depgate-chaos: {error:#}");
                code = 2;
            }
        }
    }
    if !reports.is_empty() {
        print!("{}", table(&reports));
    }
    ExitCode::from(code)
}

fn print_violations(report: &Report) {
    for rule in Rule::ALL {
        let violations = report.violations.iter().filter(|violation| violation.rule == rule);
        violations.take(VIOLATIONS_SHOWN).for_each(|violation| eprintln!("{violation}"));
    }
}
