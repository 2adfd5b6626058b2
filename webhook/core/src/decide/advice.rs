//! The words that end a warning or a refusal: what else stops, and the command that gets through.

use crate::evaluate::Lineage;
use crate::kube::catalog::is_built_in_group;
use crate::kube::object::{ObjectKey, annotation};
use crate::kube::request::Request;
use crate::parking::state::{Mechanism, Parking};
use crate::spec::config::Config;
use crate::spec::depends_on::DependsOn;
use crate::spec::keys;
use crate::state::record::Record;
use crate::state::world::World;

/// The arguments that name an object to kubectl or depgate: `deployment/shop -n prod`.
pub fn arguments(ObjectKey { kind, namespace, name }: &ObjectKey) -> String {
    let kind = if is_built_in_group(&kind.group) { kind.kind.to_ascii_lowercase() } else { kind.full_spelling() };
    let mut words = format!("{kind}/{name}");
    // A role's name can be almost anything.
    if !words.chars().all(|each| each.is_ascii_alphanumeric() || "-._:/".contains(each)) {
        words = format!("'{}'", words.replace('\'', r"'\''"));
    }
    if namespace.is_empty() { words } else { format!("{words} -n {namespace}") }
}

pub fn ways_on(record: &Record) -> String {
    let it = arguments(&record.key);
    let cancel =
        record.parking().and_then(Parking::labelled_update).map(|_| format!("To drop it: depgate cancel {it}. "));
    format!("{}To start it now: depgate release {it}", cancel.unwrap_or_default())
}

/// For a write that is not stored. A bypass goes on the stored object if there is one, and else into the manifest.
pub fn to_admit(world: &dyn World, request: &Request, record: &Record) -> String {
    let workload = || {
        let owner = Lineage::of(world, record).map(|lineage| lineage.workload).filter(|top| top.kind.is_workload());
        owner.or(record.owner.as_deref().cloned()).map(|owner| owner.key(&record.key.namespace))
    };
    let stored =
        request.old.as_ref().map(|_| record.key.clone()).or_else(|| request.is_from_template().then(workload)?);
    stored.as_ref().map(to_bypass).unwrap_or_else(|| {
        let has_lapsed = annotation(&request.object, keys::BYPASS_UNTIL).is_some();
        let renewal = if has_lapsed { format!(" {}- --overwrite", keys::BYPASS_UNTIL) } else { String::new() };
        format!(
            "To get through: kubectl annotate --local -f FILE {}=REASON{renewal} -o yaml | kubectl apply -f -",
            keys::BYPASS
        )
    })
}

fn to_bypass(key: &ObjectKey) -> String {
    format!("To get through, run this and try again: depgate release {} --for 10m", arguments(key))
}

pub(super) fn to_delete(Request { key, object, .. }: &Request) -> String {
    if annotation(object, keys::BYPASS_UNTIL).is_some() {
        return to_bypass(key);
    }
    format!("To get through, run this and try again: kubectl annotate {} {}=REASON", arguments(key), keys::BYPASS)
}

/// For annotations whose bypass has lapsed.
pub(super) fn on_lapse(depends_on: &DependsOn) -> Option<String> {
    depends_on
        .bypass_until
        .filter(|_| depends_on.bypass.is_none())
        .map(|until| format!("{} lapsed at {until}", keys::BYPASS))
}

/// For a held write whose dependency may be a later object of the same apply.
pub(super) fn on_stall(world: &dyn World, request: &Request, lead: &str) -> String {
    let kind = &request.key.kind;
    let could_be_parked = world.config().parking.parking_for(kind, &request.object, request.old.as_ref()).is_some();
    let asks_to_be_held = request.object["metadata"]["annotations"][keys::MODE].is_string();
    let other_way = match () {
        _ if could_be_parked && asks_to_be_held => ", or remove depends-on/mode so that this one is parked",
        _ if kind.has_pods() => "",
        _ => ", or put depends-on on the workload instead",
    };
    format!("{lead} it cannot arrive while this object is held: split the two{other_way}")
}

/// What a parked update stops of the version that is running, and how to avoid that.
pub fn side_effect(config: &Config, record: &Record) -> Option<String> {
    let stops = match record.parking().filter(|parking| parking.is_update())?.by {
        Mechanism::Label(_) => {
            record.pod_labels()?.get(keys::NO_REVISION).map(|_| "it makes no pods, since its nodes change")?
        }
        _ => config.parking.what_stops(&record.key.kind)?,
    };
    Some(format!("while this update is parked, {stops}; `{}: hold` avoids that", keys::MODE))
}

/// Two sentences, with a full stop between them unless the first ends with a question.
pub fn then(first: &str, second: &str) -> String {
    format!("{first}{} {second}", if first.ends_with('?') { "" } else { "." })
}
