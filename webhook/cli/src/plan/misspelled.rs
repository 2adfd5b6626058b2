//! Finds a misspelled `kind`, or a kind in the wrong API group.

use std::collections::HashMap;

use depgate_core::kube::catalog::{Kind, is_built_in_group};
use depgate_core::kube::object::GroupKind;
use depgate_core::text::{quoted, typo_distance};

use super::input::Input;
use crate::offline::known_kinds;

/// The objects whose kind no cluster serves, as far as the built-in kinds and the input's CRDs tell.
pub fn kinds(input: &Input<'_>) -> Vec<(usize, String)> {
    let known = known_kinds(input.objects().map(|object| &input.manifest(object).object));
    let mut advice: HashMap<&GroupKind, Option<String>> = HashMap::new();
    let warning = |object: usize| {
        let kind = &input.key(object).kind;
        Some((object, advice.entry(kind).or_insert_with(|| meant_kind(&known, kind)).clone()?))
    };
    input.objects().filter_map(warning).collect()
}

fn meant_kind(known: &[Kind], typed: &GroupKind) -> Option<String> {
    // Another project may well have a kind of the same name, so only a slip in a built-in group is sure.
    let is_built_in = is_built_in_group(&typed.group) || !typed.group.contains('.');
    let name = typed.kind.to_ascii_lowercase();
    let distance = |kind: &Kind| {
        let is_alias = kind.plural == name || kind.aliases.iter().any(|alias| *alias == name);
        let in_name = if is_alias { 1 } else { typo_distance(&name, &kind.id.kind.to_ascii_lowercase())? };
        let is_elsewhere = kind.id.group != typed.group;
        (!is_elsewhere || is_built_in && is_built_in_group(&kind.id.group)).then_some((in_name, is_elsewhere))
    };
    let (_, meant) = known.iter().filter_map(|kind| Some((distance(kind)?, &kind.id))).min()?;
    let group = match meant.group.as_str() {
        group if group == typed.group => String::new(),
        "" => " with `apiVersion: v1`".into(),
        group => format!(" of the API group {}", quoted(group)),
    };
    let is_known = known.iter().any(|kind| kind.id == *typed);
    (!is_known).then(|| {
        format!("its API group has no kind {}; did you mean {}{group}?", quoted(&typed.kind), quoted(&meant.kind))
    })
}
