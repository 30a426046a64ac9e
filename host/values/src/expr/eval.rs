//! Evaluates an expression on one record.

use super::operators::Operator;
use super::scalar::{MAX_TEXT_BYTES, bounded, flag, is_true, list, normal};
use super::{Applier, Expression, Node, Outcome};
use crate::value::Value;

/// Most calls have no more, and then need no allocation.
const FEW_ARGUMENTS: usize = 4;

struct Scope<'s, 'a> {
    field: &'s dyn Fn(usize) -> Value<'a>,
    parameters: Vec<Value<'a>>,
}

impl Expression {
    /// `field` gives the value of one of [`Expression::names`].
    pub fn evaluate<'a>(&'a self, field: &dyn Fn(usize) -> Value<'a>) -> Outcome<'a> {
        Scope {
            field,
            parameters: Vec::new(),
        }
        .value(&self.root)
    }
}

impl<'a> Scope<'_, 'a> {
    fn value(&mut self, node: &'a Node) -> Outcome<'a> {
        Ok(match node {
            Node::Constant(value) => normal(value.cell().into()),
            Node::Field(place) => bounded((self.field)(*place))?,
            Node::Parameter(place) => self.parameters[*place].clone(),
            Node::Not(operand) => self
                .truth(operand)?
                .map_or(Value::Null, |holds| flag(!holds)),
            Node::Negative(operand) => match self.value(operand)? {
                Value::Null => Value::Null,
                Value::Long(number) => Value::Long(number.wrapping_neg()),
                Value::Double(number) => Value::Double(-number),
                _ => return Err("only a number can be negated".into()),
            },
            Node::Binary(operator, operands) => {
                operator.apply(&self.value(&operands[0])?, &self.value(&operands[1])?)?
            }
            Node::Arithmetic(operator, operands) => {
                operator.apply_to_numbers(&self.value(&operands[0])?, &self.value(&operands[1])?)?
            }
            Node::And(operands) => self.logic(operands, false)?,
            Node::Or(operands) => self.logic(operands, true)?,
            Node::Case(arms) => self.choose(arms, |condition| Ok(is_true(condition)))?,
            Node::Switch(arms) => {
                let subject = self.value(&arms[0])?;
                self.choose(&arms[1..], |candidate| {
                    Ok(is_true(&Operator::Equal.apply(&subject, candidate)?))
                })?
            }
            Node::Coalesce(candidates) => {
                let mut values = candidates.iter().map(|candidate| self.value(candidate));
                values
                    .find(|value| !matches!(value, Ok(Value::Null)))
                    .unwrap_or(Ok(Value::Null))?
            }
            Node::Call(function, arguments) if arguments.len() <= FEW_ARGUMENTS => {
                let mut values: [Value<'a>; FEW_ARGUMENTS] = Default::default();
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = self.value(argument)?;
                }
                function.apply(&mut values[..arguments.len()])?
            }
            Node::Call(function, arguments) => function.apply(
                &mut arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect::<Result<Vec<_>, _>>()?,
            )?,
            Node::Apply(applier, body, arguments) => self.apply(*applier, body, arguments)?,
        })
    }

    fn truth(&mut self, node: &'a Node) -> Result<Option<bool>, String> {
        Ok(Some(self.value(node)?)
            .filter(|value| !value.is_null())
            .map(|value| is_true(&value)))
    }

    /// In three values. `decisive` is the truth that settles it: false for and, true for or.
    fn logic(&mut self, [left, right]: &'a [Node; 2], decisive: bool) -> Outcome<'a> {
        let left = self.truth(left)?;
        let right = if left == Some(decisive) {
            left
        } else {
            self.truth(right)?
        };
        Ok(if right == Some(decisive) {
            flag(decisive)
        } else {
            left.and(right).map_or(Value::Null, flag)
        })
    }

    fn choose(
        &mut self,
        arms: &'a [Node],
        holds: impl Fn(&Value<'a>) -> Result<bool, String>,
    ) -> Outcome<'a> {
        let (pairs, otherwise) = arms.as_chunks();
        for [test, result] in pairs {
            if holds(&self.value(test)?)? {
                return self.value(result);
            }
        }
        otherwise
            .first()
            .map_or(Ok(Value::Null), |result| self.value(result))
    }

    fn apply(&mut self, applier: Applier, body: &'a Node, arguments: &'a [Node]) -> Outcome<'a> {
        let items = match self.value(&arguments[0])? {
            Value::Null if matches!(applier, Applier::Any | Applier::All) => {
                return Ok(flag(false));
            }
            Value::Null => return Ok(Value::Null),
            Value::List(items) => items,
            scalar => vec![scalar],
        };
        let mut total = arguments
            .get(1)
            .map(|start| self.value(start))
            .transpose()?;
        let (outer, mut results, mut bytes) = (self.parameters.len(), Vec::new(), 0);
        for item in &items {
            self.parameters.push(item.clone());
            self.parameters.extend(total.take());
            let result = self.value(body)?;
            self.parameters.truncate(outer);
            bytes = if applier == Applier::Fold { 0 } else { bytes } + result.bytes();
            if bytes > MAX_TEXT_BYTES {
                return Err("its result is over the limit of 64 MiB".into());
            }
            if applier == Applier::Fold {
                total = Some(result)
            } else {
                results.push(result)
            }
        }
        Ok(match applier {
            Applier::Map => list(results),
            Applier::Filter => Value::List(
                items
                    .into_iter()
                    .zip(&results)
                    .filter(|(_, kept)| is_true(kept))
                    .map(|(item, _)| item)
                    .collect(),
            ),
            Applier::Any => flag(results.iter().any(is_true)),
            Applier::All => flag(results.iter().all(is_true)),
            Applier::Fold => total.unwrap_or_default(),
        })
    }
}
