//! Flux and Argo CD on every kind of workload, new and changed.

use depgate_e2e::gitops::{Engine, each_engine, reference};
use depgate_e2e::manifests::*;
use serde_json::json;

use super::{CHANGING, arriving, assert_only_ever, changing, set_db, wait_serving};
use crate::gitops::drift::assert_sync_writes_nothing;
use crate::gitops::health::assert_health;

const KINDS: &str = "deployments,statefulsets,daemonsets,jobs";

#[test]
fn no_workload_is_healthy_while_parked_and_only_an_explicit_switch_drifts() {
    each_engine("day-two", |ns, mut app| {
        let pinned = |image: &str| {
            let strategy =
                json!({"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}}});
            workload("StatefulSet", "pinned").with(strategy).after("widget/db").image(image)
        };
        set_db(ns, true);
        app.commit(&[changing("app:1"), vec![pinned("app:1")]].concat()).ok();
        CHANGING.into_iter().chain(["statefulset/pinned"]).for_each(|each| ns.wait_rolled_out(each));
        set_db(ns, false);

        let counted = job("counted").with(json!({"spec": {"parallelism": 1}})).after("widget/db").image("app:2");
        let objects = [changing("app:2"), arriving("app:2"), vec![pinned("app:2"), counted]].concat();
        assert_eq!(app.commit(&objects).ok(), 0);
        let references: Vec<String> = objects.iter().map(reference).collect();
        let all_are = |flux: &'static str, argo: &'static str| {
            references.iter().map(|each| (each.as_str(), flux, argo)).collect::<Vec<_>>()
        };
        assert_sync_writes_nothing(ns, &app, KINDS, true);
        assert_health(&app, &all_are("InProgress", "Progressing"));
        let explicit: &[&str] = if app.engine == Engine::Argo {
            &["Deployment/recreate", "StatefulSet/pinned", "Job/counted"]
        } else {
            &[]
        };
        assert_eq!(app.drift(), explicit);
        assert_only_ever(ns, &["app:1"]);

        set_db(ns, true);
        wait_serving(ns, &references.iter().map(String::as_str).collect::<Vec<_>>(), &["app:2"]);
        assert_sync_writes_nothing(ns, &app, KINDS, false);
        assert_eq!(app.drift(), [""; 0]);
        ["new-job", "counted"].into_iter().for_each(|name| ns.pods_are(name, "succeeded"));
        assert_health(&app, &all_are("Current", "Healthy"));
    });
}
