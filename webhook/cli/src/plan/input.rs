//! The objects to plan, each known by its index among the records, and what references find among them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;

use depgate_core::bind::Bound;
use depgate_core::grammar::Goal;
use depgate_core::labels::{Labels, Selector};
use depgate_core::object::{ObjectKey, well_known};
use depgate_core::record::{Fact, Record};
use depgate_core::text::plain;
use depgate_core::world::{Query, World};

use super::demands::Demand;
use crate::manifests::Manifest;
use crate::offline::Offline;

/// The manifests, and which of them `-l` chooses.
pub struct Input<'a> {
    pub world: &'a Offline,
    pub manifests: &'a [Manifest],
    is_chosen: Vec<bool>,
    /// The chosen objects that run pods, by the namespace, key and value of each label of those pods.
    by_pod_label: HashMap<(&'a str, &'a str, &'a str), Vec<usize>>,
}

impl<'a> Input<'a> {
    pub fn new(manifests: &'a [Manifest], world: &'a Offline, selector: Option<&Selector>) -> Self {
        let records = world.records();
        let is_chosen: Vec<bool> =
            records.iter().map(|record| selector.is_none_or(|selector| selector.matches(&record.labels))).collect();
        let mut by_pod_label: HashMap<_, Vec<usize>> = HashMap::new();
        for (object, record) in records.iter().enumerate().filter(|(object, _)| is_chosen[*object]) {
            // Pods that run to an end are not what a Service is for.
            let serves = ![well_known::JOB, well_known::CRON_JOB].contains(&record.key.kind);
            for (key, value) in record.pod_labels().filter(|_| serves).into_iter().flat_map(Labels::iter) {
                by_pod_label.entry((record.key.namespace.as_str(), key, value)).or_default().push(object);
            }
        }
        Self { world, manifests, is_chosen, by_pod_label }
    }

    pub fn count(&self) -> usize {
        self.is_chosen.len()
    }

    pub fn is_chosen(&self, object: usize) -> bool {
        self.is_chosen[object]
    }

    pub fn chosen(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|object| self.is_chosen[*object])
    }

    /// The chosen objects as one apply of the input sends them.
    pub fn in_input_order(&self) -> Vec<usize> {
        self.chosen().collect()
    }

    pub fn record(&self, object: usize) -> &'a Record {
        &self.world.records()[object]
    }

    pub fn key(&self, object: usize) -> &'a ObjectKey {
        &self.record(object).key
    }

    /// `Kind/namespace/name`, safe to print.
    pub fn name(&self, object: usize) -> String {
        plain(&self.key(object).to_string(), 400)
    }

    pub fn manifest(&self, object: usize) -> &'a Manifest {
        &self.manifests[self.world.origins()[object]]
    }

    /// `file:line: severity: object: message`.
    pub fn finding(&self, severity: &str, object: usize, message: impl Display) -> String {
        format!("{}: {severity}: {}: {message}", self.manifest(object).place, self.name(object))
    }

    /// Whether an object is admitted, inert, while it waits.
    pub fn parks(&self, object: usize) -> bool {
        let record = self.record(object);
        self.world.config().parking.parks(&record.key.kind) && record.policy().is_none_or(|own| own.mode.parks())
    }

    /// The chosen objects whose pods `service` selects; none if it is no Service.
    pub fn backends(&self, service: usize) -> Vec<usize> {
        let record = self.record(service);
        let Some(Fact::Selects(selector)) = record.fact.as_deref() else { return Vec::new() };
        let having = |(key, value)| {
            self.by_pod_label.get(&(record.key.namespace.as_str(), key, value)).map_or(&[][..], Vec::as_slice)
        };
        let lists: Vec<&[usize]> = selector.iter().map(having).collect();
        let shortest = lists.iter().copied().min_by_key(|list| list.len()).unwrap_or_default();
        shortest.iter().copied().filter(|object| lists.iter().all(|list| list.binary_search(object).is_ok())).collect()
    }
}

/// The answer to one query, each part in ascending order.
pub struct Found {
    pub chosen: Vec<usize>,
    pub left_out: Vec<usize>,
}

/// Each query is answered once, however many entries ask it.
pub struct Matches<'a>(HashMap<&'a Query, Found>);

impl<'a> Matches<'a> {
    pub fn new(input: &Input<'_>, demands: &'a [Demand]) -> Self {
        let mut answers = HashMap::new();
        for query in demands.iter().flat_map(|demand| &demand.bounds).flat_map(|bound| &bound.queries) {
            answers.entry(query).or_insert_with(|| {
                let found = input.world.indices(query).into_iter();
                let (chosen, left_out) = found.partition(|object| input.is_chosen(*object));
                Found { chosen, left_out }
            });
        }
        Self(answers)
    }

    /// What each query of `bound` finds. A Helm release is in no input.
    pub fn of<'b>(&'b self, bound: &'b Bound) -> impl Iterator<Item = (&'b Query, &'b Found)> {
        bound.queries.iter().filter(|_| !bound.is_release).filter_map(|query| Some((query, self.0.get(query)?)))
    }

    /// How many chosen objects `bound` means when written on `dependent`.
    pub fn count(&self, bound: &Bound, dependent: usize) -> usize {
        let others = |(query, found): (&Query, &Found)| found.chosen.len() - usize::from(found.skips(query, dependent));
        self.of(bound).map(others).sum()
    }

    /// Whether `bound` means no object of the input, chosen or not.
    pub fn is_missing(&self, bound: &Bound, dependent: usize) -> bool {
        self.count(bound, dependent) == 0 && self.of(bound).all(|(_, found)| found.left_out.is_empty())
    }

    /// What the chosen objects wait for and the plan does not hold.
    pub fn external(&self, input: &Input<'_>, demands: &[Demand]) -> BTreeSet<String> {
        let (mut external, mut seen) = (BTreeSet::new(), HashSet::new());
        for demand in demands {
            for (reference, bound) in demand.alternatives().filter(|(reference, _)| reference.goal != Goal::Absent) {
                let left_out: usize = self.of(bound).map(|(_, found)| found.left_out.len()).sum();
                if self.count(bound, demand.object) + left_out < reference.min.map_or(1, |min| min as usize) {
                    external.insert(plain(&bound.title, 1000));
                }
                for (_, found) in self.of(bound).filter(|(query, _)| left_out > 0 && seen.insert(*query)) {
                    external.extend(found.left_out.iter().map(|object| input.name(*object)));
                }
            }
        }
        external
    }
}

impl Found {
    /// Whether `dependent` is among the matches of its own selector, where it does not count.
    pub fn skips(&self, query: &Query, dependent: usize) -> bool {
        matches!(query, Query::Matching { .. }) && self.chosen.binary_search(&dependent).is_ok()
    }
}
