//! Evaluates an expression on columns, one node at a time for all the rows.
//!
//! A branch sees only the rows that take it, so `if(b == 0, 0, a / b)` fails on none. A row on which a node fails
//! goes on as null, and its first failure is the one that counts.

use super::operators::Operator;
use super::scalar::{MAX_TEXT_BYTES, bounded, flag, is_true, list, normal};
use super::{Applier, Expression, Node, Outcome};
use crate::columns::{Budget, ByRow, Column, Distinct, Failures, Mixed, TooLarge, all_rows};
use crate::value::{Cell, Value};

/// An expression's results. A row that failed is null.
pub struct Computed<'a> {
    pub values: ByRow<Value<'a>>,
    pub failures: Failures,
}

impl Expression {
    /// The same as [`Expression::evaluate`], as a column of `row_count` rows or fewer, by the quickest way that fits.
    pub fn evaluate_to_column<'a>(
        &'a self,
        fields: &[&'a Column<'a>],
        rows: &[u32],
        row_count: usize,
    ) -> Result<(Column<'a>, Failures), TooLarge> {
        if let Some(column) = self.evaluate_on_numbers(fields, row_count) {
            return Ok((column, Failures::new()));
        }
        let distinct = match fields {
            [only] => Distinct::find(only, rows),
            _ => None,
        };
        let Some(distinct) = distinct else {
            let Computed { values, failures } = self.evaluate(fields, rows)?;
            return Ok((values.into_column(), failures));
        };
        let texts = distinct
            .first_rows
            .iter()
            .map(|&row| fields[0].cell(row as usize).into());
        let texts = Column::Mixed(Mixed::of_values(0, texts.collect()));
        let Computed {
            mut values,
            failures,
        } = self.evaluate(&[&texts], &all_rows(distinct.first_rows.len()))?;
        let mut column = Mixed::nulls("", row_count);
        for (index, &row) in (0..).zip(&distinct.first_rows) {
            column.set(row as usize, values.take(index).into_owned());
        }
        let of_first_row =
            |(index, problem): (u32, String)| (distinct.first_rows[index as usize], problem);
        let mut failures = failures.into_iter().map(of_first_row).collect();
        distinct.spread(rows, &mut column.tokens);
        distinct.spread_failures(rows, &mut failures);
        Ok((Column::Mixed(column), failures))
    }

    /// `fields` has a column for each of [`Expression::names`].
    pub fn evaluate<'a>(
        &'a self,
        fields: &[&'a Column<'a>],
        rows: &[u32],
    ) -> Result<Computed<'a>, TooLarge> {
        let mut run = Run {
            fields,
            parameters: Vec::new(),
            failures: Failures::new(),
            budget: Budget::new(rows),
        };
        let mut values = run.values(&self.root, rows)?;
        for &row in run.failures.keys() {
            values[row] = Value::Null;
        }
        Ok(Computed {
            values,
            failures: run.failures,
        })
    }
}

type Values<'a> = ByRow<Value<'a>>;

/// A node's values. Those of a leaf are not copied into a list first.
enum Operand<'a> {
    Constant(&'a Value<'static>),
    Field(&'a Column<'a>),
    Computed(Values<'a>),
}

impl<'a> Operand<'a> {
    /// Each row's value can be taken once.
    #[inline(always)]
    fn take(&mut self, row: u32) -> Outcome<'a> {
        let cell = match self {
            Self::Constant(value) => value.cell(),
            Self::Field(column) => column.cell(row as usize),
            Self::Computed(values) => return Ok(values.take(row)),
        };
        match cell {
            Cell::Null => Ok(Value::Null),
            Cell::Long(number) => Ok(Value::Long(number)),
            Cell::Text(text) => Ok(Value::Text(text.into())),
            _ if matches!(self, Self::Constant(_)) => Ok(normal(cell.into())),
            _ => bounded(cell.into()),
        }
    }
}

struct Run<'r, 'a> {
    fields: &'r [&'a Column<'a>],
    /// Those of the lambdas around the node. A lambda's body sees one row at a time.
    parameters: Vec<Value<'a>>,
    failures: Failures,
    budget: Budget,
}

impl<'a> Run<'_, 'a> {
    fn values(&mut self, node: &'a Node, rows: &[u32]) -> Result<Values<'a>, TooLarge> {
        match self.operand(node, rows)? {
            Operand::Computed(values) => Ok(values),
            mut leaf => self.each(rows, |row| leaf.take(row)),
        }
    }

    fn operand(&mut self, node: &'a Node, rows: &[u32]) -> Result<Operand<'a>, TooLarge> {
        let values = match node {
            Node::Constant(value) => return Ok(Operand::Constant(value)),
            Node::Field(index) => return Ok(Operand::Field(self.fields[*index])),
            Node::Parameter(index) => Values::of(rows, |_| self.parameters[*index].clone()),
            Node::Not(inner) => {
                let mut inner = self.operand(inner, rows)?;
                self.each(rows, |row| {
                    Ok(truth(&inner.take(row)?).map_or(Value::Null, |holds| flag(!holds)))
                })?
            }
            Node::Negative(inner) => {
                let mut inner = self.operand(inner, rows)?;
                self.each(rows, |row| negative(inner.take(row)?))?
            }
            Node::Binary(operator, operands) => {
                self.binary(operands, rows, |a, b| operator.apply(a, b))?
            }
            Node::Arithmetic(operator, operands) => {
                self.binary(operands, rows, |a, b| operator.apply_to_numbers(a, b))?
            }
            Node::And(operands) => self.logic(operands, false, rows)?,
            Node::Or(operands) => self.logic(operands, true, rows)?,
            Node::Case(arms) => self.choose(arms, rows, |_, condition| Ok(is_true(condition)))?,
            Node::Switch(arms) => {
                let subjects = self.values(&arms[0], rows)?;
                self.choose(&arms[1..], rows, |row, candidate| {
                    Ok(is_true(&Operator::Equal.apply(&subjects[row], candidate)?))
                })?
            }
            Node::Coalesce(candidates) => {
                let (mut values, mut open) = (Values::new(rows), rows.to_vec());
                for candidate in candidates {
                    self.evaluate_into(&mut values, candidate, &open)?;
                    open.retain(|&row| values[row].is_null());
                }
                values
            }
            Node::Call(function, arguments) => {
                let operands = arguments
                    .iter()
                    .map(|argument| self.operand(argument, rows));
                let mut operands = operands.collect::<Result<Vec<_>, _>>()?;
                let mut values = vec![Value::Null; operands.len()];
                self.each(rows, |row| {
                    for (value, operand) in values.iter_mut().zip(&mut operands) {
                        *value = operand.take(row)?;
                    }
                    function.apply(&mut values)
                })?
            }
            Node::Apply(applier, body, arguments) => {
                let mut values = Values::new(rows);
                for &row in rows {
                    // What one row computes on the way is freed before the next, and has a limit of its own.
                    let budget = std::mem::replace(&mut self.budget, Budget::new(&[row]));
                    let outcome = self.apply(*applier, body, arguments, row);
                    self.budget = budget;
                    self.store(&mut values, row, outcome)?;
                }
                values
            }
        };
        Ok(Operand::Computed(values))
    }

    #[inline(always)]
    fn each(
        &mut self,
        rows: &[u32],
        mut compute: impl FnMut(u32) -> Outcome<'a>,
    ) -> Result<Values<'a>, TooLarge> {
        let mut values = Values::new(rows);
        for &row in rows {
            self.store(&mut values, row, compute(row))?;
        }
        Ok(values)
    }

    fn evaluate_into(
        &mut self,
        values: &mut Values<'a>,
        node: &'a Node,
        rows: &[u32],
    ) -> Result<(), TooLarge> {
        let mut operand = self.operand(node, rows)?;
        rows.iter()
            .try_for_each(|&row| self.store(values, row, operand.take(row)))
    }

    #[inline(always)]
    fn store(
        &mut self,
        values: &mut Values<'a>,
        row: u32,
        outcome: Outcome<'a>,
    ) -> Result<(), TooLarge> {
        match outcome {
            Ok(value) => {
                self.budget.spend(&value)?;
                values[row] = value;
            }
            Err(problem) => self.fail(row, problem),
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, row: u32, problem: String) {
        self.failures.entry(row).or_insert(problem);
    }

    fn binary(
        &mut self,
        [left, right]: &'a [Node; 2],
        rows: &[u32],
        apply: impl Fn(&Value<'a>, &Value<'a>) -> Outcome<'a>,
    ) -> Result<Values<'a>, TooLarge> {
        let mut left = self.operand(left, rows)?;
        let mut right = self.operand(right, rows)?;
        self.each(rows, |row| apply(&left.take(row)?, &right.take(row)?))
    }

    /// In three values. `decisive` is the truth that settles it: false for and, true for or.
    fn logic(
        &mut self,
        [left, right]: &'a [Node; 2],
        decisive: bool,
        rows: &[u32],
    ) -> Result<Values<'a>, TooLarge> {
        let left = self.values(left, rows)?;
        let mut open = rows.to_vec();
        open.retain(|&row| truth(&left[row]) != Some(decisive));
        let mut right = self.operand(right, &open)?;
        self.each(rows, |row| {
            let left = truth(&left[row]);
            if left == Some(decisive) {
                return Ok(flag(decisive));
            }
            let right = truth(&right.take(row)?);
            Ok(if right == Some(decisive) {
                flag(decisive)
            } else {
                left.and(right).map_or(Value::Null, flag)
            })
        })
    }

    /// `arms` are tests and results in turn, and perhaps a last result.
    fn choose(
        &mut self,
        arms: &'a [Node],
        rows: &[u32],
        holds: impl Fn(u32, &Value<'a>) -> Result<bool, String>,
    ) -> Result<Values<'a>, TooLarge> {
        let (pairs, otherwise) = arms.as_chunks();
        let (mut values, mut open) = (Values::new(rows), rows.to_vec());
        for [test, result] in pairs {
            let mut test = self.operand(test, &open)?;
            let mut chosen = Vec::with_capacity(open.len());
            for row in std::mem::take(&mut open) {
                match test.take(row).and_then(|value| holds(row, &value)) {
                    Ok(true) => chosen.push(row),
                    Ok(false) => open.push(row),
                    Err(problem) => self.fail(row, problem),
                }
            }
            self.evaluate_into(&mut values, result, &chosen)?;
        }
        if let [result] = otherwise {
            self.evaluate_into(&mut values, result, &open)?;
        }
        Ok(values)
    }

    fn value_in(&mut self, node: &'a Node, row: u32) -> Outcome<'a> {
        let operand = self.operand(node, &[row]);
        let value = operand.map_err(|TooLarge| TOO_LARGE)?.take(row);
        self.failures
            .get(&row)
            .map_or(value, |problem| Err(problem.clone()))
    }

    fn apply(
        &mut self,
        applier: Applier,
        body: &'a Node,
        arguments: &'a [Node],
        row: u32,
    ) -> Outcome<'a> {
        let items = match self.value_in(&arguments[0], row)? {
            Value::Null if matches!(applier, Applier::Any | Applier::All) => {
                return Ok(flag(false));
            }
            Value::Null => return Ok(Value::Null),
            Value::List(items) => items,
            scalar => vec![scalar],
        };
        let mut total = arguments
            .get(1)
            .map(|start| self.value_in(start, row))
            .transpose()?;
        let outer_parameters = self.parameters.len();
        let (mut results, mut bytes) = (Vec::new(), 0);
        for item in &items {
            self.parameters.push(item.clone());
            self.parameters.extend(total.take());
            let result = self.value_in(body, row);
            self.parameters.truncate(outer_parameters);
            let result = result?;
            bytes = if applier == Applier::Fold { 0 } else { bytes } + result.bytes();
            if bytes > MAX_TEXT_BYTES {
                return Err(TOO_LARGE.into());
            }
            if applier == Applier::Fold {
                total = Some(result);
            } else {
                results.push(result);
            }
        }
        Ok(match applier {
            Applier::Map => list(results),
            Applier::Filter => {
                let kept = items
                    .into_iter()
                    .zip(&results)
                    .filter(|(_, result)| is_true(result));
                Value::List(kept.map(|(item, _)| item).collect())
            }
            Applier::Any => flag(results.iter().any(is_true)),
            Applier::All => flag(results.iter().all(is_true)),
            Applier::Fold => total.unwrap_or_default(),
        })
    }
}

const TOO_LARGE: &str = "its result is over the limit of 64 MiB";

fn truth(value: &Value<'_>) -> Option<bool> {
    (!value.is_null()).then(|| is_true(value))
}

fn negative(value: Value<'_>) -> Outcome<'static> {
    match value {
        Value::Null => Ok(Value::Null),
        Value::Long(number) => Ok(Value::Long(number.wrapping_neg())),
        Value::Double(number) => Ok(Value::Double(-number)),
        _ => Err("only a number can be negated".into()),
    }
}
