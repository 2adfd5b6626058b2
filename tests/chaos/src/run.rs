//! One run: waves of writes under faults, each followed by a calm in which it is judged.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::check::{self, Rule, Violation};
use crate::client::{Slices, may_be_held};
use crate::faults::{self, Fault, Saboteur};
use crate::model::{Intent, Kind};
use crate::plan::{self, NAMESPACES, Script};
use crate::report::Report;
use crate::site::Site;

/// How long the writes of a slice go on before its fault strikes.
const LEAD: Duration = Duration::from_millis(400);
const LOOK_PAUSE: Duration = Duration::from_millis(250);
/// How often a long calm tells what it waits for.
const NEWS_PAUSE: Duration = Duration::from_secs(20);
const OUTSTANDING_SHOWN: usize = 5;

/// What the pod webhook does when it cannot be called.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Policy {
    /// `podWebhookFailurePolicy: Fail`.
    Closed,
    /// `podWebhookFailurePolicy: Ignore`.
    Open,
}

/// The size and the kind of a run.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Decides the graphs, the order of the writes and the faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many objects to apply
    #[arg(long, default_value_t = 10_000)]
    pub objects: usize,
    /// How many faults to cause
    #[arg(long, default_value_t = 100)]
    pub faults: usize,
    /// The most objects in one wave
    #[arg(long, default_value_t = 2_000)]
    pub wave: usize,
    /// Only these faults [default: all]
    #[arg(long, value_name = "FAULTS", value_delimiter = ',')]
    pub only: Vec<Fault>,
    /// How long after a wave's last fault all that is due must be released
    #[arg(long, value_name = "SECONDS", default_value_t = 180)]
    pub patience: u64,
    /// The depgate executable
    #[arg(long, value_name = "PATH", default_value = "target/release/depgate")]
    pub depgate: PathBuf,
    /// Where to keep the logs of depgate and the control plane
    #[arg(long, value_name = "FOLDER", default_value = "target/chaos-logs")]
    pub logs: PathBuf,
}

/// Runs until the last wave, or the first with a violation. An error means that nothing can be said of depgate.
pub fn run(settings: &Settings, policy: Policy) -> Result<Report> {
    ensure!(settings.objects > 0 && settings.wave > 0, "--objects and --wave must be 1 or more");
    let depgate = &settings.depgate;
    ensure!(depgate.is_file(), "{} is missing; run `make build`, or name it with --depgate", depgate.display());
    let mut rng = Rng::with_seed(settings.seed);
    let kinds = if settings.only.is_empty() { Fault::value_variants() } else { &settings.only };
    let faults = faults::deal(&mut rng, kinds, settings.faults);
    let mut run = Run {
        settings,
        began: Instant::now(),
        site: Site::start(depgate, policy)?,
        saboteur: Saboteur::new(rng.fork()),
        intents: Vec::new(),
        report: Report::new(settings.seed, policy),
    };
    let outcome = run.waves(&mut rng, &faults);
    let folder = settings.logs.join(format!("{policy:?}").to_lowercase());
    run.site.keep_logs(&folder)?;
    run.say(&format!("the logs are in {}", folder.display()));
    outcome.map(|()| run.report)
}

struct Run<'a> {
    settings: &'a Settings,
    began: Instant,
    site: Site,
    saboteur: Saboteur,
    /// Of all waves so far, with the API server's defaults.
    intents: Vec<Intent>,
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
        let waves = self.settings.objects.div_ceil(self.settings.wave);
        for wave in 0..waves {
            let share = |total: usize| total * wave / waves..total * (wave + 1) / waves;
            let faults = &faults[share(faults.len())];
            // The first slice has no fault, so that there is something to disturb. Nor has the last, so that nothing
            // but its own writes can set off its releases.
            let scripts = plan::wave(rng, wave, share(self.settings.objects).len(), faults.len() + 2);
            let first = self.intents.len();
            self.expect(&scripts)?;
            let players = self.disturb(scripts, faults, first)?;
            self.settle(players, first)?;
            self.clear(wave)?;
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

    fn disturb(&mut self, scripts: Vec<Script>, faults: &[Fault], first: usize) -> Result<Players> {
        let (slices, mut players) = (watch::Sender::new(Slices::new()), Players::default());
        for script in scripts {
            let set = if may_be_held(&script.intent) { &mut players.maybe_held } else { &mut players.bound_to_end };
            set.spawn_on(self.site.clients.clone().play(script, slices.subscribe()), self.site.runtime.handle());
        }
        let plan = [None].into_iter().chain(faults.iter().copied().map(Some)).chain([None]);
        for (slice, fault) in plan.enumerate() {
            // The other faults strike a depgate that is still recovering. A stall needs watches that are believed.
            if fault == Some(Fault::Stall) || fault.is_some() && slice % 3 == 1 {
                self.site.let_watches_recover();
            }
            let (start, length) = (Instant::now(), LEAD + fault.map_or(Duration::from_secs(2), Fault::usual_length));
            slices.send_modify(|slices| slices.push((start.into(), length)));
            sleep(LEAD);
            if let Some(fault) = fault {
                self.say(&format!("{fault:?} at revision {}", self.site.revision()?));
                self.saboteur.strike(&mut self.site, fault)?;
            } else if slice > 0 {
                let (_, so_far) = check::never_early(&*self.site.history()?, &self.intents[first..], &[], &[]);
                self.report.released_amid_faults += so_far.parked + so_far.held;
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

    /// Keeps the lists of later waves short.
    fn clear(&self, wave: usize) -> Result<()> {
        for (index, kind) in (0..NAMESPACES).flat_map(|index| Kind::ALL.map(|kind| (index, kind))) {
            let objects = kind.path(&plan::namespace(index));
            self.site.delete(&format!("{objects}?labelSelector=wave%3D{wave}&propagationPolicy=Background"))?;
        }
        Ok(())
    }

    /// Over all waves, since what an earlier one left behind must not start either.
    fn judge_history(&mut self) -> Result<()> {
        let Saboteur { struck, outages, .. } = &self.saboteur;
        let (faults, moments): (Vec<_>, Vec<_>) = struck.iter().copied().unzip();
        self.report.expired_watches = faults::expired_watches(&self.site);
        let history = self.site.history()?;
        let (violations, counts) = check::never_early(&history, &self.intents, outages, &moments);
        self.report.violations.extend(violations);
        self.report.counts = counts;
        self.report.revisions = history.revision();
        self.report.faults = faults;
        self.report.objects = self.intents.iter().map(|intent| intent.key.kind).collect();
        self.report.duration = self.began.elapsed();
        Ok(())
    }

    fn say(&self, news: &str) {
        eprintln!("{:?} {:6.1} s: {news}", self.report.policy, self.began.elapsed().as_secs_f64());
    }
}
