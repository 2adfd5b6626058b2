//! Who may depend on what outside their namespace. An entry reveals the state of its target, so it takes a right.

use crate::evaluate::Subject;
use crate::kube::object::{ObjectKey, well_known};
use crate::kube::query::Query;
use crate::kube::request::Access;
use crate::spec::bind::Bound;
use crate::spec::config::CrossNamespace;
use crate::spec::keys;
use crate::state::record::{Fact, Record};
use crate::state::world::{Blind, World};

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Denial {
    /// The words are the same whether the target exists or not.
    Forbidden(String),
    Blind(Blind),
}

impl From<Blind> for Denial {
    fn from(blind: Blind) -> Self {
        Self::Blind(blind)
    }
}

/// Whether `subject` may depend on what `bound` points at. A kind that is not served is judged once it is.
pub fn check(world: &dyn World, subject: &Subject, bound: &Bound) -> Result<(), Denial> {
    for query in &bound.queries {
        let verb = if matches!(query, Query::Matching { .. }) && !bound.is_release { "list" } else { "get" };
        let access = Access { verb, object: query.scope() };
        // With no requester on record, admission has checked their rights and left nothing open.
        let has_right = || subject.requester.as_ref().map_or(Ok(true), |user| world.allows(user, &access));
        if !permits(world, subject, &access.object, has_right)? {
            return Err(Denial::Forbidden(refusal(world, subject, &access)));
        }
        // A grant, or the same namespace, opens an object's state and not its content.
        if bound.reads_content && !has_right()? {
            let right = right(world, &access);
            return Err(Denial::Forbidden(format!("not permitted: a path or a key needs {right} there")));
        }
    }
    Ok(())
}

/// Whether `subject` may depend on an object that no admission has seen named, such as a Helm release's member.
pub fn permits_member(world: &dyn World, subject: &Subject, member: &ObjectKey) -> Result<bool, Blind> {
    let access = Access { verb: "get", object: member.clone() };
    permits(world, subject, member, || subject.requester.as_ref().map_or(Ok(false), |user| world.allows(user, &access)))
}

fn permits(
    world: &dyn World,
    subject: &Subject,
    target: &ObjectKey,
    has_right: impl Fn() -> Result<bool, Blind>,
) -> Result<bool, Blind> {
    let home = &subject.key.namespace;
    match world.config().cross_namespace {
        _ if is_in(home, target) => Ok(true),
        CrossNamespace::Allow => Ok(true),
        _ if is_cluster_scoped(world, target) => has_right(),
        CrossNamespace::Deny => Ok(false),
        CrossNamespace::Grant => is_granted(world, &target.namespace, home),
        CrossNamespace::Rbac => Ok(has_right()? || is_granted(world, &target.namespace, home)?),
    }
}

/// Whether `namespace`'s `allow-from` names `home`. Only `*` covers a cluster-scoped dependent.
pub fn is_granted(world: &dyn World, namespace: &str, home: &str) -> Result<bool, Blind> {
    if namespace.is_empty() {
        return Ok(false);
    }
    let record = world.get(&ObjectKey::new(well_known::NAMESPACE, "", namespace))?;
    Ok(match record.as_ref().and_then(|record| record.fact.as_deref()) {
        Some(Fact::AllowsFrom(names)) => names.iter().any(|name| name == "*" || name == home),
        _ => false,
    })
}

fn right(world: &dyn World, Access { verb, object }: &Access) -> String {
    let plural = world.catalog().get(&object.kind).map_or(&object.kind.kind, |kind| &kind.plural);
    format!("the requester's right to {verb} {plural}")
}

fn refusal(world: &dyn World, subject: &Subject, access @ Access { object, .. }: &Access) -> String {
    let home = if subject.key.namespace.is_empty() { "*" } else { &subject.key.namespace };
    let grant = format!("`{}: {home}` on namespace {}", keys::ALLOW_FROM, object.namespace);
    let right = right(world, access);
    match (world.config().cross_namespace, object.namespace.is_empty()) {
        _ if is_cluster_scoped(world, object) => format!("not permitted: it needs {right}"),
        (CrossNamespace::Deny, _) => {
            "not permitted: crossNamespace is deny; depend on objects in this namespace".into()
        }
        (CrossNamespace::Grant, true) => {
            "not permitted: crossNamespace is grant; name each namespace instead of `*`".into()
        }
        (CrossNamespace::Grant, false) => format!("not permitted: it needs {grant}"),
        (_, true) => format!("not permitted: it needs {right} in all namespaces"),
        (_, false) => format!("not permitted: it needs {right} there, or {grant}"),
    }
}

pub(super) fn is_in(home: &str, key: &ObjectKey) -> bool {
    !home.is_empty() && key.namespace == home
}

pub(super) fn is_cluster_scoped(world: &dyn World, key: &ObjectKey) -> bool {
    world.catalog().get(&key.kind).is_some_and(|kind| !kind.namespaced)
}

/// Whether depgate reviews the writes of this object. Where it does not, nothing waits, and anyone can write marks.
pub fn is_reviewed(world: &dyn World, record: &Record) -> Result<bool, Blind> {
    let (config, ObjectKey { kind, namespace, .. }) = (world.config(), &record.key);
    let is_from_template = record.owner.is_some() && [well_known::POD, well_known::JOB].contains(kind);
    let is_left_out = config.audit.covers(namespace)
        || config.exclude_namespaces.iter().any(|excluded| excluded == namespace)
        || world.own_namespace() == Some(namespace)
        || !is_from_template && !config.api_groups.iter().any(|group| group == "*" || *group == kind.group);
    if is_left_out || config.namespace_labels.is_empty() || namespace.is_empty() {
        return Ok(!is_left_out);
    }
    let found = world.get(&ObjectKey::new(well_known::NAMESPACE, "", namespace))?;
    Ok(found.is_some_and(|it| config.namespace_labels.iter().all(|(key, value)| it.labels.get(key) == Some(value))))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::CrossNamespace::*;
    use super::*;
    use crate::evaluate::evaluate;
    use crate::spec::grammar::parse;
    use crate::testing;
    use crate::testing::{depending, object, record, user};

    #[test]
    fn each_setting_permits_what_it_says() {
        let granting = json!({"metadata": {"annotations": {"depends-on/allow-from": "other,\r\n Shop"}}});
        let mut world = testing::world(&[object("Namespace/open", granting), object("Namespace/closed", json!({}))]);
        // For each of a tenant and an administrator: rbac, grant, allow, deny.
        for (entry, expected) in [
            ("deploy/shop/x", "yyyy yyyy"),
            ("deploy/open/x", "yyyn yyyn"),
            ("helm/open/x", "yyyn yyyn"),
            ("deploy/closed/x", "nnyn ynyn"),
            ("deploy/closed/{a}", "nnyn ynyn"),
            ("deploy/missing/x", "nnyn ynyn"),
            ("deploy/*/{a}", "nnyn ynyn"),
            ("clusterrole/x", "nnyn yyyy"),
        ] {
            let outcomes = ["tenant", "admin"].map(|name| {
                let requester = Some(Arc::new(user(name)));
                let subject = Subject { requester, ..Subject::of(&record(&depending("Deployment/shop/app", entry))) };
                let outcome = |setting| {
                    world.config.cross_namespace = setting;
                    let mark = evaluate(&world, &subject, &parse(entry).unwrap()).mark(&|_| true);
                    if mark.contains("not permitted") { 'n' } else { 'y' }
                };
                [Rbac, Grant, Allow, Deny].map(outcome).iter().collect::<String>()
            });
            assert_eq!(outcomes.join(" "), expected, "{entry}");
        }
    }
}
