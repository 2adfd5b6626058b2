//! What became of an attempt to end a wait.

use std::process::ExitCode;
use std::time::Duration;

use depgate_cluster::api::Error;
use depgate_core::text::plain;

use crate::output;

pub const PARALLEL_REQUESTS: usize = 16;
pub const PAUSE: Duration = Duration::from_millis(200);

pub enum Attempt {
    Done,
    /// The next look at the cluster tells whether there is more to do.
    Again(String),
    Failed(String),
}

impl From<Error> for Attempt {
    fn from(error: Error) -> Self {
        if error.is(403) || error.is(422) { Self::Failed(error.to_string()) } else { Self::Again(error.to_string()) }
    }
}

pub fn exit_with(problems: &[String]) -> ExitCode {
    problems.iter().for_each(|problem| output::note(plain(problem, 1000)));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
