//! Gives a released field back to its field managers.
//!
//! Whoever changes a field becomes its only manager. So after a release sets `suspend: false`, the user's next
//! server-side apply of `true` would conflict with depgate. Only a second write can undo that.

use serde_json::{Value, json};
use smol_str::SmolStr;

use super::method::STRATEGY;
use crate::kube::object::{self, at};
use crate::spec::keys;
use crate::state::marks::{HandBack, Marks};
use crate::state::parking::Parking;

impl Parking {
    /// Whether a release sets a field. One that removes the field, or leaves it as it is, makes depgate no manager.
    #[doc(hidden)]
    pub fn needs_hand_back(&self) -> bool {
        matches!(self, Self::Field { value, was, .. } if !was.is_null() && was != value)
    }
}

impl HandBack {
    /// What is left to do once `parking` is undone on `object`.
    pub fn after(parking: &Parking, object: &Value) -> Option<Self> {
        let Parking::Field { path, .. } = parking else { return None };
        // Of a whole strategy, a release sets only the type.
        let path = &[&path[..], &Vec::from_iter((path == &STRATEGY).then(|| "type".into()))].concat();
        let owners = managers(object).filter(|entry| owns(entry, path) && !is_ours(entry)).map(without_fields);
        Some(Self { path: path.clone(), owners: owners.collect() })
    }

    /// The merge patch that does it, for `object` as it is now. It holds for that version only.
    pub fn patch(&self, object: &Value) -> Value {
        let mut entries: Vec<Value> = managers(object).filter(|entry| !is_ours(entry)).cloned().collect();
        // If depgate no longer owns the field, a later write has taken it and keeps it.
        let is_still_ours = managers(object).any(|entry| is_ours(entry) && owns(entry, &self.path));
        for owner in self.owners.iter().filter(|_| is_still_ours) {
            let is_same =
                |entry: &Value| ["manager", "operation", "subresource"].iter().all(|key| entry[key] == owner[key]);
            let position = entries.iter().position(is_same).unwrap_or_else(|| {
                entries.push(owner.clone());
                entries.len() - 1
            });
            object::set(&mut entries[position], &field_path(&self.path), json!({}));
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

fn owns(entry: &Value, path: &[SmolStr]) -> bool {
    !at(entry, &field_path(path)).is_null()
}

/// Where an item of `managedFields` lists the field at `path`.
pub(super) fn field_path(path: &[SmolStr]) -> Vec<String> {
    ["fieldsV1".to_owned()].into_iter().chain(path.iter().map(|key| format!("f:{key}"))).collect()
}

fn without_fields(entry: &Value) -> Value {
    let mut entry = entry.clone();
    object::remove(&mut entry, &["fieldsV1"]);
    entry
}
