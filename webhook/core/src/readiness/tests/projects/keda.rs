use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn an_idle_scaler_is_ready_and_a_paused_one_is_not() {
    let cases = [
        ("ScaledObject", "", Waiting),
        ("ScaledObject", "status: {conditions: <Ready=True Active=False Fallback=Unknown Paused=Unknown>}", Ready),
        ("ScaledObject", "status: {conditions: <Ready=True Paused=True>}", Waiting),
        ("ScaledObject", "status: {conditions: <Ready=True Fallback=True>}", Waiting),
        ("ScaledJob", "status: {conditions: <Ready=False>}", Failed),
        ("TriggerAuthentication", "", Ready),
    ];
    check("keda.sh/v1alpha1", &cases);
}

#[test]
fn an_event_source_must_be_active() {
    let cases = [
        ("CloudEventSource", "status: {conditions: <Active=True>}", Ready),
        ("CloudEventSource", "status: {conditions: <Active=False>}", Waiting),
    ];
    check("eventing.keda.sh/v1alpha1", &cases);
}
