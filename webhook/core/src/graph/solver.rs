//! Sorts nodes that need all or any of others, and finds their loops, in linear time and without recursion.

use std::mem::take;

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

/// How many of a node's needs must be met.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Quorum {
    All,
    Any,
    /// All but so many.
    AllBut(usize),
}

struct Node {
    quorum: Quorum,
    needs: Vec<usize>,
    /// The object that the path of a loop shows for this node.
    object: Option<usize>,
    /// Whether it is that object's turn in the order. Any other node is met the moment that its needs are.
    is_turn: bool,
}

#[derive(Default)]
pub struct Solver {
    nodes: Vec<Node>,
    /// Edges that improve the order, and are dropped where they would close a loop.
    soft_edges: Vec<(usize, usize)>,
}

/// The objects by index, sorted as far as they can be.
pub struct Solution {
    /// Each object in the earliest group that it can be in. Those in or behind a loop are in none.
    pub groups: Vec<Vec<usize>>,
    /// In the order of their first objects.
    pub loops: Vec<Loop>,
}

/// Objects that all wait for each other.
pub struct Loop {
    /// All of them; some may be listed twice.
    pub members: Vec<usize>,
    /// A shortest way from the lowest member back to it.
    pub path: Vec<usize>,
}

impl Solver {
    pub fn add(&mut self, quorum: Quorum, needs: Vec<usize>, object: Option<usize>) -> usize {
        self.nodes.push(Node { quorum, needs, object, is_turn: false });
        self.nodes.len() - 1
    }

    /// Adds the node that gives `object` its place in a group.
    pub fn add_turn(&mut self, object: usize, needs: Vec<usize>) -> usize {
        self.nodes.push(Node { quorum: Quorum::All, needs, object: Some(object), is_turn: true });
        self.nodes.len() - 1
    }

    /// Like [`Self::add`], but a single need stands for itself, and no needs give no node.
    pub fn join(&mut self, quorum: Quorum, needs: Vec<usize>) -> Option<usize> {
        if needs.len() > 1 { Some(self.add(quorum, needs, None)) } else { needs.first().copied() }
    }

    /// `node` can never be met before `need`.
    pub fn require(&mut self, node: usize, need: usize) {
        self.nodes[node].needs.push(need);
    }

    /// `node` goes after `need`, unless `need` leads back to it.
    pub fn prefer(&mut self, node: usize, need: usize) {
        self.soft_edges.push((node, need));
    }

    pub fn solve(mut self) -> Solution {
        let soft_edges = take(&mut self.soft_edges);
        if !soft_edges.is_empty() {
            let (_, component) = self.components(self.edges().chain(soft_edges.iter().copied()));
            let harmless = soft_edges.into_iter().filter(|(node, need)| component[*node] != component[*need]);
            harmless.for_each(|(node, need)| self.require(node, need));
        }
        let mut waiters = vec![Vec::new(); self.nodes.len()];
        self.edges().for_each(|(node, need)| waiters[need].push(node));
        let required = |node: &Node| match node.quorum {
            Quorum::All => node.needs.len(),
            Quorum::Any => node.needs.len().min(1),
            Quorum::AllBut(spare) => node.needs.len().saturating_sub(spare),
        };
        let mut unmet: Vec<usize> = self.nodes.iter().map(required).collect();
        let (mut turns, mut met): (Vec<usize>, Vec<usize>) =
            (0..unmet.len()).filter(|node| unmet[*node] == 0).partition(|node| self.nodes[*node].is_turn);
        let mut groups = Vec::new();
        loop {
            while let Some(need) = met.pop() {
                for &node in &waiters[need] {
                    if unmet[node] == 1 {
                        if self.nodes[node].is_turn { &mut turns } else { &mut met }.push(node);
                    }
                    unmet[node] = unmet[node].saturating_sub(1);
                }
            }
            if turns.is_empty() {
                return Solution { groups, loops: self.loops(&unmet) };
            }
            turns.sort_unstable();
            groups.push(turns.iter().filter_map(|node| self.nodes[*node].object).collect());
            met = take(&mut turns);
        }
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.nodes.iter().enumerate().flat_map(|(index, node)| node.needs.iter().map(move |need| (index, *need)))
    }

    /// The strongly connected components of these edges, and for each node the number of its own.
    fn components(&self, edges: impl Iterator<Item = (usize, usize)>) -> (Vec<Vec<NodeIndex<usize>>>, Vec<usize>) {
        let components = kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(edges));
        let mut numbers = vec![0; self.nodes.len()];
        for (number, nodes) in components.iter().enumerate() {
            nodes.iter().for_each(|node| numbers[node.index()] = number);
        }
        (components, numbers)
    }

    /// A loop is a component among the nodes that were never met. So `||` is in one only if no alternative escapes.
    fn loops(&self, unmet: &[usize]) -> Vec<Loop> {
        let stuck = || self.edges().filter(|(node, need)| unmet[*node] > 0 && unmet[*need] > 0);
        let (components, number) = self.components(stuck());
        let inside =
            DiGraph::<(), (), usize>::from_edges(stuck().filter(|(node, need)| number[*node] == number[*need]));
        let object = |node: &NodeIndex<usize>| self.nodes[node.index()].object;
        let as_loop = |nodes: Vec<NodeIndex<usize>>| {
            let (_, start) = nodes.iter().filter_map(|node| Some((object(node)?, *node))).min()?;
            let cost = |edge: petgraph::graph::EdgeReference<'_, (), usize>| {
                usize::from(object(&petgraph::visit::EdgeRef::target(&edge)).is_some())
            };
            let (_, way) = astar(&inside, start, |node| inside.contains_edge(node, start), cost, |_| 0)?;
            let mut path: Vec<usize> = way.iter().filter_map(object).collect();
            path.dedup();
            path.truncate(path.len() - usize::from(path.len() > 1 && path.first() == path.last()));
            Some(Loop { members: nodes.iter().filter_map(object).collect(), path })
        };
        let mut loops: Vec<Loop> = components.into_iter().filter(|nodes| nodes.len() > 1).filter_map(as_loop).collect();
        loops.sort_by(|left, right| left.path.cmp(&right.path));
        loops
    }
}
