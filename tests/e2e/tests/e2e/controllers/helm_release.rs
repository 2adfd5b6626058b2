//! A HelmRelease with its real CRD and the real source-controller. The test sends what helm-controller's source does.

use depgate_e2e::manifests::*;
use serde_json::{Value, json};

use super::platform;
use super::project::{Project, Tool, condition};

fn with_conditions(conditions: &[(&str, &str, &str)]) -> Value {
    let condition = |(name, status, message): &(&str, &str, &str)| json!({"type": name, "status": status, "message": message, "reason": "Progressing", "lastTransitionTime": "2030-01-01T00:00:00Z"});
    json!({"status": {"conditions": conditions.iter().map(condition).collect::<Vec<_>>()}})
}

#[test]
#[ignore = "make test-gitops"]
fn a_helm_release_is_ordered_after_and_before_a_kustomization_of_its_repository() {
    let manifests = platform().flux_cli("install --export --components=helm-controller").ok().stdout;
    let is_crd = |document: &&str| document.contains("name: helmreleases.helm.toolkit.fluxcd.io");
    platform().cluster.install(&serde_saphyr::from_str(manifests.split("\n---\n").find(is_crd).unwrap()).unwrap());
    let project = Project::new(platform(), Tool::Flux, "release");
    let ns = &project.ns;
    let commit = |version: u32| {
        project
            .repository
            .write("chart/Chart.yaml", &format!("{{apiVersion: v2, name: db, version: {version}.0.0}}"))
            .unwrap();
        project.commit(&["infra", "app"], version)
    };
    let write_status = |status: Value| ns.patch("helmrelease/db", status).arg("--subresource=status");
    let announce = |action: &str| {
        let message = format!("Running '{action}' action with timeout of 5m0s");
        write_status(with_conditions(&[("Reconciling", "True", &message), ("Ready", "Unknown", &message)]))
    };
    let finish = |version: u32| {
        let time = "2030-01-01T00:00:00Z";
        let snapshot = json!({
            "name": "db", "namespace": ns.name, "version": version, "status": "deployed", "digest": "sha256:0", "configDigest": "sha256:0",
            "chartName": "db", "chartVersion": format!("{version}.0.0"), "firstDeployed": time, "lastDeployed": time,
        });
        let generation = ns.get("helmrelease/db")["metadata"]["generation"].take();
        let status = json!({"status": {"history": [snapshot], "observedGeneration": generation}});
        write_status(with_conditions(&[("Ready", "True", "Helm upgrade succeeded")]).with(status)).ok();
    };
    let wait_chart = |version: &str| {
        ns.wait_until("helmchart/db", "its artifact", |chart| chart["status"]["artifact"]["revision"] == version)
    };

    ns.apply(&[widget("gate", true)]).ok();
    let first = commit(1);
    project.install(&[project.part_after("infra", "widget/gate"), project.part_after("app", "helmrelease/db")]);
    let chart = json!({"spec": {"chart": "chart", "sourceRef": {"kind": "GitRepository", "name": "repository"}, "interval": "1h"}});
    let spec = json!({"spec": {"chartRef": {"kind": "HelmChart", "name": "db"}, "interval": "1h"}});
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", spec).after(&project.reference("infra"));
    ns.apply(&[
        object("source.toolkit.fluxcd.io/v1", "HelmChart", "db", chart),
        release.annotated("depends-on/when", "create,sync"),
    ])
    .ok();
    wait_chart("1.0.0");
    ns.wait_released("helmrelease/db");
    announce("install").ok();
    finish(1);
    project.wait_at(&["infra", "app"], &first);

    ns.apply(&[widget("gate", false)]).ok();
    let second = commit(2);
    project.notice("app");
    wait_chart("2.0.0");
    announce("correct cluster drift").ok();
    announce("upgrade").fails(&["waiting for", "has not applied"]);
    let parked =
        ns.wait_until("helmrelease/db", "its status", |it| condition(it, "Ready")["reason"] == "DependencyNotReady");
    assert_eq!(parked["spec"]["suspend"], true);

    ns.apply(&[widget("gate", true)]).ok();
    assert!(ns.wait_released("helmrelease/db")["spec"]["suspend"].is_null());
    project.wait_waiting("app", "/db: has not applied");
    announce("upgrade").ok();
    finish(2);
    project.wait_at(&["infra", "app"], &second);

    ns.apply(&[widget("gate", false)]).ok();
    commit(3);
    project.notice("app");
    wait_chart("3.0.0");
    announce("upgrade").fails(&["depgate release"]);
    ns.cli("release helmrelease/db").ok();
    announce("upgrade").ok();
    finish(3);
    announce("upgrade").fails(&["waiting for"]);
}
