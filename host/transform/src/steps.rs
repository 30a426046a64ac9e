//! The steps from a batch of decoded records to the table's rows, in Druid's order.

use std::borrow::Cow;

use hydrant_base::reject::Problem;
use hydrant_engine::{Rows, TIME_COLUMN};
use hydrant_formats::{Chunk, Records};
use hydrant_values::columns::{Column, TooLarge};
use hydrant_values::expr::Outcome;
use hydrant_values::filter::Selected;
use hydrant_values::time::Millis;

use crate::discovery::Discoverer;
use crate::flatten::flatten;
use crate::inputs::{Inputs, NO_COLUMN, source_time, with_side_field};
use crate::keys::KeyDecoder;
use crate::selection::Selection;
use crate::timing::Buckets;
use crate::{Plan, Work};

/// What one worker keeps from batch to batch.
pub struct Steps<'p> {
    plan: &'p Plan,
    buckets: Buckets,
    discoverer: Discoverer<'p>,
    key_decoder: Option<KeyDecoder>,
    /// Those of the current chunk.
    keys: Vec<Outcome<'static>>,
}

impl<'p> Steps<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            buckets: Buckets::default(),
            discoverer: Discoverer::new(&plan.discovery),
            key_decoder: plan.key_format.as_ref().map(KeyDecoder::new),
            keys: Vec::new(),
        }
    }

    /// Before the chunk's first batch.
    pub fn start_chunk(&mut self, chunk: &Chunk) -> hydrant_base::error::Result<()> {
        if let Some(decoder) = &mut self.key_decoder {
            self.keys = decoder.decode(chunk)?;
        }
        Ok(())
    }

    /// Takes some rows through, and hands the result to `finish`. After [`TooLarge`] they can be tried again.
    pub fn run<T>(
        &mut self,
        work: &Work<'_>,
        records: &Records<'_>,
        sequence: &Column<'_>,
        mut selection: Selection,
        finish: impl FnOnce(&Rows<'_>, Selection) -> T,
    ) -> Result<T, TooLarge> {
        let plan = self.plan;
        let fields = self.fields(work, records);
        let source_times = self.source_times(work, records);
        let inputs = Inputs {
            chunk: work.chunk,
            records,
            fields: &fields,
            source_times: &source_times,
            keys: &self.keys,
            flattened: &[],
            times: &NO_COLUMN,
            transformed: &[],
        };

        let flattened = flatten(&plan.flatteners, &inputs, &mut selection)?;
        let inputs = Inputs {
            flattened: &flattened,
            ..inputs
        };

        let mut times = plan.timing.read(&inputs, &mut selection);
        let time_column = |times: &[Millis]| {
            if plan.reads_time {
                Column::Longs(times.to_vec().into())
            } else {
                Column::Absent
            }
        };
        let read_times = time_column(&times);
        let inputs = Inputs {
            times: &read_times,
            ..inputs
        };

        let transformed = transform(plan, &inputs, &mut times, &mut selection)?;
        let final_times = time_column(&times);
        let inputs = Inputs {
            transformed: &transformed,
            times: &final_times,
            ..inputs
        };

        filter(plan, &inputs, &mut selection)?;
        plan.timing.admit(&inputs, &times, &mut selection);
        let (rows, errors) = (&selection.rows[..], &mut selection.cell_errors);
        plan.timing.round(&mut times, rows, &mut self.buckets);

        let mut dimensions = Vec::new();
        for (dimension, input) in &plan.dimensions {
            dimensions.push(dimension.convert(inputs.cells(inputs.column(*input), rows), errors));
        }
        let candidates = self.discoverer.candidates(&inputs, rows);
        dimensions.extend(self.discoverer.dimensions(
            &candidates,
            &inputs,
            rows,
            work.await_turn,
            errors,
        ));

        let metrics = plan
            .metrics
            .iter()
            .map(|metric| metric.inputs(&inputs, sequence, rows, errors));
        let metrics = metrics.collect::<Result<_, _>>()?;
        selection.conclude();
        Ok(finish(
            &Rows {
                times,
                dimensions,
                metrics,
            },
            selection,
        ))
    }

    fn fields<'a>(&self, work: &Work<'a>, records: &'a Records<'a>) -> Vec<Cow<'a, Column<'a>>> {
        let field = |(own, side_name): (_, &Option<String>)| {
            let side = work
                .chunk
                .side_fields
                .iter()
                .find(|side| Some(&side.name) == side_name.as_ref());
            with_side_field(own, side, records)
        };
        records
            .columns
            .columns
            .iter()
            .zip(&self.plan.side_names)
            .map(field)
            .collect()
    }

    fn source_times(&self, work: &Work<'_>, records: &Records<'_>) -> Column<'static> {
        if !self.plan.reads_source_time {
            return Column::Absent;
        }
        let rows = 0..records.columns.row_count as u32;
        Column::Longs(
            rows.map(|row| source_time(work.chunk, records, row))
                .collect(),
        )
    }
}

/// One column for each transform. One that is named for the time changes `times`, but no other transform sees that.
fn transform<'a>(
    plan: &'a Plan,
    inputs: &Inputs<'a>,
    times: &mut [Millis],
    selection: &mut Selection,
) -> Result<Vec<Column<'a>>, TooLarge> {
    let mut columns = Vec::new();
    for (name, expression) in &plan.transforms {
        let (column, failures) = expression.evaluate(inputs, &selection.rows)?;
        if name == TIME_COLUMN {
            plan.timing
                .replace(inputs, &column, &failures, times, selection);
        } else {
            for (row, problem) in failures {
                selection.cell_errors.note(
                    row,
                    name,
                    &format!("{} failed: {problem}", expression.inner.text),
                );
            }
        }
        columns.push(column);
    }
    Ok(columns)
}

fn filter(plan: &Plan, inputs: &Inputs<'_>, selection: &mut Selection) -> Result<(), TooLarge> {
    let Some(filter) = &plan.filter else {
        return Ok(());
    };
    let Selected { rows, failures } = filter.select(inputs, &selection.rows)?;
    selection.rows = rows;
    // Whether these should stay is unknown, so they are kept as rejects.
    let reject = |(row, problem)| {
        (
            row,
            Problem::unparseable("filter", format!("the filter failed on it: {problem}")),
        )
    };
    selection.problems.extend(failures.into_iter().map(reject));
    Ok(())
}
