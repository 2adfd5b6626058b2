//! One CEL expression: compiled within limits, and evaluated so that it can harm nothing.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};
use cel::parser::PrattParser;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::budget::{self, MAX_STEPS};
use super::fault::Fault;
use super::input::{self, Absent, Paths};
use super::zeros::without_zeros;
use super::{optionals, sets};
use crate::text::plain;

const MAX_BYTES: usize = 4096;
/// The interpreter recurses once a level, with large frames in a debug build.
const MAX_DEPTH: u16 = 24;
const MAX_NESTED_LOOPS: usize = 3;

static ENV: LazyLock<Result<Arc<Env>, DeclarationError>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings)?;
    env.add_extension(cel::extensions::encoders)?;
    sets::declare(&mut env)?;
    optionals::declare(&mut env)?;
    budget::declare(&mut env)?;
    Ok(Arc::new(env))
});

pub(crate) struct Expression {
    source: String,
    tree: IdedExpr,
    paths: Paths,
}

impl Expression {
    /// The error names the cause and the fix.
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("the expression has {} bytes: shorten it to {MAX_BYTES}", source.len()));
        }
        // The crate's default parser keeps its tables in memory for good, and needs a far larger stack.
        let parse = || PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH).parse(source);
        let mut tree =
            catch_unwind(parse).map_err(|_| "the CEL parser crashed: rewrite the expression")?.map_err(|all| {
                let first = all.errors.first().map(|error| {
                    format!(" at {}:{} of the expression: {}", error.pos.0, error.pos.1, plain(&error.msg, 200))
                });
                format!("invalid CEL{}", first.unwrap_or_default())
            })?;
        let mut paths = Paths::new();
        prepare(&mut tree, 1, 0, &mut paths)?;
        Ok(Self { source: source.to_owned(), tree, paths })
    }

    pub fn holds(&self, object: &Value, absent: Absent) -> Result<bool, Fault> {
        match self.evaluate(object, absent)? {
            cel::Value::Bool(truth) => Ok(truth),
            other => Err(Fault::Broken(format!("gives {}, not true or false", other.type_of()))),
        }
    }

    pub fn text(&self, object: &Value, absent: Absent) -> Option<String> {
        match self.evaluate(object, absent) {
            Ok(cel::Value::String(text)) => Some(Arc::unwrap_or_clone(text)),
            _ => None,
        }
    }

    /// Whether `word` stands in quotes in the expression.
    pub fn quotes(&self, word: &str) -> bool {
        self.source.split(['\'', '"']).any(|part| part == word)
    }

    pub fn reads(&self, field: &str) -> bool {
        self.paths.iter().any(|path| path.first().is_some_and(|name| name == field))
    }

    fn evaluate(&self, object: &Value, absent: Absent) -> Result<cel::Value, Fault> {
        let cannot_run = |error: &DeclarationError| Fault::Broken(format!("cannot run: {error}"));
        let env = ENV.as_ref().map_err(cannot_run)?;
        contained(|| {
            let mut context = Context::with_env(Arc::clone(env));
            context.add_function("withoutZeros", without_zeros).map_err(|error| cannot_run(&error))?;
            input::bind(&mut context, &self.paths, object, absent)?;
            budget::within(|| context.resolve(&self.tree))
                .ok_or_else(|| Fault::Broken(format!("loops over more than {MAX_STEPS} items: nest fewer loops")))?
                .map_err(|error| self.explain(error, object))
        })
    }

    fn explain(&self, error: ExecutionError, object: &Value) -> Fault {
        match error {
            ExecutionError::UndeclaredReference(name) if self.reads(&name) => Fault::Unset(name.to_string()),
            // A key that is not in the source was computed from the object's values.
            ExecutionError::NoSuchKey(key) if self.source.contains(&**key) => {
                Fault::Unset(input::missing_path(&self.paths, object, &key).unwrap_or_else(|| format!("field {key}")))
            }
            other => other.into(),
        }
    }
}

/// Turns a panic into a fault. An evaluation shares nothing that it could leave half changed.
fn contained<T>(evaluate: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(evaluate))
        .unwrap_or_else(|_| Err(Fault::Broken("crashed the CEL interpreter".into())))
}

/// Checks the limits, notes the fields that are read, and meters the loops.
fn prepare(node: &mut IdedExpr, depth: usize, loops: usize, paths: &mut Paths) -> Result<(), String> {
    optionals::expand(node)?;
    let path = path(node);
    if depth + path.as_ref().map_or(0, |path| path.len() - 1) > usize::from(MAX_DEPTH) {
        return Err(format!("the expression is more than {MAX_DEPTH} levels deep: flatten it"));
    }
    if let Some(path) = path {
        paths.insert(path);
        return Ok(());
    }
    let mut descend = |child: &mut IdedExpr| prepare(child, depth + 1, loops, paths);
    match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).try_for_each(descend),
        Expr::Select(select) => descend(&mut select.operand),
        Expr::List(list) => list.elements.iter_mut().try_for_each(descend),
        Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
            EntryExpr::MapEntry(entry) => descend(&mut entry.key).and_then(|()| descend(&mut entry.value)),
            EntryExpr::StructField(field) => descend(&mut field.value),
        }),
        Expr::Comprehension(each) if optionals::is_binding(each) => {
            [&mut each.accu_init, &mut each.result].into_iter().try_for_each(descend)
        }
        Expr::Comprehension(_) if loops == MAX_NESTED_LOOPS => {
            Err(format!("the expression nests more than {MAX_NESTED_LOOPS} loops: chain them instead"))
        }
        Expr::Comprehension(each) => {
            // The meter is a level too.
            prepare(&mut each.iter_range, depth + 2, loops, paths)?;
            budget::meter(&mut each.iter_range);
            [&mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
                .into_iter()
                .try_for_each(|child| prepare(child, depth + 1, loops + 1, paths))
        }
        Expr::Struct(_) | Expr::Unspecified => Err("a rule cannot build a message: use a map".into()),
        Expr::Ident(_) | Expr::Literal(_) => Ok(()),
    }
}

/// The names in `a.b.?c`, if `node` is nothing but such a chain.
fn path(mut node: &IdedExpr) -> Option<Vec<String>> {
    let mut names = Vec::new();
    loop {
        match &node.expr {
            Expr::Ident(name) => return Some(std::iter::once(name.clone()).chain(names.into_iter().rev()).collect()),
            Expr::Select(select) => {
                names.push(select.field.clone());
                node = &select.operand;
            }
            Expr::Call(call) if call.func_name == operators::OPT_SELECT => {
                let [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }] = &call.args[..]
                else {
                    return None;
                };
                names.push(field.inner().to_owned());
                node = operand;
            }
            _ => return None,
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.source.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Source)
    }
}

/// Compiles while the deserializer still stands on the string, so that an error gets its line.
struct Source;

impl Visitor<'_> for Source {
    type Value = Expression;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a CEL expression")
    }

    fn visit_str<E: Error>(self, source: &str) -> Result<Expression, E> {
        Expression::compile(source).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::{Fault, contained};

    #[test]
    fn a_panic_becomes_a_fault() {
        let result = contained::<()>(|| panic!("a bug in the interpreter"));
        assert!(matches!(result, Err(Fault::Broken(cause)) if cause == "crashed the CEL interpreter"));
    }
}
