//! The graph that people look at: who waits for what, and why.

mod render;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use crate::bind::bind;
use crate::evaluate::release::{latest_revision, memberships};
use crate::evaluate::{Blocker, Cause, Lineage, Subject, evaluate, standing};
use crate::grammar::{Entry, Goal, Reference, Target};
use crate::object::well_known::{DAEMON_SET, DEPLOYMENT, STATEFUL_SET};
use crate::readiness::State;
use crate::record::{Fact, Record};
use crate::text::plain;
use crate::world::{Query, World};

/// How a node is drawn.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Ready, or met.
    Ready,
    /// Inert, behind its own entries.
    Parked,
    /// On its way.
    Waiting,
    /// Failed, or ended with the other outcome.
    Failed,
    /// Not there.
    Absent,
    /// It cannot be told from here.
    Unknown,
}

/// An object, or a reference that stands for several: a selector, a Helm release, a probe.
#[derive(Clone, Debug, Serialize)]
pub struct Node {
    /// `Kind/namespace/name`, or the reference's title.
    pub id: String,
    /// Its state.
    pub state: Status,
    /// Why, as plain text.
    pub reason: String,
    /// While it is parked: since when, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// What it depends on, by index, each with the words of its entry.
    #[serde(skip)]
    pub edges: Vec<(usize, String)>,
}

/// Which entries to follow.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Follow {
    /// Every one.
    All,
    /// Those that do not hold, down to the root cause.
    Unmet,
    /// Every one, among manifests, which have no state yet.
    Declared,
}

/// Nodes, the roots first.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Each once.
    pub nodes: Vec<Node>,
    roots: usize,
}

impl Graph {
    /// Everything that `roots` lead to.
    pub fn of(world: &dyn World, roots: &[Arc<Record>], follow: Follow) -> Self {
        let mut builder = Builder { world, follow, nodes: Vec::new(), index: HashMap::new(), queue: Vec::new() };
        roots.iter().for_each(|root| _ = builder.object(root));
        let roots = builder.nodes.len();
        while let Some((node, record)) = builder.queue.pop() {
            builder.expand(node, &record);
        }
        Self { nodes: builder.nodes, roots }
    }
}

struct Builder<'a> {
    world: &'a dyn World,
    follow: Follow,
    nodes: Vec<Node>,
    index: HashMap<String, usize>,
    queue: Vec<(usize, Arc<Record>)>,
}

impl Builder<'_> {
    /// The node's index, and whether it is new.
    fn node(&mut self, id: &str, state: Status, reason: &str) -> (usize, bool) {
        let next = self.nodes.len();
        let index = *self.index.entry(id.to_owned()).or_insert(next);
        if index == next {
            let has_state = self.follow != Follow::Declared || state == Status::Absent;
            let (state, reason) =
                if has_state { (state, plain(reason, 600)) } else { (Status::Unknown, String::new()) };
            self.nodes.push(Node { id: plain(id, 600), state, reason, since: None, edges: Vec::new() });
        }
        (index, index == next)
    }

    fn object(&mut self, record: &Arc<Record>) -> usize {
        let (state, reason) = match standing(self.world, record) {
            _ if record.parking().is_some() && !record.terminating => (Status::Parked, String::new()),
            Ok(its) if its.state == State::Ready => (Status::Ready, its.reason),
            Ok(its) if its.state == State::Failed => (Status::Failed, its.reason),
            Ok(its) => (Status::Waiting, its.reason),
            Err(blind) => (Status::Unknown, blind.to_string()),
        };
        let (node, is_new) = self.node(&record.key.to_string(), state, &reason);
        if is_new {
            let parked = record.dependent.as_ref().filter(|_| self.nodes[node].state == Status::Parked);
            self.nodes[node].since = parked.map(|dependent| dependent.parked_since.to_string());
            self.queue.push((node, record.clone()));
        }
        node
    }

    fn link(&mut self, from: usize, to: &[Arc<Record>], words: &str) {
        for record in to {
            let edge = (self.object(record), words.to_owned());
            self.nodes[from].edges.push(edge);
        }
    }

    fn expand(&mut self, node: usize, record: &Record) {
        let is_ready = self.nodes[node].state == Status::Ready;
        let shows_all = self.follow != Follow::Unmet;
        let lineage = Lineage::of(self.world, record);
        let subject = lineage.as_ref().map_or_else(|| Subject::of(record), |lineage| lineage.subject(record));
        if let Some(blocker) = lineage.and_then(|lineage| lineage.blocker).filter(|_| record.parking().is_some()) {
            self.link(node, &blocker.laggards, "its workload");
        }
        let Some(dependent) = &record.dependent else { return self.follow_causes(node, record) };
        if let Err(error) = &dependent.policy {
            self.nodes[node].reason = plain(&error.0, 600);
        }
        let is_in_force = shows_all
            || record.parking().is_some()
            || !is_ready && matches!(record.fact.as_deref(), Some(Fact::Gate(_)));
        let own = record.policy().filter(|_| is_in_force).into_iter().flat_map(|policy| &policy.entries);
        for entry in own.chain(dependent.pod_entries.iter().filter(|_| shows_all || !is_ready)) {
            if shows_all || entry.has_probe() || !evaluate(self.world, &subject, std::slice::from_ref(entry)).holds() {
                let is_alternative = entry.alternatives.len() > 1;
                entry
                    .alternatives
                    .iter()
                    .for_each(|reference| self.reference(node, &subject, reference, is_alternative));
            }
        }
        self.follow_causes(node, record);
    }

    /// From a Service that has no endpoint to the workloads that it selects, and from a webhook to its Service.
    fn follow_causes(&mut self, node: usize, record: &Record) {
        if self.nodes[node].state != Status::Waiting {
            return;
        }
        let source = standing(self.world, record).ok().and_then(|its| self.world.get(&its.source?).ok()?);
        self.link(node, source.as_slice(), "calls");
        if let Some(Fact::Selects(selector)) = record.fact.as_deref() {
            let of_kind = |kind| self.world.find(&Query::all(kind, Some(&record.key.namespace))).unwrap_or_default();
            let is_selected = |each: &Arc<Record>| each.pod_labels().is_some_and(|labels| labels.includes(selector));
            let selected: Vec<_> =
                [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].into_iter().flat_map(of_kind).filter(is_selected).collect();
            self.link(node, &selected, "selects");
        }
    }

    fn reference(&mut self, from: usize, subject: &Subject, reference: &Reference, is_alternative: bool) {
        let refinements = reference.to_string().split_off(reference.target.to_string().len());
        let words = format!("{}{refinements}", if is_alternative { "either" } else { "" }).trim().to_owned();
        let mut evaluation = evaluate(self.world, subject, &[Entry { alternatives: vec![reference.clone()] }]);
        if self.follow != Follow::Declared {
            evaluation.suggest(self.world, &subject.key);
        }
        let blocker = evaluation.blockers().next();
        let bound = bind(self.world.catalog(), subject.home(), reference).ok();
        let members = |bound| {
            let revision = latest_revision(self.world, bound).ok()??;
            let members = memberships(self.world, subject, &revision).ok()?;
            Some(members.iter().filter_map(|(member, _)| member.find(self.world, &revision).ok()?).collect())
        };
        let mut found: Vec<Arc<Record>> = match &bound {
            Some(bound) if bound.is_release => members(bound).unwrap_or_default(),
            _ => bound
                .iter()
                .flat_map(|bound| &bound.queries)
                .flat_map(|query| self.world.find(query).unwrap_or_default())
                .collect(),
        };
        if matches!(reference.target, Target::Named { .. }) && !found.is_empty() {
            // The object's own state does not say why it fails another goal.
            let has_own_goal = reference.goal != Goal::Ready || reference.same.is_some();
            let why = blocker.filter(|its| has_own_goal && its.reason != "parked" && self.follow != Follow::Declared);
            return self.link(
                from,
                &found,
                &why.map_or(words.clone(), |blocker| plain(&format!("{words}: {}", blocker.reason), 300)),
            );
        }
        let title = bound.map_or_else(|| reference.target.to_string(), |bound| bound.title);
        let (state, reason) = match blocker {
            None if reference.is_probe() => {
                (Status::Unknown, "probed from inside the pod; see its gate's log".to_owned())
            }
            None if found.is_empty() => (Status::Ready, "not there, and not needed".to_owned()),
            None => (Status::Ready, String::new()),
            Some(_) if self.follow == Follow::Declared && found.is_empty() => {
                (Status::Absent, "not in the input".to_owned())
            }
            Some(blocker) => describe(blocker),
        };
        let (node, is_new) = self.node(&title, state, &reason);
        self.nodes[from].edges.push((node, words));
        if self.follow == Follow::Unmet {
            found = blocker.map(|blocker| blocker.laggards.clone()).unwrap_or_default();
        }
        found.retain(|record| is_new && !subject.is(&record.key));
        self.link(node, &found, "");
    }
}

fn describe(blocker: &Blocker) -> (Status, String) {
    let state = match blocker.cause {
        Cause::Progressing | Cause::OtherVersion => Status::Waiting,
        Cause::Failed | Cause::Skipped => Status::Failed,
        Cause::Absent => Status::Absent,
        Cause::Unknown => Status::Unknown,
    };
    let suggestion = blocker.suggestions.first().map(|(_, entry)| format!("; did you mean `{entry}`?"));
    (state, format!("{}{}", blocker.reason, suggestion.unwrap_or_default()))
}
