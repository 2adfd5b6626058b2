//! kapp: change groups and change rules.

use std::collections::BTreeSet;

use depgate_core::kube::object::text;
use depgate_core::text::quoted;
use serde_json::Value;

use super::apps::{Apps, Circle, slug};
use super::references::{self, Home, SetLabel};
use super::work::Work;

pub const RULE: &str = "kapp.k14s.io/change-rule";
const GROUP: &str = "kapp.k14s.io/change-group";

pub fn convert(work: &mut Work<'_>, apps: &Apps) {
    let (mut unfinished, mut objects): (BTreeSet<usize>, _) = (BTreeSet::new(), Vec::new());
    for circle in apps.circles(work, |object| values(object, RULE).next().is_some()) {
        for &object in &circle.members {
            for (_, rule) in values(work.documents[object].value, RULE) {
                let outcome = convert_rule(work, apps, &circle, object, rule);
                if !work.count(object, outcome) {
                    unfinished.extend(&circle.apps);
                }
            }
        }
        objects.extend(circle.members.iter().copied().filter(|_| !circle.apps.is_empty()));
    }
    // A rule that stays needs its group, so an application loses all or none.
    objects.retain(|object| apps.placings[work.documents[*object].file].apps.is_disjoint(&unfinished));
    for object in objects {
        let value = work.documents[object].value;
        values(value, RULE)
            .chain(values(value, GROUP))
            .for_each(|(key, _)| work.replace(object, &["metadata", "annotations", key]));
    }
}

fn convert_rule(work: &mut Work<'_>, apps: &Apps, circle: &Circle, object: usize, rule: &str) -> Result<(), String> {
    let words: Vec<&str> = rule.split_whitespace().collect();
    let group = words.last().copied().unwrap_or_default();
    let has = |work: &Work<'_>, key, wanted: &str, it: usize| {
        values(work.documents[it].value, key).any(|(_, own)| own.split_whitespace().eq(wanted.split_whitespace()))
    };
    let members: Vec<usize> =
        circle.always.iter().copied().filter(|it| *it != object && has(work, GROUP, group, *it)).collect();
    if group.contains('{') || members.is_empty() || circle.sometimes.iter().any(|it| has(work, GROUP, group, *it)) {
        return Err(format!(
            "the members of the change group {} cannot be told from this application's files",
            quoted(group)
        ));
    }
    let order = |work: &mut Work<'_>, dependent: usize, members: &[usize], name: &str, when: &[&str]| {
        let (key, home) = (format!("depends-on/{name}-{}", slug(group, 50)), Home::of(work, apps, dependent));
        let entries = references::to(work, apps, &home, members, &SetLabel { key: &key, suffix: "" })?;
        work.add_entries(dependent, &entries, when)
    };
    match words[..] {
        ["upsert", "after", "upserting", _] => order(work, object, &members, "group", &[]),
        ["upsert", "before", "upserting", _] => members.iter().try_for_each(|&member| {
            let first: Vec<usize> =
                circle.members.iter().copied().filter(|it| *it != member && has(work, RULE, rule, *it)).collect();
            order(work, member, &first, "before", &[])
        }),
        // An entry with `delete` orders the creates too, so the object must ask for both.
        ["delete", "before", "deleting", _] if has(work, RULE, &format!("upsert after upserting {group}"), object) => {
            order(work, object, &members, "group", &["delete"])
        }
        _ => Err(format!("no entry means {}; only the reverse of an upsert's order can be a delete's", quoted(rule))),
    }
}

/// The annotations `key` and `key.ANYTHING`, with their values.
fn values<'a>(object: &'a Value, key: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let is_it = move |own: &str| own.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    annotations.filter(move |(own, _)| is_it(own)).map(|(own, value)| (own.as_str(), text(value)))
}
