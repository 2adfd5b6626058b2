//! Saved objects as a world: enough of one to settle their readiness.

use std::collections::HashMap;
use std::sync::Arc;

use depgate_core::catalog::Catalog;
use depgate_core::config::Config;
use depgate_core::helm::Member;
use depgate_core::labels::Selector;
use depgate_core::object::{ObjectKey, well_known};
use depgate_core::record::Record;
use depgate_core::request::User;
use depgate_core::tenancy::Access;
use depgate_core::world::{Blind, Query, World};

const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// Answers for an object by name and for the EndpointSlices of a Service, each in constant time.
///
/// The input is only part of a cluster, so what it lacks is unknown, not absent.
pub struct Snapshot {
    catalog: Catalog,
    config: Config,
    answers: HashMap<Query, Vec<Arc<Record>>>,
}

impl Snapshot {
    /// Of two records with one key, the later counts, as after an apply.
    pub fn new(records: &[Arc<Record>]) -> Self {
        let latest: HashMap<&ObjectKey, &Arc<Record>> = records.iter().map(|record| (&record.key, record)).collect();
        let mut answers: HashMap<Query, Vec<Arc<Record>>> = HashMap::new();
        for record in latest.into_values() {
            for query in [Query::Named(record.key.clone())].into_iter().chain(query_for_slice(record)) {
                answers.entry(query).or_default().push(record.clone());
            }
        }
        answers.values_mut().for_each(|answer| answer.sort_by(|left, right| left.key.cmp(&right.key)));
        Self { catalog: Catalog::default(), config: Config::default(), answers }
    }
}

fn query_for_slice(record: &Record) -> Option<Query> {
    let service = record.labels.get(SERVICE_NAME).filter(|_| record.key.kind == well_known::ENDPOINT_SLICE)?;
    Some(Query::Matching {
        kind: well_known::ENDPOINT_SLICE,
        namespace: Some(record.key.namespace.clone()),
        selector: Selector::of(&[(SERVICE_NAME, service)]),
    })
}

impl World for Snapshot {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn config(&self) -> &Config {
        &self.config
    }

    /// Whoever has the files has seen all that is in them.
    fn allows(&self, _: &User, _: &Access) -> Result<bool, Blind> {
        Ok(true)
    }

    fn members(&self, _: &Arc<Record>) -> Result<Arc<[Member]>, Blind> {
        Err(Blind("Secrets in the input are not opened".into()))
    }

    fn find(&self, query: &Query) -> Result<Vec<Arc<Record>>, Blind> {
        self.answers.get(query).cloned().ok_or_else(|| match query {
            Query::Named(key) => Blind(format!("{key} is not in the input")),
            Query::Matching { kind, selector, .. } => {
                Blind(format!("the {}s with {selector} are not in the input", kind.kind))
            }
        })
    }

    fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let keys = self.answers.keys().filter_map(|query| match query {
            Query::Named(other) => Some(other),
            Query::Matching { .. } => None,
        });
        let is_near = |other: &&ObjectKey| other.namespace == key.namespace || other.name == key.name;
        keys.filter(|other| other.kind == key.kind).filter(is_near).cloned().collect()
    }
}
