//! `depgate cancel`. It makes the writes itself, whether depgate is up or down.

use std::process::ExitCode;
use std::time::Instant;

use depgate_core::decide::by_hand;
use depgate_core::parking::state::Parking;

use super::attempt::{Attempt, PAUSE, exit_with};
use super::direct;
use super::found::Found;
use super::target::{Opened, Target};
use crate::output;

const AFTERWARDS: &str =
    "a tool that waits for the update may now report success, and its next apply parks the update again";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  depgate cancel deployment/shop\n  depgate cancel helm/shop --dry-run")]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

#[tokio::main]
pub async fn run(Args { target }: Args) -> anyhow::Result<ExitCode> {
    let Opened { api, catalog, config, scope } = target.open(false, false).await?;
    let (waiting, mut problems) = scope.waiting(&api, &catalog, false).await?;
    let is_update = |found: &Found| Parking::of(&found.object).is_some_and(|it| it.labelled_update().is_some());
    let (updates, others): (Vec<_>, Vec<_>) = waiting.into_iter().partition(is_update);
    for Found { key, .. } in &others {
        output::note(format_args!(
            "{key} stays parked: only an update of a workload can be cancelled. Delete it, or apply its earlier version"
        ));
    }
    if updates.is_empty() {
        output::note("no update is parked");
        return Ok(if others.is_empty() { exit_with(&problems) } else { ExitCode::FAILURE });
    }
    let (cache, began) = (direct::start(&api, &config.parking, target.timeout, false).await?, Instant::now());
    for found @ Found { key, .. } in &updates {
        if target.dry_run {
            output::print(|out| writeln!(out, "{key} would be cancelled"))?;
            continue;
        }
        loop {
            match direct::end_wait(&cache, found, |view, record| by_hand::cancel(view, record))
                .await
                .unwrap_or_else(Attempt::from)
            {
                Attempt::Done => break output::print(|out| writeln!(out, "{key} cancelled"))?,
                Attempt::Again(_) if began.elapsed() < target.timeout => tokio::time::sleep(PAUSE).await,
                Attempt::Again(why) | Attempt::Failed(why) => {
                    break problems.push(format!("{key} is still parked: {why}"));
                }
            }
        }
    }
    (!target.dry_run).then(|| output::note(AFTERWARDS));
    Ok(exit_with(&problems))
}
