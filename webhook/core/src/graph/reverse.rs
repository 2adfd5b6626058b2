//! The picture read from the other end: what waits behind an object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use serde::Serialize;

use super::picture::{Extent, Graph, Node, Status};
use crate::state::record::Record;
use crate::state::world::World;

/// Something that is waited for, and that waits for nothing else.
#[derive(Debug, Serialize)]
pub struct RootCause {
    pub id: String,
    pub state: Status,
    pub reason: String,
    /// The parked objects behind it.
    pub waiting: Vec<String>,
    /// When the first of those was parked, in RFC 3339.
    pub since: Option<String>,
}

impl Graph {
    /// The `targets`, which become the roots, and those of `dependents` that lead to one of them.
    pub fn behind(world: &dyn World, targets: &[Arc<Record>], dependents: &[Arc<Record>], extent: Extent) -> Self {
        let whole = Self::build(world, &[targets, dependents].concat(), extent, true);
        let roots = targets.iter().map(|target| &target.key).collect::<HashSet<_>>().len();
        let kept = reached(&whole.waiters(), (0..roots).collect());
        let places: HashMap<usize, usize> = kept.iter().copied().zip(0..).collect();
        let renumbered = |index: &usize| {
            let mut node = whole.nodes[*index].clone();
            node.edges = node.edges.into_iter().filter_map(|(to, words)| Some((*places.get(&to)?, words))).collect();
            node
        };
        Self { nodes: kept.iter().map(renumbered).collect(), roots }
    }

    /// The same nodes with each edge turned round, for a tree that has the dependency on top.
    #[must_use]
    pub fn turned(&self) -> Self {
        let nodes = self.nodes.iter().zip(self.waiters()).map(|(node, edges)| Node { edges, ..node.clone() });
        Self { nodes: nodes.collect(), roots: self.roots }
    }

    /// Where the waits of the roots end, with the most behind it first. A loop is one cause.
    pub fn root_causes(&self) -> Vec<RootCause> {
        let mut links = DiGraph::<(), (), usize>::default();
        self.nodes.iter().for_each(|_| _ = links.add_node(()));
        links.extend_with_edges(self.edges().map(|(from, to, _)| (from, to)));
        let (waiters, mut causes) = (self.waiters(), Vec::new());
        for component in kosaraju_scc(&links) {
            let members: HashSet<usize> = component.iter().map(|node| node.index()).collect();
            let mut onward = members.iter().flat_map(|member| &self.nodes[*member].edges).peekable();
            let is_loop = onward.peek().is_some();
            let is_end = onward.all(|(to, _)| members.contains(to));
            let Some(&first) = members.iter().min().filter(|_| is_end) else { continue };
            let mut behind = reached(&waiters, vec![first]);
            behind.retain(|index| *index < self.roots);
            let Node { id, state, reason, .. } = self.nodes[first].clone();
            // An object's own state does not say why it fails another goal than being ready. The edge to it does.
            let goal = waiters[first].iter().map(|(_, words)| words).find(|words| words.contains(": "));
            let reason = if is_loop { "it is in a dependency cycle".into() } else { goal.cloned().unwrap_or(reason) };
            let since = behind.iter().filter_map(|index| self.nodes[*index].since.clone()).min();
            let mut waiting: Vec<String> = behind.iter().map(|index| self.nodes[*index].id.clone()).collect();
            waiting.sort();
            causes.push(RootCause { id, state, reason, waiting, since });
        }
        causes.sort_by(|left, right| right.waiting.len().cmp(&left.waiting.len()).then(left.id.cmp(&right.id)));
        causes
    }

    /// For each node, those that point at it.
    fn waiters(&self) -> Vec<Vec<(usize, String)>> {
        let mut waiters = vec![Vec::new(); self.nodes.len()];
        self.edges().for_each(|(from, to, words)| waiters[to].push((from, words.to_owned())));
        waiters
    }
}

/// `found`, and after it all that `edges` lead to from there.
fn reached(edges: &[Vec<(usize, String)>], mut found: Vec<usize>) -> Vec<usize> {
    let (mut seen, mut next): (HashSet<usize>, _) = (found.iter().copied().collect(), 0);
    while let Some(&node) = found.get(next) {
        found.extend(edges[node].iter().map(|(to, _)| *to).filter(|to| seen.insert(*to)));
        next += 1;
    }
    found
}
