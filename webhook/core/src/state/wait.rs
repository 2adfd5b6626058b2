//! What the replicas share about a write that is held, since each of its calls may reach another one.
//!
//! Each wait is one annotation of the Lease `depgate-waits`, a stored format.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use super::world::has_passed;
use crate::kube::object::{ObjectKey, annotation, text, well_known};
use crate::kube::request::Request;
use crate::parking::version::hash_of;
use crate::spec::keys;

const PREFIX: &str = "waits.depends-on.depgate/";
const WRITER_PREFIX: &str = "writers.depends-on.depgate/";
/// Attempts at a write that are less than this apart count as one wait.
const ONE_WAIT_WITHIN: Duration = Duration::from_secs(900);
/// A wait that goes on is written again this often.
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// No request takes longer, so by then one that the first step has let through has reached the last.
const PASS_FOR: Duration = Duration::from_secs(60);
/// So many fit into an object's annotations. One that is dropped begins again, which is never early.
const MAX_WAITS: usize = 1000;
/// And so many writers beside them. Of more within one window, the latest are kept.
const MAX_WRITERS: usize = 500;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Wait {
    /// The first attempt.
    pub since: Timestamp,
    /// A recent one.
    pub seen: Timestamp,
    /// Whether the first step has let it through, for a reason that the last could not see by itself.
    pub passed: bool,
}

impl Wait {
    pub fn lease(namespace: &str) -> ObjectKey {
        ObjectKey::new(well_known::LEASE, namespace, "depgate-waits")
    }

    /// The key under which the latest write of one writer is kept, as a wait that has passed.
    pub fn key_of_writer(writer: &str) -> String {
        format!("{WRITER_PREFIX}{writer}")
    }

    /// Tells a write from any that follows it: that one is over another version, or has other entries.
    pub fn key(Request { key, object, old, .. }: &Request) -> String {
        let over = old.as_ref().map(|old| {
            let metadata = &old["metadata"];
            // Where there is a generation, a status write leaves it alone.
            [&metadata["uid"], metadata.get("generation").unwrap_or(&metadata["resourceVersion"])]
        });
        // The API server makes up a name between the first step and the last.
        let name = object["metadata"]["generateName"].as_str().filter(|_| old.is_none()).unwrap_or(&key.name);
        let identity = json!([key.kind, key.namespace, name, over, annotation(object, keys::DEPENDS_ON)]);
        format!("{PREFIX}{}", hash_of(identity))
    }

    pub fn on(lease: &Value, key: &str, now: Timestamp) -> Option<Self> {
        let wait: Self = serde_json::from_str(text(&lease["metadata"]["annotations"][key])).ok()?;
        (!has_passed(if wait.passed { PASS_FOR } else { ONE_WAIT_WITHIN }, wait.seen, now)).then_some(wait)
    }

    /// The wait after one more attempt that has to wait. If it is unchanged, it need not be written.
    pub fn renewed(stored: Option<Self>, now: Timestamp) -> Self {
        match stored.filter(|wait| !wait.passed) {
            Some(wait) if has_passed(RENEW_EVERY, wait.seen, now) => Self { seen: now, ..wait },
            Some(wait) => wait,
            None => Self { since: now, seen: now, passed: false },
        }
    }

    /// The annotations of a merge patch that stores or removes one wait, and drops those that have lapsed.
    pub fn changes(lease: &Value, key: &str, wait: Option<Self>, now: Timestamp) -> Map<String, Value> {
        let keys = lease["metadata"]["annotations"].as_object().into_iter().flat_map(Map::keys);
        let mut all: Vec<_> =
            keys.filter(|it| it.starts_with(PREFIX)).map(|it| (it, Self::on(lease, it, now))).collect();
        all.sort_by_key(|(_, wait)| Reverse(wait.map(|wait| wait.seen)));
        let dropped = all.into_iter().enumerate().filter(|(place, (_, wait))| wait.is_none() || *place >= MAX_WAITS);
        let own = (key.to_owned(), wait.map(|wait| json!(wait).to_string()).into());
        dropped.map(|(_, (key, _))| (key.clone(), Value::Null)).chain([own]).collect()
    }

    /// The same for the `latest` write of some writers. Those whose `window` has ended are dropped.
    pub fn changes_of_writers(
        lease: &Value,
        latest: &BTreeMap<SmolStr, Timestamp>,
        window: Duration,
        now: Timestamp,
    ) -> Map<String, Value> {
        let keys = lease["metadata"]["annotations"].as_object().into_iter().flat_map(Map::keys);
        let stored = keys.filter(|it| it.starts_with(WRITER_PREFIX));
        let mut all =
            BTreeMap::from_iter(stored.map(|it| (it.clone(), (Self::on(lease, it, now).map(|it| it.seen), false))));
        all.extend(latest.iter().map(|(writer, seen)| (Self::key_of_writer(writer), (Some(*seen), true))));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, (seen, _))| Reverse(*seen));
        let change = |(place, (key, (seen, is_new))): (usize, (String, (Option<Timestamp>, bool)))| match seen
            .filter(|seen| place < MAX_WRITERS && !has_passed(window, *seen, now))
        {
            Some(seen) => is_new.then(|| (key, json!(Self { since: now, seen, passed: true }).to_string().into())),
            None => Some((key, Value::Null)),
        };
        all.into_iter().enumerate().filter_map(change).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{create, depending, merged, update};

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + seconds).unwrap()
    }

    #[test]
    fn a_later_change_has_a_wait_of_its_own() {
        let old = depending("Deployment/n/x", "a");
        let over = |change: Value| Wait::key(&update(old.clone(), merged(old.clone(), json!({"metadata": change}))));
        let first = over(json!({}));
        assert_eq!(over(json!({"resourceVersion": "2"})), first);
        for other in [over(json!({"generation": 2})), over(json!({"uid": "2"})), Wait::key(&create(old.clone()))] {
            assert_ne!(other, first);
        }
        assert_ne!(over(json!({"generation": null})), over(json!({"generation": null, "resourceVersion": "2"})));
        assert_ne!(Wait::key(&create(old)), Wait::key(&create(depending("Deployment/n/x", "b"))));
    }

    #[test]
    fn writers_are_kept_for_their_window_and_push_no_wait_out() {
        let (key, window) = (&format!("{PREFIX}x"), Duration::from_secs(5));
        let annotated = |lease: Value, changes| merged(lease, json!({"metadata": {"annotations": changes}}));
        let wait = Wait { since: at(0), seen: at(0), passed: false };
        let mut lease = annotated(json!({}), Wait::changes(&Value::Null, key, Some(wait), at(0)));
        for (writers, second, kept) in
            [(0..2, 0, 2), (2..3, 4, 3), (3..4, 5, 2), (0..2000, 6, MAX_WRITERS), (0..1, 20, 1)]
        {
            let latest = writers.map(|writer| (writer.to_string().into(), at(second))).collect();
            lease = annotated(lease.clone(), Wait::changes_of_writers(&lease, &latest, window, at(second)));
            assert_eq!(lease["metadata"]["annotations"].as_object().unwrap().len(), kept + 1, "at {second}");
            assert_eq!(Wait::on(&lease, key, at(second)), Some(wait));
        }
        assert_eq!(Wait::on(&lease, &Wait::key_of_writer("0"), at(20)).unwrap().seen, at(20));
    }

    #[test]
    fn attempts_count_as_one_wait_until_it_passes_or_lapses() {
        let key = &format!("{PREFIX}x");
        for (passed, seconds, since) in [(false, 899, 0), (false, 900, 900), (true, 1, 1)] {
            let stored = Wait { since: at(0), seen: at(0), passed };
            let lease = json!({"metadata": {"annotations": Wait::changes(&Value::Null, key, Some(stored), at(0))}});
            assert_eq!(Wait::renewed(Wait::on(&lease, key, at(seconds)), at(seconds)).since, at(since));
            assert_eq!(Wait::changes(&lease, "other", None, at(seconds)).contains_key(key), seconds == 900);
        }
    }
}
