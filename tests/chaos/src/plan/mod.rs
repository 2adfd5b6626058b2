//! Draws the objects of a wave: their graphs, and when each is applied, changed and deleted.

mod cast;
mod graph;
mod lives;
#[cfg(test)]
mod tests;

use fastrand::Rng;
use serde_json::Value;

use self::graph::GRAPH_SIZE;
use crate::manifest::{Outline, Shape};
use crate::model::{Entry, Intent, Key};

/// How many namespaces the graphs are spread over. A selector's read goes through all of one.
pub const NAMESPACES: usize = 16;
/// Over how many slices the steps of one graph are spread. A slice is the time of one fault.
const GRAPH_SLICES: f64 = 2.5;

/// One write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// When, in slices from the start of the wave.
    pub at: f64,
    /// The version to apply, or None to delete.
    pub version: Option<usize>,
    /// Whether the client also waits until the version before it is ready.
    pub awaits_rollout: bool,
}

/// An object, and what its client does.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    pub intent: Intent,
    pub steps: Vec<Step>,
}

/// Objects that are applied, judged and deleted together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wave {
    pub number: usize,
    /// Whether it begins under the previous release, whose deletes and pods fail open.
    pub meets_previous: bool,
}

pub fn namespace(index: usize) -> String {
    format!("chaos-{}", index % NAMESPACES)
}

impl Wave {
    /// Exactly `objects` scripts, whose steps lie within `slices`.
    pub fn draw(self, rng: &mut Rng, objects: usize, slices: usize) -> Vec<Script> {
        let mut scripts = cast::draw(rng, self, objects, slices as f64);
        if scripts.len() > objects / 2 {
            scripts.clear();
        }
        let length = GRAPH_SLICES.min(slices as f64);
        let graphs = (objects - scripts.len()).div_ceil(GRAPH_SIZE);
        for number in 0..graphs {
            let start = (slices as f64 - length) * number as f64 / (graphs - 1).max(1) as f64;
            let size = GRAPH_SIZE.min(objects - scripts.len());
            scripts.extend(graph::draw(rng, self, number, size, start, length));
        }
        scripts
    }

    /// `life` has the time and the shape of each step; None for a delete.
    fn script(
        self,
        key: Key,
        entries: Vec<Entry>,
        group: &str,
        extras: Value,
        life: impl IntoIterator<Item = (f64, Option<Shape>)>,
    ) -> Script {
        let outline = Outline { key: &key, entries: &entries, group, wave: self.number, extras };
        let (mut versions, mut steps) = (Vec::new(), Vec::new());
        for (at, shape) in life {
            steps.push(Step { at, version: shape.map(|_| versions.len()), awaits_rollout: false });
            versions.extend(shape.map(|shape| outline.manifest(versions.len(), shape)));
        }
        let ends_deleted = steps.last().is_some_and(|step| step.version.is_none());
        Script { intent: Intent { key, entries, versions, ends_deleted }, steps }
    }
}
