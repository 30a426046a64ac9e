//! Makes an expression whose result is stored as a number compute with cells, which are text in CSV.
//!
//! In Druid `+` joins two texts, so that 100 and 19 become 10019. Here it adds wherever its result is used as a number.

use std::slice;

use super::operators::Operator;
use super::{Expression, Node};
use crate::value::Value;

impl Expression {
    /// With the names of the fields whose values end up in that number.
    pub fn for_numbers(&self) -> Option<(Self, Vec<String>)> {
        let (mut expression, mut indices) =
            (Self::new(&self.text, &self.lookups).ok()?, Vec::new());
        rewrite(&mut expression.root, &mut indices);
        let fields = indices
            .into_iter()
            .map(|index| self.names[index].clone())
            .collect();
        Some((expression, fields))
    }

    /// The indices of the names that it plainly takes for numbers, whatever becomes of its result.
    pub fn number_names(&self) -> Vec<usize> {
        let (mut found, mut rest) = (Vec::new(), vec![&self.root]);
        while let Some(node) = rest.pop() {
            let (inner, are_numbers): (&[Node], _) = match node {
                Node::Binary(Operator::Add, pair) => (&pair[..], pair.iter().any(is_number)),
                Node::Binary(operator, pair) => (
                    &pair[..],
                    operator.is_arithmetic() || pair.iter().any(is_number),
                ),
                Node::Arithmetic(_, pair) => (&pair[..], true),
                Node::Negative(operand) => (slice::from_ref(operand), true),
                Node::Call(function, arguments) => (arguments, function.takes_numbers),
                Node::Not(operand) => (slice::from_ref(operand), false),
                Node::And(pair) | Node::Or(pair) => (&pair[..], false),
                Node::Case(arms)
                | Node::Switch(arms)
                | Node::Coalesce(arms)
                | Node::Apply(_, _, arms) => (arms, false),
                Node::Constant(_) | Node::Field(_) | Node::Parameter(_) => continue,
            };
            for node in inner {
                match node {
                    Node::Field(index) if are_numbers => found.push(*index),
                    _ => rest.push(node),
                }
            }
        }
        found
    }
}

fn is_number(node: &Node) -> bool {
    match node {
        Node::Constant(value) => matches!(value, Value::Long(_) | Value::Double(_)),
        Node::Binary(Operator::Add, pair) => pair.iter().any(is_number),
        Node::Binary(operator, _) => operator.is_arithmetic(),
        Node::Arithmetic(..) | Node::Negative(_) => true,
        _ => false,
    }
}

/// For a node whose value is used as a number.
fn rewrite(node: &mut Node, fields: &mut Vec<usize>) {
    match node {
        Node::Field(index) => fields.push(*index),
        Node::Binary(Operator::Add, _) if is_text(node) => {}
        Node::Binary(operator, operands) if operator.is_arithmetic() => {
            let mut operands =
                std::mem::replace(operands, Box::new([Node::Parameter(0), Node::Parameter(0)]));
            operands
                .iter_mut()
                .for_each(|operand| rewrite(operand, fields));
            *node = Node::Arithmetic(*operator, operands);
        }
        Node::Negative(operand) => rewrite(operand, fields),
        Node::Coalesce(candidates) => candidates
            .iter_mut()
            .for_each(|candidate| rewrite(candidate, fields)),
        Node::Call(function, arguments) if function.takes_numbers => {
            arguments
                .iter_mut()
                .for_each(|argument| rewrite(argument, fields));
        }
        Node::Case(arms) => results(arms).for_each(|result| rewrite(result, fields)),
        Node::Switch(arms) => results(&mut arms[1..]).for_each(|result| rewrite(result, fields)),
        _ => {}
    }
}

/// Every second arm, and the last.
fn results(arms: &mut [Node]) -> impl Iterator<Item = &mut Node> {
    arms.chunks_mut(2).filter_map(<[Node]>::last_mut)
}

/// Whether the spec's author plainly means text, as in `whole + '.' + fraction`.
fn is_text(node: &Node) -> bool {
    match node {
        Node::Constant(value) => matches!(value, Value::Text(_)),
        Node::Binary(Operator::Add, operands) => operands.iter().any(is_text),
        Node::Call(function, _) => [
            "concat",
            "format",
            "left",
            "lpad",
            "right",
            "rpad",
            "substring",
        ]
        .contains(&function.name),
        _ => false,
    }
}
