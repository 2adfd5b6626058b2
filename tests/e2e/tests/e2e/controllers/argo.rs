//! What only Argo CD does.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::platform;
use super::project::{Project, Tool, marker};

/// What Argo CD's API server writes for `argocd app sync` and `argocd app rollback`.
fn sync_by_hand(project: &Project<'_>, part: &str, sync: Value) -> Run {
    project.wait_until(part, "its operation to end", |found| found["operation"].is_null());
    project.patch(part, json!({"operation": {"initiatedBy": {"username": "admin"}, "sync": sync}}))
}

#[test]
#[ignore = "make test-gitops"]
fn by_hand_only_a_new_revision_waits() {
    let project = Project::new(platform(), Tool::Argo, "by-hand");
    let first = project.serve_then_close_the_gate(&[]);
    let second = project.commit_and_wait(2);
    project.ns.patch("configmap/app", json!({"data": {"version": "99"}})).ok();
    for revision in [&second, "main", ""] {
        sync_by_hand(&project, "app", json!({"revision": revision})).fails(&["waiting for", "--for 10m"]);
    }
    sync_by_hand(&project, "app", json!({"revision": second, "dryRun": true})).ok();
    sync_by_hand(&project, "app", json!({"revision": first})).ok();
    eventually("the applied revision to be back", || project.version_of("app") == 1);
    project.wait_waiting("app", "/gate");

    // Switching automated sync off is Argo CD's suspend. It changes the spec, which `update` gates, so that goes too.
    let manual = json!({"spec": {"syncPolicy": {"automated": null}}}).annotated("depends-on/when", "sync");
    project.patch("app", manual).ok();
    project.ns.apply(&[widget("gate", true)]).ok();
    project.wait_until("app", "no marks", is_released);
    assert_eq!(project.version_of("app"), 1);
    sync_by_hand(&project, "app", json!({"revision": second, "prune": true})).ok();
    project.wait_at(&["app"], &second);

    project.ns.apply(&[widget("gate", false)]).ok();
    let source = project.get("app")["status"]["history"][0]["source"].take();
    sync_by_hand(&project, "app", json!({"revision": first, "source": source})).ok();
    eventually("the rollback", || project.version_of("app") == 1);
}

#[test]
#[ignore = "make test-gitops"]
fn an_application_whose_update_is_parked_cannot_be_synced() {
    let project = Project::new(platform(), Tool::Argo, "skipped");
    project.put("next", &[marker("app", 2)]);
    let first = project.serve_then_close_the_gate(&[("depends-on/when", "create,update")]);
    project.patch("app", json!({"spec": {"source": {"path": "next"}}})).ok();
    sync_by_hand(&project, "app", json!({"revision": first})).fails(&["is parked", "/gate", "depgate release"]);
    assert_eq!(project.version_of("app"), 1);
    project.ns.apply(&[widget("gate", true)]).ok();
    eventually("the update", || project.version_of("app") == 2);
}

#[test]
#[ignore = "make test-gitops"]
fn a_helm_source_and_several_sources_are_ordered() {
    let project = Project::new(platform(), Tool::Argo, "sources");
    let charts = platform().forge.repository("charts").unwrap();
    let url = format!("http://{}/files/charts", platform().forge.address());
    let publish = |version: u32| {
        charts.write("part/Chart.yaml", &format!("{{apiVersion: v2, name: part, version: 1.0.{version}}}")).unwrap();
        charts.write("part/templates/marker.yaml", &marker("{{ .Release.Name }}", version).to_string()).unwrap();
        let helm = |arguments: &str| Run::new(platform().cluster.plane.command("helm4"), arguments);
        helm("package").arg(charts.dir.join("part").display()).arg("-d").arg(charts.dir.display()).ok();
        helm("repo index").arg(charts.dir.display()).ok();
    };
    let chart =
        |name: &str| json!({"repoURL": url, "chart": "part", "targetRevision": "1.0.*", "helm": {"releaseName": name}});
    publish(1);
    project.commit(&["extra"], 1);
    project.ns.apply(&[widget("gate", true)]).ok();
    let sources = |sources: Value| json!({"spec": {"source": null, "sources": sources}});
    let infra = project.part_after("infra", &project.entry("widget", "gate")).with(sources(json!([chart("infra")])));
    let git = project.part("extra")["spec"]["source"].take();
    project.install(&[
        infra,
        project.part_after("app", &project.reference("infra")).with(sources(json!([git, chart("app")]))),
    ]);
    project.wait_at(&["infra", "app"], "1.0.1");
    assert!(project.ns.list("secrets -l owner=helm").is_empty());

    // Only the dependent reads the Git repository.
    let second = project.commit(&["extra"], 2);
    project.notice("app");
    project.wait_at(&["app"], &second);

    project.ns.apply(&[widget("gate", false)]).ok();
    publish(2);
    // Only a hard refresh reads a Helm repository's index again.
    project.patch("app", json!({}).annotated("argocd.argoproj.io/refresh", "hard")).ok();
    project.wait_waiting("app", "has not applied 1.0.2");
    project.wait_waiting("infra", "/gate");
    project.ns.apply(&[widget("gate", true)]).ok();
    project.wait_at(&["infra", "app"], "1.0.2");
    project.assert_in_order(&["infra", "app"]);
}

#[test]
#[ignore = "make test-gitops"]
fn an_application_set_takes_entries_in_its_template_and_its_rewrite_releases_nothing() {
    let project = Project::new(platform(), Tool::Argo, "set");
    let set = |entries: &str| {
        let mut template = project.part_after("{{name}}", entries);
        template = json!({"metadata": template["metadata"].take(), "spec": template["spec"].take()});
        let spec = json!({"generators": [{"list": {"elements": [{"name": "app"}]}}], "template": template});
        object("argoproj.io/v1alpha1", "ApplicationSet", "set", json!({"spec": spec}))
    };
    project.kubectl("apply").objects(&[set("application/{{name}}-db")]).ok();
    project.kubectl("apply").objects(&[set("set")]).ok();
    project.kubectl("apply").objects(&[set("widget/gate for=raedy")]).fails(&["in spec.template"]);

    // The ApplicationSet controller puts the template's labels and annotations in the place of the stored ones.
    project.serve_then_close_the_gate(&[]);
    let second = project.commit_and_wait(2);
    let annotations = project.part_after("app", &project.entry("widget", "gate"))["metadata"]["annotations"].take();
    let rewrite = json!([
        {"op": "replace", "path": "/metadata/annotations", "value": annotations},
        {"op": "remove", "path": "/metadata/labels"},
    ]);
    project.kubectl(&format!("patch --type=json {} -p", project.reference("app"))).arg(rewrite).ok();
    assert!(is_parked(&project.get("app")));
    project.ns.apply(&[widget("gate", true)]).ok();
    project.wait_at(&["app"], &second);
}
