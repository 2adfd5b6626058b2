//! `depgate doctor`.

mod rights;
mod server;

use std::process::ExitCode;

use depgate_core::text::plain;
use serde::Serialize;

use crate::live::LiveArgs;
use crate::{installation, output};

#[derive(clap::Args)]
#[command(after_help = "-n is depgate's own namespace [default: that of its Service, or depgate-system].\n\n\
                        Exit codes: 0 no problem; 1 a problem; 2 bad usage, or no cluster.")]
pub struct Args {
    /// The form of the output
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Each finding, and under it the fix
    Text,
    /// An array of {check, state, detail, fix}
    Json,
}

#[derive(Clone, Copy, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    Problem,
    /// This user may not check it.
    Unknown,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    state: State,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fix: String,
}

/// The name of one check.
#[derive(Clone, Copy)]
struct Check(&'static str);

impl Check {
    fn ok(self, detail: impl ToString) -> Finding {
        Finding { state: State::Ok, ..self.problem(detail, "") }
    }

    fn problem(self, detail: impl ToString, fix: impl ToString) -> Finding {
        let (detail, fix) = (plain(&detail.to_string(), 1000), plain(&fix.to_string(), 1000));
        Finding { check: self.0, state: State::Problem, detail, fix }
    }

    fn unknown(self, detail: impl ToString) -> Finding {
        Finding { state: State::Unknown, ..self.problem(detail, "run this as an administrator of the cluster") }
    }
}

#[tokio::main]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let live = args.live.connect().await?;
    let namespace = match &args.live.namespace {
        Some(namespace) => namespace.clone(),
        None => installation::namespace(live.cache.api()).await,
    };
    let findings = match server::webhooks(&live.cache).await {
        Err(finding) => vec![finding],
        Ok(webhooks) => {
            let mut findings = server::check(&live.cache, &namespace, &webhooks).await;
            findings.extend(rights::check(&live.cache, &webhooks).await);
            findings
        }
    };
    output::print(|out| match args.output {
        Format::Json => writeln!(out, "{:#}", serde_json::json!(findings)),
        Format::Text => findings.iter().try_for_each(|Finding { check, state, detail, fix }| {
            let state = match state {
                State::Ok => "ok",
                State::Problem => "PROBLEM",
                State::Unknown => "unknown",
            };
            writeln!(out, "{state:8} {check:14} {detail}")?;
            if fix.is_empty() { Ok(()) } else { writeln!(out, "{:23} Fix: {fix}", "") }
        }),
    })?;
    Ok(if findings.iter().any(|finding| finding.state == State::Problem) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
