//! A wait outlasts a restart of depgate or of the controller, and fails closed while depgate is down.

use depgate_e2e::manifests::*;

use super::Platform;
use super::project::{Project, Tool, condition};

#[test]
#[ignore = "make test-gitops"]
fn restarts_lose_nothing_and_with_depgate_down_only_a_new_commit_waits() {
    let platform = Platform::start();
    let projects = [Tool::Flux, Tool::Argo].map(|tool| Project::new(&platform, tool, "outage"));
    let second = projects.each_ref().map(|project| {
        project.serve_then_close_the_gate(&[]);
        project.commit_and_wait(2)
    });
    platform.cluster.depgate().kill();
    platform.flux.lock().unwrap().restart(&[]).unwrap();
    platform.argo.lock().unwrap().restart().unwrap();
    for project in &projects {
        project.ns.apply(&[widget("gate", true)]).ok();
        assert_eq!(project.version_of("app"), 1);
    }
    platform.cluster.depgate().restart().unwrap();
    for (project, second) in projects.iter().zip(&second) {
        project.wait_at(&["app"], second);
        project.ns.apply(&[widget("gate", false)]).ok();
    }

    let third = projects.each_ref().map(|project| project.commit_and_wait(3));
    platform.cluster.depgate().kill();
    for (project, third) in projects.iter().zip(&third) {
        project.cli("release", "app").ok();
        project.wait_at(&["app"], third);
        project.assert_heals(3);
        project.wait_at(&["app"], third);
    }
    let fourth = projects.each_ref().map(|project| {
        project.ns.apply(&[widget("gate", true)]).ok();
        let fourth = project.commit(&["app"], 4);
        project.notice("app");
        project.wait_until("app", "the refusal", |app| match project.tool {
            Tool::Flux => project.alerts("app").iter().any(|alert| alert.contains("failed calling webhook")),
            Tool::Argo => condition(app, "SyncError").to_string().contains("failed calling webhook"),
        });
        assert_eq!(project.version_of("app"), 3);
        fourth
    });
    platform.cluster.depgate().restart().unwrap();
    // Flux tries again by itself. Argo CD does at its next poll, which this stands for.
    projects[1].notice("app");
    projects.iter().zip(&fourth).for_each(|(project, fourth)| project.wait_at(&["app"], fourth));
}
