//! Flux: `spec.dependsOn` of Kustomizations and HelmReleases.

use depgate_core::kube::labels::{is_dns_name, is_namespace_name};
use depgate_core::kube::object::text;
use depgate_core::kube::object::well_known::{HELM_RELEASE, KUSTOMIZATION};
use depgate_core::text::quoted;
use serde_json::Value;

use super::work::Work;

pub fn convert(work: &mut Work<'_>) {
    for (index, object) in work.objects().into_iter().filter(|(_, it)| [KUSTOMIZATION, HELM_RELEASE].contains(&it.kind))
    {
        for (number, item) in object.value["spec"]["dependsOn"].as_array().into_iter().flatten().enumerate() {
            let outcome = entry(&object.kind.kind, item).and_then(|entry| work.add_entries(index, &[entry], &[]));
            if work.count(index, outcome) {
                work.replace(index, &["spec", "dependsOn", &number.to_string()]);
            }
        }
    }
}

fn entry(kind: &str, item: &Value) -> Result<String, String> {
    let (kind, name, namespace) = (kind.to_ascii_lowercase(), text(&item["name"]), text(&item["namespace"]));
    if !item["readyExpr"].is_null() {
        Err(format!("dependsOn {} has a readyExpr; write it with `same=` or `for=jsonpath`", quoted(name)))
    } else if !is_dns_name(name) || !namespace.is_empty() && !is_namespace_name(namespace) {
        Err(format!("dependsOn {} is a variable, or no name; write its entry yourself", quoted(name)))
    } else if namespace.is_empty() {
        Ok(format!("{kind}/{name}"))
    } else {
        Ok(format!("{kind}/{namespace}/{name}"))
    }
}
