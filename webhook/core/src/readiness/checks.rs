//! The verdict that the expressions of one rule give.

use serde_json::Value;

use crate::readiness::condition::Condition;
use crate::readiness::fields::{Fields, is_blank};
use crate::readiness::reason::{no_status, quoting, ready, unobserved, verdict, waiting};
use crate::spec::rules::{Absent, Checks, Fault};
use crate::state::verdict::{Readiness, State};

impl Checks {
    /// The first expression that is true decides, in Flux's order.
    pub fn assess(&self, object: &Value, absent: Absent) -> Readiness {
        let steps = [
            ("inProgress", self.in_progress.as_ref(), State::Waiting),
            ("failed", self.failed.as_ref(), State::Failed),
            ("current", Some(&self.current), State::Ready),
        ];
        for (key, expression, state) in steps {
            match expression.map_or(Ok(false), |expression| expression.holds(object, absent)) {
                Ok(false) => {}
                Ok(true) if state == State::Ready => return ready("meets its readiness rule"),
                Ok(true) => return self.not_ready(state, object, absent),
                Err(Fault::Unset(path)) => {
                    return self
                        .own_reason(State::Waiting, object, absent)
                        .unwrap_or_else(|| waiting(format!("{path} is not set yet")));
                }
                Err(Fault::Broken(cause)) => return waiting(format!("`{key}` of its readiness rule {cause}")),
            }
        }
        self.not_ready(State::Waiting, object, absent)
    }

    fn own_reason(&self, state: State, object: &Value, absent: Absent) -> Option<Readiness> {
        let reason = self.reason.as_ref()?.text(object, absent)?;
        (!reason.is_empty()).then(|| verdict(state, reason))
    }

    fn not_ready(&self, state: State, object: &Value, absent: Absent) -> Readiness {
        self.own_reason(state, object, absent).unwrap_or_else(|| self.describe(state, object))
    }

    /// What the status says: a condition that the rule names, else `Ready`, else the phase.
    fn describe(&self, state: State, object: &Value) -> Readiness {
        let status = &object["status"];
        let expressions = || self.in_progress.iter().chain(&self.failed).chain([&self.current]);
        let named = |condition: &Condition| expressions().any(|expression| expression.quotes(condition.name));
        let conditions = || status.items("conditions").iter().filter_map(Condition::parse);
        let objects = |condition: &Condition| {
            let is_good_when_true = self.current.quotes(condition.name) || condition.name == "Ready";
            (condition.holds() == Some(true)) != is_good_when_true
        };
        let telling = conditions()
            .filter(|condition| (named(condition) || condition.name == "Ready") && objects(condition))
            .min_by_key(|condition| condition.name != "Ready");
        if let Some(condition) = telling {
            return verdict(
                state,
                condition.explain(format!("condition {} is {}", condition.name, condition.status())),
            );
        }
        if state == State::Waiting && conditions().filter(named).any(|condition| condition.is_stale(object)) {
            return unobserved();
        }
        let lead =
            if state == State::Failed { "failed by its readiness rule" } else { "does not meet its readiness rule" };
        match ["phase", "state"].into_iter().find(|field| !status.text(field).is_empty()) {
            Some(field) => {
                verdict(state, quoting(format!("{lead}: {field} is {}", status.text(field)), &[status.text("message")]))
            }
            None if state == State::Waiting && is_blank(status) && expressions().any(|it| it.reads("status")) => {
                no_status()
            }
            None => verdict(state, lead),
        }
    }
}
