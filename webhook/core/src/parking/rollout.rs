//! Parks a Deployment, StatefulSet or DaemonSet by its controller's next step, so that the running version is left alone.

use serde_json::{Value, json};

use super::intent;
pub use super::method::BEYOND_ANY_ORDINAL;
use super::method::{PARTITION, STRATEGY};
use crate::kube::object::well_known::{DEPLOYMENT, STATEFUL_SET};
use crate::kube::object::{self, GroupKind, at};
use crate::kube::request::Request;
use crate::state::parking::{Parking, Update};
use crate::state::rollout::{Revision, Rollout, version_of};

/// None for any other kind. `old` is the version in effect.
pub fn parking_for(kind: &GroupKind, object: &Value, old: Option<&Value>) -> Option<Parking> {
    kind.revision_kind()?;
    let serving = old.map(|old| version_of(&old["spec"]["template"]));
    Some(match old {
        Some(old) if *kind == STATEFUL_SET && knows_its_running_revision(old) => {
            by_partition(at(object, &STRATEGY), serving, Update::default())
        }
        _ => Parking::Step { serving, update: Update::default() },
    })
}

/// Behind a partition, pods are made from `currentRevision`. Under `OnDelete` that stays at the very first version.
fn knows_its_running_revision(set: &Value) -> bool {
    let (current, latest) = (&set["status"]["currentRevision"], &set["status"]["updateRevision"]);
    current.is_string() && (at(set, &STRATEGY)["type"] != "OnDelete" || current == latest)
}

fn by_partition(strategy: &Value, serving: Option<String>, update: Update) -> Parking {
    let (path, value, was) = match &strategy["rollingUpdate"] {
        Value::Object(_) => (&PARTITION[..], json!(BEYOND_ANY_ORDINAL), strategy["rollingUpdate"]["partition"].clone()),
        // `OnDelete` takes no partition, so the whole strategy is replaced for now.
        _ => (
            &STRATEGY[..],
            json!({"type": "RollingUpdate", "rollingUpdate": {"partition": BEYOND_ANY_ORDINAL}}),
            json!({"type": strategy["type"], "rollingUpdate": null}),
        ),
    };
    Parking::Field {
        path: path.iter().copied().map(Into::into).collect(),
        value,
        was,
        serving,
        reverted: false,
        update,
    }
}

/// For an update of a StatefulSet that is parked by its partition: the same parking, over the strategy now meant.
pub(super) fn with_meant_strategy(parking: &Parking, request: &Request) -> Option<Parking> {
    let Parking::Field { was, serving, update, .. } = parking else { return None };
    let mut meant = at(&request.object, &STRATEGY).clone();
    if meant["rollingUpdate"]["partition"] == BEYOND_ANY_ORDINAL {
        let type_path = ["spec", "updateStrategy", "type"].map(Into::into);
        let stated_type = intent::stated_value(request, &type_path, &json!("RollingUpdate"));
        match stated_type.or_else(|| was.get("type").cloned()) {
            Some(kind) if kind == "OnDelete" || was.is_object() => meant = json!({"type": kind}),
            _ => object::set(&mut meant, &PARTITION[2..], was.clone()),
        }
    }
    Some(by_partition(&meant, serving.clone(), update.clone()))
}

/// Whether the update of `workload` may need revisions locked before it is stored.
pub fn may_need_locks(parking: &Parking, workload: &Value) -> bool {
    matches!(parking, Parking::Step { serving: Some(_), .. })
        && (GroupKind::of(workload) != DEPLOYMENT || workload["spec"]["strategy"]["type"] == "Recreate")
}

/// The revisions on which the controller's next step would be taken. It copies no mark to those, so they get their own.
///
/// `Recreate` begins by stopping the old pods. A return to an earlier ControllerRevision only renumbers that.
pub fn to_lock<'a>(workload: &Value, revisions: &'a [Revision]) -> Vec<&'a Revision> {
    if GroupKind::of(workload) == DEPLOYMENT {
        let latest = latest(revisions);
        return revisions.iter().filter(|revision| revision.replicas > 0 || Some(*revision) == latest).collect();
    }
    let version = Rollout::of(workload).version;
    revisions.iter().filter(|revision| revision.version == version).collect()
}

/// The ReplicaSet that depgate has to scale for a Deployment whose update is parked, with its new size.
///
/// The controller scales only ReplicaSets that have replicas, and none while its return to an earlier one is refused.
pub fn to_scale(revisions: &[Revision], replicas: u64, is_return: bool) -> Option<(&Revision, u64)> {
    let serving = latest(revisions)?;
    let total: u64 = revisions.iter().map(|revision| revision.replicas).sum();
    let size = replicas.saturating_sub(total - serving.replicas);
    ((total == 0 || is_return) && size != serving.replicas).then_some((serving, size))
}

/// The revision that was rolled out last.
pub fn latest(revisions: &[Revision]) -> Option<&Revision> {
    revisions.iter().max_by_key(|revision| revision.number)
}
