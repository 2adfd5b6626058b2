//! The objects that every wave has, so that no seed leaves a feature or a trap out.

use std::iter;

use depgate_e2e::manifests::Manifest;
use fastrand::Rng;
use serde_json::{Value, json};

use super::lives::{Life, of_readiness, of_workload};
use super::{Script, Wave, namespace};
use crate::manifest::{deadline, helm_revision};
use crate::model::{GATED, Group, Key, Kind, Reference};

/// How often in a slice the restless Widget gives a new reason.
const REASONS_IN_A_SLICE: f64 = 8.0;
/// For this many objects, a wave has one more protected pair of each sort.
const OBJECTS_FOR_A_PAIR: usize = 200;

pub fn draw(rng: &mut Rng, wave: Wave, objects: usize, slices: f64) -> Vec<Script> {
    let mut cast = Cast { wave, slices, scripts: Vec::new() };
    // It waits for good, so that any outage has a new workload that must get no pod.
    let never = Reference::Ready(cast.key(Kind::Widget, "never"));
    let bait = cast.add(Kind::Deployment, "bait", Some(&never), json!({}), &[0.7], of_readiness(&[true]));
    cast.add_parked_updates(&bait);
    cast.add_rollbacks(&never);
    cast.add_restless_wait();
    cast.add_late_waits();
    if wave.meets_previous {
        cast.add_update_across_the_upgrade();
        return cast.scripts;
    }
    cast.add_gated_pods();
    cast.add_protected_pair(0, [0.0, 0.1, 0.7, 0.75 * slices]);
    for number in 1..=objects / OBJECTS_FOR_A_PAIR {
        let mut times = [(); 4].map(|()| slices * rng.f64());
        times.sort_by(f64::total_cmp);
        cast.add_protected_pair(number, times);
    }
    cast.scripts
}

struct Cast {
    wave: Wave,
    slices: f64,
    scripts: Vec<Script>,
}

impl Cast {
    /// Each serves, and then its update waits for good, since it needs `bait` to be absent. It is scaled meanwhile.
    fn add_parked_updates(&mut self, bait: &Key) {
        let (entry, late) = (Reference::Absent(bait.clone()), self.late());
        for kind in Kind::ROLLING {
            let life = of_workload(&[(0, 2), (1, 2), (1, 3)][..if kind.scales() { 3 } else { 2 }]);
            let strategy = (kind == Kind::Deployment).then(|| json!({"spec": {"strategy": {"type": "Recreate"}}}));
            self.add(kind, "serving", Some(&entry), strategy.unwrap_or(json!({})), &[0.0, 0.95, late], life);
            self.await_rollouts(1);
        }
        let life = of_workload(&[(0, 1), (1, 1), (1, 0), (1, 2)]);
        self.add(Kind::Deployment, "through-zero", Some(&entry), json!({}), &[0.0, 0.95, 0.99, late], life);
        self.await_rollouts(1);
    }

    /// The previous release parks these updates, and today's releases them.
    fn add_update_across_the_upgrade(&mut self) {
        let life = [of_readiness(&[true]), vec![None]].concat();
        let obstacle = self.add(Kind::Widget, "obstacle", None, json!({}), &[0.7, self.late()], life);
        let entry = Reference::Absent(obstacle);
        for kind in Kind::ROLLING {
            self.add(kind, "resumed", Some(&entry), json!({}), &[0.0, 0.95], of_workload(&[(0, 2), (1, 2)]));
            self.await_rollouts(1);
        }
    }

    /// The entry on its template never holds. Each outage deletes its pods, so that new ones are asked for.
    /// In this mode the workload is not parked, and only its pods wait.
    fn add_gated_pods(&mut self) {
        let labels = json!({"spec": {"template": {"metadata": {"labels": {GATED: "true"}}}}});
        let extras = labels.pods_after("widget/never").mode("hold");
        self.add(Kind::Deployment, "gated", None, extras, &[0.0], of_workload(&[(0, 2)]));
    }

    /// Their entry never holds. A deadline lets the create and the upgrade through, and the rollback needs none.
    fn add_rollbacks(&mut self, never: &Reference) {
        for kind in Kind::ROLLING {
            let life = of_workload(&[(0, 1), (1, 1), (0, 1)]);
            self.add(kind, "returning", Some(never), deadline(1, "release"), &[0.0; 3], life);
            self.await_rollouts(2);
        }
        let extras = deadline(3, "release").annotated("depends-on/when", "create");
        self.add(Kind::Job, "widened", Some(never), extras, &[0.0; 2], of_workload(&[(0, 2), (0, 3)]));
    }

    /// A wait whose reason changes all the time, so that only the budget limits its marks.
    fn add_restless_wait(&mut self) {
        let count = (self.slices * REASONS_IN_A_SLICE) as usize;
        let times: Vec<f64> = (0..count).map(|step| step as f64 / REASONS_IN_A_SLICE).collect();
        let restless = self.add(Kind::Widget, "restless", None, json!({}), &times, of_readiness(&vec![false; count]));
        let versions = self.scripts.last_mut().into_iter().flat_map(|script| &mut script.intent.versions);
        for (version, manifest) in versions.enumerate() {
            manifest["status"]["conditions"][0]["reason"] = format!("Attempt{version}").into();
        }
        let entry = Reference::Ready(restless);
        self.add(Kind::Widget, "patient", Some(&entry), deadline(2, "wait"), &[0.0], of_readiness(&[true]));
    }

    /// A sidecar gate and the dependent of a Helm release, which wait through most of the wave.
    fn add_late_waits(&mut self) {
        let times = [0.0, self.late()];
        let door = self.add(Kind::Widget, "door", None, json!({}), &times, of_readiness(&[false, true]));
        let entry = Reference::Ready(door.clone());
        self.add(Kind::Pod, "sidecar", Some(&entry), json!({}).mode("sidecar"), &[0.1], of_readiness(&[true]));
        let revisions =
            Group { kind: Kind::Secret, namespace: namespace(0), label: format!("w{}-release", self.wave.number) };
        let members = vec![door];
        let (name, extras) = helm_revision(&revisions.label, 1, &members);
        let key = Key { kind: Kind::Secret, namespace: namespace(0), name };
        let life = iter::zip([0.0, 0.5], of_readiness(&[false, true]));
        self.scripts.push(self.wave.script(key, Vec::new(), &revisions.label, extras, life));
        let entry = Reference::Release(revisions, members);
        self.add(Kind::Widget, "after-helm", Some(&entry), json!({}), &[0.1], of_readiness(&[true]));
    }

    /// Two ConfigMaps, each with a Widget that protects it. One pair stays, and the other is deleted in the wrong order.
    fn add_protected_pair(&mut self, number: usize, [made, protected, first_delete, second_delete]: [f64; 4]) {
        for (sort, life) in
            [("staying", of_readiness(&[true])), ("leaving", [of_readiness(&[true]), vec![None]].concat())]
        {
            let name = format!("{sort}{number}");
            let kept = self.add(Kind::ConfigMap, &name, None, json!({}), &[made, first_delete], life.clone());
            let extras = json!({}).annotated("depends-on/when", "create,update,delete");
            self.add(Kind::Widget, &name, Some(&Reference::Ready(kept)), extras, &[protected, second_delete], life);
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        name: &str,
        entry: Option<&Reference>,
        extras: Value,
        times: &[f64],
        life: Life,
    ) -> Key {
        let (key, entries) = (self.key(kind, name), entry.map(|entry| vec![entry.clone()]).into_iter().collect());
        let life = iter::zip(times.iter().copied(), life);
        self.scripts.push(self.wave.script(key.clone(), entries, "cast", extras, life));
        key
    }

    /// Makes the first `changes` of the latest object wait until the version before each has rolled out.
    fn await_rollouts(&mut self, changes: usize) {
        let steps = self.scripts.last_mut().into_iter().flat_map(|script| &mut script.steps);
        steps.skip(1).take(changes).for_each(|step| step.awaits_rollout = true);
    }

    fn key(&self, kind: Kind, name: &str) -> Key {
        Key { kind, namespace: namespace(0), name: format!("{}-w{}-{name}", kind.singular(), self.wave.number) }
    }

    /// After the first slice, and after most of the faults.
    fn late(&self) -> f64 {
        (0.7 * self.slices).max(0.99)
    }
}
