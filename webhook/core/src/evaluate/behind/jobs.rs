//! The Jobs that an earlier revision has left behind.

use std::sync::Arc;

use super::helm::Release;
use super::read::read;
use crate::kube::object::well_known::JOB;
use crate::state::question::{Question, Writes};
use crate::state::record::Record;
use crate::state::verdict::Outcome;
use crate::state::world::{Blind, World};

/// The matches of a selector, less the unsuccessful Jobs that a later one has taken the place of.
pub fn without_left_behind(world: &dyn World, mut found: Vec<Arc<Record>>) -> Result<Vec<Arc<Record>>, Blind> {
    let jobs: Vec<Arc<Record>> = found.iter().filter(|it| it.key.kind == JOB && it.owner.is_none()).cloned().collect();
    for job in jobs.iter().filter(|job| jobs.len() > 1 && job.outcome != Some(Outcome::Succeeded)) {
        let others: Vec<&Record> = jobs
            .iter()
            .map(Arc::as_ref)
            .filter(|it| it.key != job.key && it.key.namespace == job.key.namespace)
            .collect();
        if is_replaced(world, job, &others)? {
            found.retain(|record| record.key != job.key);
        }
    }
    Ok(found)
}

fn is_replaced(world: &dyn World, job: &Record, others: &[&Record]) -> Result<bool, Blind> {
    if let Some(manifest) = Release::of(world, job)?.map(|it| it.manifest(world)).transpose()?.flatten() {
        return Ok(manifest.member(&job.key).is_none() && others.iter().any(|it| manifest.member(&it.key).is_some()));
    }
    // Other appliers keep no list. A Job of the same name but for its number, made after this one had ended, repeats it.
    let read = |job: &Record| read::<Writes>(world, job, Question::Writes);
    let Some(own) = job.is_finished().then(|| read(job)).transpose()?.flatten() else { return Ok(false) };
    for other in others {
        let is_repeat = |its: Writes| {
            its.created > own.created && its.created >= own.status && stem(other, &its) == stem(job, &own)
        };
        if read(other)?.is_some_and(is_repeat) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `migrate` of `migrate-v2`, `migrate2` and `migrate-3f9c`.
fn stem(job: &Record, writes: &Writes) -> String {
    let name = if writes.generate_name.is_empty() { &job.key.name } else { &writes.generate_name };
    let mut words = name.split(['-', '.']);
    let first = words.next().unwrap_or_default().trim_end_matches(|it: char| it.is_ascii_digit());
    [first].into_iter().chain(words.filter(|word| !word.contains(|it: char| it.is_ascii_digit()))).collect()
}
