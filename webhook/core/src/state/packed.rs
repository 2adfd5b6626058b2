//! A record at rest. Most objects of a kind differ from their neighbours in a few short texts, and share the rest.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::kube::labels::{Labels, Selector};
use crate::state::record::{Fact, Record};

/// Alike objects come together in a list, so a short memory finds most of them.
const REMEMBERED: usize = 32;
const SEPARATOR: char = '\n';

/// One record, without its namespace.
#[derive(Debug)]
pub struct Packed(Form);

#[derive(Debug)]
enum Form {
    /// A dependent's, which is read often and would be slow to copy.
    Whole(Arc<Record>),
    Split {
        /// The name, labels, uid, version, node, and the labels in its fact.
        own: Box<str>,
        /// A record in which those and the namespace are empty.
        common: Arc<Record>,
    },
}

/// Remembers what the latest records had in common.
#[derive(Debug, Default)]
pub struct Packer(VecDeque<Arc<Record>>);

impl Packer {
    /// `earlier` is the same object's previous record, the likeliest to be alike.
    pub fn pack(&mut self, record: &Arc<Record>, earlier: Option<&Packed>) -> Packed {
        if record.dependent.is_some() {
            return Packed(Form::Whole(record.clone()));
        }
        let mut common = Record::clone(record);
        let in_fact = labels_in_fact(&mut common).map(take).unwrap_or_default();
        let (name, labels) = (take(&mut common.key.name), take(&mut common.labels));
        let (uid, version, node) = (take(&mut common.uid), take(&mut common.version), take(&mut common.node));
        let texts: [&str; 6] = [&name, labels.as_text(), &uid, &version, &node, in_fact.as_text()];
        // A role's name can be almost anything.
        if texts.iter().any(|text| text.contains(SEPARATOR)) {
            return Packed(Form::Whole(record.clone()));
        }
        common.key.namespace = SmolStr::default();
        let earlier = earlier.and_then(Packed::common);
        let known = earlier.into_iter().chain(&self.0).find(|known| ***known == common).cloned();
        let common = known.unwrap_or_else(|| {
            self.0.truncate(REMEMBERED - 1);
            let common = Arc::new(common);
            self.0.push_front(common.clone());
            common
        });
        Packed(Form::Split { own: texts.join("\n").into(), common })
    }
}

impl Packed {
    pub fn name(&self) -> &str {
        match &self.0 {
            Form::Whole(record) => &record.key.name,
            Form::Split { own, .. } => own.split(SEPARATOR).next().unwrap_or_default(),
        }
    }

    pub fn is_selected_by(&self, selector: &Selector) -> bool {
        match &self.0 {
            Form::Whole(record) => selector.matches(&record.labels),
            Form::Split { own, .. } => selector.matches_text(own.split(SEPARATOR).nth(1).unwrap_or_default()),
        }
    }

    pub fn unpack(&self, namespace: &SmolStr) -> Arc<Record> {
        let (mut texts, mut record) = match &self.0 {
            Form::Whole(record) => return record.clone(),
            Form::Split { own, common } => (own.split(SEPARATOR), Record::clone(common)),
        };
        let [name, labels, uid, version, node, in_fact] = [(); 6].map(|()| texts.next().unwrap_or_default());
        (record.key.namespace, record.key.name, record.node) = (namespace.clone(), name.into(), node.into());
        (record.labels, record.uid, record.version) = (Labels::from_text(labels), uid.into(), version.into());
        if let Some(labels) = labels_in_fact(&mut record) {
            *labels = Labels::from_text(in_fact);
        }
        Arc::new(record)
    }

    fn common(&self) -> Option<&Arc<Record>> {
        match &self.0 {
            Form::Whole(_) => None,
            Form::Split { common, .. } => Some(common),
        }
    }
}

fn labels_in_fact(record: &mut Record) -> Option<&mut Labels> {
    match record.fact.as_deref_mut()? {
        Fact::Selects(labels) | Fact::Runs(labels) => Some(labels),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{depending, object, record};

    fn workload(name: &str) -> Arc<Record> {
        let metadata = json!({"labels": {"app": name, "a/b": ""}, "uid": name});
        record(&object(
            &format!("Deployment/{name}/{name}"),
            json!({"metadata": metadata, "spec": {"template": {"metadata": metadata}}}),
        ))
    }

    #[test]
    fn every_record_comes_back_as_it_was() {
        let mut packer = Packer::default();
        for (original, is_selected) in [
            (workload("web"), true),
            (workload("db"), false),
            (record(&object("Service/n/web", json!({"spec": {"selector": {"app": "web"}}}))), false),
            (record(&object("ClusterRole/two\nlines", json!({"metadata": {"labels": {"app": "web"}}}))), true),
            (record(&depending("Pod/n/web", "db")), false),
        ] {
            let packed = packer.pack(&original, None);
            assert_eq!(
                (packed.name(), packed.unpack(&original.key.namespace)),
                (original.key.name.as_str(), original.clone())
            );
            assert_eq!(packed.is_selected_by(&Selector::of(&[("app", "web")])), is_selected, "{}", original.key);
        }
    }

    #[test]
    fn alike_objects_share_all_but_their_texts() {
        let mut packer = Packer::default();
        let [web, db] = ["web", "db"].map(|name| packer.pack(&workload(name), None));
        let changed = Packer::default().pack(&workload("web"), Some(&web));
        assert!([db, changed].iter().all(|other| Arc::ptr_eq(other.common().unwrap(), web.common().unwrap())));
    }
}
