//! Spares a held request the confirming read for the very change that wakes it.
//!
//! Once a read has found an object at the version that its watch shows, whatever the watch shows of it later happened
//! after that read, and so after the request arrived. That does not go for an absent object or a selector: a watch that
//! is behind may yet bring something that came and went before. Nor does it go for another watch, which may be behind.

use std::sync::{Arc, Weak};

use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use foldhash::HashMap;
use smol_str::SmolStr;

use super::confirm::Found;
use super::feed::Feed;

/// The objects that one request has had confirmed, each with its watch and the version that it saw last.
pub struct CaughtUp<Watch = Feed>(HashMap<ObjectKey, (Weak<Watch>, SmolStr)>);

impl<Watch> Default for CaughtUp<Watch> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Watch> CaughtUp<Watch> {
    /// For an answer of the watch that a read has confirmed.
    pub(super) fn note(&mut self, query: &Query, watch: &Arc<Watch>, found: &Found) {
        let entry = |(key, version): (&ObjectKey, &SmolStr)| (key.clone(), (Arc::downgrade(watch), version.clone()));
        self.0.extend(version_in(query, found).map(entry));
    }

    /// Whether the watch's answer is a change since the last look. What has stood longer is read again.
    pub(super) fn take_news(&mut self, query: &Query, watch: &Arc<Watch>, found: &Found) -> bool {
        let Some((key, version)) = version_in(query, found) else { return false };
        let confirmed = self.0.get_mut(key).filter(|(its, _)| its.as_ptr() == Arc::as_ptr(watch));
        confirmed.is_some_and(|(_, seen)| std::mem::replace(seen, version.clone()) != *version)
    }
}

fn version_in<'a>(query: &'a Query, found: &'a Found) -> Option<(&'a ObjectKey, &'a SmolStr)> {
    match (query, found.as_deref()) {
        (Query::Named(key), Ok([record])) => Some((key, &record.version)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use depgate_core::kube::object::well_known::POD;
    use depgate_core::readiness;
    use depgate_core::state::record::Record;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_fresh_change_of_a_confirmed_object_is_news() {
        let key = ObjectKey::new(POD, "n", "db");
        let at = |version: &str| {
            let object = json!({"metadata": {"resourceVersion": version}});
            Ok(vec![Arc::new(Record::new(key.clone(), &object, readiness::assess(&object, true)))])
        };
        let (named, selected) = (Query::Named(key.clone()), Query::all(POD, None));
        let (watch, other) = (Arc::new(1), Arc::new(2));
        for (query, confirmed, asked, expected) in [
            (&named, at("1"), &watch, [false, true, false]),
            (&named, at("1"), &other, [false; 3]),
            (&named, Ok(vec![]), &watch, [false; 3]),
            (&selected, at("1"), &watch, [false; 3]),
        ] {
            let mut caught_up = CaughtUp::default();
            caught_up.note(query, &watch, &confirmed);
            assert_eq!(["1", "2", "2"].map(|version| caught_up.take_news(query, asked, &at(version))), expected);
        }
    }
}
