//! The real controllers drive workloads on the stand-in node.

use std::fs;
use std::sync::LazyLock;

use depgate_testbed::{ControlPlane, wait_for};
use serde_json::{Value, json};

static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start().unwrap());

struct Namespace(&'static str);

impl Namespace {
    fn create(name: &'static str) -> Self {
        let namespace = Self(name);
        namespace.kubectl(&format!("create namespace {name}"));
        namespace
    }

    fn kubectl(&self, arguments: &str) -> String {
        let output = PLANE.command("kubectl").args(["-n", self.0]).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "kubectl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn apply(&self, object: Value) {
        fs::write(PLANE.dir().join(self.0), object.to_string()).unwrap();
        let status =
            PLANE.command("kubectl").current_dir(PLANE.dir()).args(["apply", "-n", self.0, "-f", self.0]).output();
        assert!(status.as_ref().unwrap().status.success(), "{status:?}");
    }

    fn instruct(&self, data: Value) {
        self.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stand-in"}, "data": data}));
    }

    #[track_caller]
    fn expect(&self, objects: &str, json_path: &str, expected: &str) {
        let mut seen = String::new();
        let outcome = wait_for(&format!("{json_path} of {objects}"), || {
            seen = self.kubectl(&format!("get {objects} -o jsonpath={json_path}"));
            (seen == expected).then_some(())
        });
        assert_eq!(seen, expected, "{outcome:?}");
    }
}

fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({
        "initContainers": [{"name": "init", "image": "none"}, {"name": "side", "image": "none", "restartPolicy": "Always"}],
        "containers": [{"name": "main", "image": "none"}],
    });
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

fn condition(name: &str) -> String {
    format!(r#"{{.status.conditions[?(@.type=="{name}")].status}}"#)
}

#[test]
fn a_deployment_is_available_while_its_pod_is_told_to_be_ready() {
    let namespace = Namespace::create("deployment");
    namespace.apply(workload("Deployment", "db"));
    namespace.expect("deployment/db", &condition("Available"), "True");
    namespace.instruct(json!({"db": "running"}));
    namespace.expect("deployment/db", &condition("Available"), "False");
    namespace.kubectl("delete configmap stand-in");
    namespace.expect("deployment/db", &condition("Available"), "True");
}

#[test]
fn jobs_end_as_told() {
    let namespace = Namespace::create("jobs");
    namespace.instruct(json!({"default": "succeeded", "bad": "failed"}));
    namespace.apply(job("good"));
    namespace.apply(job("bad"));
    namespace.expect("job/good", &condition("Complete"), "True");
    namespace.expect("job/bad", &condition("Failed"), "True");
}

#[test]
fn a_service_gets_a_ready_endpoint() {
    let namespace = Namespace::create("service");
    namespace.apply(workload("Deployment", "web"));
    namespace.kubectl("expose deployment web --port=80");
    namespace.expect("endpointslices", "{.items[*].endpoints[*].conditions.ready}", "true");
}

#[test]
fn daemon_sets_and_stateful_sets_become_ready_and_their_pods_go_with_them() {
    let namespace = Namespace::create("sets");
    namespace.apply(workload("DaemonSet", "agent"));
    namespace.apply(workload("StatefulSet", "store"));
    namespace.expect("daemonset/agent", "{.status.numberReady}", "1");
    namespace.expect("statefulset/store", "{.status.readyReplicas}", "1");
    namespace.kubectl("delete daemonset/agent statefulset/store");
    namespace.expect("pods", "{.items[*].metadata.name}", "");
}

#[test]
fn a_token_kubeconfig_acts_as_its_service_account() {
    let namespace = Namespace::create("tokens");
    namespace.kubectl("create serviceaccount robot");
    let kubeconfig = PLANE.kubeconfig_for_token("robot", &namespace.kubectl("create token robot"));
    let answer = PLANE.command("kubectl").env("KUBECONFIG", kubeconfig).args(["auth", "whoami"]).output().unwrap();
    assert!(String::from_utf8_lossy(&answer.stdout).contains("system:serviceaccount:tokens:robot"), "{answer:?}");
}
