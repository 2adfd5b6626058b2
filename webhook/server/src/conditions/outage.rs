//! The updates of a dependent that pass while depgate is down. Any client can send them, so none may change what
//! decides whose objects the entries can see.

use depgate_core::kube::cel::{all, any};
use depgate_core::kube::object::TEMPLATE_PATHS;
use depgate_core::parking::version::{RESTART_ANNOTATIONS, RESTART_VARIABLES};
use depgate_core::spec::change::SCALE_AND_PAUSE;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;

use super::terms::*;

const TEMPLATE: [&str; 2] = ["object.spec.template", "oldObject.spec.template"];

/// A write of `depgate release` or `depgate cancel`, which is never reviewed. A bypass lets its user do as much.
pub fn is_break_glass(config: &Config) -> String {
    let is_parked = format!("(object.{}.orValue('') == 'true')", label(keys::PARKED));
    let annotations = entry_keys(config).chain([keys::MODE, keys::WHEN, keys::FOLLOW]).map(annotation);
    all([
        is_by_manager(keys::BREAK_GLASS_MANAGER),
        all(annotations.chain([keys::PROTECTS, keys::FOLLOWED].map(label)).map(|path| stays(&path))),
        all(TEMPLATE_PATHS.map(template_entries_stay_or_go)),
        any([
            format!("!{is_parked}"),
            all([label(keys::PARKED), annotation(keys::PARKED_BY)].map(|path| stays(&path))),
        ]),
        keeps_its_requester(),
        any([all([has_label("oldObject", keys::PARKED), format!("!{is_parked}")]), format!("!{}", changes_content())]),
    ])
}

fn template_entries_stay_or_go(path: &[&str]) -> String {
    let entries = format!("{}.metadata.annotations['{}']", path.join("."), keys::DEPENDS_ON);
    let had_them = has_template_entries("oldObject", &[path]);
    any([format!("!{}", has_template_entries("object", &[path])), all([had_them, stays(&entries)])])
}

/// An update that cannot start anything early: it brings no entry, and is a restart, or has a bypass or no entries left.
pub fn may_pass(config: &Config) -> String {
    let stays_or_goes = |path: String| any([format!("!object.{path}.hasValue()"), stays(&path)]);
    let settings = [keys::MODE, keys::WHEN, keys::FOLLOW].map(annotation).into_iter().chain([label(keys::PROTECTS)]);
    let is_stamp_dropped = all([is_rollout(), is_stamped(TEMPLATE[1]), format!("!{}", is_stamped(TEMPLATE[0]))]);
    let needs_no_wait = all([
        any([has_bypass_in_force("object"), has_bypass_in_force("oldObject"), is_restart()]),
        all(settings.map(|path| stays(&path))),
        format!("!{is_stamp_dropped}"),
    ]);
    all([
        format!(
            "!({IS_CREATE}) && !{} && !{}",
            has_label("object", keys::PARKED),
            has_label("oldObject", keys::PARKED)
        ),
        any([format!("!{}", has_entries(config, "object")), needs_no_wait]),
        all(entry_keys(config).map(annotation).map(stays_or_goes)),
        all(TEMPLATE_PATHS.map(template_entries_stay_or_go)),
        stays(&label(keys::FOLLOWED)),
        keeps_its_requester(),
    ])
}

/// An update that makes a workload replace its pods with ones that need depgate to be made.
pub fn strands_pods(own_user: &str) -> String {
    let needs_depgate = any([has_template_entries("object", &TEMPLATE_PATHS[..1]), is_stamped(TEMPLATE[0])]);
    // A release changes only the template's labels.
    let is_cancel = all([is_by_manager(keys::BREAK_GLASS_MANAGER), differs("spec.template.spec")]);
    let stops_none = any([is_critical(TEMPLATE[0]), is_cancel, is_own_write(own_user)]);
    all([needs_depgate, differs("spec.template"), format!("!{stops_none}")])
}

/// Such a pod may be what depgate needs in order to start, as the network is.
pub fn is_critical(pod: &str) -> String {
    format!("({pod}.?spec.?priorityClassName.orValue('') in ['system-cluster-critical', 'system-node-critical'])")
}

pub fn has_bypass(object: &str) -> String {
    format!("({object}.{}.orValue('').trim() != '')", annotation(keys::BYPASS))
}

/// CEL has no clock, but the API server has just noted the time of this write. Times in UTC compare as text.
fn has_bypass_in_force(object: &str) -> String {
    let writes = "object.metadata.?managedFields.orValue([])";
    let has_not_come = format!("until.endsWith('Z') && {writes}.all(write, string(write.?time.orValue('')) < until)");
    let until = format!("{object}.{}.orValue('')", annotation(keys::BYPASS_UNTIL));
    all([has_bypass(object), format!("[{until}].exists(until, until == '' || {has_not_come})")])
}

/// Without a requester on record, a later check would take the rights for granted.
fn keeps_its_requester() -> String {
    let later_checks = any([
        format!("object.{}.orValue('') == 'true'", label(keys::PARKED)),
        has_label("object", keys::PROTECTS),
        has_label("object", keys::FOLLOWED),
        all([
            "request.kind.kind in ['Kustomization', 'HelmRelease', 'Application']".into(),
            format!("object.{}.hasValue()", annotation(keys::DEPENDS_ON)),
            when_allows_sync(),
        ]),
        has_template_entries("object", &TEMPLATE_PATHS),
    ]);
    let requester = annotation(keys::REQUESTER);
    any([stays(&requester), format!("(!object.{requester}.hasValue() && !{later_checks})")])
}

/// The same as a change that keeps `version_of` a template, and the rest of the spec.
fn is_restart() -> String {
    let same_but_for = |[new, old]: &[String; 2], ignored: &[&str]| {
        format!("(size({new}) + size({old}) < {MAX_KEYS} && !{})", differs_beyond(new, old, ignored.iter().copied()))
    };
    let both = |path: &str| TEMPLATE.map(|template| format!("{template}.{path}"));
    let variables = |container: &str| {
        format!("{container}.?env.orValue([]).filter(it, !it.name.startsWith('{RESTART_VARIABLES}'))")
    };
    let is_same_container = all([
        format!("new.name == old.name && size(new.?env.orValue([])) + size(old.?env.orValue([])) < {MAX_KEYS}"),
        same_but_for(&["new", "old"].map(String::from), &["env"]),
        format!("{} == {}", variables("new"), variables("old")),
    ]);
    let [new, old] = both("spec.containers");
    all([
        is_rollout(),
        differs("spec.template"),
        same_but_for(
            &["object.spec", "oldObject.spec"].map(String::from),
            &[&SCALE_AND_PAUSE[..], &["template"]].concat(),
        ),
        stays("spec.template.?metadata.?labels"),
        same_but_for(&both("?metadata.?annotations.orValue({})"), &RESTART_ANNOTATIONS),
        same_but_for(&both("spec"), &["containers"]),
        any([
            format!("{new} == {old}"),
            format!(
                "(size({new}) < 20 && {new}.map(it, it.name) == {old}.map(it, it.name) && \
                 {new}.all(new, {old}.exists(old, {is_same_container})))"
            ),
        ]),
    ])
}

fn is_rollout() -> String {
    is_resource("apps", &["deployments", "statefulsets", "daemonsets"])
}

fn is_stamped(template: &str) -> String {
    format!("{template}.?{}.hasValue()", label(keys::STAMP))
}
