//! Lets the records of one kind share what they have in common, as the pods of one workload do.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::labels::Labels;
use crate::object::Owner;
use crate::record::Record;

/// Alike objects come together in a list, so a short memory finds most of them.
const REMEMBERED: usize = 256;

/// The parts of the latest records.
#[derive(Debug, Default)]
pub struct Sharing {
    labels: HashSet<Labels>,
    conditions: HashSet<Arc<[(SmolStr, SmolStr)]>>,
    owners: HashSet<Arc<Owner>>,
}

impl Sharing {
    /// Swaps parts of `record` for equal ones that are held already.
    pub fn apply_to(&mut self, record: &mut Record) {
        share(&mut self.labels, &mut record.labels);
        share(&mut self.conditions, &mut record.conditions);
        record.owner.iter_mut().for_each(|owner| share(&mut self.owners, owner));
    }
}

fn share<Part: Clone + Eq + Hash>(known: &mut HashSet<Part>, part: &mut Part) {
    if let Some(same) = known.get(part) {
        *part = same.clone();
        return;
    }
    if known.len() >= REMEMBERED {
        known.clear();
    }
    known.insert(part.clone());
}
