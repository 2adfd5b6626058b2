//! Which deletes are sent to depgate. That is kept on the webhook configuration, where every replica finds it.
//!
//! The webhook fails closed, so its match condition names what is protected. No other delete causes a call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::kube::catalog::Kind;
use crate::kube::cel::{self, all, any, literal};
use crate::kube::labels::Selector;
use crate::kube::object::{GroupKind, annotation, text};
use crate::kube::query::Query;
use crate::spec::keys;

/// The webhook that sees the deletes of protected objects.
pub const WEBHOOK: &str = "deletes.depends-on.depgate";
/// The one that sees the deletes of the same kinds if the object has a bypass. It fails open.
pub const BYPASS_WEBHOOK: &str = "bypassed-deletes.depends-on.depgate";
const CONDITION: &str = "protected";
/// The API server refuses an expression of over 100,000 characters.
const MAX_CONDITION: usize = 64 * 1024;
const EVERY_NAMESPACE: &str = "*";

/// What is protected now, and by what.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Protection {
    pub protectors: BTreeSet<GroupKind>,
    /// By `group/plural/namespace`. Its JSON is a stored format.
    places: BTreeMap<String, Objects>,
    /// Whether the webhooks say something else than this, so that they have to be written again.
    is_outdated: bool,
}

/// The protected objects of one kind in one namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
struct Objects {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    all: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    names: BTreeSet<SmolStr>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    selectors: BTreeSet<String>,
}

impl Protection {
    pub fn of(configuration: &Value) -> Option<Self> {
        let webhook = |name: &str| configuration["webhooks"].as_array()?.iter().find(|webhook| webhook["name"] == name);
        let (own, mark) = (webhook(WEBHOOK)?, |key: &str| annotation(configuration, key).unwrap_or_default());
        let mut read = Self {
            protectors: serde_json::from_str(mark(keys::PROTECTOR_KINDS)).unwrap_or_default(),
            places: serde_json::from_str(mark(keys::PROTECTED)).unwrap_or_default(),
            is_outdated: false,
        };
        let mut conditions = own["matchConditions"].as_array().into_iter().flatten();
        let condition = conditions.find(|each| each["name"] == CONDITION).map(|each| text(&each["expression"]));
        let has_its_rules = |webhook: &Value| kinds_in(webhook) == read.kinds();
        let is_current = has_its_rules(own)
            && webhook(BYPASS_WEBHOOK).is_none_or(has_its_rules)
            && (read.places.is_empty() || condition == Some(&read.condition()));
        if !is_current {
            // Format 2 has rules and no names, so each object of those kinds counts until the controller has looked.
            read.places
                .extend(kinds_in(own).iter().map(|kind| (format!("{kind}/{EVERY_NAMESPACE}"), Objects::every())));
            read.is_outdated = true;
        }
        Some(read)
    }

    /// Adds the objects of `kind` that answer `query`. [`Self::union`] keeps the whole within its limit.
    pub fn cover(&mut self, kind: &Kind, query: &Query) {
        let place = format!("{}/{}/{}", kind.id.group, kind.plural, query.namespace().unwrap_or_default());
        let objects = self.places.entry(place).or_default();
        match query {
            Query::Named(key) => objects.names.insert(key.name.clone()),
            Query::Matching { selector, .. } => objects.selectors.insert(selector.to_string()),
        };
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let mut places = self.places.clone();
        for (place, Objects { all, names, selectors }) in &other.places {
            let objects = places.entry(place.clone()).or_default();
            objects.all |= all;
            objects.names.extend(names.iter().cloned());
            objects.selectors.extend(selectors.iter().cloned());
        }
        Self { protectors: &self.protectors | &other.protectors, places: within_limit(places), is_outdated: false }
    }

    pub fn patch(&self) -> Value {
        let rule = |(group, plural)| json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": ["DELETE"]});
        let rules: Vec<Value> = self.kinds().iter().filter_map(|kind| kind.split_once('/')).map(rule).collect();
        let rules = Some(rules).filter(|rules| !rules.is_empty());
        let annotations = json!({
            keys::PROTECTOR_KINDS: (!self.protectors.is_empty()).then(|| json!(self.protectors).to_string()),
            keys::PROTECTED: (!self.places.is_empty()).then(|| json!(self.places).to_string()),
        });
        let conditions = json!([{"name": CONDITION, "expression": self.condition()}]);
        let webhooks = json!([{"name": WEBHOOK, "rules": rules, "matchConditions": conditions}, {"name": BYPASS_WEBHOOK, "rules": rules}]);
        json!({"metadata": {"annotations": annotations}, "webhooks": webhooks})
    }

    /// Each as `group/plural`.
    fn kinds(&self) -> BTreeSet<String> {
        self.places.keys().map(|place| kind_of(place).to_owned()).collect()
    }

    /// The names of a place are one text, which the API server compiles much faster than a list. No name has a slash.
    fn condition(&self) -> String {
        let (mut whole, mut named, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        for (place, objects) in &self.places {
            whole.extend(objects.all.then(|| literal(place)));
            let names: String = objects.names.iter().flat_map(|name| [name, "/"]).collect();
            named.extend((!names.is_empty()).then(|| format!("{}: {}", literal(place), literal(&format!("/{names}")))));
            terms.extend(objects.selectors.iter().map(|selector| selects(place, selector)));
        }
        if !whole.is_empty() {
            terms.push(format!("[place, kind + '{EVERY_NAMESPACE}'].exists(it, it in [{}])", whole.join(", ")));
        }
        if !named.is_empty() {
            terms.push(format!(
                "{{{}}}[?place].orValue('').contains('/' + oldObject.metadata.name + '/')",
                named.join(", ")
            ));
        }
        let kind = "request.resource.group + '/' + request.resource.resource + '/'";
        format!("[{kind}].exists(kind, [kind + {}].exists(place, {}))", cel::NAMESPACE, any(terms))
    }
}

impl Objects {
    fn every() -> Self {
        Self { all: true, ..Self::default() }
    }

    /// What they add to the condition, at most.
    fn size(&self, place: &str) -> usize {
        let names: usize = self.names.iter().map(|name| literal(name).len()).sum();
        names + self.selectors.iter().map(|selector| selects(place, selector).len() + 4).sum::<usize>()
    }
}

fn kind_of(place: &str) -> &str {
    place.rsplit_once('/').map_or(place, |(kind, _)| kind)
}

fn kinds_in(webhook: &Value) -> BTreeSet<String> {
    let kind = |rule: &Value| format!("{}/{}", text(&rule["apiGroups"][0]), text(&rule["resources"][0]));
    webhook["rules"].as_array().into_iter().flatten().map(kind).collect()
}

fn selects(place: &str, selector: &str) -> String {
    let selector = Selector::parse(selector).unwrap_or_default();
    all([format!("place == {}", literal(place))].into_iter().chain(cel::selector_terms(&selector, "oldObject")))
}

/// Past the limit, the namespace that names most counts as a whole, so one tenant's names cost no other tenant a call.
/// If the namespaces alone are too many, the kind that has most of them counts as a whole.
fn within_limit(mut places: BTreeMap<String, Objects>) -> BTreeMap<String, Objects> {
    let size_of_key = |place: &String| place.len() + 12;
    loop {
        let whole: BTreeSet<String> =
            places.keys().filter_map(|place| place.strip_suffix(EVERY_NAMESPACE).map(str::to_owned)).collect();
        places.retain(|place, _| place.ends_with(EVERY_NAMESPACE) || !whole.contains(&format!("{}/", kind_of(place))));
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        places.keys().for_each(|place| *counts.entry(kind_of(place)).or_default() += 1);
        let are_too_many = places.keys().map(size_of_key).sum::<usize>() > MAX_CONDITION * 3 / 4;
        match counts.into_iter().max_by_key(|(_, count)| *count).filter(|(_, count)| are_too_many && *count > 1) {
            Some((kind, _)) => places.insert(format!("{kind}/{EVERY_NAMESPACE}"), Objects::every()),
            None => break,
        };
    }
    places.values_mut().filter(|objects| objects.all).for_each(|objects| *objects = Objects::every());
    let mut room = MAX_CONDITION.saturating_sub(places.keys().map(size_of_key).sum());
    let mut sizes: Vec<(usize, &mut Objects)> = places.iter_mut().map(|(place, it)| (it.size(place), it)).collect();
    sizes.sort_by_key(|(size, _)| Reverse(*size));
    for (size, objects) in sizes.into_iter().rev() {
        match room.checked_sub(size) {
            Some(left) => room = left,
            None => *objects = Objects::every(),
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use ::cel::parser::PrattParser;

    use super::*;
    use crate::kube::object::{ObjectKey, well_known};
    use crate::testing::catalog;

    fn covering(queries: impl IntoIterator<Item = Query>) -> Protection {
        let (mut protection, catalog) = (Protection::default(), catalog());
        queries.into_iter().for_each(|query| protection.cover(catalog.get(query.kind()).unwrap(), &query));
        Protection::default().union(&protection)
    }

    fn named(namespace: &str, name: &str) -> Query {
        Query::Named(ObjectKey::new(well_known::CONFIG_MAP, namespace, name))
    }

    /// `object` is `plural/namespace/name`, and has the label `tier=db` if its name ends in `db`.
    fn is_sent(protection: &Protection, object: &str) -> bool {
        let [plural, namespace, name] = object.split('/').collect::<Vec<_>>()[..] else { panic!() };
        let request = json!({"namespace": namespace, "resource": {"group": "", "resource": plural}});
        let old =
            json!({"metadata": {"name": name, "labels": {"tier": if name.ends_with("db") { "db" } else { "web" }}}});
        let mut context = ::cel::Context::default();
        context.add_variable("request", request).unwrap();
        context.add_variable("oldObject", old).unwrap();
        let tree = PrattParser::new().enable_optional_syntax(true).parse(&protection.condition()).unwrap();
        context.resolve(&tree).unwrap() == true.into()
    }

    #[test]
    fn the_condition_names_what_is_protected_and_nothing_else() {
        let selector = Selector::parse("tier in (db, cache)").unwrap();
        let selected = Query::Matching { kind: well_known::SECRET, namespace: Some("a".into()), selector };
        let protection = covering([named("a", "one"), named("a", "it's \"two\"\\"), named("b", "three"), selected]);
        for (object, expected) in [
            ("configmaps/a/one", true),
            ("configmaps/a/it's \"two\"\\", true),
            ("configmaps/b/three", true),
            ("secrets/a/main-db", true),
            ("configmaps/a/on", false),
            ("configmaps/b/one", false),
            ("configmaps/a/main-db", false),
            ("secrets/a/one", false),
            ("secrets/b/main-db", false),
        ] {
            assert_eq!(is_sent(&protection, object), expected, "{object}");
        }
        assert!(!is_sent(&Protection::default(), "configmaps/a/one"));
    }

    #[test]
    fn past_the_limit_the_largest_namespace_and_then_the_kind_counts_as_a_whole() {
        let crowded =
            covering((0..10_000).map(|it| named("big", &format!("name-{it}"))).chain([named("small", "one")]));
        let scattered = covering((0..10_000).map(|it| named(&format!("namespace-{it}"), "one")));
        for (protection, object, expected) in [
            (&crowded, "configmaps/big/other", true),
            (&crowded, "configmaps/small/one", true),
            (&crowded, "configmaps/small/other", false),
            (&scattered, "configmaps/other/other", true),
            (&scattered, "secrets/other/other", false),
        ] {
            assert_eq!(is_sent(protection, object), expected, "{object}");
            assert!(protection.condition().len() < MAX_CONDITION);
            assert_eq!(protection.union(&covering([named("big", "late")])), *protection);
        }
    }

    #[test]
    fn it_reads_back_as_written_and_format_2_covers_its_kinds() {
        let protection = covering([named("a", "one")]);
        assert_eq!(Protection::of(&protection.patch()), Some(protection.clone()));
        let earlier = Protection::of(
            &json!({"webhooks": [{"name": WEBHOOK, "rules": protection.patch()["webhooks"][0]["rules"]}]}),
        )
        .unwrap();
        let rewritten = earlier.union(&Protection::default());
        assert!(rewritten != earlier && is_sent(&rewritten, "configmaps/other/other"));
    }
}
