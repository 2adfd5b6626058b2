//! CEL's extension for sets, which Flux has and the interpreter lacks.

use cel::common::types::{CelBool, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::budget;

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let lists = || vec![LIST_TYPE, LIST_TYPE];
    env.add_overload("sets.contains", "sets_contains", lists(), |lists| compare(&lists, contains))?;
    env.add_overload("sets.equivalent", "sets_equivalent", lists(), |lists| {
        compare(&lists, |left, right| contains(left, right) && contains(right, left))
    })?;
    env.add_overload("sets.intersects", "sets_intersects", lists(), |lists| {
        compare(&lists, |left, right| right.iter().any(|item| contains(left, &[*item])))
    })
}

fn contains(all: &[&dyn Val], some: &[&dyn Val]) -> bool {
    some.iter().all(|item| all.iter().any(|own| own.equals(*item)))
}

fn compare<'b, 'v>(lists: &[CowVal<'b, 'v>], test: fn(&[&dyn Val], &[&dyn Val]) -> bool) -> Outcome<'b, 'v> {
    let [left, right] = lists else { return Err(ExecutionError::MissingArgumentOrTarget) };
    let [left, right] = [left, right].map(|list| {
        let mut items = list.as_iterable().map(|list| list.iter());
        std::iter::from_fn(|| items.as_mut()?.next()).collect::<Vec<_>>()
    });
    budget::spend(left.len().saturating_mul(right.len()))?;
    Ok(CowVal::owned(CelBool::from(test(&left, &right))))
}
