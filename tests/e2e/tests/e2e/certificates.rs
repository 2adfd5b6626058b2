//! Certificates that are shared, rotated, damaged and mounted.

use depgate_e2e::manifests::*;
use depgate_e2e::replicas::{CONFIGURATIONS, Site};
use depgate_e2e::*;
use depgate_testbed::{Authority, CalledAt, Depgate};
use serde_json::{Value, json};

const UNTRUSTED: &[&str] = &["unknown authority"];

fn set_ca_bundle(site: &Site, base64: &Value) {
    let patch = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": base64}]);
    site.kubectl(&format!("patch {CONFIGURATIONS} --type=json -p")).arg(patch).ok();
}

fn versions(site: &Site) -> String {
    let objects = format!("get -n depgate-system secret/depgate-tls {CONFIGURATIONS}");
    site.kubectl(&objects).arg("-o=jsonpath={.items[*].metadata.resourceVersion}").ok().stdout
}

#[test]
fn replicas_share_a_certificate_that_rotates_and_heals() {
    let site = Site::start();
    let replicas: [Depgate; 2] = site.replicas(CalledAt::Balancer(&site.balancer), &["--ca-overlap=4"]);
    let logged = |text: &str| replicas.iter().map(|replica| replica.log().matches(text).count()).sum::<usize>();
    let old = site.secret("ca.crt");
    assert_eq!(logged("issued a serving certificate"), 1);
    site.wait_trusted(&[&old]);
    replicas.iter().for_each(|replica| _ = site.call(replica, &old).ok());

    site.under_steady_applies("rotation", || {
        site.kubectl("annotate secret/depgate-tls -n depgate-system depends-on/rotate=now").ok();
        eventually("a new CA", || site.secret("ca.crt") != old);
        let new = site.secret("ca.crt");
        site.wait_trusted(&[&old, &new]);
        site.wait_trusted(&[&new]);
    });
    let (new, certificate) = (site.secret("ca.crt"), site.secret("tls.crt"));
    assert_eq!(logged("issued a serving certificate"), 2);
    for replica in &replicas {
        site.call(replica, &new).ok();
        site.call(replica, &old).fails(UNTRUSTED);
    }

    site.under_steady_applies("deleted Secret", || {
        site.kubectl("delete secret/depgate-tls -n depgate-system --wait=false").ok();
        eventually("the same certificate", || site.secret("tls.crt") == certificate);
    });

    let stranger = site.kubectl("config view --raw -o json").json();
    for damage in [&json!(""), &json!("AAAA"), &stranger["clusters"][0]["cluster"]["certificate-authority-data"]] {
        set_ca_bundle(&site, damage);
        site.wait_trusted(&[&new]);
    }
    let ask = || site.kubectl("create --dry-run=server").objects(&[question("asks", "configmap/base")]).finish();
    eventually("calls to work", || ask().code == Some(0));
    let settled = versions(&site);
    site.under_steady_applies("healed caBundle", || {});
    assert_eq!(versions(&site), settled);

    // Healing the Secret shows that the replicas have acted since the configurations went.
    site.kubectl(&format!("delete -n depgate-system {CONFIGURATIONS} secret/depgate-tls --wait=false")).ok();
    eventually("the same certificate", || site.secret("tls.crt") == certificate);
    assert_eq!(site.kubectl(&format!("get {CONFIGURATIONS} --ignore-not-found")).ok().stdout, "");
}

#[test]
fn mounted_files_are_reloaded_and_bad_ones_refused() {
    let site = Site::start();
    let [old, new] = ["old", "new"].map(|name| Authority::new(name).unwrap());
    let mount = |ca: &Authority, (cert, key): (String, String)| {
        [("ca", ca.pem()), ("cert", cert), ("key", key)]
            .map(|(name, pem)| format!("--tls-{name}-file={}", site.write(name, &pem).display()))
    };
    let pair = |ca: &Authority| ca.issue("127.0.0.1").unwrap();
    let [ca, cert, key] = mount(&old, pair(&old));
    let replicas: [Depgate; 2] =
        site.replicas(CalledAt::Balancer(&site.balancer), &[&ca, &cert, &key, "--ca-overlap=4"]);
    site.wait_trusted(&[&old.pem()]);

    site.under_steady_applies("mounted files", || {
        for (files, refusal) in [((pair(&old).0, pair(&old).1), "do not go together"), (pair(&new), "has signed it")] {
            mount(&old, files);
            for replica in &replicas {
                eventually("the refusal", || replica.log().contains(refusal));
                site.call(replica, &old.pem()).ok();
            }
        }
        mount(&new, pair(&new));
        site.wait_trusted(&[&old.pem(), &new.pem()]);
        site.wait_trusted(&[&new.pem()]);
    });
    replicas.iter().for_each(|replica| _ = site.call(replica, &new.pem()).ok());
    assert_eq!(site.secret("ca.crt"), "");
}

#[test]
fn in_a_cluster_only_the_ca_bundle_and_the_path_are_written_and_callers_can_be_checked() {
    let site = Site::start();
    // With no rules, since no Service leads to depgate here.
    let webhook = |name: &str| {
        let client = json!({"service": {"namespace": "depgate-system", "name": "depgate"}});
        json!({"name": name, "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]})
    };
    let body = json!({"webhooks": [webhook("z.depends-on.depgate"), webhook("a.depends-on.depgate")]});
    let configurations =
        [("Mutating", "0-depgate"), ("Mutating", "depgate"), ("Validating", "depgate")].map(|(kind, name)| {
            object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), name, body.clone())
                .labelled("by", "chart")
        });
    let all_the_rest = || {
        let mut found = site.kubectl(&format!("get {CONFIGURATIONS} -o json")).json();
        assert_eq!(found["items"].as_array().unwrap().len(), 3);
        for item in found["items"].as_array_mut().unwrap() {
            *item = item.take().with(json!({"metadata": {"resourceVersion": null, "generation": null}}));
            for webhook in item["webhooks"].as_array_mut().unwrap() {
                webhook["clientConfig"]["caBundle"] = Value::Null;
                webhook["clientConfig"]["service"]["path"] = Value::Null;
            }
        }
        found
    };
    site.kubectl("create").objects(&configurations).ok();
    let before = all_the_rest();

    let [clients, strangers] = ["clients", "strangers"].map(|name| Authority::new(name).unwrap());
    let flag = format!("--client-ca-file={}", site.write("clients.crt", &clients.pem()).display());
    let [replica] = site.replicas(CalledAt::Service, &[&flag, "--client-name=api-server"]);
    let ca = site.secret("ca.crt");
    site.wait_trusted(&[&ca]);
    assert_eq!(all_the_rest(), before);
    site.kubectl(&format!("delete {CONFIGURATIONS}")).ok();
    site.kubectl("create").objects(&configurations).ok();
    site.wait_trusted(&[&ca]);

    let call = || site.call(&replica, &ca).arg("--tls-server-name=depgate.depgate-system.svc");
    let call_as = |authority: &Authority, name: &str| {
        let (cert, key) = authority.issue(name).unwrap();
        let call = call().arg("--client-certificate").arg(site.write("client.crt", &cert).display());
        call.arg("--client-key").arg(site.write("client.key", &key).display())
    };
    // Under TLS 1.3 a refused client sees the alert or a closed connection, whichever comes first.
    call().fails(&[]);
    call_as(&clients, "someone-else").fails(&[]);
    call_as(&strangers, "api-server").fails(&[]);
    assert_eq!(call_as(&clients, "api-server").json()["response"]["allowed"], true);

    site.write("clients.crt", &strangers.pem());
    eventually("the new client CA", || call_as(&strangers, "api-server").finish().code == Some(0));
    call_as(&clients, "api-server").fails(&[]);
}
