//! What only Flux does.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

use super::platform;
use super::project::{Project, Tool, condition};

#[test]
#[ignore = "make test-gitops"]
fn flux_suspend_outlasts_the_release_and_flux_resume_releases_nothing() {
    let project = Project::new(platform(), Tool::Flux, "suspend");
    let flux = |verb: &str| {
        platform().flux_cli(&format!("{verb} kustomization {} -n {}", project.name("app"), project.home()))
    };
    project.serve_then_close_the_gate(&[]);
    let second = project.commit_and_wait(2);
    assert_has(&flux("resume").arg("--timeout=2s").finish().stderr, "reconciliation failed");
    assert_eq!(project.wait_waiting("app", "/gate")["spec"]["suspend"], true);

    flux("suspend").ok();
    project.ns.apply(&[widget("gate", true)]).ok();
    assert_eq!(project.wait_until("app", "its release", is_released)["spec"]["suspend"], true);
    assert_eq!(project.version_of("app"), 1);
    flux("resume").ok();
    project.wait_at(&["app"], &second);
}

#[test]
#[ignore = "make test-gitops"]
fn a_sync_that_the_source_did_not_park_is_refused_once_and_parked() {
    let project = Project::new(platform(), Tool::Flux, "refused");
    project.serve_then_close_the_gate(&[]);
    let is_labelled =
        || project.ns.get("gitrepository/repository")["metadata"]["labels"]["depends-on/sync-source"] == "true";
    eventually("the source's label", is_labelled);
    project.kubectl("label gitrepository/repository depends-on/sync-source-").ok();
    let second = project.commit_and_wait(2);
    eventually("the alert", || project.alerts("app").iter().any(|alert| alert.contains("depgate release")));
    eventually("the label to be back", is_labelled);
    project.ns.apply(&[widget("gate", true)]).ok();
    project.wait_at(&["app"], &second);

    project.kubectl(&format!("annotate {} depends-on/when=create --overwrite", project.reference("app"))).ok();
    project.ns.apply(&[widget("gate", false)]).ok();
    let third = project.commit(&["app"], 3);
    project.notice("app");
    project.wait_at(&["app"], &third);
    eventually("the label to go with the last reader", || !is_labelled());
}

#[test]
#[ignore = "make test-gitops"]
fn a_parent_waits_for_a_source_whose_update_is_parked() {
    let project = Project::new(platform(), Tool::Flux, "parent");
    let commit = |interval: &str| {
        let spec = json!({"spec": {"url": project.repository.url, "ref": {"branch": "main"}, "interval": interval}});
        project
            .put("root", &[object("source.toolkit.fluxcd.io/v1", "GitRepository", "child", spec).after("widget/gate")]);
        project.repository.commit().unwrap()
    };
    project.ns.apply(&[widget("gate", true)]).ok();
    let first = commit("1h");
    project.install(&[project.part("root")]);
    project.wait_at(&["root"], &first);

    project.ns.apply(&[widget("gate", false)]).ok();
    project.patch("root", json!({"spec": {"timeout": "30s", "retryInterval": "1s"}})).ok();
    let second = commit("2h");
    project.notice("root");
    project.wait_until("root", "its health check to fail", |root| {
        condition(root, "Healthy").to_string().contains("child status: 'InProgress'")
    });
    project.ns.apply(&[widget("gate", true)]).ok();
    project.wait_at(&["root"], &second);
}
