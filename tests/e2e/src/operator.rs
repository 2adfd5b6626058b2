//! A stand-in for an operator: a Deployment behind a Service, and a webhook that is down until the operator is ready.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use depgate_testbed::{Authority, WebhookServer, free_port};
use serde_json::{Value, json};

use crate::Namespace;
use crate::manifests::{Manifest, deployment, object, service};

/// Its Deployment, Service and configuration all have one name.
pub struct Operator<'a> {
    ns: &'a Namespace<'a>,
    name: String,
    /// `Mutating` or `Validating`.
    kind: &'static str,
    webhook: Value,
    port: u16,
    authority: Authority,
    server: Option<WebhookServer>,
}

impl<'a> Operator<'a> {
    /// Its webhook is for the creates and updates of one API `group` of which the CEL `condition` is true.
    pub fn new(ns: &'a Namespace<'a>, name: &str, kind: &'static str, group: &str, condition: &str) -> Self {
        ns.pods_are(name, "running");
        let port = free_port();
        let webhook = json!({
            "name": "webhook.operator.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": ns.name, "name": name, "port": port}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}],
            "matchConditions": [{"name": "own", "expression": condition}],
        });
        Self { ns, name: name.into(), kind, webhook, port, authority: Authority::new(name).unwrap(), server: None }
    }

    /// What its chart would hold. The configuration comes last, and has no CA bundle.
    pub fn objects(&self) -> [Value; 3] {
        let (name, kind) = (&self.name, format!("{}WebhookConfiguration", self.kind));
        [
            deployment(name),
            service(name, name).with(json!({"spec": {"ports": [{"port": self.port}]}})),
            object("admissionregistration.k8s.io/v1", &kind, name, json!({"webhooks": [self.webhook]})),
        ]
    }

    /// Has its pod listen and turn ready. `judge` is as for [`WebhookServer::start`].
    pub fn serve(&mut self, judge: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        let (ns, name) = (self.ns, &self.name);
        let address = ns.get(&format!("service/{name}"))["spec"]["clusterIP"].as_str().unwrap().parse().unwrap();
        let pair = self.authority.issue(&format!("{name}.{}.svc", ns.name)).unwrap();
        self.server = Some(WebhookServer::start(SocketAddr::new(address, self.port), pair, judge).unwrap());
        ns.pods_are(name, "ready");
        ns.wait_rolled_out(&format!("deployment/{name}"));
    }

    /// Writes the CA bundle, and returns the configuration.
    pub fn inject_ca(&self) -> Value {
        let client = json!({"caBundle": BASE64_STANDARD.encode(self.authority.pem())});
        let patch = json!({"webhooks": [{"name": self.webhook["name"], "clientConfig": client}]});
        self.ns.kubectl(&format!("patch {}webhookconfiguration/{} -o json -p", self.kind, self.name)).arg(patch).json()
    }

    /// Both, with a webhook that admits everything.
    pub fn come_up(&mut self) {
        self.serve(|_| json!({"allowed": true}));
        self.inject_ca();
    }

    /// A `judge` that labels each object with `seen: "true"`.
    pub fn label_as_seen(request: &Value) -> Value {
        Self::patched(request, request["object"].clone().labelled("seen", "true"))
    }

    /// The response that turns the request's object into `wanted`.
    pub fn patched(request: &Value, wanted: Value) -> Value {
        let patch = json_patch::diff(&request["object"], &wanted).to_string();
        json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)})
    }
}

impl Drop for Operator<'_> {
    /// The configuration would outlast the namespace's test.
    fn drop(&mut self) {
        self.ns.kubectl(&format!("delete {}webhookconfiguration/{} --ignore-not-found", self.kind, self.name)).finish();
    }
}
