//! What CEL's optional values have in Flux and lack here: the macros `optMap` and `optFlatMap`, and functions on lists.

use std::mem::take;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue, operators};
use cel::common::types::{CelList, CelOptional, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::sets::{Outcome, items};

/// Not identifiers, so no rule can name them.
const OPTIONAL: &str = "@optional";
const NO_ITEM: &str = "@none";

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_member_overload("first", "list_first", LIST_TYPE, Vec::new(), |list| {
        end(&list, |all| all.first().copied())
    })?;
    env.add_member_overload("last", "list_last", LIST_TYPE, Vec::new(), |list| end(&list, |all| all.last().copied()))?;
    env.add_member_overload("unwrapOpt", "optional_unwrap_opt", LIST_TYPE, Vec::new(), |list| present(&list))?;
    env.add_overload("optional.unwrap", "optional_unwrap", vec![LIST_TYPE], |list| present(&list))
}

type Pick = for<'a, 'v> fn(&[&'a (dyn Val + 'v)]) -> Option<&'a (dyn Val + 'v)>;

fn end<'b, 'v>(arguments: &[CowVal<'b, 'v>], pick: Pick) -> Outcome<'b, 'v> {
    let [list] = arguments else { return Err(ExecutionError::MissingArgumentOrTarget) };
    Ok(CowVal::owned(CelOptional::from(pick(&items(list)?).map(|item| item.clone_as_boxed()))))
}

/// The values of a list of optionals.
fn present<'b, 'v>(arguments: &[CowVal<'b, 'v>]) -> Outcome<'b, 'v> {
    let [list] = arguments else { return Err(ExecutionError::MissingArgumentOrTarget) };
    let values = items(list)?
        .into_iter()
        .filter_map(|item| Some(item.downcast_ref::<CelOptional>()?.option()?.clone_as_boxed()));
    Ok(CowVal::owned(CelList::from(values.collect::<Vec<_>>())))
}

/// Turns `a.optMap(x, f)` into `a.hasValue() ? optional.of(f) : optional.none()`, with `x` bound to `a.value()`.
pub(super) fn expand(node: &mut IdedExpr) -> Result<(), String> {
    let Expr::Call(CallExpr { func_name, target: Some(target), args }) = &mut node.expr else { return Ok(()) };
    if func_name != "optMap" && func_name != "optFlatMap" {
        return Ok(());
    }
    let [IdedExpr { expr: Expr::Ident(name), .. }, mapping] = &mut args[..] else {
        return Err(format!("{func_name} takes a name and an expression, as in {func_name}(x, x + 1)"));
    };
    let mut some = bind(name, call(Some(OPTIONAL), "value", Vec::new()), take(mapping));
    if func_name == "optMap" {
        some = call(Some("optional"), "of", vec![some]);
    }
    let branches = vec![call(Some(OPTIONAL), "hasValue", Vec::new()), some, call(Some("optional"), "none", Vec::new())];
    *node = bind(OPTIONAL, take(target), call(None, operators::CONDITIONAL, branches));
    Ok(())
}

/// Whether it only gives a name to a value, and so is no loop.
pub(super) fn is_binding(each: &ComprehensionExpr) -> bool {
    each.iter_var == NO_ITEM
}

/// CEL has no `let`. A loop over nothing, with the value as its accumulator, does the same.
fn bind(name: &str, value: IdedExpr, result: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: NO_ITEM.into(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value,
        loop_cond: node(Expr::Literal(LiteralValue::Boolean(false.into()))),
        loop_step: node(Expr::Ident(name.into())),
        result,
    })))
}

fn call(target: Option<&str>, name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let target = target.map(|target| Box::new(node(Expr::Ident(target.into()))));
    node(Expr::Call(CallExpr { func_name: name.into(), target, args }))
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
