//! Gives a released field back to its field managers.
//!
//! Whoever changes a field becomes its only manager. So after a release sets `suspend: false`, the user's next
//! server-side apply of `true` would conflict with depgate. Only a second write can undo that.

use serde_json::{Value, json};
use smol_str::SmolStr;

use super::intent::field_path;
use super::state::{Field, Mechanism, Parking};
use super::stored::{HandBack, Marks};
use super::ways::workload;
use crate::kube::object::{self, GroupKind, at};
use crate::spec::keys;

impl Parking {
    /// The field that a release sets. One that it removes, or leaves as it is, makes depgate no manager.
    pub fn field_to_hand_back(&self, kind: &GroupKind) -> Option<Vec<SmolStr>> {
        match &self.by {
            Mechanism::Switch(Field { path, value, was }) if !was.is_null() && was != value => Some(path.clone()),
            Mechanism::Label(kept) if !kept.strategy.is_null() => {
                Some(workload(kind).strategy_path().map(Into::into).into())
            }
            _ => None,
        }
    }
}

impl HandBack {
    /// What is left to do once depgate has written at or below `path` of `object`.
    pub fn of(path: Vec<SmolStr>, object: &Value) -> Self {
        let place = field_path(&path);
        let cut_down = |entry: &Value| {
            let mut owner = entry.clone();
            object::remove(&mut owner, &["fieldsV1"]);
            object::set(&mut owner, &place, at(entry, &place).clone());
            owner
        };
        let owners = managers(object).filter(|entry| !at(entry, &place).is_null() && !is_ours(entry)).map(cut_down);
        Self { owners: owners.collect(), path }
    }

    /// Who had the field at `place`. Version 2 listed the owners of one field, and not the field.
    ///
    /// What a cancel brings back into a template goes to whoever had most, so that its next apply can remove it.
    fn heirs(&self, place: &[String]) -> Vec<&Value> {
        let had_it = |owner: &&Value| owner["fieldsV1"].is_null() || !at(owner, place).is_null();
        let earlier: Vec<&Value> = self.owners.iter().filter(had_it).collect();
        let main = || self.owners.iter().max_by_key(|owner| owner["fieldsV1"].to_string().len());
        if earlier.is_empty() && place.iter().any(|key| key == "f:template") { Vec::from_iter(main()) } else { earlier }
    }

    /// The merge patch that does it, for `object` as it is now. It holds for that version only.
    pub fn patch(&self, object: &Value) -> Value {
        let mut entries: Vec<Value> = managers(object).filter(|entry| !is_ours(entry)).cloned().collect();
        // A field that depgate no longer owns was taken by a later write, which keeps it.
        let root = field_path(&self.path);
        let taken = managers(object).filter(|it| is_ours(it)).flat_map(|ours| leaves(at(ours, &root), root.clone()));
        for (place, owner) in taken.flat_map(|place| self.heirs(&place).into_iter().map(move |it| (place.clone(), it)))
        {
            let is_same =
                |entry: &Value| ["manager", "operation", "subresource"].iter().all(|key| entry[key] == owner[key]);
            let position = entries.iter().position(is_same).unwrap_or_else(|| {
                entries.push(owner.clone());
                entries.len() - 1
            });
            object::set(&mut entries[position], &place, json!({}));
        }
        if entries.is_empty() {
            // The API server takes an empty list to mean "leave as it is".
            entries.push(json!({}));
        }
        let marks = Marks::of(object);
        let mut patch = marks.patch_to(&Marks { hand_back: None, ..marks.clone() });
        patch["metadata"]["managedFields"] = entries.into();
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        patch
    }
}

fn managers(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == keys::FIELD_MANAGER || entry["manager"] == keys::BREAK_GLASS_MANAGER
}

/// The place of each field that `fields` lists.
fn leaves(fields: &Value, place: Vec<String>) -> Vec<Vec<String>> {
    match fields.as_object() {
        Some(below) if below.is_empty() => vec![place],
        below => {
            let deeper =
                |(key, fields): (&String, &Value)| leaves(fields, [&place[..], std::slice::from_ref(key)].concat());
            below.into_iter().flatten().flat_map(deeper).collect()
        }
    }
}
