//! Rules as data: CEL expressions in the shape of Flux's `healthCheckExprs`.

mod budget;
mod expression;
mod fault;
mod input;
mod optionals;
mod sets;
mod zeros;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) use self::expression::Expression;
pub(crate) use self::fault::Fault;
pub(crate) use self::input::Absent;
use crate::text::quoted;

/// The user's readiness rules, compiled. Clones are cheap, and rules are equal when their source text is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    by_group: Arc<ByGroup>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Checks {
    pub in_progress: Option<Expression>,
    pub failed: Option<Expression>,
    pub current: Expression,
    /// Says why an object is not ready. An empty string or an error leaves that to its status.
    pub reason: Option<Expression>,
}

/// By group, then kind. The empty kind stands for every kind of its group.
type ByGroup = BTreeMap<String, BTreeMap<String, Checks>>;

impl Rules {
    /// Whether one of the user's rules decides for this kind.
    pub fn covers(&self, group: &str, kind: &str) -> bool {
        self.find(group, kind).is_some()
    }

    /// Whether objects of this kind may be judged otherwise under `other`.
    pub fn differs_for(&self, other: &Rules, group: &str, kind: &str) -> bool {
        self.find(group, kind) != other.find(group, kind)
    }

    pub(crate) fn find(&self, group: &str, kind: &str) -> Option<&Checks> {
        let by_kind = self.by_group.get(group)?;
        by_kind.get(kind).or_else(|| by_kind.get(""))
    }
}

/// One item of the list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    api_version: Group,
    #[serde(default)]
    kind: String,
    in_progress: Option<Expression>,
    failed: Option<Expression>,
    current: Expression,
}

/// The group of an `apiVersion`. As in Flux, a rule holds for every version.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Group(String);

impl TryFrom<String> for Group {
    type Error = String;

    fn try_from(api_version: String) -> Result<Self, String> {
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c))
        };
        match api_version.split_once('/') {
            Some((group, version)) if is_name(group) && is_name(version) => Ok(Self(group.to_owned())),
            None if api_version == "v1" => Ok(Self(String::new())),
            _ => Err(format!("{} is not an apiVersion: write GROUP/VERSION, or v1", quoted(&api_version))),
        }
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(RuleList)
    }
}

struct RuleList;

impl<'de> Visitor<'de> for RuleList {
    type Value = Rules;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of readiness rules")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Rules, A::Error> {
        let mut by_group = ByGroup::new();
        while list.next_element_seed(AddRule(&mut by_group))?.is_some() {}
        Ok(Rules { by_group: Arc::new(by_group) })
    }
}

/// Adds a rule while the deserializer still stands on it, so that a duplicate is refused with its line.
struct AddRule<'a>(&'a mut ByGroup);

impl<'de> DeserializeSeed<'de> for AddRule<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Rule { api_version: Group(group), kind, in_progress, failed, current } = Rule::deserialize(deserializer)?;
        let checks = Checks { in_progress, failed, current, reason: None };
        if self.0.entry(group.clone()).or_default().insert(kind.clone(), checks).is_none() {
            return Ok(());
        }
        let kind = if kind.is_empty() { "every kind".to_owned() } else { quoted(&kind) };
        let group = if group.is_empty() { "the core group".to_owned() } else { quoted(&group) };
        Err(D::Error::custom(format!(
            "two rules for {kind} of {group}: keep one, since a rule holds for every version"
        )))
    }
}
