//! How far a Flux object has come with its latest revision.
//!
//! Only its messages tell that it has applied everything. One that is not known here counts as still applying.

use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::object::{items, second_of, text};
use crate::spec::depends_on::parse_duration;

/// What precedes the revision in the `Reconciling` message of a Kustomization.
pub const NAMES_REVISION: &str = "for revision ";
/// How the `Reconciling` message of a HelmRelease starts before it changes its Helm release.
pub const RELEASE_ACTIONS: [&str; 2] = ["Running 'install' action", "Running 'upgrade' action"];
const HEALTH_CHECKS: &str = "Running health checks";
/// What a HelmRelease does to a release that it has written already.
const AFTERMATH: [&str; 2] = ["Running 'test' action", "Running 'correct cluster drift' action"];
/// The messages that say nothing new.
const OTHERS: [&str; 9] = [
    "Reconciliation in progress",
    "Fetching manifests for revision ",
    "Building manifests for revision ",
    "Detecting drift for revision ",
    "Fulfilling prerequisites",
    "Running 'rollback' action",
    "Running 'uninstall' action",
    "Running 'unlock' action",
    "Running 'remediate",
];

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Stage {
    /// It has not begun: it is new, or waits for its source or a dependency.
    #[default]
    Waiting,
    Applying,
    /// It has applied everything, and waits for that to be healthy.
    Checking,
    Written,
    /// It has failed before it had applied everything.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    pub revision: SmolStr,
    pub stage: Stage,
    /// Whether it has applied all that its present spec asks for.
    pub has_written_spec: bool,
    /// If it has failed: a second by which it was failing already.
    pub failing_by: Option<i64>,
    /// Its `Reconciling` message, if that is of no known form.
    pub strange_message: Option<SmolStr>,
}

impl Attempt {
    pub fn of_kustomization(object: &Value) -> Self {
        let (status, ready) = (&object["status"], condition(object, "Ready"));
        let stage = match (text(&ready["status"]), text(&ready["reason"])) {
            ("True", _) | ("False", "HealthCheckFailed" | "HealthCheckCanceled") => Stage::Written,
            ("Unknown", _) if progress(object).starts_with(HEALTH_CHECKS) => Stage::Checking,
            ("Unknown", _) => Stage::Applying,
            ("", _) | (_, "DependencyNotReady") => Stage::Waiting,
            _ => Stage::Failed,
        };
        // A failed build leaves no history. Flux tries at each interval, so it had failed by the one after the last success.
        let last = &status["history"][0];
        let interval = parse_duration(text(&object["spec"]["interval"])).map_or(0, |it| it.as_secs() as i64);
        let failing_by = match text(&last["lastReconciledStatus"]) {
            "" => None,
            "ReconciliationSucceeded" | "HealthCheckFailed" => Some(second_of(&last["lastReconciled"]) + interval),
            _ => Some(second_of(&last["firstReconciled"])),
        };
        let named = named_revision(object).filter(|_| stage == Stage::Applying);
        Self { failing_by, ..Self::new(object, named.unwrap_or(text(&status["lastAttemptedRevision"])), stage) }
    }

    pub fn of_helm_release(object: &Value) -> Self {
        let (status, ready) = (&object["status"], condition(object, "Ready"));
        let stage = match (text(&ready["status"]), text(&ready["reason"])) {
            ("Unknown", _) if AFTERMATH.iter().any(|it| progress(object).starts_with(it)) => Stage::Checking,
            ("Unknown", _) => Stage::Applying,
            ("", _) | (_, "DependencyNotReady" | "SourceNotReady") => Stage::Waiting,
            // Helm's own record tells how far a failed revision has come.
            ("True", _) | (_, "TestFailed") => Stage::Written,
            _ if status["history"][0]["status"] == "failed" => Stage::Written,
            _ => Stage::Failed,
        };
        let revision = status.get("lastAttemptedRevisionDigest").unwrap_or(&status["lastAttemptedRevision"]);
        Self { failing_by: Some(second_of(&ready["lastTransitionTime"])), ..Self::new(object, text(revision), stage) }
    }

    fn new(object: &Value, revision: &str, stage: Stage) -> Self {
        let is_current = |holder: &Value| holder["observedGeneration"] == object["metadata"]["generation"];
        let is_written = matches!(stage, Stage::Checking | Stage::Written);
        let mut known = OTHERS.iter().chain(&RELEASE_ACTIONS).chain(&AFTERMATH).chain([&HEALTH_CHECKS]);
        let message = Some(progress(object)).filter(|_| stage == Stage::Applying);
        Self {
            revision: revision.into(),
            stage,
            has_written_spec: is_current(&object["status"]) || is_written && is_current(condition(object, "Ready")),
            failing_by: None,
            strange_message: message.filter(|it| !known.any(|known| it.starts_with(known))).map(SmolStr::new),
        }
    }
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"]).find(|each| each["type"] == name).unwrap_or(&Value::Null)
}

/// The message of a Flux object's `Reconciling` condition.
pub fn progress(object: &Value) -> &str {
    text(&condition(object, "Reconciling")["message"])
}

/// The revision that a Kustomization says it is working on.
pub fn named_revision(object: &Value) -> Option<&str> {
    progress(object).split_once(NAMES_REVISION)?.1.split(' ').next()
}
