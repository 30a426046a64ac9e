//! Druid's expression language, compiled once for each spec.
//!
//! As in Druid, an expression is typed row by row. A flag is a long, and null in gives null out.

mod eval;
mod format;
mod functions;
mod numbers_only;
mod numeric;
mod operators;
mod parser;
mod patterns;
mod scalar;
#[cfg(test)]
mod tests;
mod tokens;

use std::fmt;

pub use eval::Computed;
pub use format::java_format;
use functions::Function;
pub(crate) use functions::{java_length, java_slice};
use operators::Operator;
pub use patterns::{java_regex, like_regex};
pub use scalar::{is_true, to_double, to_long};

use crate::lookup::Lookups;
use crate::value::Value;

/// The value, or why this row has none.
pub type Outcome<'a> = Result<Value<'a>, String>;

pub struct Expression {
    pub text: String,
    /// The fields that it reads. [`Expression::evaluate`] takes their columns in this order.
    pub names: Vec<String>,
    /// It has `&&` after `||` with no brackets, which Druid reads from left to right.
    pub mixes_logic: bool,
    /// The indices of the names that it knows may be lists.
    taken_whole: Vec<usize>,
    root: Node,
    lookups: Lookups,
}

enum Node {
    Constant(Value<'static>),
    Field(usize),
    /// A parameter of a lambda, counted from the outermost.
    Parameter(usize),
    Not(Box<Node>),
    Negative(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    /// The same where the result is used as a number, so that texts are too.
    Arithmetic(Operator, Box<[Node; 2]>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    /// Conditions and results in turn, and perhaps a last result.
    Case(Vec<Node>),
    /// The same after a value to compare with.
    Switch(Vec<Node>),
    Coalesce(Vec<Node>),
    Call(Box<Function>, Vec<Node>),
    /// The lambda's body, and the arguments after it.
    Apply(Applier, Box<Node>, Vec<Node>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Applier {
    Map,
    Filter,
    Any,
    All,
    Fold,
}

impl Expression {
    /// `lookups` are those that it may name.
    pub fn new(text: &str, lookups: &Lookups) -> Result<Self, String> {
        parser::parse(text, lookups, None)
    }

    /// In Druid's queries, an expression that treats a multi-value dimension as one value is computed for each, and gives
    /// a list. This is that form, whose names may be in another order, or `None` if it needs none.
    pub fn for_each_value(&self, has_lists: impl Fn(&str) -> bool) -> Result<Option<Self>, String> {
        let names = self.names.iter().enumerate();
        let mut mapped =
            names.filter(|(index, name)| has_lists(name) && !self.taken_whole.contains(index));
        match (mapped.next(), mapped.next()) {
            (None, _) => Ok(None),
            (Some((_, name)), None) => {
                parser::parse(&self.text, &self.lookups, Some(name)).map(Some)
            }
            (Some((_, one)), Some((_, other))) => Err(format!(
                "\"{one}\" and \"{other}\" both have several values; take one of them apart with map() or an array function"
            )),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}
