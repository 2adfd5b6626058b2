use std::time::Duration;

use serde_json::{Value, json};

use super::mutate::{parked_by, run_in};
use super::{at, create, dependent, dry_run, new_image, update, user, world};
use crate::decide::delete::{delete, keep_clean_up};
use crate::decide::hold::{Action, Hold};
use crate::kube::object::{GroupKind, well_known};
use crate::parking::stored::Marks;
use crate::state::protection::{Protection, WEBHOOK};
use crate::state::snapshot::Snapshot;
use crate::testing::{merged, object, record};

fn protector(kind: &str, entries: &str, settings: &str) -> Value {
    let mut object = dependent(kind, entries, &format!("when=delete {settings}"));
    Marks { protects: true, requester: Some(user("admin").into()), ..Marks::default() }.write(&mut object);
    object
}

fn configuration() -> Value {
    let kinds = json!({"depends-on.depgate/protector-kinds": json!([well_known::DEPLOYMENT]).to_string()});
    let body = json!({"metadata": {"annotations": kinds}, "webhooks": [{"name": WEBHOOK}]});
    object("ValidatingWebhookConfiguration/depgate", body)
}

#[test]
fn a_delete_waits_for_the_dependents_that_protect_its_object() {
    let target = || create(object("ConfigMap/n/here", json!({})));
    let bypassed = create(merged(target().object, json!({"metadata": {"annotations": {"depends-on/bypass": "now"}}})));
    let protecting = |settings| protector("Deployment", "cm/here", settings);
    let going = merged(protecting(""), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    for (row, request, dependent, action, seconds) in [
        ("not protected", target(), protector("Deployment", "cm/gone", ""), Action::Admit, 20),
        ("protected", target(), protecting(""), Action::Hold, 1),
        ("by one that is being deleted", target(), going, Action::Hold, 20),
        ("in deny mode", target(), protecting("mode=deny"), Action::Deny, 1),
        ("in warn mode", target(), protecting("mode=warn"), Action::Admit, 20),
        ("a dry run", dry_run(target()), protecting(""), Action::Admit, 1),
        ("a bypass", bypassed, protecting(""), Action::Admit, 20),
    ] {
        let hold = Hold { since: at(0), limit: Duration::from_secs(20), stalled_since: None };
        let decision = delete(&world(&[configuration(), dependent]), &request, &record(&request.object), &hold, at(0));
        assert_eq!(
            (decision.outcome.action, decision.recheck_after),
            (action, Some(Duration::from_secs(seconds))),
            "{row}"
        );
    }
}

#[test]
fn a_protector_that_cannot_be_read_does_not_hide_the_others() {
    let widget = GroupKind::fixed("example.com", "Widget");
    let world = Snapshot { unreadable: vec![widget.clone()], ..world(&[protector("Deployment", "cm/here", "")]) };
    let (needed, is_whole) = Protection::needed(&world, &[well_known::DEPLOYMENT, widget].into());
    let protected = &needed.patch()["metadata"]["annotations"]["depends-on.depgate/protected"];
    assert_eq!((protected.as_str(), is_whole), (Some(r#"{"/configmaps/n":{"names":["here"]}}"#), false));
}

#[test]
fn a_delete_waits_while_its_protectors_cannot_be_read() {
    let world = Snapshot { unreadable: vec![well_known::DEPLOYMENT], ..world(&[configuration()]) };
    let request = create(object("ConfigMap/n/here", json!({})));
    let verdict = delete(&world, &request, &record(&request.object), &Hold::begin(Duration::ZERO), at(0)).outcome;
    assert!(verdict.action == Action::Hold && verdict.event.unwrap().1.starts_with("cannot tell whether"));
}

#[test]
fn flux_lets_go_of_a_parked_update_only_once_it_has_seen_it_released() {
    for (is_update, suspend, is_kept) in [(true, false, true), (false, false, false), (true, true, false)] {
        let running = merged(
            dependent("HelmRelease", "cm/gone", ""),
            json!({"metadata": {"finalizers": ["flux"]}, "spec": {"suspend": suspend}}),
        );
        let request = if is_update { update(running, new_image()) } else { create(running) };
        let stored = merged(
            run_in(world(&[]), &request).0.unwrap(),
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        );
        let mut request = update(stored, json!({"metadata": {"finalizers": null}}));
        let patch = keep_clean_up(&world(&[]), &request).and_then(|it| it.patch).unwrap_or_default();
        json_patch::patch(&mut request.object, &patch).unwrap();
        let (metadata, spec) = (&request.object["metadata"], &request.object["spec"]);
        assert_eq!(
            [metadata["finalizers"].is_array(), spec["suspend"] == false, parked_by(&request.object) == "nothing"],
            [is_kept; 3]
        );
    }
}
