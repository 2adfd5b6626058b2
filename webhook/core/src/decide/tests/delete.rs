use std::time::Duration;

use serde_json::{Value, json};

use super::{at, create, dependent, dry_run, new_image, user, world};
use crate::decide::delete::{delete, must_release_first};
use crate::decide::hold::{Action, Hold};
use crate::kube::object::{GroupKind, well_known};
use crate::spec::switches::Table;
use crate::state::marks::Marks;
use crate::state::protection::{Protection, WEBHOOK};
use crate::state::snapshot::Snapshot;
use crate::testing::{merged, object, record};

fn protector(kind: &str, entries: &str, settings: &str) -> Value {
    let mut object = dependent(kind, entries, &format!("when=delete {settings}"));
    Marks { protects: true, requester: Some(user("admin").into()), ..Marks::default() }.write(&mut object);
    object
}

#[test]
fn a_delete_waits_for_the_dependents_that_protect_its_object() {
    let kinds = json!({"depends-on.depgate/protector-kinds": json!([well_known::DEPLOYMENT]).to_string()});
    let configuration = object(
        "ValidatingWebhookConfiguration/depgate",
        json!({"metadata": {"annotations": kinds}, "webhooks": [{"name": WEBHOOK}]}),
    );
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
        let decision =
            delete(&world(&[configuration.clone(), dependent]), &request, &record(&request.object), &hold, at(0));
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
    assert_eq!((Vec::from_iter(needed.resources), is_whole), (vec![(String::new(), "configmaps".to_owned())], false));
}

#[test]
fn only_a_parked_update_that_flux_has_to_clean_up_is_released_first() {
    for (kind, is_update, finalizers, expected) in [
        ("HelmRelease", true, json!(["flux"]), true),
        ("HelmRelease", true, Value::Null, false),
        ("HelmRelease", false, json!(["flux"]), false),
        ("Deployment", true, json!(["any"]), false),
    ] {
        let old = merged(dependent(kind, "cm/gone", ""), json!({"metadata": {"finalizers": finalizers}}));
        let mut stored = merged(old.clone(), new_image());
        let parking = Table::default().parking_for(&GroupKind::of(&old), &stored, is_update.then_some(&old));
        parking.unwrap().apply(&mut stored);
        assert_eq!(must_release_first(&create(stored.clone()), &record(&stored)), expected, "{stored}");
        assert!(!must_release_first(&dry_run(create(stored.clone())), &record(&stored)));
    }
}
