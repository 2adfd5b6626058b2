//! A dependent takes a commit only once its dependencies are ready at it.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

use super::project::{Tool, each_tool, marker};

#[test]
#[ignore = "make test-gitops"]
fn a_dependent_that_notices_a_commit_first_waits_quietly_and_its_parent_is_not_ready() {
    each_tool("first", |project| {
        project.put("root", &[project.part_after("app", &project.reference("infra")), project.part("infra")]);
        let first = project.commit(&["infra", "app"], 1);
        project.install(&[project.part("root")]);
        project.wait_at(&["infra", "app", "root"], &first);

        project.ns.pods_are("db", "running");
        project.put("infra", &[marker("infra", 2), deployment("db")]);
        let second = project.commit(&["app"], 2);
        project.notice("app");
        project.ns.wait_until("deployment/db", "the dependency to take the commit", |_| true);
        let waiting = project.wait_waiting("app", &project.name("infra"));
        assert!(!project.is_ready(&waiting));
        project.wait_until("root", "the parent to wait too", |root| !project.is_ready(root));
        let why = project.cli("why", "app").finish().stdout;
        [&project.name("infra"), &second[..8], "depgate release"].into_iter().for_each(|part| assert_has(&why, part));
        assert!(project.platform.cluster.depgate().metric("parked_namespace_objects", project.home()).unwrap() >= 1.0);
        assert_eq!(project.version_of("app"), 1);

        project.ns.pods_are("db", "ready");
        project.wait_at(&["infra", "app"], &second);
        project.wait_until("root", "the parent to be ready", |root| project.is_ready(root));
        project.assert_in_order(&["infra", "app"]);
        assert_eq!(project.alerts("app"), [""; 0]);

        // This one changes nothing of the dependency.
        let third = project.commit(&["app"], 3);
        project.notice("app");
        project.wait_at(&["app"], &third);
        assert_eq!(project.version_of("app"), 3);
    });
}

#[test]
#[ignore = "make test-gitops"]
fn an_object_is_behind_while_the_part_that_manages_it_is() {
    each_tool("inside", |project| {
        project.ns.apply(&[widget("gate", true)]).ok();
        let first = project.commit(&["infra", "app"], 1);
        let infra = project.part_after("infra", &project.entry("widget", "gate"));
        project.install(&[project.part_after("app", &project.entry("configmap", "infra")), infra]);
        project.wait_at(&["infra", "app"], &first);

        project.ns.apply(&[widget("gate", false)]).ok();
        let second = project.commit(&["infra", "app"], 2);
        project.notice("app");
        project.wait_waiting("infra", "/gate");
        project.wait_waiting("app", "/infra");
        let why = project.cli("why", "app").finish().stdout;
        ["which manages it, has not applied", "Warming"].into_iter().for_each(|part| assert_has(&why, part));
        assert_eq!(project.version_of("app"), 1);

        project.ns.apply(&[widget("gate", true)]).ok();
        project.wait_at(&["infra", "app"], &second);
        project.assert_in_order(&["infra", "app"]);
    });
}

#[test]
#[ignore = "make test-gitops"]
fn a_broken_commit_stops_at_the_first_link_and_a_revert_a_fix_and_a_burst_flow_through() {
    const CHAIN: [&str; 3] = ["infra", "migration", "app"];
    each_tool("broken", |project| {
        let first = project.commit(&CHAIN, 1);
        let after = |part: &str, earlier: &str| project.part_after(part, &project.reference(earlier));
        project.install(&[after("app", "migration"), after("migration", "infra"), project.part("infra")]);
        project.wait_at(&CHAIN, &first);
        let break_at = |version: u32, good: u32| {
            project.put("infra", &[marker("infra", version).with(json!({"data": {"not a key": ""}}))]);
            project.commit(&CHAIN[1..], version);
            project.notice("app");
            project.wait_waiting("app", &project.name("migration"));
            project.wait_waiting("migration", "invalid");
            assert_eq!(CHAIN.map(|part| project.version_of(part)), [good; 3]);
        };

        break_at(2, 1);
        project.repository.git(&["revert", "--no-edit", "HEAD"]).unwrap();
        // Argo CD would poll each of them.
        CHAIN.into_iter().take(if project.tool == Tool::Flux { 1 } else { 3 }).for_each(|part| project.notice(part));
        project.wait_at(&CHAIN, &project.repository.git(&["rev-parse", "HEAD"]).unwrap());
        assert_eq!(CHAIN.map(|part| project.version_of(part)), [1; 3]);

        break_at(3, 1);
        let fix = project.commit(&CHAIN, 4);
        project.notice("app");
        project.wait_at(&CHAIN, &fix);

        let mut last = fix;
        for version in 5..10 {
            last = project.commit(&CHAIN, version);
            project.notice(CHAIN[version as usize % 3]);
        }
        project.notice("app");
        project.wait_at(&CHAIN, &last);
        assert_eq!(CHAIN.map(|part| project.version_of(part)), [9; 3]);
        project.assert_in_order(&CHAIN);
    });
}

#[test]
#[ignore = "make test-gitops"]
fn the_revisions_of_an_oci_source_are_ordered() {
    each_tool("oci", |project| {
        let url = format!("oci://{}/{}", project.platform.forge.address(), project.ns.name);
        let push = |version: u32| {
            project.commit(&["infra", "app"], version);
            let push =
                format!("push artifact {url}:latest --insecure-registry --source=test --revision=v{version} -o json");
            let pushed = project.platform.flux_cli(&push).arg("--path").arg(project.repository.dir.display()).json();
            pushed["digest"].as_str().unwrap().to_owned()
        };
        let first = push(1);
        let (source, reading) = match project.tool {
            Tool::Flux => (
                object(
                    "source.toolkit.fluxcd.io/v1",
                    "OCIRepository",
                    "oci",
                    json!({"spec": {"url": url, "insecure": true, "interval": "1h"}}),
                ),
                json!({"spec": {"sourceRef": {"kind": "OCIRepository", "name": "oci"}}}),
            ),
            Tool::Argo => (
                object(
                    "v1",
                    "Secret",
                    "oci",
                    json!({"stringData": {"url": url, "type": "oci", "insecureOCIForceHttp": "true"}}),
                )
                .labelled("argocd.argoproj.io/secret-type", "repository"),
                json!({"spec": {"source": {"repoURL": url, "targetRevision": "latest"}}}),
            ),
        };
        project.ns.apply(&[widget("gate", true)]).ok();
        let infra = project.part_after("infra", &project.entry("widget", "gate"));
        let parts =
            [infra, project.part_after("app", &project.reference("infra"))].map(|part| part.with(reading.clone()));
        project.kubectl("apply").objects(&[&[source][..], &parts].concat()).ok();
        project.wait_at(&["infra", "app"], &first);

        project.ns.apply(&[widget("gate", false)]).ok();
        let second = push(2);
        match project.tool {
            Tool::Flux => drop(project.kubectl("annotate ocirepository/oci reconcile.fluxcd.io/requestedAt=now").ok()),
            Tool::Argo => project.notice("app"),
        }
        project.wait_waiting("infra", "/gate");
        project.wait_waiting("app", "has not applied");
        project.ns.apply(&[widget("gate", true)]).ok();
        project.wait_at(&["infra", "app"], &second);
        project.assert_in_order(&["infra", "app"]);
    });
}
