//! What a controller makes from a labelled template. None of it may run, but the serving version may take its place.

use serde_json::Value;

use super::advice;
use super::answer::{Admitted, Answer, Refusal};
use super::decision::Decision;
use super::history::History;
use crate::kube::object::well_known::{CONTROLLER_REVISION, CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET};
use crate::kube::object::{self, Owner, label};
use crate::kube::request::{Access, Request};
use crate::parking::{cron_job, daemon_set};
use crate::spec::keys;
use crate::state::question::Question;
use crate::state::world::World;

/// The admission policy refuses the same, so this matters only if that is lost.
pub const REFUSED: &str = "this is of a version that depgate has parked until its dependencies are ready";

/// For a pod, a Job or a revision that has the label.
pub fn review(world: &dyn World, request: &Request) -> Decision<Answer> {
    let (kind, mut object) = (&request.key.kind, request.object.clone());
    let owner = Owner::of(&object);
    let is_harmless = match &owner {
        _ if *kind == CONTROLLER_REVISION => label(&object, keys::NO_REVISION).is_none(),
        _ if *kind == REPLICA_SET && object["spec"]["replicas"] == 0 => true,
        Some(owner) if *kind == REPLICA_SET && owner.kind == DEPLOYMENT => {
            object::set(&mut object, &["spec", "replicas"], 0.into());
            true
        }
        Some(owner) if [(POD, DAEMON_SET), (JOB, CRON_JOB)].contains(&(kind.clone(), owner.kind.clone())) => {
            remake(world, request, owner, &mut object).is_some()
        }
        _ => false,
    };
    if is_harmless {
        return Decision::confirmed_if(true, Ok(Admitted::changing(request, &object)));
    }
    let why =
        owner.map(|owner| format!("; see `depgate why {}`", advice::arguments(&owner.key(&request.key.namespace))));
    // A pod that has just gone may still be in the cache, and its controller would not ask again soon.
    Decision::confirmed_if(*kind == POD, Err(Refusal::Forbidden(format!("{REFUSED}{}", why.unwrap_or_default()))))
}

/// Turns a DaemonSet's pod for a node that has none, or a CronJob's Job, into one of the serving version.
fn remake(world: &dyn World, request: &Request, owner: &Owner, object: &mut Value) -> Option<()> {
    let workload = world.get(&owner.key(&request.key.namespace)).ok()?.filter(|found| found.uid == owner.uid)?;
    let (parking, access) = (workload.parking()?, Access { verb: "get", object: workload.key.clone() });
    let kept = parking.labelled_update()?;
    if owner.kind == CRON_JOB {
        // `kubectl create job --from` has read the CronJob. Anyone else would learn its template here.
        let may_read = request.is_from_template() || world.allows(&request.user, &access) == Ok(true);
        return may_read.then(|| cron_job::remake(object, &kept.job_template));
    }
    let history = History::of(world, &workload, workload.rollout().filter(|_| request.is_from_template())?).ok()?;
    let pods = history.children(world, POD).ok()?;
    let has_one = pods.iter().any(|pod| pod.node == daemon_set::node_of(object) && !pod.is_finished());
    let (revision, _) = history.serving(parking).filter(|_| !has_one)?;
    daemon_set::remake(object, &world.read(revision, &Question::Template).ok()?, &revision.labels);
    Some(())
}
