//! The match conditions of the sync webhooks: the writes by which Flux and Argo CD announce a new revision.
//!
//! They leave out what `decide::sync` would admit unseen, so that it passes with depgate down.

use depgate_core::decide::sync::{ATTEMPT_FIELDS, UNINSTALLED};
use depgate_core::kube::cel::{all, any, literal};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::attempt::{NAMES_REVISION, RELEASE_ACTIONS};

use super::terms::{differs, has_entries, when_allows_sync};

const HISTORY: &str = "object.?status.?history.orValue([])";

pub fn kustomizations(config: &Config) -> String {
    let named = |object: &str| format!(r"{}.map(message, message.find('{NAMES_REVISION}\\S+'))", progress(object));
    let is = |revision: &str| format!("named == '{NAMES_REVISION}' + {revision}");
    let has_succeeded = "past.?lastReconciledStatus.orValue('') == 'ReconciliationSucceeded'";
    let is_known = any([
        format!("named == '' || named in {}", named("oldObject")),
        is("object.?status.?lastAppliedRevision.orValue('')"),
        is("oldObject.?status.?lastAttemptedRevision.orValue('')"),
        is(&annotation(keys::PASSED)),
        format!("{HISTORY}.exists(past, {has_succeeded} && {})", is("past.?metadata.?revision.orValue('')")),
    ]);
    let attempted = format!("object.?status.?lastAttemptedRevision.optMap(it, ['{NAMES_REVISION}' + it]).orValue([])");
    all([asks_for_sync(config), format!("({} + {attempted}).exists(named, !{is_known})", named("object"))])
}

pub fn helm_releases(config: &Config) -> String {
    let starts = any(RELEASE_ACTIONS.map(|action| format!("message.startsWith({})", literal(action))));
    let announces =
        format!("{}.exists(message, {starts} && !(message in {}))", progress("object"), progress("oldObject"));
    let is_uninstalled = |object: &str| {
        let is_it = format!("it.?type.orValue('') == 'Released' && it.?reason.orValue('') == '{UNINSTALLED}'");
        format!("{object}.?status.?conditions.orValue([]).exists(it, {is_it})")
    };
    let number = format!("(size({HISTORY}) > 0 ? string(object.status.history[0].?version.orValue(0)) : '0')");
    all([
        asks_for_sync(config),
        any([announces].into_iter().chain(ATTEMPT_FIELDS.map(|field| differs(&format!("?status.?{field}"))))),
        format!("!{}", any(["object", "oldObject"].map(is_uninstalled))),
        format!("{} != 'v' + {number}", annotation(keys::PASSED)),
    ])
}

/// Also any operation of an Application that is parked by its switch, which Argo CD might carry out all the same.
pub fn applications(config: &Config) -> String {
    let revision_in = |holder: &str| {
        format!(
            "(size({holder}.?revisions.orValue([])) > 0 ? {holder}.revisions.join(',') : {holder}.?revision.orValue(''))"
        )
    };
    let is_known = any([
        format!("named == {}", annotation(keys::PASSED)),
        format!("{HISTORY}.exists(past, named == {})", revision_in("past")),
        format!(
            "object.?status.?sync.?status.orValue('') == 'Synced' && named == {}",
            revision_in("object.status.sync")
        ),
    ]);
    let is_new = format!("[{}].exists(named, named == '' || !{is_known})", revision_in("object.operation.sync"));
    let retries_at_latest = all([
        "object.?status.?operationState.?operation.?retry.?refresh.orValue(false)".into(),
        "oldObject.?status.?operationState.?phase.orValue('') == 'Running'".into(),
        "oldObject.status.operationState.?finishedAt.hasValue() && !object.status.operationState.?finishedAt.hasValue()".into(),
        asks_for_sync(config),
    ]);
    let starts = all([
        "object.?operation.?sync.hasValue() && !object.operation.sync.?dryRun.orValue(false)".into(),
        differs("?operation"),
        any([
            format!("{}.contains('\"by\":\"field\"')", annotation(keys::PARKED_BY)),
            all([asks_for_sync(config), is_new]),
        ]),
    ]);
    any([starts, retries_at_latest])
}

pub fn sources() -> String {
    differs("?status.?artifact.?revision")
}

/// Also while it is being deleted: a reconciliation that began just before would apply the revision that waited.
fn asks_for_sync(config: &Config) -> String {
    all([has_entries(config, "object"), when_allows_sync()])
}

fn annotation(key: &str) -> String {
    format!("object.metadata.?annotations[?'{key}'].orValue('')")
}

/// The messages of a Flux object's `Reconciling` conditions.
fn progress(object: &str) -> String {
    format!(
        "{object}.?status.?conditions.orValue([]).map(it, it.?type.orValue('') == 'Reconciling', it.?message.orValue(''))"
    )
}
