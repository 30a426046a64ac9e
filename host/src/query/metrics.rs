//! Makes an aggregator's columns for a batch: a stored metric's state where that can be merged, and otherwise input.

use hydrant_base::error::{Error, Result};
use hydrant_base::text::excerpt;
use hydrant_engine::aggregators::{InputType, Items};
use hydrant_engine::{Aggregate, Rows, TIME_COLUMN};
use hydrant_spec::{Metric, MetricInput};
use hydrant_values::columns::{Column, numbers};
use hydrant_values::expr::{to_double, to_long};
use hydrant_values::filter::Filter;
use hydrant_values::value::{Cell, Value};

use super::fields::{Binder, map};
use crate::stored_fields::passing;

pub struct BoundMetric<'q> {
    metric: &'q Metric,
    inputs: Vec<usize>,
    /// With its fields.
    filter: Option<(Filter, Vec<usize>)>,
    /// The index of the stored metric whose state it merges.
    state: Option<usize>,
    /// The field that orders the rows, for a first or a last value.
    time: Option<usize>,
}

impl<'q> BoundMetric<'q> {
    pub fn new(metric: &'q Metric, binder: &mut Binder<'_>) -> Result<Self> {
        let mut bound = Self {
            metric,
            inputs: Vec::new(),
            filter: metric
                .filter
                .as_ref()
                .map(|it| binder.bind_filter(it))
                .transpose()?,
            state: None,
            time: None,
        };
        if let MetricInput::Fields(names) = &metric.input
            && let [name] = &names[..]
        {
            let field = binder.bind_any(name)?;
            let stored = binder
                .fields
                .stored(field)
                .and_then(|it| it.role.aggregate());
            if stored.is_some_and(|stored| merges_state_of(&metric.aggregate, stored)) {
                bound.state = binder.fields.state_index(field);
                return Ok(bound);
            }
        }
        bound.inputs = match &metric.input {
            MetricInput::Count => Vec::new(),
            MetricInput::Fields(names) => names
                .iter()
                .map(|it| binder.bind(it))
                .collect::<Result<_>>()?,
            MetricInput::Expression(expression) => vec![binder.bind_expression(expression)?],
        };
        if let Some(order) = metric.aggregate.order() {
            bound.time = Some(binder.bind(order.time_field.unwrap_or(TIME_COLUMN))?);
        }
        Ok(bound)
    }

    pub fn merges_state(&self) -> bool {
        self.state.is_some()
    }

    pub fn columns(
        &self,
        batch: &Rows<'static>,
        fields: &[Column<'static>],
        rows: &[u32],
    ) -> Result<Vec<Column<'static>>> {
        self.try_columns(batch, fields, rows)
            .map_err(|error| error.at(&self.metric.name))
    }

    fn try_columns(
        &self,
        batch: &Rows<'static>,
        fields: &[Column<'static>],
        rows: &[u32],
    ) -> Result<Vec<Column<'static>>> {
        let passed = self
            .filter
            .as_ref()
            .map(|(filter, inputs)| passing(filter, inputs.iter().map(|it| &fields[*it]), rows));
        let passed = passed.transpose()?;
        let whole = |column: &Column<'static>| {
            passed
                .as_ref()
                .map_or_else(|| column.clone(), |rows| column.only(rows))
        };
        if let Some(index) = self.state {
            return Ok(batch.metrics[index].iter().map(whole).collect());
        }
        let (rows, row_count) = (passed.as_deref().unwrap_or(rows), batch.times.len());
        let inputs = Vec::from_iter(self.inputs.iter().map(|it| &fields[*it]));
        let mut columns = vec![match (self.metric.aggregate.input_type(), &inputs[..]) {
            (InputType::Count, _) => {
                let mut counts = vec![0; row_count];
                for &row in rows {
                    counts[row as usize] = inputs
                        .iter()
                        .all(|it| it.cell(row as usize) != Cell::Null)
                        .into();
                }
                Column::Longs(counts.into())
            }
            (InputType::Long, [column @ Column::Longs(_)])
            | (InputType::Double, [column @ Column::Doubles(_)]) => whole(column),
            (InputType::Double, [Column::Longs(longs)]) => {
                whole(&Column::Doubles(longs.unary(|it| it as f64)))
            }
            (InputType::Long, _) => {
                Column::Longs(numbers(row_count, each_number(inputs[0], rows, to_long)?))
            }
            (InputType::Double, _) => {
                Column::Doubles(numbers(row_count, each_number(inputs[0], rows, to_double)?))
            }
            // A row that the filter drops has no time below, so its text is never looked at.
            (InputType::Text, _) => map(inputs[0], rows, |cell| {
                Ok(cell
                    .text()
                    .map_or(Value::Null, |it| Value::Text(it.into_owned().into())))
            })?,
            (InputType::Items | InputType::NumberItems, _) => {
                items(&self.metric.aggregate, &inputs, rows, row_count)?
            }
        }];
        if let Some(time) = self.time {
            // Stored rows of one time are in no order, so they have no sequence numbers.
            columns.push(Column::Longs(numbers(
                row_count,
                each_number(&fields[time], rows, to_long)?,
            )));
            columns.push(Column::Absent);
        }
        Ok(columns)
    }
}

/// Any other aggregator sees a stored metric as a column of values, as in Druid.
fn merges_state_of(wanted: &Aggregate, stored: &Aggregate) -> bool {
    match wanted.sketch_kind() {
        Some(kind) => stored.sketch_kind() == Some(kind),
        None => wanted == stored && wanted.order().is_some_and(|it| it.time_field.is_none()),
    }
}

/// A text that is no number is null.
fn each_number<T>(
    column: &Column<'_>,
    rows: &[u32],
    convert: fn(&Value<'_>) -> Option<T>,
) -> Result<impl Iterator<Item = (usize, Option<T>)> + use<T>> {
    let number = |&row: &u32| {
        let cell = column.cell(row as usize);
        match cell.items().as_deref() {
            None => Ok((row as usize, convert(&cell.into()))),
            Some(items @ ([] | [_])) => Ok((row as usize, items.first().and_then(convert))),
            Some(_) => Err(Error::usage(format!(
                "{} is a list, and no number",
                excerpt(cell.to_json())
            ))),
        }
    };
    Ok(rows
        .iter()
        .map(number)
        .collect::<Result<Vec<_>>>()?
        .into_iter())
}

fn items(
    aggregate: &Aggregate,
    inputs: &[&Column<'_>],
    rows: &[u32],
    row_count: usize,
) -> Result<Column<'static>> {
    let takes_numbers = aggregate.input_type() == InputType::NumberItems;
    let (mut items, mut cells) = (Items::with_capacity(row_count), Vec::new());
    for &row in rows {
        cells.clear();
        cells.extend(inputs.iter().map(|column| match column.cell(row as usize) {
            cell if takes_numbers => to_double(&cell.into()).map_or(Cell::Null, Cell::Double),
            cell => cell,
        }));
        let written = items.write_row(row, |items| aggregate.write_items(&cells, items));
        written.map_err(|problem| {
            Error::usage(format!("{} {problem}", excerpt(cells[0].to_json())))
        })?;
    }
    items
        .into_column(row_count)
        .map_err(|_| Error::usage("its values are too large"))
}
