//! Tells a scan what a query's filter demands of stored values, so that it can skip files and row groups.

use hydrant_engine::{ColumnType, Role};
use hydrant_table::{Column, Predicate};
use hydrant_values::filter::{Condition, Order, Subject, Test};
use hydrant_values::value::Value;

use super::Query;

/// `columns` has the stored column behind each of the filter's names, where there is one.
pub fn predicate(query: &Query, columns: &[Option<&Column>]) -> Predicate {
    let (mut conditions, mut required) = (Vec::new(), vec![&query.filter.root]);
    while let Some(condition) = required.pop() {
        match condition {
            Condition::All(all) => required.extend(all),
            Condition::Any(any) if any.len() == 1 => required.extend(any),
            Condition::Field(
                Subject {
                    index,
                    extraction: None,
                },
                test,
            ) => {
                conditions.extend(
                    columns[*index]
                        .and_then(|column| Some((column.clone(), allowed(column, test)?))),
                );
            }
            _ => {}
        }
    }
    Predicate {
        interval: Some(query.span()),
        conditions,
    }
}

/// All the values that can pass, if they are known.
fn allowed(column: &Column, test: &Test) -> Option<Vec<Value<'static>>> {
    match (&column.role, test) {
        (
            Role::Dimension(kind),
            Test::OneOf {
                texts,
                has_null: false,
            },
        ) => match kind {
            ColumnType::String => Some(
                texts
                    .iter()
                    .map(|it| Value::Text(it.clone().into()))
                    .collect(),
            ),
            ColumnType::Long => Some(
                texts
                    .iter()
                    .filter_map(|it| it.parse().ok().map(Value::Long))
                    .collect(),
            ),
            _ => None,
        },
        (
            Role::Dimension(ColumnType::String),
            Test::Within {
                order: Order::Lexicographic,
                lower: Some(lower),
                upper: Some(upper),
                ..
            },
        ) if lower.value == upper.value => Some(vec![lower.value.clone()]),
        _ => None,
    }
}
