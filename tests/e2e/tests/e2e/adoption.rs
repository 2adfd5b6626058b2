//! `audit`, `rules`, and the commands that show a whole namespace.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn under_audit_nothing_waits_or_is_refused_also_with_depgate_down() {
    let cluster = Cluster::start(Some("{}"), &[]);
    let (ns, enforced) = (cluster.namespace("team-a"), cluster.namespace("team-b"));
    ns.apply(&[deployment("earlier").after("widget/gone")]).ok();
    ns.wait_parked("deployment/earlier", "not found");
    cluster.reconfigure("audit: [team-a]");
    ns.wait_rolled_out("deployment/earlier");
    let registered = || cluster.kubectl("get validatingwebhookconfiguration/depgate -o json").ok().stdout;
    eventually("the webhooks to follow", || registered().contains("audit.depends-on.depgate"));

    let all = |suffix: &str| {
        [
            deployment(&format!("app{suffix}")).after("widget/gone"),
            question(&format!("denied{suffix}"), "widget/gone"),
            config_map(&format!("typo{suffix}")).after("widget/gone fro=exists"),
            config_map(&format!("loop{suffix}")).after(&format!("loop{suffix}")),
            pod(&format!("probe{suffix}")).after(&Port::closed().entry()),
            config_map(&format!("fine{suffix}")).after("cm/kube-root-ca.crt"),
        ]
    };
    let said = ns.apply(&all("")).ok().stderr;
    assert_has(&said, "audit: Deployment/team-a/app would have been waiting for Widget/team-a/gone: not found");
    assert_has(&said, "audit: ConfigMap/team-a/loop would have been refused: dependency cycle");
    ns.wait_rolled_out("deployment/app");
    ns.wait_pod_ready("probe");
    let audited = || ns.cli("why -o json").json()["audited"].as_array().unwrap().len();
    eventually("why to list them", || audited() == 4);
    assert_has(
        &ns.cli("why").ok().stdout,
        "Nothing is parked.\n\nWrites that only audit let through:\n  ConfigMap/team-a/denied",
    );
    let counted = ["wait", "refuse"].map(|would| cluster.depgate().metric("audited_total", would).unwrap());
    assert_eq!(counted, [2.0, 2.0]);
    enforced.apply(&[question("denied", "widget/gone")]).fails(&["TooManyRequests"]);

    cluster.depgate().kill();
    ns.apply(&all("-2")).ok();
    ns.wait_rolled_out("deployment/app-2");
    enforced.apply(&[config_map("x").after("cm/kube-root-ca.crt")]).fails(&["failed calling webhook"]);
}

#[test]
fn a_rule_orders_objects_that_carry_nothing() {
    let config = "rules:\n- name: mesh\n  match: {kinds: [Deployment], namespaces: [shop, mesh], selector: 'mesh=true'}\n  \
                  dependsOn: [deployment/mesh/control]\n";
    let cluster = Cluster::start(Some(config), &[]);
    let (ns, mesh) = (cluster.namespace("shop"), cluster.namespace("mesh"));
    let meshed = |name: &str| deployment(name).labelled("mesh", "true");
    ns.kubectl("create rolebinding own --clusterrole=edit --user=tenant").ok();
    let apply = || ns.kubectl("apply --server-side --as=tenant").objects(&[meshed("web"), deployment("plain")]);
    assert_has(&apply().ok().stderr, "Deployment/mesh/control (by rule mesh): not ready");
    ns.assert_no_pods("web");
    ns.wait_rolled_out("deployment/plain");
    assert!(ns.get("deployment/web")["metadata"]["annotations"]["depends-on"].is_null());
    ns.kubectl("diff --server-side").objects(&[meshed("web")]).ok();
    assert_has(&ns.cli("why deploy/web").ok().stdout, "(by rule mesh)");
    let file = cluster.depgate().config_path().display().to_string();
    assert_has(
        &ns.cli(&format!("why deploy/web --config {file}")).ok().stdout,
        "└─ Deployment/mesh/control [by rule mesh]  absent",
    );

    mesh.apply(&[meshed("control")]).ok();
    ns.wait_rolled_out("deployment/web");
    ns.assert_writes_nothing("deployments", apply());

    mesh.kubectl("delete deployment/control").ok();
    ns.apply(&[meshed("late")]).ok();
    cluster.depgate().kill();
    ns.apply(&[deployment("unmatched")]).ok();
    ns.apply(&[meshed("matched")]).fails(&["failed calling webhook"]);
    cluster.depgate().restart().unwrap();
    ns.wait_parked("deployment/late", "by rule mesh");
    cluster.reconfigure("{}");
    ns.wait_rolled_out("deployment/late");
}

#[test]
fn why_with_no_object_counts_what_waits_behind_each_root_cause() {
    let (ns, other) = (shared().namespace("causes"), shared().namespace("causes-other"));
    let api = deployment("api").after("widget/db");
    ns.apply(&[
        widget("db", false),
        api,
        service("api", "api"),
        pod("web").after("svc/api"),
        pod("cron").after("cm/gone"),
    ])
    .ok();
    other.apply(&[pod("far").after("pod/causes/web")]).ok();
    let causes = ns.cli("why -o json").json()["causes"].take();
    let summary: Vec<_> =
        causes.as_array().unwrap().iter().map(|it| json!([it["id"], it["state"], it["waiting"]])).collect();
    let expected = json!([
        ["Widget/causes/db", "waiting", ["Deployment/causes/api", "Pod/causes/web"]],
        ["ConfigMap/causes/gone", "absent", ["Pod/causes/cron"]],
    ]);
    assert_eq!((json!(summary), causes[0]["since"].is_string()), (expected, true));
    let table = ns.cluster.cli("why -A").ok().stdout;
    let row: Vec<&str> =
        table.lines().find(|row| row.starts_with("Widget/causes/db")).unwrap().split_whitespace().collect();
    assert_eq!(row[1..3], ["waiting", "3"], "{table}");

    let tree = ns.cli("graph widget/db --dependents").ok().stdout;
    let names: Vec<&str> = tree.lines().filter_map(|line| line.split(' ').find(|word| word.contains('/'))).collect();
    let expected = "Widget/causes/db Deployment/causes/api Service/causes/api Pod/causes/web Pod/causes-other/far";
    assert_eq!(names.join(" "), expected, "{tree}");
}

#[test]
fn an_imported_helmfile_starts_in_the_order_of_its_needs() {
    shared().each_helm("imported", |ns, helm| {
        ns.prepare_post_renderer(helm);
        let charts = [("web", deployment("web")), ("settings", config_map("settings")), ("db", deployment("db"))];
        let folder = charts.map(|(name, object)| ns.chart(name, &[object]).path)[0].parent().unwrap().to_owned();
        let file = folder.join("original.yaml");
        let original = "releases:\n- name: web\n  chart: ./web\n  needs: [settings]\n\
                        - needs:\n  - db\n  name: settings\n  chart: ./settings\n- {name: db, chart: ./db}\n";
        std::fs::write(&file, original).unwrap();
        let import = format!("import --write --replace --helm-version={} -f", &helm[4..]);
        assert_has(&ns.cluster.cli(&import).arg(file.display()).ok().stderr, "converted 2 of 2");
        let edited = std::fs::read_to_string(&file).unwrap();
        assert!(!edited.contains("needs"), "{edited}");

        ns.pods_are("db", "running");
        let state: serde_json::Value = serde_saphyr::from_str(&edited).unwrap();
        ns.helmfile(helm, state["releases"].as_array().unwrap(), "sync --concurrency=1").ok();
        ns.assert_no_pods("web");
        ns.pods_are("db", "ready");
        ns.wait_rolled_out("deployment/web");
        ns.assert_started_in_order(&[("db", "web")]);
    });
}
