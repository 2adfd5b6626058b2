//! CEL's extension for sets, which Flux has and the interpreter lacks.

use cel::common::types::{CelBool, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::budget;

pub(super) type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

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
    let (left, right) = (items(left)?, items(right)?);
    budget::spend(left.len().saturating_mul(right.len()))?;
    Ok(CowVal::owned(CelBool::from(test(&left, &right))))
}

pub(super) fn items<'a, 'v>(list: &'a CowVal<'_, 'v>) -> Result<Vec<&'a (dyn Val + 'v)>, ExecutionError> {
    let mut all = list.as_iterable().map(|list| list.iter());
    let items: Vec<_> = std::iter::from_fn(|| all.as_mut()?.next()).collect();
    budget::spend(items.len())?;
    Ok(items)
}
