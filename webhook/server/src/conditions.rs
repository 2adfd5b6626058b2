//! The webhooks' match conditions: what is never gated, said in CEL so that it holds with depgate down.
//!
//! The API server runs these on every write. Each is one expression, since separate ones do not short-circuit, and
//! none may ever fail, whatever shape a custom resource has: a failure would refuse the write.

use std::collections::BTreeSet;

use depgate_core::kube::object::TEMPLATE_PATHS;
use depgate_core::kube::request::{CLEANERS, HOUSEKEEPING_CONTROLLERS, JOB_MAKERS, WORKLOAD_CONTROLLERS};
use depgate_core::spec::audit::Audit;
use depgate_core::spec::change::{NOT_CONTENT, SCALE_AND_PAUSE};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use smol_str::SmolStr;

/// Past this many keys in a map, comparing key by key would exceed CEL's cost limit, so depgate is asked.
const MAX_KEYS: usize = 500;
const IS_CREATE: &str = "request.operation == 'CREATE'";

/// For the webhooks that fail closed. `own_user` is who depgate's own writes come from.
pub fn objects(config: &Config, own_user: &str) -> String {
    let is_involved =
        any([is_dependent(config, "object"), all([format!("!({IS_CREATE})"), is_dependent(config, "oldObject")])]);
    let never_gated = any([
        is_resource("", &["events", "nodes"]),
        is_resource("events.k8s.io", &["events"]),
        is_resource("coordination.k8s.io", &["leases"]),
        all([IS_CREATE.into(), is_made_from_template()]),
        is_inheriting_child(),
    ]);
    let is_own_write =
        all([format!("request.userInfo.username == {}", literal(own_user)), is_by_manager(keys::FIELD_MANAGER)]);
    let is_reviewed_update = all([
        "!has(oldObject.metadata.deletionTimestamp)".into(),
        format!("!{is_own_write}"),
        format!("!{}", is_break_glass(config)),
        format!("!{}", is_from_controller_manager()),
        any([changes_a_key(config), changes_a_parked_object(), changes_content()]),
    ]);
    // Some of OpenShift's kinds have no metadata.
    all([
        "has(object.metadata)".into(),
        is_involved,
        format!("!{never_gated}"),
        any([IS_CREATE.into(), is_reviewed_update]),
    ])
}

/// A release or a bypass by `depgate release`, which has to work with depgate down.
///
/// Any client can name this field manager. So the write may do only what a bypass would let its user do, and may not
/// touch what decides whose objects the entries can see.
fn is_break_glass(config: &Config) -> String {
    let annotation = |key: &str| format!("metadata.?annotations[?'{key}']");
    let label = |key: &str| format!("metadata.?labels[?'{key}']");
    let stays = |path: String| format!("object.{path} == oldObject.{path}");
    let is_parked = format!("(object.{}.orValue('') == 'true')", label(keys::PARKED));
    let templates = [has_template_entries("object", &TEMPLATE_PATHS)];
    let later_checks = [keys::PROTECTS, keys::FOLLOWED].map(|key| has_label("object", key));
    let needs_requester = any([is_parked.clone()].into_iter().chain(later_checks).chain(templates));
    let annotations = entry_keys(config).chain([keys::MODE, keys::WHEN, keys::FOLLOW]).map(annotation);
    let rest = [keys::PROTECTS, keys::FOLLOWED]
        .map(label)
        .into_iter()
        .chain(["?spec.?template", "?spec.?jobTemplate"].map(String::from));
    all([
        is_by_manager(keys::BREAK_GLASS_MANAGER),
        all(annotations.chain(rest).map(stays)),
        any([format!("!{is_parked}"), all([label(keys::PARKED), annotation(keys::PARKED_BY)].map(stays))]),
        any([
            stays(annotation(keys::REQUESTER)),
            format!("(!object.{}.hasValue() && !{needs_requester})", annotation(keys::REQUESTER)),
        ]),
        any([all([has_label("oldObject", keys::PARKED), format!("!{is_parked}")]), format!("!{}", changes_content())]),
    ])
}

fn is_by_manager(name: &str) -> String {
    format!("request.?options.?fieldManager.orValue('') == '{name}'")
}

/// For the mutating pod webhook: new pods of a stamped workload or of an annotated template, which [`objects`] leaves.
pub fn stamped_or_templated_pods(config: &Config) -> String {
    let is_stamped = all([
        is_resource("", &["pods"]),
        has_label("object", keys::STAMP),
        format!("!{}", is_dependent(config, "object")),
    ]);
    any([is_stamped, templated_pods(config)])
}

/// For the validating pod webhook.
pub fn templated_pods(config: &Config) -> String {
    all([is_dependent(config, "object"), is_made_from_template()])
}

/// A workload's pod, or a CronJob's Job. These get the pods' failure policy, so that what runs goes on with depgate down.
fn is_made_from_template() -> String {
    let is_pod = all([is_resource("", &["pods"]), is_from(&WORKLOAD_CONTROLLERS)]);
    any([is_pod, all([is_resource("batch", &["jobs"]), is_from(&JOB_MAKERS)])])
}

/// For the status subresource.
pub fn status_writes_to_keys(config: &Config) -> String {
    all([
        any([is_dependent(config, "object"), is_dependent(config, "oldObject")]),
        format!("!{}", is_from_controller_manager()),
        changes_a_key(config),
    ])
}

/// For the deletes of protected kinds: not those of the cluster's own clean-up, nor of what is on its way out already.
pub fn deletes() -> String {
    let is_node = "request.userInfo.username.startsWith('system:node:')".to_owned();
    let never_held = any([
        is_from_controller_manager(),
        is_from(&CLEANERS),
        is_node,
        "has(oldObject.metadata.deletionTimestamp)".into(),
    ]);
    format!("!{never_held}")
}

/// For the delete of an object whose update is parked, and whose controller has something to finalize.
pub fn deletes_of_parked_updates() -> String {
    all(["has(oldObject.metadata.finalizers) && !has(oldObject.metadata.deletionTimestamp)".into(), parked_updates()])
}

/// For an object with the parked label: whether an earlier version of it is in effect.
pub fn parked_updates() -> String {
    format!("oldObject.metadata.?annotations[?'{}'].orValue('').contains('serving')", keys::PARKED_BY)
}

fn is_dependent(config: &Config, object: &str) -> String {
    let own = entry_keys(config).map(|key| format!("{object}.metadata.?annotations[?'{key}'].hasValue()"));
    any(own
        .chain([keys::PARKED, keys::FOLLOWED].map(|label| has_label(object, label)))
        .chain([has_template_entries(object, &TEMPLATE_PATHS)])
        .chain(rules(config, object)))
}

/// For each rule of the configuration, whether it matches. The chart's `depgate.rules` writes the same text.
pub fn rules(config: &Config, object: &str) -> impl Iterator<Item = String> {
    const KIND: &str = "request.kind.kind.lowerAscii()";
    const GROUP: &str = "(request.kind.group == '' ? 'core' : request.kind.group)";
    let term = move |(key, values, is_negated): (&str, &[SmolStr], bool)| {
        let test = match values {
            [] => "hasValue()".into(),
            _ => format!("orValue('?') in {}", list(values.iter().map(SmolStr::as_str))),
        };
        format!("{}({object}.metadata.?labels[?'{key}'].{test})", if is_negated { "!" } else { "" })
    };
    config.rules.iter().map(move |rule| {
        let kinds = list(rule.kinds.iter().map(String::as_str));
        let is_kind = format!("({KIND} in {kinds} || {KIND} + '.' + {GROUP} in {kinds})");
        let place = (!rule.namespaces.is_empty()).then(|| is_in_one_of(&rule.namespaces));
        all([is_kind].into_iter().chain(place).chain(rule.selector.terms().map(term)))
    })
}

/// Whether the request is one that depgate only reports on. None if there are no such.
pub fn audited(config: &Config) -> Option<String> {
    match &config.audit {
        Audit::Off => None,
        Audit::Everywhere => Some("true".into()),
        Audit::In(namespaces) => Some(is_in_one_of(namespaces)),
    }
}

fn is_in_one_of(namespaces: &[String]) -> String {
    format!("request.?namespace.orValue('') in {}", list(namespaces.iter().map(String::as_str)))
}

fn entry_keys(config: &Config) -> impl Iterator<Item = &'static str> {
    [keys::DEPENDS_ON].into_iter().chain(config.read_kpt_annotation.then_some(keys::KPT_DEPENDS_ON))
}

fn has_label(object: &str, key: &str) -> String {
    format!("{object}.metadata.?labels[?'{key}'].hasValue()")
}

/// Whether a template at one of these paths below `place` has entries.
///
/// Optional selection fails on a list, so each step checks for a map. Paths share their steps, since each costs time.
fn has_template_entries(place: &str, paths: &[&[&str]]) -> String {
    let below = |place: &str, key: &str, rest: &dyn Fn(&str) -> String| {
        let place = format!("{place}.{key}");
        format!("(has({place}) && type({place}) == map && {})", rest(&place))
    };
    let here = paths.iter().any(|path| path.is_empty()).then(|| {
        below(place, "metadata", &|metadata| {
            below(metadata, "annotations", &|it| format!("'{}' in {it}", keys::DEPENDS_ON))
        })
    });
    let steps: BTreeSet<&str> = paths.iter().filter_map(|path| path.first().copied()).collect();
    let deeper = steps.into_iter().map(|key| {
        let rests: Vec<&[&str]> = paths.iter().filter_map(|path| path.strip_prefix(&[key])).collect();
        below(place, key, &|place| has_template_entries(place, &rests))
    });
    any(here.into_iter().chain(deeper))
}

fn is_inheriting_child() -> String {
    let is_built_in_child = any([
        is_resource("apps", &["replicasets", "controllerrevisions"]),
        is_resource("discovery.k8s.io", &["endpointslices"]),
    ]);
    let is_certificate_child = any([
        is_resource("cert-manager.io", &["certificaterequests"]),
        is_resource("acme.cert-manager.io", &["orders", "challenges"]),
    ]);
    let has_controller = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))";
    any([all([is_built_in_child, is_from_controller_manager()]), all([is_certificate_child, has_controller.into()])])
}

fn changes_a_key(config: &Config) -> String {
    let annotations = entry_keys(config).chain(keys::SETTINGS).chain(keys::MARK_ANNOTATIONS);
    let changes = |map: &str, keys: String| format!("{keys}.exists(k, {})", differs(&format!("metadata.?{map}[?k]")));
    any([changes("annotations", list(annotations)), changes("labels", list(keys::MARK_LABELS)), sets_an_unknown_key()])
}

/// A mistyped key has to be refused now. Once stored, it would get the next change of the object refused instead.
fn sets_an_unknown_key() -> String {
    let annotations = "object.metadata.?annotations.orValue({})";
    let sets_one = format!(
        "{annotations}.exists(k, k.startsWith('{}') && {})",
        keys::PREFIX,
        differs("metadata.?annotations[?k]")
    );
    all([differs("metadata.?annotations"), any([format!("size({annotations}) >= {MAX_KEYS}"), sets_one])])
}

/// Any update of a parked object, an empty one too, unless it changes only finalizers, owners or status.
fn changes_a_parked_object() -> String {
    let housekeeping = any(["metadata.?finalizers", "metadata.?ownerReferences", "?status"].map(differs));
    let others = ["metadata.?labels", "metadata.?annotations", "?spec"].map(differs);
    all([has_label("oldObject", keys::PARKED), any(others.into_iter().chain([format!("!{housekeeping}")]))])
}

fn changes_content() -> String {
    let differs_beyond = |new: &str, old: &str, ignored: String| {
        any([
            format!("{new}.exists(k, !(k in {ignored}) && (!(k in {old}) || {new}[k] != {old}[k]))"),
            format!("{old}.exists(k, !(k in {ignored}) && !(k in {new}))"),
        ])
    };
    let is_small_map = |value: &str| format!("type({value}) == map && size({value}) < {MAX_KEYS}");
    let (spec, old_spec) = ("object.?spec.orValue({})", "oldObject.?spec.orValue({})");
    let top = differs_beyond("object", "oldObject", list(NOT_CONTENT.into_iter().chain(["spec"])));
    let inner = differs_beyond(spec, old_spec, list(SCALE_AND_PAUSE));
    any([
        format!("size(object) >= {MAX_KEYS} || size(oldObject) >= {MAX_KEYS}"),
        top,
        format!("({} && {} ? {inner} : {spec} != {old_spec})", is_small_map(spec), is_small_map(old_spec)),
    ])
}

pub fn differs(path: &str) -> String {
    format!("object.{path} != oldObject.{path}")
}

fn is_resource(group: &str, resources: &[&str]) -> String {
    format!("(request.resource.group == '{group}' && request.resource.resource in {})", list(resources.iter().copied()))
}

fn is_from(users: &[&str]) -> String {
    format!("(request.userInfo.username in {})", list(users.iter().copied()))
}

fn is_from_controller_manager() -> String {
    is_from(&[&WORKLOAD_CONTROLLERS[..], &HOUSEKEEPING_CONTROLLERS[..]].concat())
}

/// A JSON string is a CEL string too.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(|item| format!("'{item}'")).collect::<Vec<_>>().join(", "))
}

pub fn any(terms: impl IntoIterator<Item = String>) -> String {
    format!("({})", terms.into_iter().collect::<Vec<_>>().join(" || "))
}

pub fn all(terms: impl IntoIterator<Item = String>) -> String {
    format!("({})", terms.into_iter().collect::<Vec<_>>().join(" && "))
}

#[cfg(test)]
mod tests {
    use cel::parser::PrattParser;
    use serde_json::json;

    use super::*;

    /// As for OpenShift's own SubjectAccessReview.
    #[test]
    fn an_object_without_metadata_matches_nothing_and_fails_nothing() {
        let request = json!({"operation": "CREATE", "userInfo": {"username": "someone"},
            "resource": {"group": "authorization.openshift.io", "resource": "subjectaccessreviews"}});
        let mut context = cel::Context::default();
        for (name, value) in [("request", request), ("object", json!({"verb": "get"})), ("oldObject", json!(null))] {
            context.add_variable(name, value).unwrap();
        }
        let tree =
            PrattParser::new().enable_optional_syntax(true).parse(&objects(&Config::default(), "depgate")).unwrap();
        assert_eq!(context.resolve(&tree), Ok(false.into()));
    }
}
