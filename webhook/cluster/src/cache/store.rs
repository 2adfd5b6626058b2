//! The records of one kind, laid out so that a hundred thousand are small and an answer does not slow down with them.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::state::packed::{Packed, Packer};
use depgate_core::state::record::Record;
use parking_lot::Mutex;
use smol_str::SmolStr;

/// How many names of a namespace are searched for a suggestion.
const MAX_NEIGHBOURS: usize = 2000;
/// A selector's answer is kept if it is smaller than this, and finding it meant looking at more.
const FEW: usize = 256;
/// Each kept answer is checked against each event.
const MAX_KEPT_ANSWERS: usize = 512;

/// A set of these needs no second copy of each name.
struct ByName {
    record: Packed,
    /// The number of the list that last vouched for it, so that a relist needs no second copy of the store.
    list: u32,
}

#[derive(Default)]
pub struct Store {
    namespaces: BTreeMap<SmolStr, BTreeSet<ByName>>,
    /// Kept current by every change. An index of all labels would be as large as the records.
    answers: Mutex<HashMap<Query, Vec<ObjectKey>>>,
    packer: Packer,
}

impl Store {
    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Record>> {
        Some(self.namespaces.get(&key.namespace)?.get(key.name.as_str())?.record.unpack(&key.namespace))
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.namespaces.get(&key.namespace).is_some_and(|names| names.contains(key.name.as_str()))
    }

    /// How many records one namespace has, or all.
    pub fn count(&self, namespace: Option<&str>) -> usize {
        match namespace {
            Some(namespace) => self.namespaces.get(namespace).map_or(0, BTreeSet::len),
            None => self.namespaces.values().map(BTreeSet::len).sum(),
        }
    }

    /// The records that answer `query`, in the order of their keys.
    pub fn find(&self, query: &Query) -> Vec<Arc<Record>> {
        let (namespace, selector) = match query {
            Query::Named(key) => return self.get(key).into_iter().collect(),
            Query::Matching { namespace, selector, .. } => (namespace, selector),
        };
        if let Some(kept) = self.answers.lock().get(query) {
            return kept.iter().filter_map(|key| self.get(key)).collect();
        }
        let within = match namespace {
            Some(namespace) => self.namespaces.range::<SmolStr, _>(namespace..=namespace),
            None => self.namespaces.range::<SmolStr, _>(..),
        };
        let found = unpacked(within.clone(), |each| each.record.is_selected_by(selector));
        if found.len() < FEW && within.map(|(_, names)| names.len()).sum::<usize>() > FEW {
            let mut answers = self.answers.lock();
            if answers.len() >= MAX_KEPT_ANSWERS {
                answers.clear();
            }
            answers.insert(query.clone(), found.iter().map(|record| record.key.clone()).collect());
        }
        found
    }

    /// Objects that share `key`'s namespace or name. It visits each namespace once, not each object.
    pub fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let here = self.namespaces.get(&key.namespace).into_iter().flatten().take(MAX_NEIGHBOURS).map(ByName::name);
        let here = here.filter(|name| *name != key.name).map(|name| ObjectKey { name: name.into(), ..key.clone() });
        let namesakes = self.namespaces.iter().filter(|(_, names)| names.contains(key.name.as_str()));
        here.chain(namesakes.map(|(namespace, _)| ObjectKey { namespace: namespace.clone(), ..key.clone() })).collect()
    }

    /// Returns the record that it replaces.
    pub fn put(&mut self, record: &Arc<Record>, list: u32) -> Option<Arc<Record>> {
        let ObjectKey { namespace, name, .. } = &record.key;
        let names = self.namespaces.entry(namespace.clone()).or_default();
        let earlier = names.take(name.as_str()).map(|earlier| earlier.record);
        let old = earlier.as_ref().map(|earlier| earlier.unpack(namespace));
        let packed = match earlier {
            // A relist that moved every record would leave the allocator holding the old places too.
            Some(earlier) if old.as_ref() == Some(record) => earlier,
            earlier => self.packer.pack(record, earlier.as_ref()),
        };
        names.insert(ByName { record: packed, list });
        self.update_answers(old.as_deref(), Some(record));
        old
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<Record>> {
        let names = self.namespaces.get_mut(&key.namespace)?;
        let old = names.take(key.name.as_str())?.record.unpack(&key.namespace);
        if names.is_empty() {
            self.namespaces.remove(&key.namespace);
        }
        self.update_answers(Some(&old), None);
        Some(old)
    }

    pub fn missing_from(&self, list: u32) -> Vec<Arc<Record>> {
        unpacked(self.namespaces.iter(), |each| each.list != list)
    }

    fn update_answers(&mut self, before: Option<&Record>, now: Option<&Record>) {
        if before.map(|record| &record.labels) == now.map(|record| &record.labels) {
            return;
        }
        self.answers.get_mut().retain(|query, found| {
            if let Some(before) = before.filter(|before| query.matches(before)) {
                found.retain(|key| *key != before.key);
            }
            if let Some(now) = now.filter(|now| query.matches(now)) {
                found.insert(found.partition_point(|key| *key < now.key), now.key.clone());
            }
            found.len() < FEW
        });
    }
}

fn unpacked<'a>(
    namespaces: impl Iterator<Item = (&'a SmolStr, &'a BTreeSet<ByName>)>,
    is_wanted: impl Fn(&ByName) -> bool,
) -> Vec<Arc<Record>> {
    let all = namespaces.flat_map(|(namespace, names)| names.iter().map(move |each| (namespace, each)));
    all.filter(|(_, each)| is_wanted(each)).map(|(namespace, each)| each.record.unpack(namespace)).collect()
}

impl ByName {
    fn name(&self) -> &str {
        self.record.name()
    }
}

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        self.name()
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for ByName {}

#[cfg(test)]
mod tests {
    use depgate_core::kube::labels::Selector;
    use depgate_core::kube::object::well_known::CONFIG_MAP;
    use depgate_core::readiness;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn record(number: usize, tier: usize, version: usize) -> Arc<Record> {
        let key = ObjectKey::new(CONFIG_MAP, &format!("n{}", number % 2), &format!("c{number}"));
        let metadata = json!({"labels": {"tier": tier.to_string()}, "resourceVersion": version.to_string()});
        let object = json!({"metadata": metadata});
        Arc::new(Record::new(key, &object, readiness::assess(&object, false)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn kept_answers_equal_a_fresh_search(changes in prop::collection::vec((0..30_usize, 0..4_usize), 60)) {
            let (mut store, mut plain) = (Store::default(), BTreeMap::new());
            for filler in (0..3 * FEW).map(|number| record(number, 9, 0)) {
                store.put(&filler, 1);
                plain.insert(filler.key.clone(), filler);
            }
            let queries = [(None, "tier=1"), (Some("n0"), "tier in (1,2)"), (Some("n1"), "tier!=9"), (Some("x"), "")]
                .map(|(namespace, selector)| Query::Matching {
                    kind: CONFIG_MAP,
                    namespace: namespace.map(SmolStr::new),
                    selector: Selector::parse(selector).unwrap(),
                });
            for (version, (number, tier)) in changes.into_iter().enumerate() {
                let changed = record(number, tier, version);
                if tier == 0 {
                    prop_assert_eq!(store.remove(&changed.key), plain.remove(&changed.key));
                } else {
                    let old = plain.insert(changed.key.clone(), changed.clone());
                    prop_assert_eq!(store.put(&changed, 1), old);
                }
                for query in &queries {
                    let expected: Vec<_> = plain.values().filter(|record| query.matches(record)).cloned().collect();
                    prop_assert_eq!(store.find(query), expected);
                }
            }
            prop_assert_eq!(store.answers.lock().len(), 3);
        }
    }

    #[test]
    fn a_relist_finds_what_is_missing() {
        let (mut store, [kept, gone]) = (Store::default(), [0, 1].map(|number| record(number, 1, 1)));
        for (record, list) in [(&kept, 1), (&gone, 1), (&kept, 2)] {
            store.put(record, list);
        }
        assert_eq!(store.missing_from(2), [gone]);
    }
}
