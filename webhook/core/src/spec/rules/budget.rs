//! A budget for loops, which the interpreter lacks: every loop pays for its items before it starts.

use std::cell::Cell;

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{LIST_TYPE, MAP_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

pub(super) const MAX_STEPS: usize = 50_000;

/// Not an identifier, so no rule can call it.
pub(super) const CHARGE: &str = "@charge";

thread_local! {
    // The interpreter's functions are plain pointers, so they can carry no state.
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHARGE, "charge_list", vec![LIST_TYPE], charge)?;
    env.add_overload(CHARGE, "charge_map", vec![MAP_TYPE], charge)
}

/// Makes the loop over `range` pay.
pub(super) fn meter(range: &mut IdedExpr) {
    let args = vec![std::mem::take(range)];
    range.expr = Expr::Call(CallExpr { func_name: CHARGE.to_owned(), target: None, args });
}

/// The result of `evaluate`, unless it overspent. An error would not tell, since `||` and `exists` absorb errors.
pub(super) fn within<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    STEPS.set(0);
    let result = evaluate();
    (STEPS.get() <= MAX_STEPS).then_some(result)
}

/// Pays for `steps` at once.
pub(super) fn spend(steps: usize) -> Result<(), ExecutionError> {
    STEPS.set(STEPS.get().saturating_add(steps));
    if STEPS.get() > MAX_STEPS { Err(ExecutionError::function_error(CHARGE, "over budget")) } else { Ok(()) }
}

fn charge<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let range = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    if let Some(iterable) = range.as_iterable() {
        let mut items = iterable.iter();
        while STEPS.get() <= MAX_STEPS && items.next().is_some() {
            STEPS.set(STEPS.get() + 1);
        }
    }
    spend(0).map(|()| range)
}
