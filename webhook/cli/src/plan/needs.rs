//! Says what must, and what should, come before each object.
//!
//! What must is what the server counts towards a cycle. The rest only improves the order.

use std::collections::HashMap;

use depgate_core::bind::Bound;
use depgate_core::catalog::Kind;
use depgate_core::grammar::{Goal, Reference};
use depgate_core::object::{GroupKind, ObjectKey, well_known};
use depgate_core::world::Query;

use super::demands::{Demand, Effect};
use super::graph::{Graph, Quorum};
use super::input::{Found, Input, Matches};

/// The graph of the chosen objects.
pub fn graph<'a>(input: &'a Input<'a>, matches: &'a Matches<'a>, demands: &'a [Demand]) -> Graph {
    let graph = Graph::new((0..input.count()).map(|object| input.is_chosen(object)));
    let mut builder = Builder { input, matches, graph, sets: HashMap::new(), ready: HashMap::new() };
    demands.iter().for_each(|demand| builder.add(demand));
    builder.add_crds_and_namespaces();
    builder.graph
}

/// What a reference asks of each object that it finds.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
struct Ask {
    only_exists: bool,
    optional: bool,
}

struct Builder<'a> {
    input: &'a Input<'a>,
    matches: &'a Matches<'a>,
    graph: Graph,
    /// Dependents of one selector share a node, so that edges do not multiply; those that match it share another.
    sets: HashMap<(&'a Query, Ask, bool), usize>,
    ready: HashMap<usize, usize>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, demand: &'a Demand) {
        let inside: Vec<usize> = demand
            .alternatives()
            .filter_map(|(reference, bound)| self.alternative(demand.object, reference, bound))
            .collect();
        if inside.is_empty() {
            return;
        }
        let may_escape = inside.len() < demand.bounds.len() || demand.effect == Effect::None;
        let need = self.join(Quorum::Any, inside);
        if may_escape { self.graph.prefer(demand.object, need) } else { self.graph.require(demand.object, need) }
    }

    /// None if it waits for no object of the plan.
    fn alternative(&mut self, dependent: usize, reference: &Reference, bound: &'a Bound) -> Option<usize> {
        if reference.goal == Goal::Absent || self.matches.count(bound, dependent) == 0 {
            return None;
        }
        let ask = Ask { only_exists: reference.goal == Goal::Exists, optional: reference.optional };
        let sets = self.matches.of(bound).map(|(query, found)| self.set(dependent, query, found, ask)).collect();
        Some(self.join(Quorum::All, sets))
    }

    fn set(&mut self, dependent: usize, query: &'a Query, found: &Found, ask: Ask) -> usize {
        // A preference for itself gives way without help.
        let is_own_match = found.skips(query, dependent);
        let skips_one = is_own_match && self.is_binding(dependent, ask);
        let quorum = if skips_one { Quorum::AllButOne } else { Quorum::All };
        if let Some(set) = self.sets.get(&(query, ask, is_own_match)) {
            return *set;
        }
        let set = self.graph.join(quorum, Vec::new(), None);
        for &target in &found.chosen {
            let need = if ask.only_exists { target } else { self.ready(target) };
            if self.is_binding(target, ask) { self.graph.require(set, need) } else { self.graph.prefer(set, need) }
        }
        // Unshared, a preference that gives way for one dependent stays for the others.
        if found.chosen.len() > 1 {
            self.sets.insert((query, ask, is_own_match), set);
        }
        set
    }

    /// A parked object exists while it waits; a held one is absent, which `optional` accepts.
    fn is_binding(&self, target: usize, ask: Ask) -> bool {
        match (ask.only_exists, ask.optional) {
            (false, false) => true,
            (true, false) => !self.input.parks(target),
            (false, true) => self.input.parks(target),
            (true, true) => false,
        }
    }

    /// A Service is ready only with one of the workloads that it selects.
    fn ready(&mut self, object: usize) -> usize {
        if let Some(ready) = self.ready.get(&object) {
            return *ready;
        }
        let backends = self.input.backends(object);
        if backends.is_empty() {
            return object;
        }
        backends.iter().for_each(|backend| self.graph.prefer(object, *backend));
        let served = self.join(Quorum::Any, backends);
        let ready = self.graph.join(Quorum::All, vec![object, served], Some(object));
        self.ready.insert(object, ready);
        ready
    }

    fn join(&mut self, quorum: Quorum, needs: Vec<usize>) -> usize {
        if let [only] = needs[..] { only } else { self.graph.join(quorum, needs, None) }
    }

    fn add_crds_and_namespaces(&mut self) {
        let input = self.input;
        let crds = input.chosen().filter(|object| input.key(*object).kind == well_known::CRD);
        let crd_of: HashMap<GroupKind, usize> =
            crds.filter_map(|crd| Some((Kind::defined_by(&input.manifest(crd).object)?.id, crd))).collect();
        for object in input.chosen() {
            let key = input.key(object);
            let namespace = input.world.index_of(&ObjectKey::new(well_known::NAMESPACE, "", &key.namespace));
            let namespace = namespace.filter(|namespace| input.is_chosen(*namespace));
            for need in namespace.into_iter().chain(crd_of.get(&key.kind).copied()) {
                self.graph.require(object, need);
            }
        }
    }
}
