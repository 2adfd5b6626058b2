//! What a wait needs, besides time, to end.

use std::collections::HashMap;

use super::helm_release::NOT_OWNED;
use super::{Blocker, Cause, Evaluation, evaluate_record};
use crate::kube::object::ObjectKey;
use crate::state::world::World;

/// Past this many parked objects, the rest are taken to be on their way.
const MAX_VISITS: usize = 256;

impl Evaluation {
    /// Whether some entry needs more than time: an object that is absent, failed or at another version, or one that is
    /// parked behind such an object. It may be waiting for a later object of the very apply that is being held.
    pub fn is_stalled(&self, world: &dyn World) -> bool {
        Walk { world, visited: HashMap::new() }.evaluation(self)
    }

    pub fn awaits_a_webhook(&self) -> bool {
        self.blockers().any(|blocker| blocker.sources.iter().any(|key| key.kind.has_webhooks()))
    }

    /// Whether a right that the requester lacks could end the wait. No watch tells when a right is granted.
    pub(crate) fn awaits_a_right(&self) -> bool {
        self.blockers().any(|blocker| blocker.reason.contains("not permitted") || blocker.reason.contains(NOT_OWNED))
    }
}

struct Walk<'a> {
    world: &'a dyn World,
    visited: HashMap<ObjectKey, bool>,
}

impl Walk<'_> {
    fn evaluation(&mut self, evaluation: &Evaluation) -> bool {
        evaluation.unmet.iter().any(|blockers| blockers.iter().all(|blocker| self.blocker(blocker)))
    }

    fn blocker(&mut self, blocker: &Blocker) -> bool {
        if !matches!(blocker.cause, Cause::Progressing | Cause::Unknown) {
            return true;
        }
        blocker.laggards.iter().filter(|record| record.parking().is_some()).any(|record| {
            if let Some(is_stalled) = self.visited.get(&record.key) {
                return *is_stalled;
            }
            if self.visited.len() >= MAX_VISITS {
                return false;
            }
            self.visited.insert(record.key.clone(), false);
            let entries = record.depends_on().map_or(&[][..], |depends_on| &depends_on.entries);
            let is_stalled = self.evaluation(&evaluate_record(self.world, record, entries).0);
            self.visited.insert(record.key.clone(), is_stalled);
            is_stalled
        })
    }
}
