//! Reading a status that holds no judgement, only what the controller got for its work: an ID, or a time.

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use super::phases::runs_pods;
use super::vocabulary::Phrase;
use crate::readiness::reason::ready;

/// What a controller has done, in the name of the time at which it last did so.
const DEEDS: &str = "applied resync schedule scheduled success successful sync synced updated";

/// A controller with no word for failure writes these only once it has succeeded.
pub(super) fn read(status: &Value, object: &Value, evidence: &mut Evidence) {
    let fields = || status.as_object().into_iter().flatten().map(|(key, value)| (key, Phrase::new(key), value));
    let judges = |name: &Phrase| name.ends_with("condition conditions health phase ready result state status");
    if runs_pods(object) || fields().any(|(_, name, _)| judges(&name)) {
        return;
    }
    let is_receipt = |name: &Phrase, text: &str| {
        let is_time = name.starts_with("last") && name.mentions(DEEDS) && text.parse::<jiff::Timestamp>().is_ok();
        is_time || name.ends_with("arn id") && !name.mentions("job operation request task") && !text.is_empty()
    };
    if let Some((key, ..)) = fields().find(|(_, name, value)| value.as_str().is_some_and(|text| is_receipt(name, text)))
    {
        evidence.add(Weight::Hint, ready(format!("its status has {key}, and no complaint")));
    }
}
