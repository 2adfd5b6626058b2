//! The two ways on from a wait: `depgate release` and `depgate cancel`.

use std::sync::Arc;

use super::answer::Reason;
use super::effect::{Action, Effect, released_marks};
use super::history::History;
use crate::parking::version::as_submitted;
use crate::state::question::Question;
use crate::state::record::Record;
use crate::state::world::World;

pub fn release(record: &Arc<Record>, reason: &str) -> Effect {
    Effect::force(record, &record.marks().met).then((Reason::Bypassed, format!("released by hand: {reason}")))
}

/// Puts the serving version of a workload back. The error says why that cannot be done.
pub fn cancel(world: &dyn World, record: &Arc<Record>) -> Result<Effect, String> {
    let update = record.parking().and_then(|it| Some((it, it.labelled_update()?, record.rollout()?)));
    let (parking, kept, rollout) = update.ok_or("only a parked update of a workload can be cancelled")?;
    let mut serving = kept.job_template.clone();
    if record.key.kind.revision_kind().is_some() {
        let history = History::of(world, record, rollout).map_err(|blind| blind.to_string())?;
        let (revision, _) =
            history.serving(parking).ok_or("the revision that served is gone; apply that version again")?;
        serving = as_submitted(world.read(revision, &Question::Template).map_err(|blind| blind.to_string())?);
    }
    let event = (Reason::Cancelled, "its parked update was dropped by hand, and the serving version stays".into());
    Ok(Effect::new(record, Action::Cancel(released_marks(record, &record.marks().met), serving)).then(event))
}

/// What follows either, which a working depgate does too.
pub fn clean_up(world: &dyn World, record: &Record) -> Vec<Effect> {
    let history = record.rollout().and_then(|rollout| History::of(world, record, rollout).ok());
    history.iter().flat_map(History::unreleased_to_delete).collect()
}
