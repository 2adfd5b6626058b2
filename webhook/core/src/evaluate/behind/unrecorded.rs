//! An applier that leaves no record, such as kubectl, may be about to write whatever it has written before.

use std::time::Duration;

use jiff::Timestamp;

use super::read::{just_written, read};
use crate::evaluate::evaluation::Shortfall;
use crate::parking::sent::Sent;
use crate::spec::config::MAX_SETTLE_SECONDS;
use crate::spec::keys;
use crate::state::question::{Question, Writes};
use crate::state::record::Record;
use crate::state::world::{Blind, World};
use crate::text::plain;

/// The field managers of kubectl's ways to send files.
const KUBECTL: [&str; 4] = ["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace"];

pub fn is_same_applier(left: &str, right: &str) -> bool {
    left == right || KUBECTL.contains(&left) && KUBECTL.contains(&right)
}

/// Set while the apply may still be going on. `what` is what it may bring.
pub fn window(world: &dyn World, sent: &Sent, what: &str) -> Result<Option<Shortfall>, Blind> {
    let (now, length) = (world.now(), Duration::from_secs(world.config().settle_seconds.into()));
    // A time that lies ahead, by another replica's clock, does not lengthen it.
    let left = |span: Duration, since: Timestamp| {
        span.saturating_sub(now.duration_since(since).try_into().unwrap_or_default())
    };
    let most = left(Duration::from_secs(MAX_SETTLE_SECONDS.into()), sent.at);
    let mut rest = left(length, sent.at);
    if rest.is_zero() && !length.is_zero() && !most.is_zero() && !sent.blocks.contains(&*sent.writer) {
        rest = world.last_write(&sent.writer)?.map_or(rest, |time| left(length, time).min(most));
    }
    Ok((!rest.is_zero()).then(|| {
        let mut shortfall =
            Shortfall::behind(format!("{} may still {what} in the same apply", plain(&sent.manager, 64)));
        shortfall.pending.lapses_in = Some(rest);
        shortfall
    }))
}

pub fn may_follow(world: &dyn World, sent: &Sent) -> bool {
    world.config().settle_seconds > 0 && sent.sync.is_none() && sent.manager != keys::APPLY_MANAGER
}

/// Set if the dependent's applier has written `record` before, but not in this apply, which may not be over.
pub fn unwritten(world: &dyn World, sent: &Sent, record: &Record) -> Result<Option<Shortfall>, Blind> {
    let Some(open) = window(world, sent, "change it")? else { return Ok(None) };
    Ok(match read::<Writes>(world, record, Question::Writes)? {
        Some(writes) => {
            writes.latest(|own| is_same_applier(own, &sent.manager)).filter(|it| *it < sent.from).map(|_| open)
        }
        None => Some(Shortfall { pending: open.pending, ..just_written() }),
    })
}
