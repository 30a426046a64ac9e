//! Makes the input of one metric's aggregator.

use std::sync::Arc;

use hydrant_engine::Aggregate;
use hydrant_engine::aggregators::{InputType, Items};
use hydrant_values::columns::{Column, TooLarge, numbers};
use hydrant_values::expr::{Expression, to_double};
use hydrant_values::filter::{Filter, Selected};
use hydrant_values::value::{Cell, Value};

use crate::bound::Bound;
use crate::cells::Cells;
use crate::inputs::{Input, Inputs};
use crate::notices::{Warning, quoted};
use crate::numbers::{Whole, double_metric, long_metric, storable_time};
use crate::pairs::Pairs;
use crate::selection::CellErrors;

pub struct MetricColumn {
    pub name: String,
    pub aggregate: Aggregate,
    pub source: MetricSource,
    pub filter: Option<Bound<Filter>>,
    /// The time that orders the records, if their order matters.
    pub order_time: Option<Input>,
    pub cut_fraction: Warning,
}

pub enum MetricSource {
    Count,
    /// Only an input of items has more than one.
    Fields(Vec<Input>),
    Expression(Bound<Arc<Expression>>),
}

impl MetricColumn {
    /// `sequence` numbers the records within their source.
    pub fn inputs<'a>(
        &'a self,
        inputs: &Inputs<'a>,
        sequence: &Column<'a>,
        rows: &[u32],
        errors: &mut CellErrors,
    ) -> Result<Vec<Column<'a>>, TooLarge> {
        let selected = self
            .filter
            .as_ref()
            .map(|filter| filter.select(inputs, rows))
            .transpose()?;
        let counted = match &selected {
            Some(Selected { rows, failures }) => {
                failures
                    .iter()
                    .for_each(|(row, problem)| errors.note(*row, &self.name, problem));
                rows
            }
            None => rows,
        };
        let pairs = match &self.source {
            MetricSource::Fields(fields) if self.order_time.is_some() => {
                Pairs::find(inputs.cells(inputs.column(fields[0]), counted))
            }
            _ => None,
        };
        let mut columns = vec![match &self.source {
            _ if let Some(pairs) = &pairs => self
                .convert(&[inputs.cells(&pairs.values, counted)], errors)?
                .into_owned(),
            MetricSource::Count => {
                let mut counts = vec![0; inputs.row_count()];
                counted.iter().for_each(|&row| counts[row as usize] = 1);
                Column::Longs(counts.into())
            }
            MetricSource::Fields(fields) => {
                let cells = |input: &Input| inputs.cells(inputs.column(*input), counted);
                self.convert(&Vec::from_iter(fields.iter().map(cells)), errors)?
            }
            MetricSource::Expression(expression) => {
                let (results, failures) = expression.evaluate(inputs, counted)?;
                failures
                    .iter()
                    .for_each(|(row, problem)| errors.note(*row, &self.name, problem));
                let results = self.without_words(results);
                self.convert(&[inputs.cells(&results, counted)], errors)?
                    .into_owned()
            }
        }];
        if let Some(time) = self.order_time.map(|input| inputs.column(input)) {
            let time = |&row: &u32| {
                let of_pair = pairs.as_ref().map(|pairs| pairs.times.cell(row as usize));
                let cell = of_pair
                    .filter(|it| *it != Cell::Null)
                    .unwrap_or_else(|| time.cell(row as usize));
                (row as usize, storable_time(cell, inputs.numerals()))
            };
            columns.push(Column::Longs(numbers(
                inputs.row_count(),
                counted.iter().map(time),
            )));
            columns.push(sequence.clone());
        }
        Ok(columns)
    }

    pub fn takes_numbers(aggregate: &Aggregate) -> bool {
        matches!(
            aggregate.input_type(),
            InputType::Count | InputType::Long | InputType::Double | InputType::NumberItems
        )
    }

    /// In an expression's results, unlike in a field, text that is no number is only null.
    fn without_words<'a>(&self, mut results: Column<'a>) -> Column<'a> {
        if let Column::Mixed(mixed) = &mut results
            && Self::takes_numbers(&self.aggregate)
        {
            for value in &mut mixed.values {
                if matches!(value, Value::Text(_))
                    && to_double(value).is_none()
                    && !self.aggregate.takes_as_it_is(value.cell())
                {
                    *value = Value::Null;
                }
            }
        }
        results
    }

    fn convert<'a>(
        &self,
        fields: &[Cells<'_, 'a>],
        errors: &mut CellErrors,
    ) -> Result<Column<'a>, TooLarge> {
        let (cells, numerals) = (fields[0], fields[0].numerals);
        Ok(match self.aggregate.input_type() {
            InputType::Count | InputType::Long => cells.longs(&self.name, errors, |cell| {
                Ok(long_metric(cell, numerals)?.map(|whole| self.warn_if_cut(whole, cell)))
            }),
            InputType::Double => Column::Doubles(
                cells.doubles(&self.name, errors, |cell| double_metric(cell, numerals)),
            ),
            InputType::Text => cells.map(|cell| cell.text().map_or(Value::Null, Value::Text)),
            InputType::Items => self.items(fields, errors, |_, cell| cell)?,
            InputType::NumberItems => {
                let doubles = Column::Doubles(cells.doubles(&self.name, errors, |cell| {
                    double_metric(cell, numerals).or_else(|problem| {
                        self.aggregate
                            .takes_as_it_is(cell)
                            .then_some(None)
                            .ok_or(problem)
                    })
                }));
                self.items(fields, errors, |row, cell| match doubles.cell(row) {
                    Cell::Double(number) => Cell::Double(number),
                    _ if self.aggregate.takes_as_it_is(cell) => cell,
                    _ => Cell::Null,
                })?
            }
        })
    }

    fn items<'a>(
        &self,
        fields: &[Cells<'_, 'a>],
        errors: &mut CellErrors,
        prepare: impl Fn(usize, Cell<'a>) -> Cell<'a>,
    ) -> Result<Column<'static>, TooLarge> {
        let Cells {
            rows, row_count, ..
        } = fields[0];
        let (mut items, mut cells) = (
            Items::with_capacity(row_count),
            vec![Cell::Null; fields.len()],
        );
        for &row in rows {
            for (cell, field) in cells.iter_mut().zip(fields) {
                *cell = prepare(row as usize, field.column.cell(row as usize));
            }
            if let Err(problem) =
                items.write_row(row, |items| self.aggregate.write_items(&cells, items))
            {
                errors.note_value::<()>(row, &self.name, cells[0], &problem);
            }
        }
        items.into_column(row_count)
    }

    fn warn_if_cut(&self, Whole { value, was_cut }: Whole, cell: Cell<'_>) -> i64 {
        if was_cut {
            self.cut_fraction.give(|| {
                let (name, kind, given) = (&self.name, self.aggregate.name(), quoted(cell));
                let remedy = match kind.strip_prefix("long") {
                    Some(rest) => format!("; a double{rest} keeps fractions"),
                    None => String::new(),
                };
                format!("\"{name}\" is a {kind}, so {given} became {value}{remedy}")
            });
        }
        value
    }
}
