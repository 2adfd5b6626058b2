//! A change that has been written to a workload, and whose rollout may yet be given up.

use std::sync::Arc;

use smol_str::SmolStr;

use super::read::{just_written, read};
use crate::evaluate::evaluation::{Cause, Shortfall};
use crate::kube::labels::Selector;
use crate::kube::object::well_known::{DAEMON_SET, DEPLOYMENT, STATEFUL_SET};
use crate::kube::query::Query;
use crate::parking::sent::Awaited;
use crate::state::question::{Question, Version};
use crate::state::record::{Fact, Record};
use crate::state::verdict::State;
use crate::state::world::{Blind, World};

/// Follows the version of a workload. `own` is what it lacks by itself, `known` the version that was waited for so far,
/// and `during` the revision that the dependent's applier is at.
pub fn follow(
    world: &dyn World,
    workload: &Record,
    own: Option<Shortfall>,
    known: Option<&Awaited>,
    during: SmolStr,
) -> Result<Option<Shortfall>, Blind> {
    let Some(version) = read::<Version>(world, workload, Question::Version)? else {
        return Ok(own.or_else(|| Some(just_written())));
    };
    if let Some(known) = known.filter(|known| known.version != version.hash && known.during == during)
        && (known.before == version.hash || is_older(world, workload, &version, &known.version)?)
    {
        return Ok(Some(Shortfall::new(Cause::Failed, "the change that this waited for was given up")));
    }
    let before = workload.parking().and_then(|it| it.serving()).or(known.map(|it| it.before.as_str()));
    let before = before.filter(|it| *it != version.hash).unwrap_or_default().into();
    Ok(own.map(|mut own| {
        own.pending.awaited.push((workload.key.to_string(), Awaited { version: version.hash, before, during }));
        own
    }))
}

/// Whether the revision of the workload's present version was made before that of `awaited`.
fn is_older(world: &dyn World, workload: &Record, present: &Version, awaited: &str) -> Result<bool, Blind> {
    let Some(kind) = workload.key.kind.revision_kind() else { return Ok(false) };
    let (namespace, selector) = (Some(workload.key.namespace.clone()), Selector::from_json(&present.selector));
    let all = world.find(&Query::Matching { kind, namespace, selector })?;
    let created = |hash: &str| {
        all.iter().filter_map(|it| it.revision.as_deref()).filter(|it| it.version == hash).map(|it| &it.created).min()
    };
    Ok(created(&present.hash).zip(created(awaited)).is_some_and(|(present, awaited)| present < awaited))
}

/// The workloads whose pods `service` selects; none for anything else.
pub fn backends(world: &dyn World, service: &Record) -> Result<Vec<Arc<Record>>, Blind> {
    let is_service = matches!(service.fact.as_deref(), Some(Fact::Selects(_)));
    let kinds = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].into_iter().filter(|_| is_service);
    // Every kind is asked about before any error ends it, so that the reads run together.
    let found: Vec<_> = kinds.map(|kind| world.find(&Query::all(kind, Some(&service.key.namespace)))).collect();
    let found: Vec<Vec<_>> =
        found.into_iter().map(|it| it.or_else(Blind::unless_forbidden)).collect::<Result<_, _>>()?;
    Ok(found.into_iter().flatten().filter(|it| it.is_backend_of(service) && !it.terminating).collect())
}

/// Set while old pods of `backend` may answer for a new version. One that has lost a pod, or failed long ago, serves.
pub fn mid_change(world: &dyn World, backend: &Record, is_awaited: bool) -> Result<Option<Shortfall>, Blind> {
    let reason = &*backend.readiness.reason;
    Ok(match backend.readiness.state {
        _ if let Some(parking) = backend.parking() => {
            parking.is_update().then(|| Shortfall::behind("its update is parked"))
        }
        State::Ready => None,
        State::Failed => is_awaited.then(|| Shortfall::new(Cause::Failed, reason)),
        State::Waiting => {
            let version = read::<Version>(world, backend, Question::Version)?;
            version.is_none_or(|it| it.has_old_pods).then(|| Shortfall::behind(reason))
        }
    })
}
