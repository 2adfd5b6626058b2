use serde_json::{Value, json};

use super::*;
use crate::testing::{FixedWorld, depending, merged, object, parked};

fn graph(objects: &[Value], follow: Follow) -> Graph {
    let world = FixedWorld::of(objects);
    Graph::of(&world, &world.records[..1], follow)
}

#[test]
fn a_tree_leads_through_services_and_parked_objects_to_the_root_cause() {
    let runs = json!({"spec": {"template": {"metadata": {"labels": {"app": "api"}}}}});
    let objects = [
        parked(depending("Deployment/n/shop", "cm/fine, svc/api, api || shop-old")),
        object("ConfigMap/n/fine", json!({})),
        object("Service/n/api", json!({"spec": {"selector": {"app": "api"}}})),
        parked(merged(depending("Deployment/n/api", "job/gone for=finished, shop"), runs)),
    ];
    let expected = "\
Deployment/n/shop  parked
├─ Service/n/api  waiting
│  └─ Deployment/n/api [selects]  parked
│     ├─ Job/n/gone [for=finished]  absent
│     └─ Deployment/n/shop  parked  (a cycle)
├─ Deployment/n/api [either]  parked  (see above)
└─ Deployment/n/shop-old [either]  absent
";
    assert_eq!(graph(&objects, Follow::Unmet).tree(|node| node.state.word().into()), expected);
    let met = json!({"from": "Deployment/n/shop", "to": "ConfigMap/n/fine", "words": ""});
    assert_eq!(graph(&objects, Follow::All).json()["edges"][0], met);
}

#[test]
fn a_controllers_words_stay_text() {
    let condition = json!({"type": "Ready", "status": "False", "message": "\"]<b>\\\u{1b}"});
    let graph = graph(&[object("Widget/n/w", json!({"status": {"conditions": [condition]}}))], Follow::All);
    assert!(graph.dot().contains(r#"\"]<b>\\", style"#), "{}", graph.dot());
    assert!(graph.mermaid().contains("#34;#93;#60;b#62;#92;"), "{}", graph.mermaid());
    assert!(!graph.tree(|node| node.reason.clone()).contains('\u{1b}'));
}
