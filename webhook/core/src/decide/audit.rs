//! A write where `audit` is on: what would have become of it.

use super::answer::Refusal;
use super::decision::Decision;
use super::{submission, validate};
use crate::kube::request::Request;
use crate::state::world::World;

/// What enforcement would have done, in words that anyone in the namespace may read.
#[derive(Debug, Eq, PartialEq)]
pub enum Finding {
    Waits(String),
    Refused(String),
}

impl Finding {
    /// The words that follow the object's name.
    pub fn words(&self) -> String {
        match self {
            Self::Waits(reasons) => format!("would have been {reasons}"),
            Self::Refused(reason) => format!("would have been refused: {reason}"),
        }
    }
}

/// None if the write would have passed too.
pub fn audit(world: &dyn World, request: &Request) -> Decision<Option<Finding>> {
    Decision::confirmed_if(true, finding(world, request))
}

fn finding(world: &dyn World, request: &Request) -> Option<Finding> {
    let write = match submission::read(world, request, &request.object).outcome {
        Ok(write) => write,
        Err(Refusal::Forbidden(reason)) => return Some(Finding::Refused(reason)),
        Err(Refusal::Retry(reason) | Refusal::Denied(reason)) => {
            return Some(Finding::Waits(format!("held: {reason}")));
        }
    };
    let obstacles = validate::validate(world, &write).outcome.obstacles;
    if let Err((_, public)) = validate::check_cycle(world, &write, obstacles.is_met()).outcome {
        return Some(Finding::Refused(public));
    }
    let waits = !obstacles.is_met() && write.depends_on.waits();
    waits.then(|| Finding::Waits(obstacles.public_message(world, &request.key.namespace)))
}
