//! A forced sync deletes an object on some refusals, so depgate's must never be among them.

use depgate_e2e::gitops::*;
use depgate_e2e::manifests::*;
use serde_json::json;

/// client-go calls again ten times when it is given `Retry-After`.
const CALLS: u64 = 11;

#[test]
fn with_force_on_no_answer_deletes_a_live_object() {
    each_engine("force", |ns, mut app| {
        app.force = true;
        let condition = json!({"type": "Ready", "status": "False", "reason": "Bad", "message": "field is immutable"});
        ns.apply(&[widget("db", false).with(json!({"status": {"conditions": [condition]}}))]).ok();
        app.commit(&[config_map("map")]).ok();
        ns.apply(&[config_map("other").after("map")]).ok();
        let live = ns.get("configmap/map");

        let changed = || config_map("map").with(json!({"data": {"key": "2"}}));
        for (refused, says, throttled) in [
            (changed().after("field is immutable"), "`field is-immutable`", 0),
            (changed().after("an immutable field"), "`an immutable-field`", 0),
            (changed().after("other"), "dependency cycle", 0),
            (changed().after("widget/db").mode("deny"), "field is-immutable", 1),
            (changed().after("widget/db, widget/absent").mode("hold"), "field is-immutable", CALLS),
        ] {
            assert_eq!(app.commit(&[refused]).fails(&[says]), throttled, "{says}");
            assert_eq!(ns.get("configmap/map"), live);
        }

        // The control: force is in effect, for a field that is immutable. Argo CD has none under server-side apply.
        if app.engine != Engine::ArgoServerSide {
            app.commit(&[config_map("map").with(json!({"immutable": true}))]).ok();
            app.commit(&[changed()]).ok();
            assert_ne!(ns.get("configmap/map")["metadata"]["uid"], live["metadata"]["uid"]);
        }
    });
}
