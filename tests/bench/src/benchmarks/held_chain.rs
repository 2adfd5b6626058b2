//! A chain of ConfigMaps, each of which waits for the one before, from the first one's create until the last is stored.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use http::StatusCode;

use crate::client::{has_status, parse};
use crate::parked::watch_events;
use crate::report::{Row, Table, Target, Unit};
use crate::site::{BARE, Site};
use crate::stats::{Samples, turns};
use crate::wait::in_time;
use crate::{Settings, objects};

const LENGTH: usize = 20;
const NAMESPACE: &str = "shop";
/// What depgate's `Retry-After` says.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Held,
    InOrder,
    Control,
    /// In order, in a namespace that has no webhook.
    Bare,
}

struct Chain<'a> {
    site: &'a Site,
    namespace: &'a str,
    turn: usize,
    /// Counts the creates that were told to call again.
    retries: &'a Cell<usize>,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    site.namespace(NAMESPACE).await?;
    let mut held_events = watch_events(site, NAMESPACE, "Held").await?;
    let (arms, rounds) = ([Arm::Held, Arm::InOrder, Arm::Control, Arm::Bare], settings.size(20, 3));
    let (mut samples, retries) = (Samples::new(), Cell::new(0));
    // The first round starts the watch and opens the connections.
    for (turn, arm) in turns(&arms, 1 + rounds).into_iter().enumerate() {
        let chain = Chain { site, namespace: if arm == Arm::Bare { BARE } else { NAMESPACE }, turn, retries: &retries };
        let (started, versions) = if arm == Arm::Held {
            let root = async {
                held_events.count(LENGTH).await?;
                Ok((Instant::now(), chain.create(0).await?))
            };
            let links = try_join_all((1..=LENGTH).map(|link| chain.create(link)));
            let ((started, root), links) = in_time("a held chain", async { tokio::try_join!(root, links) }).await?;
            (started, [vec![root], links].concat())
        } else {
            let (started, mut versions) = (Instant::now(), Vec::new());
            for link in 0..=LENGTH {
                versions.push(chain.create(link).await?);
            }
            (started, versions)
        };
        if turn >= arms.len() {
            samples.add(arm, started.elapsed().as_secs_f64());
        }
        ensure!(versions.is_sorted(), "a ConfigMap was stored before its dependency: {versions:?}");
    }

    let row = || Row::new(format!("Chain of {LENGTH} ConfigMaps"), Unit::Seconds, samples.median(Arm::Held));
    let in_order = samples.median(Arm::InOrder);
    let noise = samples.median(Arm::Control) / in_order;
    let rows = vec![
        row().beside("the same creates in order", in_order).control(noise).target(Target::Within(2.0)),
        row().beside("those with no webhook", samples.median(Arm::Bare)),
    ];
    Ok(Table { rows, note: format!("The median of {rounds} chains. {} creates had to call again.", retries.get()) })
}

impl Chain<'_> {
    /// Calls again when told to, as kubectl does. Gives the resource version.
    async fn create(&self, link: usize) -> Result<u64> {
        let name = |link| format!("chain-{}-{link}", self.turn);
        let object = objects::config_map(&name(link));
        let object = if link == 0 { object } else { objects::after(object, &format!("configmap/{}", name(link - 1))) };
        loop {
            match self.site.api.post(&objects::config_maps(self.namespace), &object).await {
                Err(error) if has_status(&error, StatusCode::TOO_MANY_REQUESTS) => {
                    self.retries.update(|count| count + 1);
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                answer => return objects::version(&parse(&answer?)?["metadata"]),
            }
        }
    }
}
