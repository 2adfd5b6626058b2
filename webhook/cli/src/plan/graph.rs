//! Sorts objects that need all or any of others into groups, in linear time and without recursion.

use std::mem::take;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// How many of a node's needs must be met.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Quorum {
    All,
    Any,
    /// For a selector that matches its own dependent, which cannot be the one that is met first.
    AllButOne,
}

struct Node {
    quorum: Quorum,
    needs: Vec<usize>,
    /// The object that the path of a cycle shows for it.
    shown_as: Option<usize>,
}

/// The first nodes are the objects. The others join needs, and take no time.
pub struct Graph {
    nodes: Vec<Node>,
    object_count: usize,
    /// Needs that give way where they would close a loop.
    preferences: Vec<(usize, usize)>,
}

impl Graph {
    /// A node for each object; only those that are `planned` appear in a group.
    pub fn new(planned: impl Iterator<Item = bool>) -> Self {
        let node = |(object, is_planned): (usize, bool)| Node {
            quorum: Quorum::All,
            needs: Vec::new(),
            shown_as: is_planned.then_some(object),
        };
        let nodes: Vec<Node> = planned.enumerate().map(node).collect();
        Self { object_count: nodes.len(), nodes, preferences: Vec::new() }
    }

    /// Adds a node that is met with a quorum of `needs`.
    pub fn join(&mut self, quorum: Quorum, needs: Vec<usize>, shown_as: Option<usize>) -> usize {
        self.nodes.push(Node { quorum, needs, shown_as });
        self.nodes.len() - 1
    }

    /// `node` can never be met before `need`.
    pub fn require(&mut self, node: usize, need: usize) {
        self.nodes[node].needs.push(need);
    }

    /// `node` goes after `need`, unless `need` leads back to it.
    pub fn prefer(&mut self, node: usize, need: usize) {
        self.preferences.push((node, need));
    }

    /// Each object in the earliest group that it can be in; or else cycles, none of them empty.
    pub fn groups(mut self) -> Result<Vec<Vec<usize>>, Vec<Vec<usize>>> {
        self.keep_harmless_preferences();
        let mut waiters = vec![Vec::new(); self.nodes.len()];
        self.edges().for_each(|(node, need)| waiters[need].push(node));
        let mut unmet: Vec<usize> = self.nodes.iter().map(Node::required).collect();
        let (mut group, mut met): (Vec<usize>, Vec<usize>) =
            (0..unmet.len()).filter(|node| unmet[*node] == 0).partition(|node| *node < self.object_count);
        group.retain(|object| self.nodes[*object].shown_as.is_some());
        let mut groups = Vec::new();
        loop {
            while let Some(need) = met.pop() {
                for &node in &waiters[need] {
                    if unmet[node] == 1 {
                        if node < self.object_count { &mut group } else { &mut met }.push(node);
                    }
                    unmet[node] = unmet[node].saturating_sub(1);
                }
            }
            if group.is_empty() {
                break;
            }
            group.sort_unstable();
            met.extend(&group);
            groups.push(take(&mut group));
        }
        if unmet.iter().all(|count| *count == 0) { Ok(groups) } else { Err(self.cycles(&unmet)) }
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.nodes.iter().enumerate().flat_map(|(index, node)| node.needs.iter().map(move |need| (index, *need)))
    }

    fn keep_harmless_preferences(&mut self) {
        let preferences = take(&mut self.preferences);
        if preferences.is_empty() {
            return;
        }
        let whole = DiGraph::<(), (), usize>::from_edges(self.edges().chain(preferences.iter().copied()));
        let mut component_of = vec![0; self.nodes.len()];
        for (component, nodes) in kosaraju_scc(&whole).into_iter().enumerate() {
            nodes.into_iter().for_each(|node| component_of[node.index()] = component);
        }
        for (node, need) in preferences {
            if component_of[node] != component_of[need] {
                self.require(node, need);
            }
        }
    }

    /// Every stuck node needs another, so a walk along such needs ends in a loop.
    fn cycles(mut self, unmet: &[usize]) -> Vec<Vec<usize>> {
        self.nodes.iter_mut().for_each(|node| node.needs.retain(|need| unmet[*need] > 0));
        let (mut cycles, mut is_visited) = (Vec::new(), vec![false; self.nodes.len()]);
        for start in (0..self.object_count).filter(|object| unmet[*object] > 0) {
            let (mut walk, mut node) = (Vec::new(), start);
            while !std::mem::replace(&mut is_visited[node], true) {
                walk.push(node);
                node = self.next_shown(node);
            }
            if let Some(first) = walk.iter().position(|step| *step == node) {
                let mut cycle: Vec<usize> =
                    walk[first..].iter().filter_map(|step| self.nodes[*step].shown_as).collect();
                cycle.dedup();
                cycles.push(cycle);
            }
        }
        cycles
    }

    fn next_shown(&self, from: usize) -> usize {
        let mut node = self.nodes[from].needs[0];
        while let Node { quorum, needs, shown_as: None } = &self.nodes[node] {
            let is_own_match = *quorum == Quorum::AllButOne && self.nodes[needs[0]].shown_as == Some(from);
            node = needs[usize::from(is_own_match)];
        }
        node
    }
}

impl Node {
    fn required(&self) -> usize {
        match self.quorum {
            Quorum::All => self.needs.len(),
            Quorum::Any => self.needs.len().min(1),
            Quorum::AllButOne => self.needs.len().saturating_sub(1),
        }
    }
}
