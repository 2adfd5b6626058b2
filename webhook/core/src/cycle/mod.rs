//! Finds waits that can never end.
//!
//! An object is free when each of its needs has an alternative whose objects are all free. The rest are stuck, and a
//! cycle is a loop among the stuck ones. So `||` is a cycle only if no alternative escapes.

mod needs;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

pub use self::needs::Edges;
use self::needs::Explorer;
use crate::evaluate::Visible;
use crate::object::ObjectKey;
use crate::record::Record;
use crate::world::World;

/// The most objects that one admission walks through.
pub const MAX_WALK: usize = 20_000;
/// The most links between them. A selector is a link to each dependent that it matches, so few objects can make many.
pub const MAX_LINKS: usize = 200_000;
/// The same for the search among all parked objects.
const MAX_LINKS_AMONG: usize = 1_000_000;

/// A loop. Each object waits for the next, and the last for the first.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Cycle(pub Vec<ObjectKey>);

impl Cycle {
    /// `a -> b -> a`, from `start` if it is on the loop. Each run of objects that the reader may not see is one step.
    pub fn path(&self, start: &ObjectKey, visible: Visible<'_>) -> String {
        const SHOWN: usize = 40;
        let first = self.0.iter().position(|key| key == start).unwrap_or(0);
        let round = self.0.iter().cycle().skip(first).take(self.0.len() + 1);
        let mut steps: Vec<Option<&ObjectKey>> =
            round.map(|key| (key == start || visible(key)).then_some(key)).collect();
        steps.dedup_by(|next, previous| next.is_none() && previous.is_none());
        let name = |step: Option<&ObjectKey>| step.map_or("(outside this namespace)".into(), ObjectKey::to_string);
        let mut names: Vec<String> = steps.into_iter().map(name).collect();
        if names.len() > SHOWN + 1 {
            let (from, to) = (SHOWN / 2, names.len() - SHOWN / 2);
            names.splice(from..to, [format!("({} more)", to - from)]);
        }
        names.join(" -> ")
    }
}

/// The walk met more than its limit of objects or of links.
#[derive(Debug, Eq, PartialEq)]
pub struct TooLarge;

/// The cycle that admitting `incoming` would close, if any.
pub fn closed_by(world: &dyn World, incoming: &Arc<Record>, edges: Edges) -> Result<Option<Cycle>, TooLarge> {
    let roots = std::slice::from_ref(incoming);
    let waits = Waits::explore(&Explorer::new(world, roots, edges), roots, MAX_WALK, MAX_LINKS)?;
    let leads_back = waits.needs.iter().flatten().flatten().flatten().any(|target| *target == 0);
    Ok(leads_back.then(|| shortest_loop(&waits.stuck(), NodeIndex::new(0))).flatten())
}

/// The cycle that each of the `parked` objects is caught in, for those that are in one. Empty past a million links.
pub fn among(world: &dyn World, parked: &[Arc<Record>]) -> HashMap<ObjectKey, Arc<Cycle>> {
    let explorer = Explorer::new(world, parked, Edges::Waiting);
    let Ok(waits) = Waits::explore(&explorer, parked, usize::MAX, MAX_LINKS_AMONG) else { return HashMap::new() };
    let stuck = waits.stuck();
    let mut cycles = HashMap::new();
    for component in kosaraju_scc(&stuck) {
        let Some(first) = component.iter().copied().min_by_key(|node| &stuck[*node]) else { continue };
        if component.len() > 1 || stuck.contains_edge(first, first) {
            let cycle = shortest_loop(&stuck, first).map(Arc::new);
            cycles.extend(component.iter().filter_map(|node| Some((stuck[*node].clone(), cycle.clone()?))));
        }
    }
    cycles
}

fn shortest_loop(graph: &DiGraph<ObjectKey, ()>, start: NodeIndex) -> Option<Cycle> {
    let (_, path) = astar(graph, start, |node| graph.contains_edge(node, start), |_| 1_usize, |_| 0)?;
    Some(Cycle(path.into_iter().map(|node| graph[node].clone()).collect()))
}

/// Objects by index, the roots first, with their needs: all of, any of, all of.
struct Waits {
    keys: Vec<ObjectKey>,
    needs: Vec<Vec<Vec<Vec<usize>>>>,
}

impl Waits {
    fn explore(
        explorer: &Explorer<'_>,
        roots: &[Arc<Record>],
        max_objects: usize,
        max_links: usize,
    ) -> Result<Self, TooLarge> {
        let mut records: Vec<Arc<Record>> = roots.to_vec();
        let mut index: HashMap<ObjectKey, usize> = roots.iter().map(|root| root.key.clone()).zip(0..).collect();
        let (mut needs, mut links) = (Vec::new(), 0);
        while let Some(record) = records.get(needs.len()).cloned() {
            let mut index_of = |target: Arc<Record>| {
                links += 1;
                *index.entry(target.key.clone()).or_insert_with(|| {
                    records.push(target);
                    records.len() - 1
                })
            };
            let mut own = Vec::new();
            for need in explorer.needs(&record) {
                own.push(need.into_iter().map(|targets| targets.into_iter().map(&mut index_of).collect()).collect());
            }
            needs.push(own);
            if records.len() > max_objects || links > max_links {
                return Err(TooLarge);
            }
        }
        Ok(Self { keys: records.iter().map(|record| record.key.clone()).collect(), needs })
    }

    /// The same nodes, with only the edges by which a stuck object waits for another. Linear in the edges.
    fn stuck(self) -> DiGraph<ObjectKey, ()> {
        let Self { keys, needs } = self;
        // For each alternative, how many of its objects are not yet known to be free.
        let mut unfree: Vec<Vec<Vec<usize>>> =
            needs.iter().map(|own| own.iter().map(|need| need.iter().map(Vec::len).collect()).collect()).collect();
        let mut is_open: Vec<Vec<bool>> =
            unfree.iter().map(|own| own.iter().map(|need| !need.contains(&0)).collect()).collect();
        let mut open_count: Vec<usize> = is_open.iter().map(|own| own.iter().filter(|open| **open).count()).collect();
        let mut waiters: Vec<Vec<(usize, usize, usize)>> = vec![Vec::new(); keys.len()];
        for (node, own) in needs.iter().enumerate() {
            for (need, alternatives) in own.iter().enumerate() {
                for (alternative, targets) in alternatives.iter().enumerate() {
                    targets.iter().for_each(|target| waiters[*target].push((node, need, alternative)));
                }
            }
        }
        let mut freed: Vec<usize> = (0..keys.len()).filter(|node| open_count[*node] == 0).collect();
        while let Some(target) = freed.pop() {
            for &(node, need, alternative) in &waiters[target] {
                unfree[node][need][alternative] -= 1;
                if unfree[node][need][alternative] == 0 && std::mem::take(&mut is_open[node][need]) {
                    open_count[node] -= 1;
                    freed.extend((open_count[node] == 0).then_some(node));
                }
            }
        }
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = keys.into_iter().map(|key| graph.add_node(key)).collect();
        for (target, waiters) in waiters.iter().enumerate().filter(|(target, _)| open_count[*target] > 0) {
            for (node, ..) in waiters.iter().filter(|(node, need, _)| is_open[*node][*need]) {
                graph.add_edge(nodes[*node], nodes[target], ());
            }
        }
        graph
    }
}
