//! The pod status that a kubelet would report.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting, ContainerStatus,
    HostIP, Pod, PodCondition, PodIP, PodStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::container::GATE;
use super::instructions::PodState;
use super::{GateStatus, NODE_IP};

pub(super) fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

/// The status of `pod` in `state`. A live pod that is already in that state keeps its status exactly.
pub(super) fn in_state(
    pod: &Pod,
    state: PodState,
    gate: Option<&GateStatus>,
    now: Timestamp,
    new_ip: impl FnOnce() -> Ipv4Addr,
) -> PodStatus {
    let spec = pod.spec.clone().unwrap_or_default();
    let mut status = pod.status.clone().unwrap_or_default();
    let now = Time(now);
    let started = status.start_time.get_or_insert_with(|| now.clone()).clone();

    let phase = match state {
        PodState::Initializing => "Pending",
        PodState::Running | PodState::Ready => "Running",
        PodState::Succeeded => "Succeeded",
        PodState::Failed => "Failed",
    };
    status.phase = Some(phase.to_owned());
    status.observed_generation = pod.metadata.generation;
    status.host_ip = Some(NODE_IP.to_owned());
    status.host_ips = Some(vec![HostIP { ip: NODE_IP.to_owned() }]);
    let ip = status.pod_ip.get_or_insert_with(|| new_ip().to_string()).clone();
    status.pod_ips = Some(vec![PodIP { ip }]);

    let is_initialized = gate.is_none_or(|gate| gate.has_ever_started);
    let behind_gate = if is_initialized { state } else { PodState::Initializing };
    status.container_statuses = Some(
        spec.containers.iter().map(|container| container_status(container, behind_gate, &started, &now)).collect(),
    );
    let init_status = |container: &Container| {
        if let Some(gate) = gate.filter(|_| container.name == GATE) {
            return gate_status(container, gate, &started, &now);
        }
        if !is_initialized || container.restart_policy.as_deref() == Some("Always") {
            return container_status(container, behind_gate, &started, &now);
        }
        ContainerStatus { ready: true, ..container_status(container, PodState::Succeeded, &started, &started) }
    };
    status.init_container_statuses = spec.init_containers.map(|all| all.iter().map(init_status).collect());

    let conditions = status.conditions.get_or_insert_default();
    let gates_are_open = spec.readiness_gates.iter().flatten().all(|gate| {
        conditions.iter().any(|condition| condition.type_ == gate.condition_type && condition.status == "True")
    });
    let containers_unready = match state {
        PodState::Ready if gate.is_none_or(|gate| gate.is_ready) => None,
        PodState::Initializing | PodState::Running | PodState::Ready => Some("ContainersNotReady"),
        PodState::Succeeded => Some("PodCompleted"),
        PodState::Failed => Some("PodFailed"),
    };
    let pod_unready = containers_unready.or((!gates_are_open).then_some("ReadinessGatesNotReady"));
    set_condition(conditions, "PodScheduled", None, &now);
    set_condition(conditions, "Initialized", (!is_initialized).then_some("ContainersNotInitialized"), &now);
    set_condition(conditions, "ContainersReady", containers_unready, &now);
    set_condition(conditions, "Ready", pod_unready, &now);
    status
}

fn gate_status(container: &Container, gate: &GateStatus, started: &Time, now: &Time) -> ContainerStatus {
    let state = match gate.exit_code {
        None => PodState::Running,
        Some(0) => PodState::Succeeded,
        Some(_) => PodState::Failed,
    };
    let mut status = container_status(container, state, started, now);
    if let Some(terminated) = status.state.as_mut().and_then(|state| state.terminated.as_mut()) {
        terminated.exit_code = gate.exit_code.unwrap_or_default();
    }
    ContainerStatus { ready: gate.is_ready, started: Some(gate.is_started), restart_count: gate.restarts, ..status }
}

fn container_status(container: &Container, state: PodState, started: &Time, now: &Time) -> ContainerStatus {
    let exit = match state {
        PodState::Initializing | PodState::Running | PodState::Ready => None,
        PodState::Succeeded => Some((0, "Completed")),
        PodState::Failed => Some((1, "Error")),
    };
    let waiting = (state == PodState::Initializing)
        .then(|| ContainerStateWaiting { reason: Some("PodInitializing".to_owned()), message: None });
    let is_running = exit.is_none() && waiting.is_none();
    let running = is_running.then(|| ContainerStateRunning { started_at: Some(started.clone()) });
    let terminated = exit.map(|(exit_code, reason)| ContainerStateTerminated {
        exit_code,
        reason: Some(reason.to_owned()),
        started_at: Some(started.clone()),
        finished_at: Some(now.clone()),
        ..ContainerStateTerminated::default()
    });
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone().unwrap_or_default(),
        ready: state == PodState::Ready,
        started: Some(is_running),
        state: Some(ContainerState { running, terminated, waiting }),
        // The API server always sends this back, so leaving it out would look like a change.
        last_state: Some(ContainerState::default()),
        ..ContainerStatus::default()
    }
}

/// The condition is true unless there is a reason why not.
fn set_condition(conditions: &mut Vec<PodCondition>, type_: &str, why_not: Option<&str>, now: &Time) {
    let index = conditions.iter().position(|condition| condition.type_ == type_).unwrap_or_else(|| {
        conditions.push(PodCondition { type_: type_.to_owned(), ..PodCondition::default() });
        conditions.len() - 1
    });
    let condition = &mut conditions[index];
    let status = if why_not.is_none() { "True" } else { "False" };
    if condition.status != status {
        condition.status = status.to_owned();
        condition.last_transition_time = Some(now.clone());
    }
    condition.reason = why_not.map(str::to_owned);
}
