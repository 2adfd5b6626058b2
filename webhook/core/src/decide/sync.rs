//! `when: sync`: the write by which Flux or Argo CD announces a new revision, and what a waiting sync needs.

use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

use super::advice;
use super::answer::{Admitted, Answer, Event, Reason, Refusal};
use super::decision::Decision;
use super::step::{Step, Upkeep};
use crate::evaluate::{Commit, Evaluation, Subject, evaluate, sentence, shortened};
use crate::kube::object::well_known::{APPLICATION, HELM_RELEASE, KUSTOMIZATION};
use crate::kube::object::{ObjectKey, text};
use crate::kube::query::Query;
use crate::kube::request::Request;
use crate::spec::keys;
use crate::spec::policy::{Mode, Policy};
use crate::state::record::Record;
use crate::state::sync::{Artifact, Origin, Syncer, revision_in};
use crate::state::world::{Blind, World};

/// What precedes the revision in the `Reconciling` message of a Kustomization.
pub const NAMES_REVISION: &str = "for revision ";
/// How the `Reconciling` message of a HelmRelease starts before it changes its Helm release.
pub const RELEASE_ACTIONS: [&str; 2] = ["Running 'install' action", "Running 'upgrade' action"];
/// What stands for a revision that cannot be known.
const UNKNOWN: &str = "latest";

/// A sync to park.
#[derive(Debug)]
pub struct Park {
    pub object: Arc<Record>,
    pub revision: SmolStr,
    pub waiting_for: String,
}

/// What to do about an announcement.
#[derive(Debug)]
pub struct Gate {
    pub answer: Answer,
    pub park: Option<Park>,
    /// The Applications that Argo CD should look at again.
    pub refresh: Vec<Arc<Record>>,
    pub event: Option<Event>,
}

impl From<Answer> for Gate {
    fn from(answer: Answer) -> Self {
        Self { answer, park: None, refresh: Vec::new(), event: None }
    }
}

/// Judges a write to a Kustomization, HelmRelease or Application. `record` is that of the submitted object.
pub fn gate(world: &dyn World, request: &Request, record: &Arc<Record>) -> Decision<Gate> {
    let admit = || Decision::new(Gate::from(Ok(Admitted::default())));
    let (Some(syncer), Some(old)) = (record.syncer(), &request.old) else { return admit() };
    let deny = |words: &str, way_through: String| Err(Refusal::Denied(advice::then(words, &way_through)));
    let is_stopped = record.parking().is_some_and(|parking| !parking.is_only_refused());
    let revision = match announced(world, request, old, record, syncer) {
        // Argo CD would carry an operation out with the parked spec.
        Ok(_) if is_stopped && starts_operation(request, old) => None,
        Ok(None) => return admit(),
        Ok(revision) => revision,
        Err(blind) => return Decision::new(Err(Refusal::Retry(blind.to_string())).into()),
    };
    let Some(revision) = revision.filter(|_| !is_stopped) else {
        let words = format!("{} is parked, {}", record.key, sentence(&record.marks().waiting_for));
        return Decision::new(deny(&words, advice::to_release(&record.key)).into());
    };
    let policy = match record.dependent.as_ref().map(|dependent| &dependent.policy) {
        Some(Ok(policy)) if policy.when.sync => policy.at(world.now()),
        Some(Err(error)) => return Decision::new(Err(Refusal::from(error.clone())).into()),
        _ => return admit(),
    };
    if let Some(reason) = &policy.bypass {
        let event = (Reason::Bypassed, format!("depends-on is bypassed: {reason}"));
        let answer = Ok(Admitted { bypass: Some(reason.clone()), ..Admitted::default() });
        return Decision::new(Gate { event: Some(event), ..answer.into() });
    }
    let commit = Commit::new(world, record, &revision, true);
    let unmet = evaluate_at(world, record, &policy, commit.clone());
    let words =
        || format!("the sync of {} is {}", shortened(&revision), unmet.public_message(world, &record.key.namespace));
    // Nobody would start a sync by hand again, so that is only refused.
    let is_repeated = record.key.kind != APPLICATION || request.object["operation"]["initiatedBy"]["automated"] == true;
    let mut gate = match policy.mode {
        _ if unmet.holds() => return Decision::confirmed_if(true, admit().outcome),
        Mode::Warn => {
            let words = format!("{}, and goes ahead in warn mode", words());
            return Decision::new(Gate {
                event: Some((Reason::NotReady, words.clone())),
                ..Ok(Admitted::warning(vec![words])).into()
            });
        }
        _ if is_repeated => Gate::from(deny(&words(), advice::to_release(&record.key))),
        _ => Gate {
            event: Some((Reason::Held, words())),
            ..deny(&words(), advice::to_admit(world, request, record)).into()
        },
    };
    gate.park = (is_repeated && record.parking().is_none()).then(|| park(world, record, &revision, &unmet));
    gate.refresh = commit.iter().filter(|_| !is_repeated).flat_map(|commit| lagging(commit, &unmet)).collect();
    Decision::confirmed_if(true, gate)
}

/// The revision that this write says will be applied next, unless it is one that is never gated.
fn announced(
    world: &dyn World,
    request: &Request,
    old: &Value,
    record: &Record,
    syncer: &Syncer,
) -> Result<Option<SmolStr>, Blind> {
    let (new, passed) = (&request.object, record.marks().passed);
    let has_passed = |revision: &str| !passed.is_empty() && revision == passed;
    let is_gated = |it: &SmolStr| !has_passed(it) && !syncer.is_at(it) && !syncer.goes_back_to(it);
    Ok(if record.key.kind == KUSTOMIZATION {
        let named = |object| progress(object).split_once(NAMES_REVISION)?.1.split(' ').next();
        let is_under_way = |it: &&str| Some(*it) == named(old) || old["status"]["lastAttemptedRevision"] == *it;
        named(new).filter(|it| !is_under_way(it)).map(SmolStr::new).filter(is_gated)
    } else if record.key.kind == HELM_RELEASE {
        let starts = RELEASE_ACTIONS.iter().any(|it| progress(new).starts_with(it)) && progress(new) != progress(old);
        let chart = match syncer.reads.first() {
            Some(Origin::Object(key)) if starts => world.get(key)?,
            _ => None,
        };
        let revision = chart.and_then(|chart| Some(chart.artifact()?.revision.clone())).filter(|it| !it.is_empty());
        let revision = revision.unwrap_or(UNKNOWN.into());
        (starts && !has_passed(&syncer.next_upgrade()) && !syncer.goes_back_to(&revision)).then_some(revision)
    } else {
        let revision = revision_in(&new["operation"]["sync"]);
        let is_target = |(origin, own): (&Origin, &str)| {
            own.is_empty()
                || matches!(origin, Origin::Repository { target, chart, .. } if target == own && chart.is_empty())
        };
        // Argo CD resolves a branch only later, so the sync is judged at the revision that it has last seen.
        let is_unresolved = revision.is_empty() || syncer.reads.iter().zip(revision.split(',')).all(is_target);
        let latest = Some(syncer.seen.clone()).filter(|seen| !seen.is_empty()).unwrap_or(UNKNOWN.into());
        Some(revision)
            .filter(|it| starts_operation(request, old) && is_gated(it))
            .map(|it| if is_unresolved { latest } else { it })
    })
}

fn starts_operation(request: &Request, old: &Value) -> bool {
    let sync = &request.object["operation"]["sync"];
    sync.is_object() && sync["dryRun"] != true && request.object["operation"] != old["operation"]
}

/// The message of a Flux object's `Reconciling` condition.
fn progress(object: &Value) -> &str {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|each| each["type"] == "Reconciling").map_or("", |each| text(&each["message"]))
}

fn evaluate_at(world: &dyn World, record: &Record, policy: &Policy, commit: Result<Commit, Blind>) -> Evaluation {
    evaluate(world, &Subject { commit: commit.map(|it| Some(Arc::new(it))), ..Subject::of(record) }, &policy.entries)
}

fn park(world: &dyn World, record: &Arc<Record>, revision: &str, unmet: &Evaluation) -> Park {
    Park {
        object: record.clone(),
        revision: revision.into(),
        waiting_for: unmet.public_mark(world, &record.key.namespace),
    }
}

/// Before a Flux source stores a new revision: the Kustomizations to park, so that none has to be refused.
///
/// Flux answers a refusal with an alert. None if no Kustomization with `when: sync` reads this source any more.
pub fn before_artifact(world: &dyn World, request: &Request) -> Result<Option<Vec<Park>>, Blind> {
    let revision = Artifact::of(&request.key, &request.object).revision;
    let mut readers = world.find(&Query::all(KUSTOMIZATION, None))?;
    readers.retain(|record| source_of(record) == Some(&request.key));
    let waiting = readers.iter().filter_map(|record| {
        let (policy, syncer) = (record.policy()?.at(world.now()), record.syncer()?);
        let is_gated = !revision.is_empty() && !syncer.is_at(&revision) && !syncer.goes_back_to(&revision);
        let may_wait = is_gated && policy.waits() && record.parking().is_none() && !record.terminating;
        let unmet =
            may_wait.then(|| evaluate_at(world, record, &policy, Commit::new(world, record, &revision, false)))?;
        (!unmet.holds()).then(|| park(world, record, &revision, &unmet))
    });
    Ok((!readers.is_empty()).then(|| waiting.collect()))
}

/// The source of a Kustomization with `when: sync`, if it still lacks the label that sends its revisions to depgate.
pub fn source_to_label(world: &dyn World, record: &Record) -> Option<Arc<Record>> {
    world.get(source_of(record)?).ok()?.filter(|source| source.labels.get(keys::SYNC_SOURCE).is_none())
}

fn source_of(record: &Record) -> Option<&ObjectKey> {
    record.policy().filter(|policy| policy.when.sync && record.key.kind == KUSTOMIZATION)?;
    let Origin::Object(source) = record.syncer()?.reads.first()? else { return None };
    Some(source)
}

fn lagging(commit: &Commit, unmet: &Evaluation) -> Vec<Arc<Record>> {
    let laggards = unmet.blockers().flat_map(|blocker| &blocker.laggards);
    let is_stopped = |record: &Record| record.parking().is_some_and(|parking| !parking.is_only_refused());
    let mut lagging: Vec<_> = laggards.filter(|it| commit.is_unseen_by(it) && !is_stopped(it)).cloned().collect();
    lagging.sort_by(|left, right| left.key.cmp(&right.key));
    lagging.dedup_by(|left, right| left.key == right.key);
    lagging
}

/// Adds what an object that stays parked with `when: sync` needs beside its marks.
pub(super) fn keep_up(step: &mut Step, record: &Arc<Record>, commit: Option<&Commit>, unmet: &Evaluation) {
    let Some(syncer) = record.syncer().filter(|_| record.policy().is_some_and(|own| own.when.sync)) else { return };
    let mut lagging = commit.map(|commit| lagging(commit, unmet)).unwrap_or_default();
    // Revisions have no order that depgate can see. The dependent may be the one that lags, so it looks again too.
    let is_looking = record.parking().is_some_and(|parking| parking.is_only_refused());
    lagging.extend((is_looking && !lagging.is_empty()).then(|| record.clone()));
    step.refresh = commit.filter(|_| !lagging.is_empty()).map(|commit| (commit.revision.clone(), lagging));
    let is_told = record.key.kind == APPLICATION || syncer.report == report(record);
    step.upkeep.extend((!is_told && step.write.is_none() && !step.is_outdated).then_some(Upkeep::Report));
}

/// What the `Ready` condition of a Flux object says while it is parked.
pub fn report(record: &Record) -> String {
    format!("depgate is {}", sentence(&record.marks().waiting_for))
}
