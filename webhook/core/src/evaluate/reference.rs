//! Checks one alternative against the objects that it points at.

use std::sync::Arc;

use super::commit::Behind;
use super::met::met_token;
use super::overall::overall_state;
use super::unserved::confirm_not_served;
use super::{Blocker, Cause, Subject, helm_release};
use crate::evaluate::tenancy::{self, Denial};
use crate::kube::object::{ObjectKey, well_known};
use crate::kube::query::Query;
use crate::spec::bind::{Bound, bind};
use crate::spec::grammar::{Goal, Reference, Target};
use crate::state::marks::Met;
use crate::state::record::Record;
use crate::state::verdict::{Outcome, State};
use crate::state::world::{Blind, World};
use crate::text::quoted;

/// What blocks `reference`, if anything. A run-once reference that holds is added to `met`.
pub fn check(world: &dyn World, subject: &Subject, reference: &Reference, met: &mut Met) -> Option<Blocker> {
    let bound = match bind(world.catalog(), subject.home(), reference) {
        Ok(bound) => bound,
        Err(error) => return Some(Blocker::new(&reference.target, Cause::Unknown, error)),
    };
    let token = met_token(subject, reference, &bound);
    let was_met = token.as_ref().is_some_and(|token| subject.met.0.contains(token));
    let verdict = match tenancy::check(world, subject, &bound) {
        Err(Denial::Forbidden(reason)) => return Some(Blocker::new(&bound.title, Cause::Unknown, reason)),
        Err(Denial::Blind(blind)) => Err(blind),
        Ok(()) if let Err(blind) = &subject.commit => Err(blind.clone()),
        Ok(()) if bound.is_release => helm_release::check(world, subject, reference, &bound)
            .map(|blocker| blocker.map(Box::new).map_or(Ok(Vec::new()), Err)),
        Ok(()) => Check { world, subject, reference, bound: &bound, was_met }.run(),
    };
    let (blocker, is_met) = match verdict {
        Ok(Ok(found)) => {
            // A pod that is ready but not finished is not remembered as met: it must still be there next time.
            let lasts = |record: &Arc<Record>| record.key.kind != well_known::POD || record.is_finished();
            (None, was_met || !found.is_empty() && found.iter().all(lasts))
        }
        Ok(Err(blocker)) => (Some(*blocker), false),
        Err(blind) => (Some(Blocker::new(&bound.title, Cause::Unknown, blind)), was_met),
    };
    met.0.extend(token.filter(|_| is_met));
    blocker
}

struct Check<'a> {
    world: &'a dyn World,
    subject: &'a Subject,
    reference: &'a Reference,
    bound: &'a Bound,
    was_met: bool,
}

/// The objects that meet the goal, or what is in the way.
type Verdict = Result<Vec<Arc<Record>>, Box<Blocker>>;

/// Why one object does not meet the goal, and another object that the reason tells of.
type Shortfall = (Cause, String, Option<ObjectKey>);

impl Check<'_> {
    fn run(&self) -> Result<Verdict, Blind> {
        if let Some(reason) = self.unknown_kind()? {
            return Ok(Err(Box::new(Blocker::new(&self.bound.title, Cause::Absent, reason))));
        }
        let found = self.find()?;
        let mut lagging: Vec<(Arc<Record>, Shortfall)> = Vec::new();
        for record in &found {
            lagging.extend(self.shortfall(record)?.map(|shortfall| (record.clone(), shortfall)));
        }
        if let Some(blocker) = self.blocker_for(lagging, found.len()) {
            return Ok(Err(Box::new(blocker)));
        }
        let may_be_empty = self.reference.goal == Goal::Absent || self.reference.optional && found.is_empty();
        let needed = if may_be_empty || self.was_met { 0 } else { self.reference.min.unwrap_or(1) as usize };
        Ok(if found.len() < needed { Err(Box::new(self.too_few(found.len(), needed))) } else { Ok(found) })
    }

    fn is_selector(&self) -> bool {
        matches!(self.reference.target, Target::Selected { .. })
    }

    /// The reason, if a kind that is not served blocks. It meets `optional` and `for=absent`, unless it is a likely typo.
    fn unknown_kind(&self) -> Result<Option<String>, Blind> {
        let catalog = self.world.catalog();
        for spelling in &self.bound.unknown_kinds {
            let nearest = catalog.nearest(spelling);
            if nearest.is_none() && (self.reference.optional || self.reference.goal == Goal::Absent) {
                confirm_not_served(self.world, spelling)?;
                continue;
            }
            let mut reason = format!("no kind {} is served", quoted(spelling));
            reason.extend(nearest.map(|kind| format!("; did you mean `{}`?", catalog.spelling(&kind.id))));
            if let Target::Named { namespace: None, name, .. } = &self.reference.target
                && !spelling.contains('.')
            {
                let own = Some(catalog.spelling(&self.subject.author.kind))
                    .filter(|own| !own.is_empty())
                    .unwrap_or("KIND".into());
                let lead = if nearest.is_some() { " If" } else { "; if" };
                reason += &format!("{lead} that is a namespace, did you mean `{own}/{spelling}/{name}`?");
            }
            return Ok(Some(reason));
        }
        Ok(None)
    }

    fn find(&self) -> Result<Vec<Arc<Record>>, Blind> {
        let mut all = Vec::new();
        for query in &self.bound.queries {
            let mut found = self.world.find(query)?;
            if query.kind().runs_once() && self.reference.goal != Goal::Absent {
                for finished in self.world.witnessed(query) {
                    found.retain(|record| record.key != finished.key || !record.terminating);
                    if found.iter().all(|record| record.key != finished.key) && self.shortfall(&finished)?.is_none() {
                        found.push(finished);
                    }
                }
                found.retain(|record| !(self.was_met && record.terminating));
            }
            all.extend(found.into_iter().filter(|record| !(self.is_selector() && self.subject.is(&record.key))));
        }
        Ok(all)
    }

    fn shortfall(&self, record: &Record) -> Result<Option<Shortfall>, Blind> {
        let short = |cause: Cause, reason: &str| Ok(Some((cause, reason.to_owned(), None)));
        let goal = &self.reference.goal;
        if !matches!(goal, Goal::Absent | Goal::Exists)
            && let Some(Behind { cause, reason, manager }) = self.subject.behind(self.world, record)?
        {
            return Ok(Some((cause, reason, manager.map(|manager| manager.key.clone()))));
        }
        if let Some(reason) = self.other_version(record) {
            return short(Cause::OtherVersion, &reason);
        }
        match (goal, record.outcome) {
            (Goal::Absent, _) if record.terminating => short(Cause::Progressing, "being deleted"),
            (Goal::Absent, _) => short(Cause::Progressing, "still exists"),
            (Goal::Succeeded | Goal::Finished, Some(Outcome::Succeeded)) => Ok(None),
            (Goal::Failed | Goal::Finished, Some(Outcome::Failed)) => Ok(None),
            (Goal::Succeeded, Some(Outcome::Failed)) => {
                short(Cause::Skipped, "it failed, and the entry is for=succeeded")
            }
            (Goal::Failed, Some(Outcome::Succeeded)) => {
                short(Cause::Skipped, "it succeeded, and the entry is for=failed")
            }
            _ if record.terminating => short(Cause::Progressing, "being deleted"),
            (Goal::Exists, _) => Ok(None),
            _ if record.parking().is_some() => short(Cause::Progressing, "parked"),
            (Goal::Succeeded | Goal::Failed | Goal::Finished, _) => short(Cause::Progressing, "not finished"),
            (Goal::Condition { name, status }, _) => {
                match record.conditions.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
                    Some((_, own)) if own.eq_ignore_ascii_case(status) => Ok(None),
                    Some((name, own)) => short(Cause::Progressing, &format!("condition {name} is {own}, not {status}")),
                    None => short(Cause::Progressing, &format!("no current condition {name}")),
                }
            }
            (Goal::Ready, _) => {
                let overall = overall_state(self.world, record)?;
                Ok(match overall.state {
                    State::Ready => None,
                    State::Waiting => Some((Cause::Progressing, overall.reason, overall.source)),
                    State::Failed => Some((Cause::Failed, overall.reason, overall.source)),
                })
            }
        }
    }

    fn other_version(&self, record: &Record) -> Option<String> {
        let label = self.reference.same.as_ref()?;
        match (self.subject.labels.get(label), record.labels.get(label)) {
            (None, _) => Some(format!("the dependent has no label {label}")),
            (Some(wanted), None) => Some(format!("it has no label {label}, which must be {wanted}")),
            (Some(wanted), Some(own)) => (wanted != own).then(|| format!("its {label} is {own}, not {wanted}")),
        }
    }

    /// The blocker that gives the reason of the worst object that falls short.
    fn blocker_for(&self, lagging: Vec<(Arc<Record>, Shortfall)>, found: usize) -> Option<Blocker> {
        let rank =
            |cause: Cause| [Cause::Skipped, Cause::Failed, Cause::OtherVersion].iter().position(|own| *own == cause);
        let (worst, (cause, reason, source)) =
            lagging.iter().min_by_key(|(_, (cause, ..))| rank(*cause).unwrap_or(3))?;
        let mut blocker = Blocker::new(&self.bound.title, *cause, reason);
        if self.is_selector() {
            blocker.reason = format!("{}: {reason} ({} of {found} matches to go)", worst.key, lagging.len());
            blocker.sources.extend(self.bound.queries.iter().map(Query::scope));
        }
        blocker.sources.extend([worst.key.clone()].into_iter().chain(source.clone()));
        if self.reference.goal != Goal::Absent {
            let manager = |record: &Record| self.subject.behind(self.world, record).ok()??.manager;
            let managers: Vec<_> = lagging.iter().filter_map(|(record, _)| manager(record)).collect();
            blocker.laggards = lagging.into_iter().map(|(record, _)| record).chain(managers).collect();
        }
        Some(blocker)
    }

    fn too_few(&self, found: usize, needed: usize) -> Blocker {
        let mut blocker = Blocker::new(&self.bound.title, Cause::Absent, "not found");
        blocker.sources = self.bound.queries.iter().map(Query::scope).collect();
        match (self.is_selector(), found) {
            (false, _) => blocker.missing = blocker.sources.first().cloned(),
            (true, 0) => blocker.reason = "nothing matches".into(),
            (true, _) => blocker.reason = format!("{found} of {needed} matches"),
        }
        blocker
    }
}
