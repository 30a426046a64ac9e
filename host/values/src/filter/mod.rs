//! Druid's filters, in three-valued logic: a test of null is neither true nor false, and only true keeps a row.

mod test;

use std::sync::Arc;

pub use test::{Limit, Order, Test};

use crate::expr::{Expression, is_true};
use crate::value::{Cell, Value};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The fields that it reads. Conditions refer to them by their places here.
    pub names: Vec<String>,
    pub root: Condition,
}

#[derive(Clone, Debug, Default)]
pub enum Condition {
    #[default]
    True,
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Whether the condition has this truth. That is never unknown.
    Is(bool, Box<Condition>),
    Field(usize, Test),
    SameValue(Vec<usize>),
    /// With the place of each of the expression's names.
    Expression(Arc<Expression>, Vec<usize>),
}

impl Filter {
    /// The place of a field, which is added if it is new.
    pub fn place(&mut self, name: &str) -> usize {
        self.names
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                self.names.push(name.into());
                self.names.len() - 1
            })
    }

    /// An error is an expression that failed on this record.
    pub fn keeps<'a>(&'a self, field: &dyn Fn(usize) -> Cell<'a>) -> Result<bool, String> {
        Ok(self.root.truth(field)? == Some(true))
    }
}

impl Condition {
    fn truth<'a>(&'a self, field: &dyn Fn(usize) -> Cell<'a>) -> Result<Option<bool>, String> {
        // `decisive` is the truth that settles it: false for all, true for any.
        let combine = |conditions: &'a [Self], decisive: bool| {
            let mut verdict = Some(!decisive);
            for condition in conditions {
                match condition.truth(field)? {
                    Some(truth) if truth == decisive => return Ok(Some(decisive)),
                    truth => verdict = verdict.and(truth),
                }
            }
            Ok(verdict)
        };
        Ok(match self {
            Self::True => Some(true),
            Self::All(conditions) => return combine(conditions, false),
            Self::Any(conditions) => return combine(conditions, true),
            Self::Not(condition) => condition.truth(field)?.map(|truth| !truth),
            Self::Is(wanted, condition) => Some(condition.truth(field)? == Some(*wanted)),
            Self::Field(place, test) => {
                let cell = field(*place);
                cell.check_length()?;
                test.truth(cell)
            }
            Self::SameValue(places) => {
                places
                    .iter()
                    .try_for_each(|place| field(*place).check_length())?;
                Some(
                    places
                        .windows(2)
                        .all(|pair| overlap(field(pair[0]), field(pair[1]))),
                )
            }
            Self::Expression(expression, places) => {
                match expression.evaluate(&|name| field(places[name]).into())? {
                    Value::Null => None,
                    Value::List(items) => Some(items.iter().any(is_true)),
                    value => Some(is_true(&value)),
                }
            }
        })
    }
}

/// Two nulls are the same here.
fn overlap(a: Cell<'_>, b: Cell<'_>) -> bool {
    let [a, b] = [a, b].map(|cell| {
        cell.items()
            .filter(|items| !items.is_empty())
            .unwrap_or_else(|| {
                vec![if cell.items().is_some() {
                    Value::Null
                } else {
                    cell.into()
                }]
            })
    });
    let mut texts: Vec<_> = b.iter().map(|b| b.cell().text()).collect();
    texts.sort_unstable();
    a.iter()
        .any(|a| texts.binary_search(&a.cell().text()).is_ok())
}
