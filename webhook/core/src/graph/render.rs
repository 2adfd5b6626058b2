//! A graph as a tree, DOT, Mermaid or JSON. Users' text stays text in each.

use std::fmt::Write;

use serde_json::{Value, json};

use super::picture::{Graph, Node, Status};
use crate::text::plain;

/// Past this depth a tree is indented no further, so that a long chain's output stays linear.
const MAX_INDENT: usize = 30;
const REASON_IN_BOX: usize = 48;

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Parked => "parked",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Absent => "absent",
            Self::Unknown => "unknown",
        }
    }

    fn fill(self) -> &'static str {
        match self {
            Self::Ready => "#c8e6c9",
            Self::Parked => "#bbdefb",
            Self::Waiting => "#fff3b0",
            Self::Failed => "#ffcdd2",
            Self::Absent => "#ffffff",
            Self::Unknown => "#eeeeee",
        }
    }
}

impl Node {
    /// The lines of its box. The state is in words too, for who cannot tell the colours apart.
    fn caption(&self) -> Vec<String> {
        let state = match (self.state, self.reason.as_str()) {
            (Status::Unknown, "") => None,
            (state, "") => Some(state.word().to_owned()),
            (state, reason) => Some(format!("{}: {}", state.word(), plain(reason, REASON_IN_BOX))),
        };
        [self.id.clone()].into_iter().chain(state).collect()
    }
}

impl Graph {
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize, &str)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(from, node)| node.edges.iter().map(move |(to, words)| (from, *to, words.as_str())))
    }

    /// Each dependent above what it depends on. `state` gives the words after a node's name.
    pub fn tree(&self, state: impl Fn(&Node) -> String) -> String {
        let mut is_depended_on = vec![false; self.nodes.len()];
        self.edges().for_each(|(_, to, _)| is_depended_on[to] = true);
        // A root that another leads to is shown there, unless they are in a loop.
        let (inner, tops): (Vec<usize>, Vec<usize>) = (0..self.roots).partition(|root| is_depended_on[*root]);
        let (mut is_shown, mut is_on_path) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        let mut out = String::new();
        for top in tops.into_iter().chain(inner) {
            // Each node of the path, with how many of its edges have been taken.
            let mut path: Vec<(usize, usize)> = Vec::new();
            let mut next = (!is_shown[top]).then_some((top, ""));
            while next.is_some() || !path.is_empty() {
                if let Some((index, words)) = next.take() {
                    let node = &self.nodes[index];
                    let again = match (is_on_path[index], is_shown[index] && !node.edges.is_empty()) {
                        (true, _) => "  (a cycle)",
                        (false, true) => "  (see above)",
                        (false, false) => "",
                    };
                    let words = if words.is_empty() { String::new() } else { format!(" [{words}]") };
                    let line = format!("{}{}{words}  {}", self.branches(&path), node.id, state(node));
                    let _ = writeln!(out, "{}{again}", line.trim_end());
                    if !std::mem::replace(&mut is_shown[index], true) {
                        is_on_path[index] = true;
                        path.push((index, 0));
                    }
                } else if let Some((index, taken)) = path.last_mut() {
                    next = self.nodes[*index].edges.get(*taken).map(|(to, words)| (*to, words.as_str()));
                    *taken += 1;
                    if next.is_none() {
                        is_on_path[*index] = false;
                        path.pop();
                    }
                }
            }
        }
        out
    }

    fn branches(&self, path: &[(usize, usize)]) -> String {
        let shown = &path[path.len().saturating_sub(MAX_INDENT)..];
        let branch = |(depth, (index, taken)): (usize, &(usize, usize))| match (
            depth + 1 == shown.len(),
            *taken < self.nodes[*index].edges.len(),
        ) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        };
        shown.iter().enumerate().map(branch).collect()
    }

    /// For Graphviz. An arrow points at what is depended on.
    pub fn dot(&self) -> String {
        let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut out = "digraph depgate {\n  node [shape=box, fontname=\"Helvetica\", fontsize=11];\n  edge [fontname=\"Helvetica\", fontsize=10];\n".to_owned();
        for (index, node) in self.nodes.iter().enumerate() {
            let label = node.caption().iter().map(|line| escaped(line)).collect::<Vec<_>>().join("\\n");
            let dashes = if node.state == Status::Absent { ",dashed" } else { "" };
            let _ = writeln!(
                out,
                "  n{index} [label=\"{label}\", style=\"rounded,filled{dashes}\", fillcolor=\"{}\"];",
                node.state.fill()
            );
        }
        for (from, to, words) in self.edges() {
            let label = if words.is_empty() { String::new() } else { format!(" [label=\" {}\"]", escaped(words)) };
            let _ = writeln!(out, "  n{from} -> n{to}{label};");
        }
        out + "}\n"
    }

    /// For Mermaid, which reads Markdown and HTML in labels: all but the plainest characters become entities.
    pub fn mermaid(&self) -> String {
        let entity = |character: char| match character {
            _ if character.is_alphanumeric() || " /.,=-".contains(character) => character.to_string(),
            _ => format!("#{};", u32::from(character)),
        };
        let escaped = |text: &str| text.chars().map(entity).collect::<String>();
        let mut out = "flowchart TD\n".to_owned();
        for (index, node) in self.nodes.iter().enumerate() {
            let label = node.caption().iter().map(|line| escaped(line)).collect::<Vec<_>>().join("<br/>");
            let _ = writeln!(out, "  n{index}(\"{label}\"):::{}", node.state.word());
        }
        for (from, to, words) in self.edges() {
            let label = if words.is_empty() { String::new() } else { format!("|\"{}\"|", escaped(words)) };
            let _ = writeln!(out, "  n{from} -->{label} n{to}");
        }
        for state in [Status::Ready, Status::Parked, Status::Waiting, Status::Failed, Status::Absent, Status::Unknown] {
            let dashes = if state == Status::Absent { ",stroke-dasharray:4" } else { "" };
            let _ = writeln!(out, "  classDef {} fill:{},stroke:#555,color:#000{dashes}", state.word(), state.fill());
        }
        out
    }

    /// `{nodes: [{id, state, reason, since}], edges: [{from, to, words}]}`.
    pub fn json(&self) -> Value {
        let edge = |(from, to, words): (usize, usize, &str)| json!({"from": self.nodes[from].id, "to": self.nodes[to].id, "words": words});
        json!({"nodes": self.nodes, "edges": self.edges().map(edge).collect::<Vec<_>>()})
    }
}
