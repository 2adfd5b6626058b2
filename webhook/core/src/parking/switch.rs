//! A field or annotation that makes a kind's own controller stand still.

use serde_json::{Map, Value};
use smol_str::SmolStr;

use super::intent;
use super::state::{Field, Mechanism, Parked, Parking};
use super::version::hash_of;
use crate::kube::content::NOT_CONTENT;
use crate::kube::object::{self, at};
use crate::kube::request::Request;
use crate::spec::change::SCALE_AND_PAUSE;
use crate::spec::switches::Switch;

/// `old` is the version in effect.
pub(super) fn parking(Switch { path, value }: Switch, object: &Value, old: Option<&Value>) -> Option<Parking> {
    let serving = old.map(|old| fingerprint(old, &path));
    let field = Field { was: at(object, &path).clone(), path, value };
    field.is_restorable().then(|| Parking::new(Mechanism::Switch(field), serving))
}

impl Field {
    /// Whether a release may write what the user had. A map or a list would set fields of its own.
    pub(super) fn is_restorable(&self) -> bool {
        let is_plain = |value: &Value| !value.is_object() && !value.is_array();
        is_plain(&self.was) || !is_plain(&self.value)
    }

    /// Notes what a write means the field to be, and whether it brings back the spec that is in effect.
    pub(super) fn follow(&mut self, what: &mut Parked, request: &Request) {
        self.was = intent::stated_value(request, &self.path, &self.value).unwrap_or(self.was.take());
        if let Parked::Update { serving } | Parked::Sync { serving } = what.clone() {
            let is_in_effect = serving == fingerprint(&request.object, &self.path);
            *what = if is_in_effect { Parked::Sync { serving } } else { Parked::Update { serving } };
        }
    }
}

/// A hash of an object's content, without its scale and its switches.
fn fingerprint(object: &Value, switch: &[SmolStr]) -> String {
    let fields = object.as_object().into_iter().flatten().filter(|(key, _)| !NOT_CONTENT.contains(&key.as_str()));
    let mut content: Value = fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>().into();
    object::remove(&mut content, switch);
    for key in SCALE_AND_PAUSE {
        object::remove(&mut content, &["spec", key]);
    }
    hash_of(content)
}
