//! Services, their endpoints, and the ways in.

use serde_json::Value;

use crate::readiness::condition::{Condition, explain};
use crate::readiness::fields::{Fields, is_blank};
use crate::readiness::reason::{ready, subject_to, waiting};
use crate::state::verdict::{Proviso, Readiness};

const NO_READY_ENDPOINT: &str = "no ready endpoint";

pub(super) fn service(service: &Value) -> Readiness {
    let spec = &service["spec"];
    if spec["type"] == "ExternalName" {
        ready("exists")
    } else if is_blank(&spec["selector"]) {
        let reason = "no ready endpoint: it has no selector, so something else must write its endpoints";
        subject_to(Proviso::Endpoints, reason)
    } else {
        subject_to(Proviso::Endpoints, NO_READY_ENDPOINT)
    }
}

pub(super) fn endpoint_slice(slice: &Value) -> Readiness {
    // An absent condition is true. Under `publishNotReadyAddresses`, `ready` always is, and only `serving` tells.
    let is_ready = |endpoint: &Value| {
        !endpoint.items("addresses").is_empty()
            && ["ready", "serving"]
                .iter()
                .all(|it| matches!(endpoint["conditions"][it], Value::Null | Value::Bool(true)))
    };
    by_endpoints(slice.items("endpoints").iter().any(is_ready))
}

pub(super) fn endpoints(endpoints: &Value) -> Readiness {
    by_endpoints(endpoints.items("subsets").iter().any(|subset| !subset.items("addresses").is_empty()))
}

fn by_endpoints(any_ready: bool) -> Readiness {
    if any_ready { ready("has a ready endpoint") } else { waiting(NO_READY_ENDPOINT) }
}

pub(super) fn ingress(ingress: &Value) -> Readiness {
    let is_address = |point: &Value| !point.text("ip").is_empty() || !point.text("hostname").is_empty();
    if ingress["status"]["loadBalancer"].items("ingress").iter().any(is_address) {
        ready("has an address")
    } else {
        waiting("no address yet; if its controller publishes none, use for=exists")
    }
}

pub(super) fn service_cidr(cidr: &Value) -> Readiness {
    match Condition::find_true(cidr, "Ready") {
        Some(_) => ready("ready"),
        None => waiting(explain("not ready", Condition::find(cidr, "Ready"))),
    }
}
