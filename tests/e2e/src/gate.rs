//! Looking at the gates that the stand-in node runs, and giving them something to probe.

use std::net::{Ipv4Addr, TcpListener};

use depgate_testbed::{GateStatus, free_port, wait_for};
use serde_json::Value;

use crate::Namespace;

/// A loopback port that refuses connections unless it is opened.
pub struct Port(u16);

impl Port {
    /// One that nothing listens on.
    pub fn closed() -> Self {
        Self(free_port())
    }

    /// The entry that probes it.
    pub fn entry(&self) -> String {
        format!("tcp://127.0.0.1:{}", self.0)
    }

    /// What a gate says of it while it is closed.
    pub fn refusal(&self) -> String {
        format!("{}: Connection refused", self.entry())
    }

    /// Takes connections until the result is dropped.
    pub fn open(&self) -> TcpListener {
        TcpListener::bind((Ipv4Addr::LOCALHOST, self.0)).unwrap()
    }
}

/// Whether a pod has this condition as `True`.
pub fn pod_is(pod: &Value, condition: &str) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|each| each["type"] == condition && each["status"] == "True")
}

impl Namespace<'_> {
    /// All that a pod's gate has printed.
    pub fn gate_log(&self, pod: &str) -> String {
        self.cluster.plane.gate_log(&self.name, pod)
    }

    /// Waits until a pod's gate passes `check`.
    #[track_caller]
    pub fn wait_gate(&self, pod: &str, what: &str, check: impl Fn(&GateStatus) -> bool) -> GateStatus {
        let gate = || self.cluster.plane.gate(&self.name, pod);
        let found = wait_for(what, || gate().filter(&check));
        found.unwrap_or_else(|error| panic!("{pod}: {error}: {:#?}\n{}", gate(), self.gate_log(pod)))
    }

    /// Waits until the startup probe fails for exactly these reasons, and asserts that the pod has not started.
    #[track_caller]
    pub fn assert_gate_waits(&self, pod: &str, reasons: &[&str]) {
        let gate = self.wait_gate(pod, &format!("the gate to wait for {reasons:?}"), |gate| {
            let said: Vec<&str> = gate.probe_output.split("; ").collect();
            said.len() == reasons.len() && said.iter().zip(reasons).all(|(said, reason)| said.contains(reason))
        });
        let found = self.get(&format!("pod/{pod}"));
        assert!(!gate.has_ever_started && !pod_is(&found, "Initialized"), "{gate:#?}\n{found:#}");
        assert_eq!(found["status"]["phase"], "Pending");
    }

    /// Waits until a pod is ready.
    #[track_caller]
    pub fn wait_pod_ready(&self, pod: &str) -> Value {
        self.wait_until(&format!("pod/{pod}"), "the pod to be ready", |pod| pod_is(pod, "Ready"))
    }

    /// Waits until a workload has a pod, and returns its name.
    #[track_caller]
    pub fn pod_of(&self, workload: &str) -> String {
        let pod = wait_for("the workload's pod", || self.list(&format!("pods -l app={workload}")).pop()).unwrap();
        pod["metadata"]["name"].as_str().unwrap().to_owned()
    }
}
