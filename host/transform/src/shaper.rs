//! One record's fields, made into a row. A spec with no flattening and no transform pays for neither.

use super::discovery::Discoverer;
use super::notices::{CellErrors, quoted};
use super::record::{Input, Record};
use super::timing::Buckets;
use super::{Plan, Row, coerce, key};
use hydrant_base::reject::{Outcome, Problem};
use hydrant_spec::{ColumnType, TIME_COLUMN};
use hydrant_values::time::{Millis, STORABLE};
use hydrant_values::value::Value;

pub struct Shaper<'p> {
    plan: &'p Plan,
    pub row: Row,
    buckets: Buckets,
    discoverer: Option<Discoverer<'p>>,
    /// Empty. They keep the room of the last record's flattened and transformed values.
    spare: [Vec<Value<'static>>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Kept,
    /// By the spec's filter.
    Dropped,
}

impl<'p> Shaper<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            row: Row::default(),
            buckets: Buckets::default(),
            discoverer: Discoverer::new(&plan.discoveries),
            spare: Default::default(),
        }
    }

    /// Fills `self.row`, if the record is kept or its problem is only with some cells.
    #[inline(always)]
    pub fn shape(
        &mut self,
        mut record: Record<'_>,
        await_turn: &dyn Fn(),
    ) -> Result<Verdict, Problem> {
        if self.plan.flatteners.is_empty() && self.plan.transforms.is_empty() {
            record.time = self.plan.timing.read(&record)?;
            return self.fill(&record, await_turn, CellErrors::default());
        }
        self.compute_and_fill(record, await_turn)
    }

    #[inline(never)]
    fn compute_and_fill(
        &mut self,
        record: Record<'_>,
        await_turn: &dyn Fn(),
    ) -> Result<Verdict, Problem> {
        let (plan, mut errors, mut tree) = (self.plan, CellErrors::default(), None);
        let mut flattened: Vec<Value<'_>> = std::mem::take(&mut self.spare[0]);
        let mut transformed: Vec<Value<'_>> = std::mem::take(&mut self.spare[1]);
        for flattener in &plan.flatteners {
            flattened.push(
                flattener
                    .extract(&record, &mut tree)
                    .unwrap_or_else(|problem| {
                        errors
                            .note_that(&flattener.name, &problem)
                            .unwrap_or_default()
                    }),
            );
        }
        let record = Record {
            flattened: &flattened,
            ..record
        };
        let record = Record {
            time: plan.timing.read(&record)?,
            ..record
        };
        let mut time = record.time;
        for (name, expression) in &plan.transforms {
            let value = expression.evaluate(&record);
            if name == TIME_COLUMN {
                time = transformed_time(&value, &record)?;
                plan.timing.check_transformed(&record, time)?;
            }
            transformed.push(value.unwrap_or_else(|problem| {
                errors
                    .note_that(
                        name,
                        &format!("{} failed: {problem}", expression.inner.text),
                    )
                    .unwrap_or_default()
            }));
        }
        let verdict = self.fill(
            &Record {
                time,
                transformed: &transformed,
                ..record
            },
            await_turn,
            errors,
        );
        self.spare[1] = emptied(transformed);
        self.spare[0] = emptied(flattened);
        verdict
    }

    #[inline(always)]
    fn fill(
        &mut self,
        record: &Record<'_>,
        await_turn: &dyn Fn(),
        mut errors: CellErrors,
    ) -> Result<Verdict, Problem> {
        let (plan, row) = (self.plan, &mut self.row);
        if let Some(filter) = &plan.filter {
            // Whether the row should stay is unknown, so it is kept as a reject.
            let failed = |problem| {
                Problem::unparseable("filter", format!("the filter failed on it: {problem}"))
            };
            if !filter.keeps(record).map_err(failed)? {
                return Ok(Verdict::Dropped);
            }
        }
        plan.timing.admit(record)?;
        let time;
        (row.segment, time) = plan.timing.round(record.time, &mut self.buckets);
        key::start(&mut row.key, time);
        for (column, input) in &plan.dimensions {
            if let (ColumnType::String, Input::Field(slot, _)) = (column.column_type, input)
                && let Some((block, length)) = record.fields.short_text(*slot)
            {
                key::push_short(&mut row.key, block, length);
            } else if let (ColumnType::String, Input::Field(slot, _)) = (column.column_type, input)
                && let Some(text) = record.fields.parsed_cell(*slot)
            {
                // Ids such as 007 and 7 stay apart.
                key::push(&mut row.key, key::Value::Text(text.as_bytes()));
            } else {
                column.push(
                    record.get(input),
                    record.fields.numerals,
                    &mut row.key,
                    &mut errors,
                );
            }
        }
        if let Some(discoverer) = &mut self.discoverer {
            discoverer.push(record, await_turn, &mut row.key, &mut errors);
        }
        row.measures.clear();
        row.texts.clear();
        for metric in &plan.metrics {
            metric.push(record, row, &mut errors);
        }
        if errors.0.is_empty() {
            Ok(Verdict::Kept)
        } else {
            Err(Problem {
                kind: "cell",
                reason: errors.0,
                outcome: Outcome::StoredInPart,
            })
        }
    }
}

fn transformed_time(
    value: &Result<Value<'_>, String>,
    record: &Record<'_>,
) -> Result<Millis, Problem> {
    let problem =
        |what| Problem::unparseable("bad-time", format!("the transform of {TIME_COLUMN} {what}"));
    let cell = value
        .as_ref()
        .map_err(|cause| problem(format!("failed: {cause}")))?
        .cell();
    let time = coerce::long_metric(cell, record.fields.numerals)
        .ok()
        .flatten()
        .map(|whole| whole.value);
    time.filter(|time| STORABLE.contains(time)).ok_or_else(|| {
        problem(format!(
            "gave {}, which is no time in the years 1 to 9999",
            quoted(cell)
        ))
    })
}

/// Collecting from a vector's own iterator reuses its allocation.
fn emptied(mut values: Vec<Value<'_>>) -> Vec<Value<'static>> {
    values.clear();
    values.into_iter().map(Value::into_owned).collect()
}
