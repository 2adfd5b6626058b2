//! The sidecar gate's requests and limits, chosen so that they never get its pod refused.

use serde_json::{Value, json};

use crate::kube::content::quantity;
use crate::kube::object::text;

const MIB: f64 = 1024.0 * 1024.0;
/// Each resource, how many of its smallest units make one, and in those the gate's request and limit.
const NEEDS: [(&str, f64, f64, f64); 2] = [("cpu", 1000.0, 5.0, 100.0), ("memory", 1.0, 16.0 * MIB, 32.0 * MIB)];

/// `bounds` are the items of type `Container` of the namespace's LimitRanges.
pub(super) fn gate_resources(pod: &Value, bounds: &[Value]) -> Value {
    let (mut resources, own) = (json!({}), &pod["spec"]["resources"]);
    for (name, scale, request, limit) in NEEDS {
        // A pod with a budget of its own shares it among its containers, and theirs may not add up to more.
        if !own["requests"][name].is_null() || !own["limits"][name].is_null() {
            continue;
        }
        let all = |key: &'static str| bounds.iter().filter_map(move |bound| quantity(text(&bound[key][name])));
        let least = all("min").fold(0.0, f64::max) * scale;
        let most = all("max").fold(f64::INFINITY, f64::min) * scale;
        let ratio = if is_guaranteed(pod) { 1.0 } else { all("maxLimitRequestRatio").fold(f64::INFINITY, f64::min) };
        let limit = limit.max(least.ceil()).min(most.floor());
        let request = request.max(least).max(limit / ratio).ceil().min(limit);
        let written = |amount: f64| match name {
            "cpu" => format!("{amount}m"),
            _ if amount % MIB == 0.0 => format!("{}Mi", amount / MIB),
            _ => amount.to_string(),
        };
        (resources["requests"][name], resources["limits"][name]) = (written(request).into(), written(limit).into());
    }
    resources
}

/// A gate with requests below its limits would cost such a pod its quality-of-service class.
fn is_guaranteed(pod: &Value) -> bool {
    pod["spec"]["containers"].as_array().into_iter().flatten().all(|container| {
        let (requests, limits) = (&container["resources"]["requests"], &container["resources"]["limits"]);
        ["cpu", "memory"].iter().all(|resource| !limits[resource].is_null() && requests[resource] == limits[resource])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gate_keeps_to_every_bound() {
        let pod = json!({"spec": {"containers": [{}]}});
        for (bounds, expected) in [
            (json!([]), "5m 100m 16Mi 32Mi"),
            (json!([{"min": {"cpu": "250m", "memory": "20Mi"}}]), "250m 250m 20Mi 32Mi"),
            (json!([{"min": {"memory": "1G"}}, {"min": {"cpu": "1"}}]), "1000m 1000m 1000000000 1000000000"),
            (
                json!([{"max": {"cpu": "50m"}, "maxLimitRequestRatio": {"cpu": "4", "memory": "1"}}]),
                "13m 50m 32Mi 32Mi",
            ),
        ] {
            let resources = gate_resources(&pod, bounds.as_array().unwrap());
            let amounts = ["cpu", "memory"].map(|name| ["requests", "limits"].map(|key| text(&resources[key][name])));
            assert_eq!(amounts.concat().join(" "), expected, "{bounds}");
        }
        let budgeted = json!({"spec": {"containers": [{}], "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}});
        assert_eq!(gate_resources(&budgeted, &[]), json!({}));
    }
}
