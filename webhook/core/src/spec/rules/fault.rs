//! Why an expression gave no answer. No value of the object is quoted: it may be large, or secret.

use cel::ExecutionError;

use super::budget::CHARGE;

pub(crate) enum Fault {
    /// This field is missing, which is normal for a new object.
    Unset(String),
    /// Words that follow "`current` of its readiness rule".
    Broken(String),
}

impl From<ExecutionError> for Fault {
    fn from(error: ExecutionError) -> Self {
        Self::Broken(match error {
            ExecutionError::NoSuchKey(_) => "looks up a key that is not set".into(),
            ExecutionError::UndeclaredReference(name) => format!("calls {name}, which is not a known function"),
            ExecutionError::NoSuchOverload(call) if call.function() == CHARGE => {
                "loops over something that is not a list or a map".into()
            }
            ExecutionError::NoSuchOverload(call) => {
                format!("cannot apply {} to ({})", call.function(), call.argument_types().join(", "))
            }
            ExecutionError::ValuesNotComparable(left, right) => {
                format!("cannot compare {} with {}", left.type_of(), right.type_of())
            }
            ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
                format!("cannot apply {operator} to ({}, {})", left.type_of(), right.type_of())
            }
            ExecutionError::FunctionError { function, .. } => format!("gives {function} a value that it cannot take"),
            ExecutionError::IndexOutOfBounds(_) => "reads past the end of a list".into(),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "divides by zero".into(),
            ExecutionError::Overflow(..) => "overflows a number".into(),
            _ => "uses a value of the wrong type".into(),
        })
    }
}
