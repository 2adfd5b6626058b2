//! Spares a held request the confirming read for the very change that wakes it.
//!
//! Once a read has found an object at the version that its watch shows, whatever the watch shows of it later happened
//! after that read, and so after the request arrived. That does not go for an absent object or a selector: a watch that
//! is behind may yet bring something that came and went before.

use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use foldhash::HashMap;
use smol_str::SmolStr;

use super::confirm::Found;

/// The objects that one request has had confirmed, each with the version that it saw last.
#[derive(Debug, Default)]
pub struct CaughtUp(HashMap<ObjectKey, SmolStr>);

impl CaughtUp {
    /// For an answer of the watch that a read has confirmed.
    pub(super) fn note(&mut self, query: &Query, found: &Found) {
        self.0.extend(version_in(query, found).map(|(key, version)| (key.clone(), version.clone())));
    }

    /// Whether the watch's answer is a change since the last look. What has stood longer is read again.
    pub(super) fn take_news(&mut self, query: &Query, found: &Found) -> bool {
        let Some((key, version)) = version_in(query, found) else { return false };
        self.0.get_mut(key).is_some_and(|seen| std::mem::replace(seen, version.clone()) != *version)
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
    use std::sync::Arc;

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
        for (query, confirmed, expected) in [
            (&named, at("1"), [false, true, false]),
            (&named, Ok(vec![]), [false; 3]),
            (&selected, at("1"), [false; 3]),
        ] {
            let mut caught_up = CaughtUp::default();
            caught_up.note(query, &confirmed);
            assert_eq!(["1", "2", "2"].map(|version| caught_up.take_news(query, &at(version))), expected);
        }
    }
}
