//! Draws the objects of a wave: their graphs, and when each is applied, changed and deleted.

use std::iter;

use fastrand::Rng;

use crate::manifest::Outline;
use crate::model::{Entry, Group, Intent, Key, Kind, Reference};

/// How many namespaces the graphs are spread over. A selector's read goes through all of one.
pub const NAMESPACES: usize = 16;
const GRAPH_SIZE: usize = 30;
/// The first objects of a graph, which depend on nothing.
const SOURCES: usize = 7;
/// The places of two Deployments in the first graph of a wave, so that any outage has both cases. One is new and
/// waits for good. The other serves, and its update waits for good, since it needs the first to be absent.
const NEW_BAIT: usize = SOURCES;
const SERVING_BAIT: usize = SOURCES + 1;
/// Objects that are next to each other in a graph share the label `group`.
const GROUP_SIZE: usize = 6;
/// Over how many slices the steps of one graph are spread. A slice is the time of one fault.
const GRAPH_SLICES: f64 = 2.5;
const SOURCE_MIX: [(Kind, usize); 3] = [(Kind::Widget, 3), (Kind::Gizmo, 1), (Kind::ConfigMap, 1)];
const DEPENDENT_MIX: [(Kind, usize); 6] = [
    (Kind::Widget, 53),
    (Kind::Gizmo, 8),
    (Kind::ConfigMap, 18),
    (Kind::Pod, 13),
    (Kind::Deployment, 5),
    (Kind::Job, 3),
];

/// One write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// When, in slices from the start of the wave.
    pub at: f64,
    /// The version to apply, or None to delete.
    pub version: Option<usize>,
}

/// An object, and what its client does.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    pub intent: Intent,
    pub steps: Vec<Step>,
}

pub fn namespace(index: usize) -> String {
    format!("chaos-{}", index % NAMESPACES)
}

/// Exactly `objects` scripts, whose steps lie within `slices`.
pub fn wave(rng: &mut Rng, wave: usize, objects: usize, slices: usize) -> Vec<Script> {
    let length = GRAPH_SLICES.min(slices as f64);
    let graphs = objects.div_ceil(GRAPH_SIZE);
    let mut scripts = Vec::new();
    for number in 0..graphs {
        let start = (slices as f64 - length) * number as f64 / (graphs - 1).max(1) as f64;
        let mut graph = Graph { rng, wave, number, start, length, nodes: Vec::new() };
        for _ in 0..GRAPH_SIZE.min(objects - scripts.len()) {
            graph.grow();
        }
        scripts.extend(graph.nodes.into_iter().map(|node| node.script));
    }
    scripts
}

/// It has no cycle, since an object depends only on those drawn before it.
struct Graph<'a> {
    rng: &'a mut Rng,
    wave: usize,
    number: usize,
    start: f64,
    length: f64,
    nodes: Vec<Node>,
}

/// The forecasts only steer the draw, so that most entries come true. The checker never sees them.
struct Node {
    script: Script,
    group: Group,
    will_exist: bool,
    will_be_ready: bool,
    /// When it is to stop being ready.
    relapses: Vec<f64>,
}

impl Graph<'_> {
    fn grow(&mut self) {
        let index = self.nodes.len();
        let bait_times: &[f64] = match (self.number, index) {
            (0, NEW_BAIT) => &[0.7],
            (0, SERVING_BAIT) => &[0.0, 0.95],
            _ => &[],
        };
        let is_bait = !bait_times.is_empty();
        let kind = self.draw_kind(if index < SOURCES { &SOURCE_MIX } else { &DEPENDENT_MIX });
        let kind = if is_bait { Kind::Deployment } else { kind };
        let namespace = namespace(self.number + usize::from(self.chance(0.25)));
        let name = |suffix: &str| format!("w{}-g{}-{suffix}", self.wave, self.number);
        let group = Group { kind, namespace: namespace.clone(), label: name(&(index / GROUP_SIZE).to_string()) };
        let never = Key { kind: Kind::Widget, namespace: namespace.clone(), name: name("never") };
        let key = Key { kind, namespace, name: format!("{}-{}", kind.singular(), name(&index.to_string())) };

        let trap = if index > SOURCES && self.chance(0.2) { self.draw_trap() } else { None };
        let (entries, will_hold) = match (index, &trap) {
            (NEW_BAIT, _) if is_bait => (vec![vec![Reference::Ready(never)]], false),
            _ if is_bait => (vec![vec![Reference::Absent(self.nodes[NEW_BAIT].script.intent.key.clone())]], false),
            (_, Some((source, _))) => (vec![vec![Reference::Ready(source.clone())]], true),
            (..SOURCES, _) => (Vec::new(), true),
            _ => {
                let drawn: Vec<_> = (0..self.rng.usize(1..=3)).map(|_| self.draw_entry()).collect();
                let will_hold = drawn.iter().all(|(_, will_hold)| *will_hold);
                (drawn.into_iter().map(|(entry, _)| entry).collect(), will_hold)
            }
        };
        let paused = match self.rng.usize(..20) {
            _ if kind != Kind::Widget || entries.is_empty() => None,
            0 => Some(true),
            1..7 => Some(false),
            _ => None,
        };
        // Not the default, which a release that only removed the field would get back too.
        let parallelism = (kind == Kind::Job && self.chance(0.5)).then_some(2);
        let outline =
            Outline { key: &key, entries: &entries, group: &group.label, wave: self.wave, paused, parallelism };
        let states =
            if is_bait { vec![Some(true); bait_times.len()] } else { self.draw_states(kind, entries.is_empty()) };
        let mut times: Vec<f64> = states.iter().map(|_| self.start + self.length * self.rng.f64()).collect();
        if is_bait {
            times = bait_times.to_vec();
        } else if let Some((_, at)) = trap {
            times[0] = at;
        }
        times.sort_by(f64::total_cmp);
        let relapses = (1..states.len()).filter(|&step| states[step - 1] == Some(true) && states[step] != Some(true));
        let relapses = relapses.map(|step| times[step]).collect();

        let (mut versions, mut steps) = (Vec::new(), Vec::new());
        for (state, at) in iter::zip(&states, times) {
            steps.push(Step { at, version: state.map(|_| versions.len()) });
            versions.extend(state.map(|is_ready| outline.manifest(versions.len(), is_ready)));
        }
        let last = states[states.len() - 1];
        self.nodes.push(Node {
            script: Script { intent: Intent { key, entries, versions, ends_deleted: last.is_none() }, steps },
            group,
            will_exist: last.is_some() && (will_hold || kind != Kind::ConfigMap),
            will_be_ready: last == Some(true) && will_hold && paused != Some(true),
            relapses,
        });
    }

    /// A source, and a time just after it has stopped being ready: what a cache that lags gets wrong.
    fn draw_trap(&mut self) -> Option<(Key, f64)> {
        let sources = self.nodes[..SOURCES].iter().filter(|source| source.will_be_ready);
        let relapses = sources.flat_map(|source| source.relapses.iter().map(|at| (&source.script.intent.key, *at)));
        let (key, at) = self.rng.choice(relapses.collect::<Vec<_>>())?;
        Some((key.clone(), at + (self.start + self.length - at).min(0.05) * self.rng.f64()))
    }

    /// Whether each version is ready; None for a delete.
    fn draw_states(&mut self, kind: Kind, is_source: bool) -> Vec<Option<bool>> {
        let count = match kind {
            Kind::Pod | Kind::Job => 1,
            _ if is_source => self.rng.usize(1..=5),
            _ if self.chance(0.25) => self.rng.usize(2..=3),
            _ => 1,
        };
        let mut states: Vec<Option<bool>> = Vec::new();
        for left in (0..count).rev() {
            let stays_well = self.chance(if left == 0 { 0.75 } else { 0.45 }) || left == 0 && !is_source;
            let can_delete = !kind.runs() && matches!(states.last(), Some(Some(_)));
            states.push(match kind {
                _ if stays_well => Some(true),
                Kind::Widget | Kind::Gizmo if !can_delete || self.chance(0.7) => Some(false),
                _ if can_delete => None,
                _ => Some(true),
            });
        }
        states
    }

    /// With whether it will hold in the end. A few do not.
    fn draw_entry(&mut self) -> (Entry, bool) {
        loop {
            let alternatives = if self.chance(0.15) { 2 } else { 1 };
            let drawn: Vec<_> = (0..alternatives).map(|_| self.draw_reference()).collect();
            let will_hold = drawn.iter().any(|(_, will_hold)| *will_hold);
            if will_hold || self.chance(0.1) {
                return (drawn.into_iter().map(|(reference, _)| reference).collect(), will_hold);
            }
        }
    }

    fn draw_reference(&mut self) -> (Reference, bool) {
        let among = if self.chance(0.45) { SOURCES } else { self.nodes.len() };
        let index = self.rng.usize(..among);
        let node = &self.nodes[index];
        let key = node.script.intent.key.clone();
        // Else later objects would join the group, and could close a loop.
        let is_group_complete = index / GROUP_SIZE < self.nodes.len() / GROUP_SIZE;
        match self.rng.usize(..100) {
            ..15 if is_group_complete => {
                let members = self.nodes.iter().filter(|each| each.group == node.group && each.will_exist);
                let ready: Vec<bool> = members.map(|each| each.will_be_ready).collect();
                let min = self.rng.usize(1..=ready.len().max(1));
                (Reference::Selected(node.group.clone(), min), !ready.is_empty() && !ready.contains(&false))
            }
            15..20 if !key.kind.runs() => (Reference::Exists(key), node.will_exist),
            20..26 if !key.kind.runs() => (Reference::Optional(key), node.will_be_ready || !node.will_exist),
            26..50 if node.script.intent.ends_deleted => (Reference::Absent(key), true),
            _ => (Reference::Ready(key), node.will_be_ready),
        }
    }

    fn draw_kind(&mut self, mix: &[(Kind, usize)]) -> Kind {
        let lots: Vec<Kind> = mix.iter().flat_map(|&(kind, share)| iter::repeat_n(kind, share)).collect();
        lots[self.rng.usize(..lots.len())]
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_one_plan_of_the_size_asked_for_with_its_steps_in_order() {
        for (objects, slices) in [(1, 1), (100, 1), (500, 9)] {
            let draw = |seed| wave(&mut Rng::with_seed(seed), 0, objects, slices);
            let scripts = draw(1);
            assert!(scripts == draw(1) && scripts != draw(2));
            assert_eq!(scripts.len(), objects);
            for Script { steps, .. } in &scripts {
                assert!(steps.is_sorted_by_key(|step| step.at) && steps.iter().all(|step| step.at < slices as f64));
            }
        }
    }

    #[test]
    fn each_version_of_a_deployment_has_a_template_of_its_own() {
        let scripts = wave(&mut Rng::with_seed(1), 0, 600, 5);
        assert_eq!(scripts[SERVING_BAIT].intent.versions.len(), 2);
        for Script { intent, .. } in scripts.iter().filter(|script| script.intent.key.kind == Kind::Deployment) {
            for (index, version) in intent.versions.iter().enumerate() {
                let earlier = &intent.versions[..index];
                assert!(earlier.iter().all(|each| each["spec"]["template"] != version["spec"]["template"]));
            }
        }
    }

    #[test]
    fn an_object_depends_on_no_later_one() {
        let scripts = wave(&mut Rng::with_seed(1), 0, 600, 5);
        for (index, script) in scripts.iter().enumerate() {
            for reference in script.intent.entries.iter().flatten() {
                let is_meant = |Script { intent, .. }: &Script| match reference {
                    Reference::Selected(group, _) => intent.versions[0]["metadata"]["labels"]["group"] == group.label,
                    Reference::Ready(key)
                    | Reference::Exists(key)
                    | Reference::Absent(key)
                    | Reference::Optional(key) => intent.key == *key,
                };
                assert!(!scripts[index..].iter().any(is_meant), "{}: {reference:?}", script.intent.key);
            }
        }
    }
}
