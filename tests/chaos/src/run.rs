//! One run: waves of writes under faults, each followed by a calm in which it is judged.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::check::{self, Rule, Violation};
use crate::client::{Slices, may_be_held};
use crate::faults::{self, Fault, Saboteur};
use crate::flux::Delivery;
use crate::helm::{Release, Upgrades};
use crate::model::{Intent, Revision};
use crate::plan::Script;
use crate::report::Report;
use crate::schedule::{Event, Round, schedule};
use crate::settings::Settings;
use crate::site::Site;
use crate::upgrade;

/// How long the writes of a slice go on before its fault strikes.
const LEAD: Duration = Duration::from_millis(400);
const LOOK_PAUSE: Duration = Duration::from_millis(250);
/// How often a long calm tells what it waits for.
const NEWS_PAUSE: Duration = Duration::from_secs(20);
const OUTSTANDING_SHOWN: usize = 5;
const PARALLEL_DELETES: usize = 8;

/// Runs until the last wave, or the first with a violation. An error means that nothing can be said of depgate.
pub fn run(settings: &Settings) -> Result<Report> {
    ensure!(settings.objects > 0 && settings.wave > 0, "--objects and --wave must be 1 or more");
    let depgate = &settings.depgate;
    ensure!(depgate.is_file(), "{} is missing; run `make build`, or name it with --depgate", depgate.display());
    let mut rng = Rng::with_seed(settings.seed);
    let kinds = if settings.only.is_empty() { Fault::value_variants() } else { &settings.only };
    let faults = faults::deal(&mut rng, kinds, settings.faults);
    let mut run = Run {
        settings,
        began: Instant::now(),
        delivery: None,
        site: Site::start(settings)?,
        saboteur: Saboteur::new(rng.fork()),
        intents: Vec::new(),
        upgrade: None,
        report: Report::new(settings),
    };
    let outcome = run.waves(&mut rng, &faults);
    run.site.keep_logs(&settings.logs)?;
    run.say(&format!("the logs are in {}", settings.logs.display()));
    outcome.map(|()| run.report)
}

struct Run<'a> {
    settings: &'a Settings,
    began: Instant,
    /// Flux, which stops before the control plane does.
    delivery: Option<Delivery>,
    site: Site,
    saboteur: Saboteur,
    /// Of all waves so far, with the API server's defaults.
    intents: Vec<Intent>,
    /// When the upgrade began.
    upgrade: Option<Revision>,
    report: Report,
}

/// The clients of a wave. They stop on drop.
#[derive(Default)]
struct Players {
    bound_to_end: JoinSet<Result<()>>,
    maybe_held: JoinSet<Result<()>>,
}

impl Run<'_> {
    fn waves(&mut self, rng: &mut Rng, faults: &[Fault]) -> Result<()> {
        if let Some(folder) = &self.settings.controllers {
            self.delivery = Some(Delivery::start(&self.site, folder)?);
        }
        for Round { wave, objects, events } in schedule(self.settings, faults) {
            let scripts = wave.draw(rng, objects, events.len());
            let first = self.intents.len();
            self.expect(&scripts)?;
            // The previous release does not order an upgrade.
            let release = (!wave.meets_previous).then(|| {
                Release::install(&self.site, &mut Rng::with_seed(self.settings.seed + wave.number as u64), wave.number)
            });
            let upgrades = release.transpose()?.map(Release::keep_upgrading);
            let players = self.disturb(scripts, &events, first)?;
            self.settle(players, first)?;
            upgrades.into_iter().try_for_each(|upgrades| self.judge_helm(upgrades))?;
            self.try_protected_deletes(first)?;
            self.clear(wave.number, first)?;
            self.judge_history()?;
            if !self.report.violations.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn expect(&mut self, scripts: &[Script]) -> Result<()> {
        for mut intent in scripts.iter().map(|script| script.intent.clone()) {
            // The other kinds have no defaults.
            for version in intent.versions.iter_mut().filter(|_| intent.key.kind.runs()) {
                *version = self.site.persist("make a dry run", || self.site.api.with_defaults(&intent.key, version))?;
            }
            self.intents.push(intent);
        }
        Ok(())
    }

    fn disturb(&mut self, scripts: Vec<Script>, events: &[Event], first: usize) -> Result<Players> {
        let (slices, mut players) = (watch::Sender::new(Slices::new()), Players::default());
        for script in scripts {
            let set = if may_be_held(&script.intent) { &mut players.maybe_held } else { &mut players.bound_to_end };
            set.spawn_on(self.site.clients.clone().play(script, slices.subscribe()), self.site.runtime.handle());
        }
        for (slice, event) in events.iter().copied().enumerate() {
            // The other faults strike a depgate that is still recovering. A stall needs watches that are believed.
            if matches!(event, Event::Fault(fault) if fault == Fault::Stall || slice % 3 == 1) {
                self.site.let_watches_recover();
            }
            let (start, length) = (Instant::now(), LEAD + event.usual_length());
            slices.send_modify(|slices| slices.push((start.into(), length)));
            // Not in every slice, or a later commit would take the place of most before they reach a chain's end.
            if let Some(delivery) = self.delivery.as_mut().filter(|_| slice % 2 == 1) {
                delivery.commit()?;
            }
            sleep(LEAD);
            let now = self.site.revision()?;
            match event {
                Event::Fault(fault) => {
                    self.say(&format!("{fault:?} at revision {now}"));
                    self.saboteur.strike(&mut self.site, fault)?;
                }
                Event::Upgrade => {
                    self.say(&format!("the upgrade at revision {now}"));
                    self.upgrade = Some(now);
                    upgrade::replace(&mut self.site, &self.settings.depgate)?;
                    self.saboteur.outages.push(now..=self.site.revision()?);
                }
                Event::Nothing if slice > 0 => {
                    let (_, so_far) = check::never_early(&*self.site.history()?, &self.intents[first..], &[], &[]);
                    self.report.released_amid_faults += so_far.parked + so_far.held;
                }
                Event::Nothing => {}
            }
            sleep(length.saturating_sub(start.elapsed()));
        }
        Ok(players)
    }

    /// Causes no fault until nothing is outstanding, since a restart or a new list would make up for a lost release.
    fn settle(&mut self, mut players: Players, first: usize) -> Result<()> {
        let (calm, intents) = (Instant::now(), &self.intents[first..]);
        let mut next_news = NEWS_PAUSE;
        loop {
            while let Some(end) = players.bound_to_end.try_join_next().or_else(|| players.maybe_held.try_join_next()) {
                end??;
            }
            let clients = self.site.clients.clone();
            let history = self.site.history()?;
            let (mut outstanding, still_waiting) = check::released(&history, intents);
            outstanding.extend(check::while_parked(&history, intents));
            outstanding.extend(self.delivery.iter().flat_map(|it| check::syncs_done(&history, &it.chains, it.latest)));
            let is_settled = outstanding.is_empty() && players.bound_to_end.is_empty();
            if !is_settled && calm.elapsed().as_secs() < self.settings.patience {
                drop(history);
                if calm.elapsed() > next_news {
                    next_news += NEWS_PAUSE;
                    for Violation { key, detail, .. } in outstanding.iter().take(OUTSTANDING_SHOWN) {
                        self.say(&format!("one of {} outstanding: {key}: {detail}", outstanding.len()));
                    }
                }
                sleep(LOOK_PAUSE);
                continue;
            }
            let mut answers = clients.answers.lock();
            for violation in &mut outstanding {
                let answer = answers.pending.get(&violation.key);
                violation.detail.extend(answer.map(|answer| format!("; its client was last told: {answer}")));
            }
            let refusals = std::mem::take(&mut answers.refusals).into_iter();
            let refusals = refusals.map(|(key, answer)| Violation {
                rule: Rule::Released,
                key,
                detail: format!("it was refused for good: {answer}"),
            });
            self.report
                .violations
                .extend(outstanding.into_iter().chain(refusals).chain(check::intact(&history, intents)));
            ensure!(
                is_settled || !self.report.violations.is_empty(),
                "some clients never ended: {:?}",
                answers.pending
            );
            self.report.still_waiting += still_waiting;
            self.report.longest_calm = self.report.longest_calm.max(calm.elapsed());
            self.report.failed_attempts = answers.failures.clone();
            drop((answers, history));
            self.say(&format!("{} objects judged after {:.1?} of calm", self.intents.len(), calm.elapsed()));
            return Ok(());
        }
    }

    /// Its last upgrade, with `--wait` and no fault, has to succeed.
    fn judge_helm(&mut self, upgrades: Upgrades) -> Result<()> {
        let Release { chart, latest, .. } = match upgrades.finish() {
            Err(_) if !self.report.violations.is_empty() => return Ok(()),
            release => release?,
        };
        let (early, versions) = check::upgrades_in_order(&*self.site.history()?, &chart);
        self.report.violations.extend(early);
        self.report.helm_upgrades += latest;
        self.report.helm_versions += versions;
        Ok(())
    }

    /// Shows that the faults have not undone the protection of what no client has tried to delete.
    fn try_protected_deletes(&mut self, first: usize) -> Result<()> {
        faults::heal(&self.site);
        let clients = &self.site.clients;
        let protected = self.intents[first..].iter().filter(|it| !it.ends_deleted).flat_map(Intent::protected);
        let deletes = join_all(protected.map(|key| clients.try_to_delete(key)));
        let patience = Duration::from_secs(self.settings.patience);
        let has_ended = self.site.runtime.block_on(async { tokio::time::timeout(patience, deletes).await.is_ok() });
        ensure!(has_ended, "some deletes were never answered: {:?}", clients.answers.lock().pending);
        self.report.held_deletes = clients.answers.lock().protected.len();
        Ok(())
    }

    /// Keeps the lists of later waves short.
    fn clear(&self, wave: usize, first: usize) -> Result<()> {
        let mut protectors = self.intents[first..].iter().filter(|intent| intent.protected().next().is_some());
        protectors.try_for_each(|intent| self.site.delete(&intent.key.path()))?;
        let lists: BTreeSet<String> = self.intents[first..]
            .iter()
            .map(|Intent { key, .. }| {
                format!("{}?labelSelector=wave%3D{wave}&propagationPolicy=Background", key.kind.path(&key.namespace))
            })
            .collect();
        let deletes =
            || stream::iter(&lists).map(Ok).try_for_each_concurrent(PARALLEL_DELETES, |it| self.site.api.delete(it));
        self.site.persist("delete a wave", deletes)
    }

    /// Over all waves, since what an earlier one left behind must not start either.
    fn judge_history(&mut self) -> Result<()> {
        let Saboteur { struck, outages, deleted_pods, .. } = &self.saboteur;
        let (faults, moments): (Vec<_>, Vec<_>) = struck.iter().copied().unzip();
        self.report.expired_watches = faults::expired_watches(&self.site);
        let history = self.site.history()?;
        let (intents, report, lag) = (&self.intents, &mut self.report, self.settings.consistency.lag());
        let (early, early_syncs, over_budget);
        (early, report.counts) = check::never_early_with_lag(&history, intents, outages, &moments, lag);
        let early_deletes = check::deletion_order(&history, intents);
        (early_syncs, report.syncs) =
            check::syncs_in_order(&history, self.delivery.as_ref().map_or(&[], |it| &it.chains));
        (over_budget, report.most_writes) = check::within_budget(&history, outages);
        let (unreleased, too_few) =
            (check::only_released(&history, intents), check::keeps_replicas(&history, intents, deleted_pods));
        report.violations.extend([early, early_deletes, early_syncs, unreleased, too_few, over_budget].concat());
        report.census = check::census(&history, intents);
        report.commits = self.delivery.as_ref().map_or(0, |delivery| delivery.latest + 1);
        report.waits_across_the_upgrade =
            self.upgrade.map(|began| check::never_early(&history, intents, &[], &[began]).1.waited_across_a_fault);
        self.report.revisions = history.revision();
        self.report.faults = faults;
        self.report.objects = self.intents.iter().map(|intent| intent.key.kind).collect();
        self.report.duration = self.began.elapsed();
        Ok(())
    }

    fn say(&self, news: &str) {
        eprintln!("{:6.1} s: {news}", self.began.elapsed().as_secs_f64());
    }
}
