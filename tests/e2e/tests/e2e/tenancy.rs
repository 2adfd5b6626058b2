//! Real ServiceAccounts and RBAC: a tenant learns nothing about another namespace.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

const NOT_PERMITTED: &[&str] = &["Forbidden", "not permitted"];

/// A ServiceAccount that may do anything in its own namespace and nothing elsewhere, with a token of its own.
struct Tenant<'a> {
    ns: Namespace<'a>,
    kubeconfig: std::path::PathBuf,
}

impl<'a> Tenant<'a> {
    fn new(cluster: &'a Cluster, name: &str) -> Self {
        let ns = cluster.namespace(name);
        ns.kubectl(&format!("create rolebinding own --clusterrole=cluster-admin --serviceaccount={name}:default")).ok();
        let kubeconfig = cluster.plane.kubeconfig_for_token(name, &ns.kubectl("create token default").ok().stdout);
        Self { ns, kubeconfig }
    }

    fn run(&self, run: Run) -> Run {
        run.env("KUBECONFIG", &self.kubeconfig)
    }

    fn apply(&self, objects: &[Value]) -> Run {
        self.run(self.ns.apply(objects))
    }

    /// All that depgate has written where the tenant can read it.
    fn readable(&self) -> String {
        Value::from(self.ns.list_some("all,configmaps,events")).to_string()
    }
}

fn secretive(name: &str, is_ready: bool) -> Value {
    let status = if is_ready { "True" } else { "False" };
    widget(name, is_ready)
        .with(json!({"status": {"conditions": [{"type": "Ready", "status": status, "message": "CLASSIFIED"}]}}))
}

#[test]
fn a_refusal_reads_the_same_whether_the_target_exists_or_not() {
    let (tenant, vault) = (Tenant::new(shared(), "same"), shared().namespace("same-vault"));
    vault.apply(&[secretive("real", true)]).ok();
    let refusal = |entry: &str| tenant.apply(&[config_map("x").after(entry)]).fails(NOT_PERMITTED).stderr;
    assert_eq!(refusal("widget/same-vault/real"), refusal("widget/same-vault/fake").replace("fake", "real"));
    assert_eq!(refusal("widget/same-vault/real"), refusal("widget/same-ghost/real").replace("ghost", "vault"));

    let entry = "widget/same-vault/real";
    let cron = json!({"spec": {"schedule": "@yearly", "jobTemplate": {"spec": job("x")["spec"]}}});
    let cron =
        |job: Value| object("batch/v1", "CronJob", "x", cron.clone()).with(json!({"spec": {"jobTemplate": job}}));
    for object in [
        pod("x").after("widget/same-vault/real optional || gone"),
        pod("x").after("widget/same-vault/{a}"),
        pod("x").after("widget/*/{a}"),
        pod("x").after("helm/same-vault/x"),
        pod("x").after("namespace/same-vault"),
        pod("x").after(entry).mode("warn"),
        pod("x").after(entry).annotated("depends-on/bypass", "hurry"),
        deployment("x").pods_after(entry),
        cron(json!({}).after(entry)),
        cron(json!({}).pods_after(entry)),
    ] {
        tenant.apply(std::slice::from_ref(&object)).fails(NOT_PERMITTED);
        tenant.apply(&[object]).arg("--dry-run=server").fails(NOT_PERMITTED);
    }
    // The name is there in the other namespace, and only who may see it is told.
    vault.apply(&[secretive("singular", true)]).ok();
    // Another tenant asks, since the Events of the refusals above repeat the entries.
    let tenant = Tenant::new(shared(), "same-hint");
    let asked = [question("x", "widget/singular")];
    assert!(!tenant.apply(&asked).fails(&["not found"]).stderr.contains("vault"));
    tenant.ns.apply(&asked).fails(&["did you mean `widget/same-vault/singular`?"]);
    tenant.ns.wait_event("x", "Held", "not found");
    assert!(!tenant.readable().contains("vault"));
}

#[test]
fn updates_status_writes_and_forged_marks_are_no_way_round() {
    let (tenant, vault) = (Tenant::new(shared(), "forge"), shared().namespace("forge-vault"));
    vault.apply(&[secretive("real", true)]).ok();
    let entry = "widget/forge-vault/real";
    tenant.apply(&[pod("parked").after("gone"), deployment("parked").after("gone"), deployment("plain")]).ok();
    for target in ["pod/parked", "deployment/parked", "deployment/plain"] {
        tenant.run(tenant.ns.patch(target, json!({}).after(entry))).fails(NOT_PERMITTED);
        tenant.run(tenant.ns.patch(target, json!({}).after(entry))).arg("--field-manager=depgate").fails(NOT_PERMITTED);
    }
    for target in ["pod/parked", "deployment/plain"] {
        tenant
            .run(tenant.ns.patch(target, json!({}).after(entry)))
            .arg("--subresource=status")
            .fails(&["a status write may not"]);
    }
    tenant.run(tenant.ns.patch("deployment/plain", json!({}).pods_after(entry))).fails(NOT_PERMITTED);

    // A kind that is not served yet is judged later, by the rights of whoever really asked.
    let as_admin = r#"{"username":"admin","groups":["system:masters"]}"#;
    let late = "latecomer/forge-vault/real";
    let sly = [pod("sly").after(late), deployment("sly").pods_after(late)];
    tenant.apply(&sly.map(|each| each.annotated("depends-on/requester", as_admin))).ok();
    tenant.run(tenant.ns.patch("pod/sly", json!({}).annotated("depends-on/requester", as_admin))).ok();
    let in_template = json!({"spec": {"template": json!({}).annotated("depends-on/requester", as_admin)}});
    tenant
        .apply(&[deployment("slier").pods_after(late).with(in_template)])
        .fails(&["Forbidden", "only depgate writes"]);
    tenant.ns.apply(&[pod("honest").after(late)]).ok();
    shared().install(&crd("forge.example", "Latecomer"));
    vault.apply(&[object("forge.example/v1", "Latecomer", "real", readiness(true))]).ok();
    tenant.ns.wait_released("pod/honest");
    ["pod/sly", "deployment/sly"].into_iter().for_each(|each| drop(tenant.ns.wait_parked(each, "not permitted")));
}

#[test]
fn a_release_of_ones_own_opens_no_other_namespace() {
    let (tenant, vault) = (Tenant::new(shared(), "member"), shared().namespace("member-vault"));
    let outside = secretive("real", true).with(json!({"metadata": {"namespace": vault.name}}));
    tenant.ns.chart("wide", &[outside]).deploy("helm3", "").ok();
    let ask = || tenant.apply(&[question("x", "helm/wide")]).fails(&["TooManyRequests", "not permitted"]).stderr;
    let while_ready = ask();
    tenant.apply(&[pod("app").after("helm/wide")]).ok();
    tenant.ns.apply(&[question("admin", "helm/wide")]).ok();
    vault.kubectl("delete widget/real").ok();
    assert_eq!(ask(), while_ready);
    tenant.ns.wait_event("app", "Parked", "not permitted");
    assert!(!tenant.readable().contains("vault"));
}

#[test]
fn a_grant_gives_the_state_and_only_the_right_to_get_gives_the_reason() {
    let (tenant, infra) = (Tenant::new(shared(), "guest"), shared().namespace("guest-infra"));
    infra
        .apply(&[
            secretive("db", false),
            deployment("inner").after("deploy/guest/closer"),
            deployment("outer").after("inner"),
        ])
        .ok();
    infra.kubectl("annotate namespace guest-infra").arg("depends-on/allow-from=other, guest").ok();
    let told = tenant.apply(&[deployment("app").after("widget/guest-infra/db")]).ok().stderr;
    assert_has(&told, "waiting for Widget/guest-infra/db: not ready");
    assert!(!told.contains("CLASSIFIED"), "{told}");
    let path = "Deployment/guest/closer -> (outside this namespace) -> Deployment/guest/closer";
    tenant.apply(&[deployment("closer").after("deploy/guest-infra/outer")]).fails(&[path]);

    infra.kubectl("create role reader --verb=get --resource=widgets.example.com").ok();
    infra.kubectl("create rolebinding reader --role=reader --serviceaccount=guest:default").ok();
    infra.kubectl("annotate namespace guest-infra depends-on/allow-from-").ok();
    eventually("the reason", || {
        tenant.apply(&[question("x", "widget/guest-infra/db")]).fails(&[]).stderr.contains("CLASSIFIED")
    });
    tenant.apply(&[question("x", "widget/guest-infra/{a}")]).fails(&["Forbidden", "right to list widgets"]);
    tenant.ns.wait_event("x", "Held", "not ready");
    tenant.ns.wait_event("app", "Parked", "not ready");
    assert!(!tenant.readable().contains("CLASSIFIED"));

    infra.apply(&[secretive("db", true)]).ok();
    tenant.ns.wait_rolled_out("deployment/app");
}

#[test]
fn under_grant_the_rights_of_the_account_that_applies_prove_nothing() {
    let cluster = Cluster::start(Some("crossNamespace: grant"), &[]);
    let (tenant, vault, infra) =
        (Tenant::new(&cluster, "team"), cluster.namespace("vault"), cluster.namespace("infra"));
    vault.apply(&[secretive("only-there", true)]).ok();
    infra.chart("base", &[secretive("db", false), deployment("hidden").after("deploy/gone")]).deploy("helm4", "").ok();
    infra.kubectl("annotate namespace infra depends-on/allow-from=team").ok();
    tenant.ns.kubectl("annotate namespace team depends-on/allow-from=*").ok();
    infra.apply(&[deployment("back").after("deploy/team/closer"), deployment("front").after("back")]).ok();

    let admin = &tenant.ns;
    let entries = "widget/only-there, widget/infra/db, widget/infra/dbb, widget/infra/{!a}, helm/infra/base";
    let heard = [
        admin.apply(&[pod("app").after(entries)]).ok(),
        admin.apply(&[question("map", entries)]).fails(&["TooManyRequests"]),
        admin.apply(&[deployment("closer").after("deploy/infra/front")]).fails(&["(outside this namespace)"]),
    ];
    admin.wait_event("app", "Parked", "helm/infra/base: not ready");
    admin.wait_event("map", "Held", "Widget/infra/db: not ready");
    let everything = format!("{}{}", heard.map(|each| each.stderr).concat(), tenant.readable());
    for secret in ["CLASSIFIED", "vault", "hidden", "infra/back", "did you mean", "dbb: not found"] {
        assert!(!everything.contains(secret), "{secret} in {everything}");
    }

    // These come after that check, since the Event of a refusal repeats the entry.
    admin
        .apply(&[pod("x").after("widget/vault/only-there")])
        .fails(&["Forbidden", "`depends-on/allow-from: team` on namespace vault"]);
    admin.apply(&[pod("x").after("widget/*/{a}")]).fails(NOT_PERMITTED);

    infra.kubectl("annotate namespace infra depends-on/allow-from-").ok();
    admin.wait_parked("pod/app", "Widget/infra/db: not permitted");
}

#[test]
fn secret_values_appear_nowhere() {
    const VALUE: &str = "hunter2hunter2";
    const ENCODED: &str = "aHVudGVyMmh1bnRlcj";
    let rule = "readiness: [{apiVersion: v1, kind: Secret, current: 'int(metadata.annotations[metadata.labels.key.replace(\"_\", \"/\")]) > 0'}]";
    let cluster = Cluster::start(Some("{}"), &[]);
    let ns = cluster.namespace("secrets");
    let secret = |name: &str| object("v1", "Secret", name, json!({"stringData": {"password": VALUE}}));
    ns.chart("holder", &[secret("in-chart")]).deploy("helm3", &format!("--set password={VALUE}")).ok();
    let forged = secret("sh.helm.release.v1.forged.v1").with(json!({"stringData": {"release": VALUE}}));
    let forged = forged.labelled("owner", "helm").labelled("name", "forged").labelled("status", "deployed");
    let plain = secret("plain").labelled("key", "kubectl.kubernetes.io_last-applied-configuration");
    let mut heard = vec![
        ns.apply(&[plain, forged, secret("gated").after("plain, helm/holder")]).ok(),
        ns.apply(&[pod("app").after("secret/plain, helm/forged")]).ok(),
        ns.apply(&[secret("refused").after("gone").mode("deny")]).fails(&["not found"]),
        ns.apply(&[secret("wrong").after("a b")]).fails(&["unknown word"]),
    ];
    ns.wait_event("app", "Parked", "not in Helm's format");
    assert_has(&cluster.reconfigure(rule), "reloaded");
    heard.push(ns.apply(&[question("ask", "secret/plain")]).fails(&["TooManyRequests"]));

    let heard: String = heard.into_iter().map(|each| each.stderr).collect();
    let everything = [heard, ns.kubectl("get pods,events -o json").ok().stdout, cluster.depgate().log()].concat();
    let everything = everything + &cluster.depgate().ops_get("/metrics").1;
    assert!(!everything.contains(VALUE) && !everything.contains(ENCODED), "{everything}");
}
