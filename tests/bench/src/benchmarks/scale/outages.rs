//! How soon releases go on when the watch on a large kind is cut, and when the API server restarts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::stage::Stage;
use super::widgets::namespace_of;
use crate::client::METADATA;
use crate::objects;
use crate::parked::make_ready;
use crate::report::{Row, Target, Unit};
use crate::site::Site;
use crate::wait::until;

/// Each is a Widget, and a pod that is parked on it.
const WAITS: [&str; 4] = ["cut", "restart", "starting", "while-listing"];
/// The last in a list.
const NAMESPACE: usize = 49;

/// Also gives the time of the relist.
pub async fn measure(site: &Site, stage: &Stage<'_>) -> Result<(Vec<Row>, Duration)> {
    let (namespace, proxy) = (&namespace_of(NAMESPACE), site.proxy.as_ref().context("there is no proxy to cut")?);
    for name in WAITS {
        site.api.post(&objects::widgets(namespace), objects::widget(name, false)).await?;
        let pod = objects::after(objects::unscheduled_pod(name), &format!("widget/{name}"));
        site.api.post(&objects::pods(namespace), pod).await?;
    }
    stage.catch_up().await?;
    let is_parked = async |name: &str| {
        let pod = site.api.get(&format!("{}/{name}", objects::pods(namespace)), METADATA).await?;
        anyhow::Ok(str::from_utf8(&pod)?.contains(r#""depends-on/parked":"true""#))
    };
    let until_released = async |name: &str| {
        let started = Instant::now();
        until("a release", async || Ok(!is_parked(name).await?)).await?;
        anyhow::Ok(started.elapsed().as_secs_f64())
    };
    let ready_to_released = async |name: &str| {
        until("the API server", async || Ok(is_parked(name).await.unwrap_or(false))).await?;
        until("the API server", async || Ok(make_ready(site, namespace, name).await.is_ok())).await?;
        until_released(name).await
    };
    let watches = |health| site.depgate.metric("watches", health);
    let ailing = || anyhow::Ok(watches("syncing")? + watches("broken")?);
    let pages = || {
        let requests = site.audit_log().requests()?;
        anyhow::Ok(requests.iter().filter(|request| request.resource() == "widgets" && request.verb == "list").count())
    };

    let pages_at_first = pages()?;
    proxy.cut();
    until("the watches to break", async || Ok(watches("live")? == 0.0)).await?;
    make_ready(site, namespace, WAITS[0]).await?;
    ensure!(is_parked(WAITS[0]).await?, "the pod was not parked");
    proxy.mend();
    let after_cut = until_released(WAITS[0]).await?;
    until("the watches to be back", async || Ok(ailing()? == 0.0)).await?;
    let pages_after_cut = pages()?;

    // A change that depgate misses, so that it cannot resume where the new API server begins.
    proxy.cut();
    stage.change(1).await?;
    site.plane.restart_api_server()?;
    proxy.mend();
    let restarted = Instant::now();
    let after_restart = ready_to_released(WAITS[1]).await?;
    let while_starting = ready_to_released(WAITS[2]).await?;
    until("the relist to be under way", async || Ok(pages()? > pages_after_cut + 1)).await?;
    let while_listing = ready_to_released(WAITS[3]).await?;
    let is_still_listing = ailing()? > 0.0;
    until("the relist", async || Ok(ailing()? == 0.0)).await?;
    let relist_time = restarted.elapsed();
    stage.catch_up().await?;

    let row = |measure: &str, seconds| Row::new(measure, Unit::Seconds, seconds).target(Target::AtMost(2.0));
    let late = if is_still_listing { "during the relist" } else { "at the end of the relist" };
    let rows = vec![
        row("From the end of a cut to a release", after_cut),
        Row::new("Lists after that cut", Unit::Count, (pages_after_cut - pages_at_first) as f64)
            .target(Target::AtMost(0.0)),
        row("Ready to released, right after an API server restart", after_restart),
        row("Ready to released, the next one", while_starting),
        row(&format!("Ready to released, {late}"), while_listing),
    ];
    Ok((rows, relist_time))
}
