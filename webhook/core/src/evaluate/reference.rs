//! Checks one alternative against the objects that it points at.

use std::sync::Arc;

use super::goal::{Shortfall, shortfall};
use super::met::met_token;
use super::stable::Streak;
use super::unserved::confirm_not_served;
use super::{Blocker, Cause, Subject, helm_release};
use crate::evaluate::tenancy::{self, Denial};
use crate::kube::object::well_known;
use crate::kube::query::Query;
use crate::parking::stored::Met;
use crate::spec::bind::{Bound, bind};
use crate::spec::grammar::{Goal, Reference, Target};
use crate::state::record::Record;
use crate::state::world::{Blind, World};
use crate::text::quoted;

/// What blocks `reference`, if anything. A run-once reference that holds is added to `met`.
pub fn check(world: &dyn World, subject: &Subject, reference: &Reference, met: &mut Met) -> Option<Blocker> {
    let bound = match bind(world.catalog(), subject.home(), reference) {
        Ok(bound) => bound,
        Err(error) => return Some(Blocker::new(&reference.target, Cause::Unknown, error)),
    };
    let rule = subject.rule_for(world, reference);
    if rule.is_some() && subject.is_part_of(world, &bound) {
        return None;
    }
    let token = met_token(subject, reference, &bound);
    let was_met = token.as_ref().is_some_and(|token| subject.met.0.contains(token));
    // The operator wrote a rule's entries, so they take no right of the requester's.
    let verdict = match if rule.is_some() { Ok(()) } else { tenancy::check(world, subject, &bound) } {
        Err(Denial::Forbidden(reason)) => return Some(Blocker::new(&bound.title, Cause::Unknown, reason)),
        Err(Denial::Blind(blind)) => Err(blind),
        Ok(()) if let Err(blind) = &subject.commit => Err(blind.clone()),
        Ok(()) if bound.is_release => helm_release::check(world, subject, reference, &bound),
        Ok(()) => Check { world, subject, reference, bound: &bound, was_met }.run(),
    };
    let verdict = match (verdict, Streak::of(world, subject, reference, &bound).filter(|_| !was_met)) {
        (Ok(Ok(found)), Some(streak)) => streak.blocker(&found).map(|it| it.map(Box::new).map_or(Ok(found), Err)),
        (Ok(Err(blocker)), Some(streak)) => {
            streak.end();
            Ok(Err(blocker))
        }
        (verdict, _) => verdict,
    };
    let (mut blocker, is_met) = match verdict {
        Ok(Ok(found)) => {
            // A pod that is ready but not finished is not remembered as met: it must still be there next time.
            let lasts = |record: &Arc<Record>| record.key.kind != well_known::POD || record.is_finished();
            (None, was_met || !found.is_empty() && found.iter().all(lasts))
        }
        Ok(Err(blocker)) => (Some(*blocker), false),
        Err(blind) => (Some(Blocker::new(&bound.title, Cause::Unknown, blind)), was_met),
    };
    met.0.extend(token.filter(|_| is_met));
    if let Some((blocker, rule)) = blocker.as_mut().zip(rule) {
        blocker.title += &format!(" (by {rule})");
    }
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

impl Check<'_> {
    fn run(&self) -> Result<Verdict, Blind> {
        if let Some(reason) = self.unknown_kind()? {
            return Ok(Err(Box::new(Blocker::new(&self.bound.title, Cause::Absent, reason))));
        }
        let found = self.find()?;
        let may_be_empty = self.reference.goal == Goal::Absent || self.reference.optional && found.is_empty();
        let found = if self.is_selector() { self.without_bystanders(found) } else { found };
        let total = found.len();
        // Every object is asked about before any error ends it, so that their reads run together.
        let shortfalls: Vec<_> = found.iter().map(|record| self.shortfall(record)).collect();
        let (mut meeting, mut lagging) = (Vec::new(), Vec::new());
        for (record, shortfall) in found.into_iter().zip(shortfalls) {
            match shortfall? {
                Some(shortfall) => lagging.push((record, shortfall)),
                None => meeting.push(record),
            }
        }
        let share = self.reference.ready.filter(|_| self.is_selector()).map(|share| share.of(total));
        let to_go = share.unwrap_or(total).saturating_sub(meeting.len());
        if let Some(blocker) = self.blocker_for(lagging, to_go, share.unwrap_or(total)) {
            return Ok(Err(Box::new(blocker)));
        }
        let needed = share.max(self.reference.min.map(|min| min as usize)).unwrap_or(1);
        let is_enough = may_be_empty || self.was_met || total >= needed;
        Ok(if is_enough { Ok(meeting) } else { Err(Box::new(self.too_few(total, needed))) })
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
        shortfall(self.world, self.subject, self.reference, record)
    }

    /// Leaves out of a selector's matches the pods that their controller replaces, and what is to have no pods.
    fn without_bystanders(&self, mut found: Vec<Arc<Record>>) -> Vec<Arc<Record>> {
        let is_replaced = |pod: &Record| {
            let is_kept_running = pod.owner.as_ref().is_some_and(|owner| owner.kind != well_known::JOB);
            pod.key.kind == well_known::POD && is_kept_running && (pod.is_finished() || pod.terminating)
        };
        let goal = &self.reference.goal;
        if matches!(goal, Goal::Ready | Goal::Available | Goal::Condition { .. } | Goal::JsonPath { .. }) {
            found.retain(|record| !is_replaced(record));
        }
        if matches!(goal, Goal::Ready | Goal::Available) && !found.iter().all(|record| record.readiness.is_idle()) {
            found.retain(|record| !record.readiness.is_idle() || self.is_changing(record));
        }
        found
    }

    /// An idle workload may be about to get pods, by a commit that it has not taken yet.
    fn is_changing(&self, record: &Record) -> bool {
        !matches!(self.subject.behind(self.world, record), Ok(None))
    }

    /// The blocker if `to_go` of the `lagging` objects have yet to meet the goal: the reason of the worst that it takes.
    fn blocker_for(&self, lagging: Vec<(Arc<Record>, Shortfall)>, to_go: usize, needed: usize) -> Option<Blocker> {
        let rank =
            |cause: Cause| [Cause::Skipped, Cause::Failed, Cause::OtherVersion].iter().position(|own| *own == cause);
        let mut by_rank: Vec<_> = lagging.iter().collect();
        by_rank.sort_by_key(|(_, shortfall)| rank(shortfall.cause).unwrap_or(3));
        let (worst, Shortfall { cause, reason, source }) = by_rank.get(lagging.len().saturating_sub(to_go))?;
        let mut blocker = Blocker::new(&self.bound.title, *cause, reason);
        if self.is_selector() {
            blocker.reason = format!("{}: {reason} ({to_go} of {needed} matches to go)", worst.key);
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
