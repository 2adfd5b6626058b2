//! Reads kpt's `config.kubernetes.io/depends-on`, so that existing packages work unchanged.

use serde_json::Value;

use super::keys;
use crate::BadInput;
use crate::kube::object::{self, annotation, annotation_path};
use crate::spec::grammar::{self, Entry};
use crate::text::quoted;

/// Adds the object's kpt dependencies to its `depends-on`, in memory. Whatever reads it next needs to know only that one.
///
/// On an error the object gets an entry that cannot be parsed, so that it never passes for having none.
pub fn adopt(object: &mut Value) -> Result<(), BadInput> {
    let Some(references) = annotation(object, keys::KPT_DEPENDS_ON) else { return Ok(()) };
    let own = annotation(object, keys::DEPENDS_ON).unwrap_or_default();
    let all = grammar::parse(own).and_then(|own| {
        let own = own.iter().map(Entry::to_string).map(Ok);
        own.chain(entries(references)).collect::<Result<Vec<String>, BadInput>>()
    });
    let text = all.as_ref().map_or_else(|_| format!("{}?", keys::KPT_DEPENDS_ON), |entries| entries.join("\n"));
    object::set(object, &annotation_path(keys::DEPENDS_ON), text.into());
    all.map(drop)
}

/// Each reference of kpt's annotation as an entry.
pub fn entries(references: &str) -> impl Iterator<Item = Result<String, BadInput>> {
    references.split([',', '\n']).map(str::trim).filter(|reference| !reference.is_empty()).map(entry)
}

fn entry(reference: &str) -> Result<String, BadInput> {
    let spelled = |group: &str, kind: &str| format!("{kind}.{}", if group.is_empty() { "core" } else { group });
    match reference.split('/').collect::<Vec<_>>()[..] {
        [group, "namespaces", namespace, kind, name] => Ok(format!("{}/{namespace}/{name}", spelled(group, kind))),
        [group, kind, name] => Ok(format!("{}/{name}", spelled(group, kind))),
        _ => Err(BadInput(format!(
            "{} has {}; write GROUP/namespaces/NAMESPACE/KIND/NAME, or GROUP/KIND/NAME for a cluster-scoped object",
            keys::KPT_DEPENDS_ON,
            quoted(reference)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::spec::depends_on::DependsOn;

    fn annotated(own: &str, kpt: &str) -> Value {
        json!({"metadata": {"annotations": {"depends-on": own, "config.kubernetes.io/depends-on": kpt}}})
    }

    #[test]
    fn kpt_references_join_the_objects_own() {
        let mut object = annotated(
            "[db]",
            "apps/namespaces/a/StatefulSet/b,\r\n /namespaces/a/Pod/c, rbac.authorization.k8s.io/ClusterRole/d,",
        );
        adopt(&mut object).unwrap();
        let entries: Vec<_> = DependsOn::of(&object).unwrap().entries.iter().map(Entry::to_string).collect();
        assert_eq!(entries, ["db", "statefulset.apps/a/b", "pod.core/a/c", "clusterrole.rbac.authorization.k8s.io/d"]);
    }

    #[test]
    fn a_bad_reference_never_passes_for_none() {
        let mut object = annotated("", "Deployment/db");
        assert!(adopt(&mut object).unwrap_err().0.contains("write GROUP/namespaces/NAMESPACE/KIND/NAME"));
        assert!(DependsOn::of(&object).is_err());
    }
}
