//! What the references of a plan find among its manifests.

use std::collections::{BTreeSet, HashMap, HashSet};

use depgate_core::kube::query::Query;
use depgate_core::spec::bind::Bound;
use depgate_core::spec::grammar::Goal;
use depgate_core::text::plain;

use super::demands::Demand;
use super::input::Input;

/// The answer to one query.
#[derive(Default)]
pub struct Found {
    /// In ascending order.
    pub chosen: Vec<usize>,
    /// The names of the matches that `-l` leaves out.
    left_out: Vec<String>,
}

/// Each query is answered once, however many entries ask it.
pub struct Matches<'a>(HashMap<&'a Query, Found>);

impl<'a> Matches<'a> {
    pub fn new(input: &Input<'_>, demands: &'a [Demand<'_>]) -> Self {
        let mut answers = HashMap::new();
        for query in demands.iter().flat_map(|demand| &demand.bound.bounds).flat_map(|bound| &bound.queries) {
            answers.entry(query).or_insert_with(|| {
                let (mut found, index) = (Found::default(), &input.world.index);
                for key in index.positions(query).into_iter().map(|position| &index.records()[position].key) {
                    match input.object(key) {
                        Some(object) => found.chosen.push(object),
                        None => found.left_out.push(plain(&key.to_string(), 400)),
                    }
                }
                found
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
    pub fn external(&self, demands: &[Demand<'_>]) -> BTreeSet<String> {
        let (mut external, mut seen) = (BTreeSet::new(), HashSet::new());
        for demand in demands {
            for (reference, bound) in
                demand.bound.alternatives().filter(|(reference, _)| reference.goal != Goal::Absent)
            {
                let left_out: usize = self.of(bound).map(|(_, found)| found.left_out.len()).sum();
                if self.count(bound, demand.object) + left_out < reference.min.map_or(1, |min| min as usize) {
                    external.insert(plain(&bound.title, 1000));
                }
                for (_, found) in self.of(bound).filter(|(query, _)| left_out > 0 && seen.insert(*query)) {
                    external.extend(found.left_out.iter().cloned());
                }
            }
        }
        external
    }
}

impl Found {
    /// Whether `dependent` is among the matches of its own selector, where it does not count.
    fn skips(&self, query: &Query, dependent: usize) -> bool {
        matches!(query, Query::Matching { .. }) && self.chosen.binary_search(&dependent).is_ok()
    }
}
