//! Druid's filters, in three-valued logic: a test of null is neither true nor false, and only true keeps a row.

mod comparison;
mod extraction;

use std::sync::Arc;

use arrow_array::Array;
pub use comparison::{Limit, Order, Test};
pub use extraction::{ExtractionFn, Missing};
use hydrant_base::vector::kept;

use crate::columns::{ByRow, Column, Distinct, Failures, IndexedTexts, TooLarge, all_rows};
use crate::expr::{Computed, Expression, Outcome, is_true};
use crate::value::{Cell, Value};

/// With fewer, a dictionary has many texts that these rows lack.
const ROWS_PER_ENTRY: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The fields that it reads. Conditions refer to them by their indices here.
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
    Field(Subject, Test),
    SameValue(Vec<Subject>),
    /// With the index of each of the expression's names.
    Expression(Arc<Expression>, Vec<usize>),
}

/// A field as a condition sees it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub index: usize,
    pub extraction: Option<Arc<ExtractionFn>>,
}

impl Subject {
    fn value<'a>(&'a self, fields: &[&'a Column<'a>], row: u32) -> Outcome<'a> {
        let cell = fields[self.index].cell(row as usize);
        cell.check_length()?;
        match &self.extraction {
            Some(extraction) => extraction.apply(cell),
            None => Ok(cell.into()),
        }
    }
}

impl From<usize> for Subject {
    fn from(index: usize) -> Self {
        Self {
            index,
            extraction: None,
        }
    }
}

impl Filter {
    /// The index of a field, which is added if it is new.
    pub fn index_of(&mut self, name: &str) -> usize {
        self.names
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                self.names.push(name.into());
                self.names.len() - 1
            })
    }

    /// The conditions that hold no other.
    pub fn leaves_mut(&mut self) -> Vec<&mut Condition> {
        let (mut leaves, mut rest) = (Vec::new(), vec![&mut self.root]);
        while let Some(condition) = rest.pop() {
            match condition {
                Condition::All(inner) | Condition::Any(inner) => rest.extend(inner),
                Condition::Not(inner) | Condition::Is(_, inner) => rest.push(inner),
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }

    /// The indices of the names that it compares as numbers.
    pub fn number_names(&self) -> Vec<usize> {
        let mut found = Vec::new();
        for leaf in self.clone().leaves_mut() {
            match leaf {
                Condition::Field(
                    Subject {
                        index,
                        extraction: None,
                    },
                    Test::Within {
                        order: Order::Numeric | Order::Number,
                        ..
                    },
                ) => found.push(*index),
                Condition::Expression(expression, indices) => {
                    found.extend(expression.number_names().into_iter().map(|it| indices[it]));
                }
                _ => {}
            }
        }
        found
    }

    /// Tests each text of a small dictionary, and null. `None` if that fails on one, which may be in none of the rows.
    fn select_by_dictionary(&self, texts: &IndexedTexts, rows: &[u32]) -> Option<Vec<u32>> {
        let entries = all_rows(texts.dictionary.len() + 1);
        if entries.len() * ROWS_PER_ENTRY > rows.len() {
            return None;
        }
        let each = Column::Indexed(IndexedTexts {
            dictionary: texts.dictionary.clone(),
            indices: entries.clone(),
        });
        let mut run = Run {
            fields: &[&each],
            failures: Failures::new(),
        };
        let truths = run.truths(&self.root, &entries).ok()?;
        let passes = Vec::from_iter(entries.iter().map(|it| truths[*it] == Some(true)));
        (run.failures.is_empty())
            .then(|| kept(rows, |&row| passes[texts.indices[row as usize] as usize]))
    }

    /// The rows that pass. `fields` has a column for each of [`Filter::names`].
    pub fn select(&self, fields: &[&Column<'_>], rows: &[u32]) -> Result<Selected, TooLarge> {
        if let [Column::Indexed(texts)] = fields
            && let Some(rows) = self.select_by_dictionary(texts, rows)
        {
            return Ok(Selected {
                rows,
                failures: Failures::new(),
            });
        }
        let mut run = Run {
            fields,
            failures: Failures::new(),
        };
        let distinct = match fields {
            [only] => Distinct::find(only, rows),
            _ => None,
        };
        let tested = distinct.as_ref().map_or(rows, |it| &it.first_rows);
        let truths = run.truths(&self.root, tested)?;
        let mut passes = vec![false; rows.last().map_or(0, |last| *last as usize + 1)];
        tested
            .iter()
            .for_each(|&row| passes[row as usize] = truths[row] == Some(true));
        run.failures
            .keys()
            .for_each(|&row| passes[row as usize] = false);
        if let Some(distinct) = distinct {
            distinct.spread(rows, &mut passes);
            distinct.spread_failures(rows, &mut run.failures);
        }
        Ok(Selected {
            rows: kept(rows, |&row| passes[row as usize]),
            failures: run.failures,
        })
    }
}

pub struct Selected {
    pub rows: Vec<u32>,
    /// Those for which it is not known whether they pass, because an expression failed.
    pub failures: Failures,
}

/// `None` is unknown.
type Truths = ByRow<Option<bool>>;

struct Run<'r> {
    fields: &'r [&'r Column<'r>],
    failures: Failures,
}

impl Run<'_> {
    fn truths(&mut self, condition: &Condition, rows: &[u32]) -> Result<Truths, TooLarge> {
        let fields = self.fields;
        Ok(match condition {
            Condition::True => self.each(rows, |_| Ok(Some(true))),
            Condition::All(conditions) => self.combine(conditions, false, rows)?,
            Condition::Any(conditions) => self.combine(conditions, true, rows)?,
            Condition::Not(inner) => {
                let inner = self.truths(inner, rows)?;
                self.each(rows, |row| Ok(inner[row].map(|truth| !truth)))
            }
            Condition::Is(wanted, inner) => {
                let inner = self.truths(inner, rows)?;
                self.each(rows, |row| Ok(Some(inner[row] == Some(*wanted))))
            }
            Condition::Field(
                Subject {
                    index,
                    extraction: None,
                },
                test,
            ) => self.each(rows, |row| {
                let cell = fields[*index].cell(row as usize);
                cell.check_length()?;
                Ok(test.truth(cell))
            }),
            Condition::Field(subject, test) => self.each(rows, |row| {
                Ok(test.truth(subject.value(fields, row)?.cell()))
            }),
            Condition::SameValue(subjects) => self.each(rows, |row| {
                let values = subjects.iter().map(|subject| subject.value(fields, row));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                let mut pairs = values.windows(2);
                Ok(Some(
                    pairs.all(|pair| overlap(pair[0].cell(), pair[1].cell())),
                ))
            }),
            Condition::Expression(expression, indices) => {
                let fields: Vec<_> = indices.iter().map(|index| fields[*index]).collect();
                let row_count = fields.first().map_or(0, |field| field.row_count());
                if rows.last().is_some_and(|last| (*last as usize) < row_count)
                    && let Some(column) = expression.evaluate_on_numbers(&fields, row_count)
                {
                    return Ok(self.each(rows, |row| {
                        Ok(match column.cell(row as usize) {
                            Cell::Null => None,
                            cell => Some(is_true(&cell.into())),
                        })
                    }));
                }
                let Computed { values, failures } = expression.evaluate(&fields, rows)?;
                for (row, problem) in failures {
                    self.failures.entry(row).or_insert(problem);
                }
                self.each(rows, |row| {
                    Ok(match &values[row] {
                        Value::Null => None,
                        Value::List(items) => Some(items.iter().any(is_true)),
                        value => Some(is_true(value)),
                    })
                })
            }
        })
    }

    fn each(
        &mut self,
        rows: &[u32],
        truth: impl Fn(u32) -> Result<Option<bool>, String>,
    ) -> Truths {
        let mut truths = Truths::new(rows);
        for &row in rows {
            match truth(row) {
                Ok(truth) => truths[row] = truth,
                Err(problem) => drop(self.failures.entry(row).or_insert(problem)),
            }
        }
        truths
    }

    /// `decisive` is the truth that settles a row, so that no later condition sees it: false for all, true for any.
    fn combine(
        &mut self,
        conditions: &[Condition],
        decisive: bool,
        rows: &[u32],
    ) -> Result<Truths, TooLarge> {
        let mut verdicts = self.each(rows, |_| Ok(Some(!decisive)));
        let mut open = rows.to_vec();
        for condition in conditions {
            let truths = self.truths(condition, &open)?;
            open.retain(|&row| {
                let is_settled = truths[row] == Some(decisive);
                verdicts[row] = if is_settled {
                    truths[row]
                } else {
                    verdicts[row].and(truths[row])
                };
                !is_settled
            });
        }
        Ok(verdicts)
    }
}

/// Two nulls are the same here.
fn overlap(a: Cell<'_>, b: Cell<'_>) -> bool {
    let [a, b] = [a, b].map(|cell| match cell.items() {
        None => vec![cell.into()],
        Some(items) if items.is_empty() => vec![Value::Null],
        Some(items) => items,
    });
    let mut texts: Vec<_> = b.iter().map(|b| b.cell().text()).collect();
    texts.sort_unstable();
    a.iter()
        .any(|a| texts.binary_search(&a.cell().text()).is_ok())
}
