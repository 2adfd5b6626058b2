//! The macros `optMap` and `optFlatMap`, which the interpreter's small parser leaves as calls.

use std::mem::take;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue, operators};

/// Not identifiers, so no rule can name them.
const OPTIONAL: &str = "@optional";
const NO_ITEM: &str = "@none";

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
