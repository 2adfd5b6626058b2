//! Reading the plain fields of a status: phases, states, health, flags and errors.

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use super::vocabulary::{Phrase, Tone};
use crate::readiness::fields::{Fields, is_blank, truth};
use crate::readiness::reason::{failed, quoting, ready, verdict, waiting};
use crate::state::verdict::{Readiness, State};

/// The last word of a field that holds a state.
const STATE_FIELDS: &str = "health phase result state status";

/// Whether the object looks like a task under way, for which `Running` means "not done" rather than "serving".
pub(super) fn is_unfinished_run(object: &Value) -> bool {
    let has_any = |holder: &Value, keys: &[&str]| keys.iter().any(|key| !is_blank(&holder[key]));
    let limits = ["activeDeadlineSeconds", "backoffLimit", "completions", "runPolicy", "ttlSecondsAfterFinished"];
    has_any(&object["spec"], &limits) || has_any(&object["status"], &["startTime", "startTimestamp", "startedAt"])
}

/// Weighs the fields at the top of a status.
pub(super) fn read(status: &Value, object: &Value, evidence: &mut Evidence) {
    let message = status.text("message");
    if let Some(text) = status.as_str() {
        read_state("status", text, Scope::Whole, message, object, evidence);
    }
    for (key, value) in status.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value)) {
        let name = Phrase::new(key).about(object.text("kind"));
        if name.mentions("desired expected previous requested target") {
            continue;
        }
        if Phrase::new(key).ends_with(STATE_FIELDS) {
            let scope = Scope::of(&name);
            if let Some(text) = value.as_str() {
                read_state(key, text, scope, message, object, evidence);
            }
            for (inner, text) in states(value) {
                read_state(&format!("{key}.{inner}"), text, scope, value.text("message"), object, evidence);
            }
        } else if let Some(flag) = truth(value) {
            read_flag(key, &name, flag, evidence);
        } else if is_error(key, &name, value) {
            read_error(key, value, evidence);
        } else if let Some(text) = value.as_str().filter(|text| is_worded_flag(&name, text)) {
            read_state(key, text, Scope::Aspect, message, object, evidence);
        }
    }
}

/// What a state field is about.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Scope {
    /// The object: `phase`, `currentState`.
    Whole,
    /// The latest change to it: `updateStatus`.
    Change,
    /// Anything else: `backupState`.
    Aspect,
}

impl Scope {
    fn of(name: &Phrase) -> Self {
        if name.is(STATE_FIELDS) || name.is("current overall printable") {
            Self::Whole
        } else if name.is("deploy deployment lifecycle operation provisioning rollout update upgrade") {
            Self::Change
        } else {
            Self::Aspect
        }
    }
}

/// A flag that is spelled out: `ready: NotReady`.
fn is_worded_flag(name: &Phrase, text: &str) -> bool {
    name.is_one_word() && name.ends_well() && text.chars().all(char::is_alphabetic)
}

fn is_error(key: &str, name: &Phrase, value: &Value) -> bool {
    match key {
        "errorMessage" | "failureMessage" | "failureReason" => true,
        "message" | "reason" => value.as_str().is_some_and(|text| Phrase::new(text).tone() == Tone::Failure),
        _ => name.is("error errors"),
    }
}

/// A part's state can count against the whole, but not for it.
pub(super) fn read_part(key: &str, part: &Value, evidence: &mut Evidence) {
    for (inner, text) in states(part) {
        let tone = Phrase::new(text).tone();
        if matches!(tone, Tone::Failure | Tone::Trouble | Tone::Activity) && !is_switched_off(text) {
            evidence.add(Weight::Doubt, objection(&format!("{key}.{inner}"), text, tone, part.text("message")));
        }
    }
    if part["ready"] == false {
        evidence.add(Weight::Doubt, waiting(format!("field {key}.ready is false")));
    }
}

fn states(holder: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    STATE_FIELDS.split(' ').map(|key| (key, holder.text(key))).filter(|(_, text)| !text.is_empty())
}

/// An optional part that nobody asked for is no fault.
fn is_switched_off(text: &str) -> bool {
    Phrase::new(text).is("disabled")
}

fn read_state(field: &str, text: &str, scope: Scope, message: &str, object: &Value, evidence: &mut Evidence) {
    let value = Phrase::new(text).about(object.text("kind"));
    let against = if scope == Scope::Aspect { Weight::Doubt } else { Weight::Veto };
    let sign = || ready(format!("its {field} is {text}"));
    match value.tone() {
        _ if scope != Scope::Whole && is_switched_off(text) => {}
        tone @ (Tone::Failure | Tone::Trouble | Tone::Activity) => {
            evidence.add(against, objection(field, text, tone, message));
        }
        // A change that is running has not ended, any more than a task has.
        Tone::Working if value.is("running") && (scope == Scope::Change || is_unfinished_run(object)) => {
            evidence.add(Weight::Doubt, objection(field, text, Tone::Activity, message));
        }
        // Acceptance is where a life cycle starts, so as a phase it is rarely the end.
        Tone::Working | Tone::StepDone if value.is_one_word() && !value.is("accepted admitted validated") => {
            evidence.add(if scope == Scope::Whole { Weight::Support } else { Weight::Hint }, sign());
        }
        Tone::Working if value.ends_with("healthy") || Phrase::new(text).mentions("all") => {
            evidence.add(Weight::Hint, sign())
        }
        _ => evidence.add_unread(&format!("{field} {text}")),
    }
}

fn read_flag(key: &str, name: &Phrase, flag: bool, evidence: &mut Evidence) {
    let reason = || format!("field {key} is {flag}");
    match (name.tone(), flag) {
        (Tone::Working, true) if name.is_one_word() && !name.is("running") => {
            evidence.add(Weight::Support, ready(reason()));
        }
        (Tone::StepDone, true) if name.is_one_word() => evidence.add(Weight::Hint, ready(reason())),
        (Tone::Working, false) if name.is("available healthy ready") => evidence.add(Weight::Veto, waiting(reason())),
        (Tone::Working | Tone::StepDone, false) if name.is_one_word() || name.ends_with("ready") => {
            evidence.add(Weight::Doubt, waiting(reason()));
        }
        (Tone::Failure, true) if name.is_one_word() => evidence.add(Weight::Veto, failed(reason())),
        (Tone::Trouble | Tone::Activity, true) if name.is_one_word() => evidence.add(Weight::Veto, waiting(reason())),
        _ => {}
    }
}

/// Errors are often left behind after a retry has worked, so they yield to a `Ready` condition.
fn read_error(key: &str, value: &Value, evidence: &mut Evidence) {
    let first = value.get(0).unwrap_or(value);
    if *first != 0 {
        let text = first.as_str().unwrap_or(first.text("message"));
        evidence.add(Weight::Doubt, waiting(quoting(format!("an error in field {key}"), &[text])));
    }
}

fn objection(field: &str, text: &str, tone: Tone, message: &str) -> Readiness {
    let state = if tone == Tone::Failure { State::Failed } else { State::Waiting };
    verdict(state, quoting(format!("its {field} is {text}"), &[message]))
}
