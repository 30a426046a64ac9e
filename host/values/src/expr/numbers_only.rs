//! Evaluates arithmetic, comparisons and choices on plain vectors, if each field that they read holds one type of number.
//!
//! It computes every branch for every row, and gives up on anything that fails. The general evaluator then says what
//! that means.

use super::operators::Operator;
use super::scalar::is_true;
use super::{Expression, Node};
use crate::columns::{Column, Kind, Mixed, PlainNumbers, Token};
use crate::value::Value;

enum Vector<'a> {
    Longs(PlainNumbers<i64>),
    Doubles(PlainNumbers<f64>),
    /// Each row has one of a few constants.
    Constants(Mixed<'a>),
}

impl Expression {
    /// The results for all rows, if they are quick to compute. `fields` is as for [`Expression::evaluate`].
    pub fn evaluate_on_numbers<'a>(
        &'a self,
        fields: &[&Column<'_>],
        row_count: usize,
    ) -> Option<Column<'a>> {
        if matches!(self.root, Node::Constant(_) | Node::Field(_)) {
            return None;
        }
        Some(match (Run { fields, row_count }).vector(&self.root)? {
            Vector::Longs(longs) => Column::Longs(longs.into_array()),
            Vector::Doubles(doubles) => Column::Doubles(doubles.into_array()),
            Vector::Constants(constants) => Column::Mixed(constants),
        })
    }
}

struct Run<'r> {
    fields: &'r [&'r Column<'r>],
    row_count: usize,
}

impl Run<'_> {
    fn vector<'a>(&self, node: &'a Node) -> Option<Vector<'a>> {
        match node {
            Node::Constant(Value::Long(number)) => Some(Vector::Longs(self.repeated(*number))),
            Node::Constant(Value::Double(number)) => Some(Vector::Doubles(self.repeated(*number))),
            Node::Constant(Value::Text(text)) => Some(Vector::Constants(Mixed {
                tokens: vec![Token::new(Kind::Value, 0, 0); self.row_count],
                values: vec![Value::Text(text.as_ref().into())],
                ..Mixed::default()
            })),
            Node::Field(index) => field(self.fields[*index], self.row_count),
            Node::Binary(operator, operands) | Node::Arithmetic(operator, operands) => binary(
                *operator,
                self.vector(&operands[0])?,
                self.vector(&operands[1])?,
            ),
            Node::And(operands) => self.logic(operands, false),
            Node::Or(operands) => self.logic(operands, true),
            Node::Case(arms) => {
                let (pairs, [otherwise]) = arms.as_chunks() else {
                    return None;
                };
                let last = self.vector(otherwise)?;
                pairs.iter().try_rfold(last, |otherwise, [test, result]| {
                    choose(&self.longs(test)?, self.vector(result)?, otherwise)
                })
            }
            _ => None,
        }
    }

    fn longs(&self, node: &Node) -> Option<PlainNumbers<i64>> {
        match self.vector(node)? {
            Vector::Longs(longs) => Some(longs),
            _ => None,
        }
    }

    fn repeated<T: Clone>(&self, number: T) -> PlainNumbers<T> {
        PlainNumbers {
            numbers: vec![number; self.row_count],
            has_number: vec![true; self.row_count],
        }
    }

    /// In three values. `decisive` is the truth that settles it: false for and, true for or.
    fn logic<'a>(&self, [left, right]: &[Node; 2], decisive: bool) -> Option<Vector<'a>> {
        let (mut left, right) = (self.longs(left)?, self.longs(right)?);
        let results = left.numbers.iter_mut().zip(&mut left.has_number);
        for ((a, has_a), (b, has_b)) in results.zip(right.numbers.iter().zip(right.has_number)) {
            let settles = |number, is_known| is_known & (is_true(&Value::Long(number)) == decisive);
            let is_settled = settles(*a, *has_a) | settles(*b, has_b);
            (*a, *has_a) = (
                (is_settled == decisive).into(),
                is_settled | (*has_a & has_b),
            );
        }
        Some(Vector::Longs(left))
    }
}

fn field<'a>(column: &Column<'_>, row_count: usize) -> Option<Vector<'a>> {
    let mixed = match column {
        Column::Mixed(mixed) if mixed.tokens.len() == row_count => mixed,
        Column::Longs(longs) if longs.len() == row_count => {
            return Some(Vector::Longs(PlainNumbers::of_array(longs)));
        }
        _ => return None,
    };
    let are_all_read = |has_number: &[bool]| {
        let rows = mixed.tokens.iter().zip(has_number);
        rows.fold(true, |all, (token, has_number)| {
            all & (has_number | token.is_null())
        })
    };
    if mixed.has_only(Kind::Integer) {
        let longs = mixed.plain_longs();
        are_all_read(&longs.has_number).then_some(Vector::Longs(longs))
    } else if mixed.has_only(Kind::Decimal) {
        let doubles = mixed.plain_doubles();
        are_all_read(&doubles.has_number).then_some(Vector::Doubles(doubles))
    } else {
        None
    }
}

fn binary<'a>(operator: Operator, left: Vector<'_>, right: Vector<'_>) -> Option<Vector<'a>> {
    let long = |value| match value {
        Value::Long(number) => Some(number),
        _ => None,
    };
    if let (Vector::Longs(left), Vector::Longs(right)) = (&left, &right) {
        return zip(left, right, |a, b| long(operator.of_longs(a, b).ok()?)).map(Vector::Longs);
    }
    let (left, right) = (doubles(left)?, doubles(right)?);
    if !operator.is_arithmetic() {
        return zip(&left, &right, |a, b| long(operator.of_doubles(a, b))).map(Vector::Longs);
    }
    let results = zip(&left, &right, |a, b| match operator.of_doubles(a, b) {
        Value::Double(number) => Some(number),
        _ => None,
    });
    results.map(Vector::Doubles)
}

fn doubles(vector: Vector<'_>) -> Option<PlainNumbers<f64>> {
    match vector {
        Vector::Doubles(doubles) => Some(doubles),
        Vector::Longs(longs) => Some(PlainNumbers {
            numbers: longs.numbers.iter().map(|&long| long as f64).collect(),
            has_number: longs.has_number,
        }),
        Vector::Constants(_) => None,
    }
}

/// Null where either is.
#[inline(always)]
fn zip<T: Copy, R: Copy + Default>(
    left: &PlainNumbers<T>,
    right: &PlainNumbers<T>,
    apply: impl Fn(T, T) -> Option<R>,
) -> Option<PlainNumbers<R>> {
    let both = left.has_number.iter().zip(&right.has_number);
    let has_number: Vec<_> = both.map(|(a, b)| a & b).collect();
    let mut numbers = vec![R::default(); has_number.len()];
    let operands = left.numbers.iter().zip(&right.numbers);
    for ((result, has_number), (a, b)) in numbers.iter_mut().zip(&has_number).zip(operands) {
        match apply(*a, *b) {
            Some(number) => *result = number,
            None if *has_number => return None,
            None => {}
        }
    }
    Some(PlainNumbers {
        numbers,
        has_number,
    })
}

/// `None` if the two are of different types.
fn choose<'a>(
    tests: &PlainNumbers<i64>,
    chosen: Vector<'a>,
    otherwise: Vector<'a>,
) -> Option<Vector<'a>> {
    fn overwrite<T: Copy>(
        tests: &PlainNumbers<i64>,
        chosen: impl Iterator<Item = T>,
        all: &mut [T],
    ) {
        let tests = tests.numbers.iter().zip(&tests.has_number);
        for ((result, chosen), (test, is_known)) in all.iter_mut().zip(chosen).zip(tests) {
            let holds = is_known & is_true(&Value::Long(*test));
            *result = std::hint::select_unpredictable(holds, chosen, *result);
        }
    }
    fn numbers<T: Copy>(
        tests: &PlainNumbers<i64>,
        chosen: PlainNumbers<T>,
        mut all: PlainNumbers<T>,
    ) -> PlainNumbers<T> {
        overwrite(tests, chosen.numbers.into_iter(), &mut all.numbers);
        overwrite(tests, chosen.has_number.into_iter(), &mut all.has_number);
        all
    }
    Some(match (chosen, otherwise) {
        (Vector::Longs(chosen), Vector::Longs(all)) => Vector::Longs(numbers(tests, chosen, all)),
        (Vector::Doubles(chosen), Vector::Doubles(all)) => {
            Vector::Doubles(numbers(tests, chosen, all))
        }
        (Vector::Constants(chosen), Vector::Constants(mut all)) => {
            let first = all.values.len();
            let moved = |token: &Token| {
                Token::new(Kind::Value, first + token.start(), first + token.start())
            };
            overwrite(tests, chosen.tokens.iter().map(moved), &mut all.tokens);
            all.values.extend(chosen.values);
            Vector::Constants(all)
        }
        _ => return None,
    })
}

#[cfg(test)]
#[test]
fn its_results_are_those_of_the_general_evaluator() {
    fn expression(random: &mut fastrand::Rng, depth: usize) -> String {
        let leaves = ["a", "b", "x", "a", "b", "0", "3", "2.5", "'low'", "'high'"];
        let operators = [
            "+", "-", "*", "/", "%", "^", "==", "!=", "<", "<=", ">", ">=", "&&", "||",
        ];
        if depth == 0 {
            return random.choice(leaves).unwrap().into();
        }
        let [a, b, c] = [(); 3].map(|()| {
            let depth = random.usize(..depth);
            expression(random, depth)
        });
        match random.choice(operators).filter(|_| random.u8(..4) > 0) {
            Some(operator) => format!("({a} {operator} {b})"),
            None => format!("if({a}, {b}, {c})"),
        }
    }
    let (mut random, mut quick) = (fastrand::Rng::with_seed(1), 0);
    let text = "7 -3 0 123456789012 1.5 -0.25 0.0          ";
    let longs = [0..1, 2..4, 5..6, 7..19].map(|it| Token::new(Kind::Integer, it.start, it.end));
    let doubles = [20..23, 24..29, 30..33].map(|it| Token::new(Kind::Decimal, it.start, it.end));
    for _ in 0..4000 {
        let expression = Expression::new(&expression(&mut random, 3), &Default::default()).unwrap();
        let column = |name: &String| {
            let choices = [
                if name == "x" { &doubles[..] } else { &longs },
                &[Token::NULL],
            ]
            .concat();
            let tokens = (0..6).map(|_| *random.choice(&choices).unwrap()).collect();
            Column::Mixed(Mixed {
                text,
                tokens,
                ..Mixed::default()
            })
        };
        let columns: Vec<_> = expression.names.iter().map(column).collect();
        let fields = Vec::from_iter(&columns);
        if let Some(found) = expression.evaluate_on_numbers(&fields, 6) {
            let expected = expression.evaluate(&fields, &[0, 1, 2, 3, 4, 5]).unwrap();
            assert!(expected.failures.is_empty(), "{expression:?}");
            for row in 0..6 {
                let cells = [found.cell(row), expected.values[row as u32].cell()];
                let [found, expected] = cells.map(|cell| format!("{cell:?}"));
                assert_eq!(found, expected, "{expression:?}");
            }
            quick += 1;
        }
    }
    assert!(quick > 500, "{quick}");
}
