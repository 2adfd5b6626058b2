//! The outcome of one check.

use depgate_core::text::plain;
use serde::Serialize;

#[derive(Clone, Copy, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    Problem,
    /// This user may not check it.
    Unknown,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub state: State,
    pub detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
}

/// The name of one check.
#[derive(Clone, Copy)]
pub struct Check(pub &'static str);

impl Check {
    pub fn ok(self, detail: impl ToString) -> Finding {
        Finding { state: State::Ok, ..self.problem(detail, "") }
    }

    pub fn problem(self, detail: impl ToString, fix: impl ToString) -> Finding {
        let (detail, fix) = (plain(&detail.to_string(), 1000), plain(&fix.to_string(), 1000));
        Finding { check: self.0, state: State::Problem, detail, fix }
    }

    pub fn unknown(self, detail: impl ToString) -> Finding {
        Finding { state: State::Unknown, ..self.problem(detail, "run this as an administrator of the cluster") }
    }
}
