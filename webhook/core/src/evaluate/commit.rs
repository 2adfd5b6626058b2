//! The revision that a sync is about to apply, and whether a dependency is behind it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use smol_str::SmolStr;

use super::evaluation::Cause;
use crate::kube::object::well_known::{APPLICATION, HELM_RELEASE, KUSTOMIZATION};
use crate::kube::object::{GroupKind, ObjectKey};
use crate::parking::state::Parking;
use crate::state::record::Record;
use crate::state::sync::{Origin, Syncer, part};
use crate::state::verdict::State;
use crate::state::world::{Blind, World};

/// A sync is parked just before the write that shows its revision is stored. After this long, that is not coming.
const GRACE: Duration = Duration::from_secs(5);
/// Labels are user input and may loop, so the walk from an object to its managers stops here.
const MAX_MANAGERS: usize = 8;

/// What a dependent is about to apply.
#[derive(Clone, Debug)]
pub struct Commit {
    pub revision: SmolStr,
    /// Set while only the dependent's mark tells of this revision: how long that counts.
    pub lapses_in: Option<Duration>,
    positions: Vec<Position>,
    /// The dependent and its managers. They are never behind, since they may be waiting for the dependent.
    own: Vec<ObjectKey>,
    /// Where to find an Application by its bare name. None for a Flux object, whose sources no Application reads.
    control_plane: Option<SmolStr>,
}

/// One source, with the revision to apply and then any that is known to be later.
#[derive(Clone, Debug)]
struct Position(Origin, Vec<SmolStr>);

/// A dependency, or a manager of it, that has not applied the commit.
pub(super) struct Behind {
    pub cause: Cause,
    pub reason: String,
    pub manager: Option<Arc<Record>>,
}

impl Commit {
    /// `revision` of what `record` reads. If its source has `offered` it already, what that offers now is no earlier.
    pub fn new(world: &dyn World, record: &Record, revision: &str, offered: bool) -> Result<Self, Blind> {
        let mut positions = Vec::new();
        let reads = record.syncer().map_or(&[][..], |syncer| &syncer.reads);
        for (origin, revision) in reads.iter().zip(revision.split(',')) {
            let mut revisions = vec![SmolStr::new(revision)];
            if let Origin::Object(key) = origin
                && let Some(artifact) = world.get(key)?.as_deref().and_then(Record::artifact)
            {
                revisions.extend(offered.then(|| artifact.revision.clone()));
                if let Some((upstream, built_from)) = artifact.upstream.clone().filter(|(_, it)| !it.is_empty()) {
                    let revisions = [built_from].into_iter().chain(offered_by(world, &upstream)?).collect();
                    positions.push(Position(Origin::Object(upstream), revisions));
                }
            }
            positions.push(Position(origin.clone(), revisions));
        }
        let control_plane = record.syncer().filter(|_| record.key.kind == APPLICATION).map(|it| &it.control_plane);
        let (own, control_plane) = (vec![record.key.clone()], control_plane.cloned());
        let mut commit = Self { revision: revision.into(), lapses_in: None, positions, own, control_plane };
        let managers = commit.managers(world, record)?;
        commit.own.extend(managers.iter().map(|manager| manager.key.clone()));
        Ok(commit)
    }

    /// What `record` would sync next, if it has `when: sync` and that sync would have to wait.
    pub fn pending(world: &dyn World, record: &Record) -> Result<Option<Self>, Blind> {
        let Some(syncer) = record.syncer().filter(|_| record.depends_on().is_some_and(|own| own.when.sync)) else {
            return Ok(None);
        };
        let announced = record.parking().and_then(Parking::sync);
        let offered = match syncer.reads.first() {
            Some(Origin::Object(key)) => offered_by(world, key)?,
            _ => Some(syncer.seen.clone()).filter(|seen| !seen.is_empty()),
        };
        // An upgrade of a HelmRelease may change only its values.
        let is_upgrade = |revision: &str| record.key.kind == HELM_RELEASE && announced.is_none_or(|it| it == revision);
        let is_new = |it: &&str| !syncer.goes_back_to(it) && (!syncer.is_at(it) || is_upgrade(it));
        if let Some(revision) = offered.as_deref().filter(is_new) {
            return Self::new(world, record, revision, true).map(Some);
        }
        let lapses_in = offered.is_some().then(|| grace_left(record, world.now()));
        let Some(revision) = announced.filter(|_| lapses_in != Some(Duration::ZERO)) else { return Ok(None) };
        Ok(Some(Self { lapses_in, ..Self::new(world, record, revision, false)? }))
    }

    /// Whether `record` is an Application of the same source that Argo CD has last seen at another revision.
    pub fn is_unseen_by(&self, record: &Record) -> bool {
        let Some(syncer) = record.syncer().filter(|_| record.key.kind == APPLICATION) else { return false };
        self.shared_with(syncer).any(|(position, revisions)| {
            !syncer.has_applied(position, &revisions[0]) && part(&syncer.seen, position) != Some(&revisions[0])
        })
    }

    pub(super) fn behind(&self, world: &dyn World, dependency: &Record) -> Result<Option<Behind>, Blind> {
        if self.own.contains(&dependency.key) {
            return Ok(None);
        }
        if let Some(revision) = self.lacked_by(world, dependency)? {
            let (cause, reason) = describe(dependency, &revision);
            return Ok(Some(Behind { cause, reason, manager: None }));
        }
        for manager in self.managers(world, dependency)? {
            if let Some(revision) = self.lacked_by(world, &manager)? {
                let (cause, reason) = describe(&manager, &revision);
                let reason = format!("{}, which manages it, {reason}", manager.key);
                return Ok(Some(Behind { cause, reason, manager: Some(manager) }));
            }
        }
        Ok(None)
    }

    /// The revision that `record` has yet to apply of a source that it shares.
    fn lacked_by(&self, world: &dyn World, record: &Record) -> Result<Option<SmolStr>, Blind> {
        let Some(syncer) = record.syncer() else { return Ok(None) };
        let lacks = |(position, all): &(usize, &[SmolStr])| !all.iter().any(|it| syncer.has_applied(*position, it));
        if let Some((_, revisions)) = self.shared_with(syncer).find(lacks) {
            return Ok(revisions.first().cloned());
        }
        // A HelmRelease reads a repository through its HelmChart.
        let (Some(Origin::Object(key)), true) = (syncer.reads.first(), record.key.kind == HELM_RELEASE) else {
            return Ok(None);
        };
        let Some(chart) = world.get(key)? else { return Ok(None) };
        let Some((artifact, (upstream, built_from))) =
            chart.artifact().and_then(|it| Some((it, it.upstream.as_ref()?)))
        else {
            return Ok(None);
        };
        let is_installed = chart.readiness.state == State::Ready && syncer.is_at(&artifact.revision);
        let shared = self.positions.iter().find(|Position(origin, _)| *origin == Origin::Object(upstream.clone()));
        let lacked = shared.filter(|Position(_, revisions)| !is_installed || !revisions.contains(built_from));
        Ok(lacked.and_then(|Position(_, revisions)| revisions.first().cloned()))
    }

    fn shared_with<'a>(&'a self, syncer: &'a Syncer) -> impl Iterator<Item = (usize, &'a [SmolStr])> {
        syncer.reads.iter().enumerate().filter_map(|(position, read)| {
            Some((position, &self.positions.iter().find(|Position(origin, _)| origin == read)?.1[..]))
        })
    }

    /// The object that manages `record`, the one that manages that, and so on up to one of the dependent's own.
    fn managers(&self, world: &dyn World, record: &Record) -> Result<Vec<Arc<Record>>, Blind> {
        let (mut managers, mut next) = (Vec::new(), self.manager_of(record));
        while let Some(key) = next.filter(|key| !self.own.contains(key) && managers.len() < MAX_MANAGERS) {
            let Some(manager) = world.get(&key)? else { break };
            next = self.manager_of(&manager);
            managers.push(manager);
        }
        Ok(managers)
    }

    fn manager_of(&self, record: &Record) -> Option<ObjectKey> {
        let Some(control_plane) = &self.control_plane else {
            let by_labels = |kind: GroupKind| {
                let [namespace, name] =
                    ["namespace", "name"].map(|it| record.labels.get(&format!("{}/{it}", kind.group)));
                Some(ObjectKey::new(kind, namespace?, name?))
            };
            return by_labels(HELM_RELEASE).or_else(|| by_labels(KUSTOMIZATION));
        };
        let by_label = || {
            ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"]
                .into_iter()
                .find_map(|key| record.labels.get(key))
        };
        let name = record.application.as_deref().or_else(by_label)?;
        let (namespace, name) = name.split_once('_').unwrap_or((control_plane, name));
        Some(ObjectKey::new(APPLICATION, namespace, name))
    }
}

fn offered_by(world: &dyn World, source: &ObjectKey) -> Result<Option<SmolStr>, Blind> {
    let revision = world.get(source)?.and_then(|source| Some(source.artifact()?.revision.clone()));
    Ok(revision.filter(|revision| !revision.is_empty()))
}

fn grace_left(record: &Record, now: Timestamp) -> Duration {
    let since = record.dependent.as_ref().and_then(|dependent| dependent.parked_since.parse::<Timestamp>().ok());
    since.map_or(Duration::ZERO, |since| GRACE.saturating_sub(now.duration_since(since).unsigned_abs()))
}

fn describe(record: &Record, revision: &str) -> (Cause, String) {
    let lacks = format!("has not applied {}", shortened(revision));
    match record.readiness.state {
        _ if record.parking().is_some() => (Cause::Progressing, format!("{lacks}: parked")),
        State::Ready => (Cause::Progressing, lacks),
        State::Waiting => (Cause::Progressing, format!("{lacks}: {}", record.readiness.reason)),
        State::Failed => (Cause::Failed, format!("{lacks}: {}", record.readiness.reason)),
    }
}

/// A revision with each hash cut to eight digits.
pub fn shortened(revision: &str) -> String {
    let cut = |part: &str| {
        let digits = part.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
        part[..part.len() - if digits >= 40 { digits - 8 } else { 0 }].to_owned()
    };
    revision.split(',').map(cut).collect::<Vec<_>>().join(",")
}
