use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::graph::cycle::{Cycle, MAX_WALK, TooLarge, among, closed_by};
use crate::graph::edges::Edges;
use crate::state::record::Record;
use crate::state::snapshot::Snapshot;
use crate::testing;
use crate::testing::{depending, incoming, merged, object, parked, record, seeded};

fn waiting(name: &str, entries: &str) -> Value {
    parked(depending(&format!("Deployment/n/{name}"), entries))
}

fn path(world: &Snapshot, root: &Arc<Record>, edges: Edges) -> String {
    let cycle = closed_by(world, root, edges).unwrap();
    let path = cycle.map(|cycle| cycle.path(&root.key, &|_| true)).unwrap_or_default();
    path.replace("Deployment/n/", "")
}

#[test]
fn only_a_wait_that_can_never_end_is_a_cycle() {
    let labelled = |object| merged(object, json!({"metadata": {"labels": {"x": "y"}}}));
    for (stored, entries, expected) in [
        (vec![], "a", "a -> a"),
        (vec![], "a for=absent, a for=exists, deploy/{x=y}", ""),
        (vec![waiting("b", "c"), waiting("c", "a")], "gone, b", "a -> b -> c -> a"),
        (vec![waiting("b", "c"), waiting("c", "b")], "b", ""),
        (vec![waiting("b", "a for=exists")], "b", ""),
        (vec![waiting("b", "a || gone")], "b", ""),
        (vec![waiting("b", "a"), waiting("c", "a")], "b || c || gone", ""),
        (vec![waiting("b", "a || c"), waiting("c", "a")], "b", "a -> b -> a"),
        (vec![waiting("b", "gone, a optional")], "b", "a -> b -> a"),
        (vec![depending("Deployment/n/b", "a optional")], "b", ""),
        (vec![waiting("b", "deploy/*/{x=y}")], "b", "a -> b -> a"),
        (vec![merged(waiting("b", "a"), json!({"metadata": {"annotations": {"depends-on/bypass": "now"}}}))], "b", ""),
        (vec![waiting("b", "a for=available")], "b ready=1", "a -> b -> a"),
        (vec![waiting("b", "a for=jsonpath={.status.x}")], "b stable=1m", "a -> b -> a"),
        (vec![labelled(waiting("b", "a")), labelled(waiting("c", "gone"))], "deploy/{x=y} ready=1", ""),
        (vec![labelled(waiting("b", "a")), labelled(waiting("c", "gone"))], "deploy/{x=y} ready=2", "a -> b -> a"),
        (vec![parked(depending("Job/m/j", "deploy/n/a"))], "job/m/j for=finished", "a -> Job/m/j -> a"),
    ] {
        let root = incoming(labelled(depending("Deployment/n/a", entries)));
        assert_eq!(path(&testing::world(&stored), &root, Edges::Declared), expected, "{entries} in {stored:?}");
    }
}

#[test]
fn a_loop_through_running_objects_counts_only_as_declared() {
    let world = testing::world(&[depending("ConfigMap/n/b", "a")]);
    let root = record(&depending("ConfigMap/n/a", "b"));
    assert_eq!(path(&world, &root, Edges::Declared), "ConfigMap/n/a -> ConfigMap/n/b -> ConfigMap/n/a");
    assert_eq!(path(&world, &root, Edges::Waiting), "");
}

#[test]
fn two_objects_that_never_got_created_reveal_their_loop() {
    let world = Snapshot { pending: vec![incoming(depending("ConfigMap/n/b", "a for=exists"))], ..testing::world(&[]) };
    let root = incoming(depending("ConfigMap/n/a", "b for=exists"));
    assert_eq!(path(&world, &root, Edges::Waiting), "ConfigMap/n/a -> ConfigMap/n/b -> ConfigMap/n/a");
}

#[test]
fn a_service_leads_to_the_workloads_whose_pods_it_selects() {
    let runs = |object| merged(object, json!({"spec": {"template": {"metadata": {"labels": {"app": "a", "v": "1"}}}}}));
    let service = object("Service/n/front", json!({"spec": {"selector": {"app": "a"}}}));
    let root = incoming(runs(depending("Deployment/n/a", "svc/front")));
    assert_eq!(
        path(&testing::world(std::slice::from_ref(&service)), &root, Edges::Declared),
        "a -> Service/n/front -> a"
    );
    let with_another_backend = testing::world(&[service, runs(object("Deployment/n/stable", json!({})))]);
    assert_eq!(path(&with_another_backend, &root, Edges::Declared), "");
}

#[test]
fn entries_on_a_pod_template_are_edges_of_the_workload() {
    let template = json!({"spec": {"template": {"metadata": {"annotations": {"depends-on": "b"}}}}});
    let root = incoming(object("Deployment/n/a", template));
    assert_eq!(path(&testing::world(&[waiting("b", "a")]), &root, Edges::Declared), "a -> b -> a");
}

#[test]
fn a_path_is_cut_short_and_hides_what_the_reader_may_not_see() {
    let key = |namespace: &str, name: usize| record(&object(&format!("Job/{namespace}/{name}"), json!({}))).key.clone();
    let cycle = Cycle(vec![key("x", 1), key("y", 2), key("n", 3), key("n", 4)]);
    let path = cycle.path(&key("n", 3), &|key| key.namespace == "n");
    assert_eq!(path, "Job/n/3 -> Job/n/4 -> (outside this namespace) -> Job/n/3");
    let long = Cycle((0..100).map(|name| key("n", name)).collect()).path(&key("n", 0), &|_| true);
    assert!(long.contains("Job/n/19 -> (61 more) -> Job/n/81") && long.ends_with("Job/n/99 -> Job/n/0"), "{long}");
}

#[test]
fn a_walk_stops_at_its_limit_of_objects() {
    let labelled = |name: usize| merged(waiting(&format!("d{name}"), ""), json!({"metadata": {"labels": {"x": "y"}}}));
    let objects: Vec<Value> = (0..MAX_WALK).map(labelled).collect();
    let root = incoming(depending("Deployment/n/a", "deploy/{x=y}"));
    assert_eq!(closed_by(&testing::world(&objects), &root, Edges::Declared), Err(TooLarge));
    assert_eq!(closed_by(&testing::world(&objects[1..]), &root, Edges::Declared), Ok(None));
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Checks against the plain way: release whatever can be released until nothing changes.
    #[test]
    fn cycles_are_reported_exactly_when_something_can_never_be_released(
        graph in prop::collection::vec(prop::collection::vec(prop::collection::vec(0..7_usize, 1..3), 0..3), 6),
    ) {
        let entry = |names: &Vec<usize>| names.iter().map(|name| format!("d{name}")).collect::<Vec<_>>().join("||");
        let entries = |own: &Vec<Vec<usize>>| own.iter().map(entry).collect::<Vec<_>>().join(",");
        let objects: Vec<Value> = graph.iter().zip(0..).map(|(own, name)| waiting(&format!("d{name}"), &entries(own))).collect();
        let mut free = [false, false, false, false, false, false, true];
        for node in (0..6).cycle().take(36) {
            free[node] = graph[node].iter().all(|entry| entry.iter().any(|target| free[*target]));
        }
        let world = testing::world(&objects);
        let cycles = among(&world, world.index.records());
        prop_assert_eq!(cycles.is_empty(), free.iter().all(|free| *free));
        for (record, free) in world.index.records().iter().zip(free) {
            let at_admission = closed_by(&world, record, Edges::Waiting).unwrap();
            prop_assert_eq!(at_admission.is_some(), cycles.contains_key(&record.key));
            prop_assert!(!(free && at_admission.is_some()));
        }
    }
}
