//! Dimensions that the data names, or gives their type.
//!
//! A worker adds a column only once all earlier chunks are done, so columns and their types follow the order of the
//! records, and never the timing of threads. Most batches bring no new column, and are converted a column at a time.
//! One that does is first walked record by record.

mod known_columns;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use hydrant_formats::{FieldId, SideField};
use hydrant_spec::Envelope;
use hydrant_values::columns::{Column, Mixed};
use hydrant_values::value::{Cell, items};
pub use known_columns::KnownColumns;
use known_columns::{Candidate, MAX_COLUMNS};

use crate::inputs::{Input, Inputs, NO_COLUMN, with_side_field};
use crate::notices::Warning;
use crate::selection::CellErrors;

const NO_ROOM: &str = "discovery stops at 1,000 columns; list the field, or exclude others";

/// The job's side.
pub struct Discovery {
    pub named: Vec<NamedField>,
    /// `Some` if the fields that the spec does not name are discovered too.
    pub others: Option<OtherFields>,
    pub columns: KnownColumns,
}

/// A dimension of the type `auto`, or a flattened field.
pub struct NamedField {
    pub name: String,
    pub is_typed: bool,
    pub input: Input,
}

pub struct OtherFields {
    pub skipped: BTreeSet<String>,
    /// A transform that has a field's name stands in for it.
    pub transforms: Vec<String>,
    pub is_typed: bool,
    pub envelope: Option<Envelope>,
    pub dropped_object: Warning,
}

/// A worker's side.
pub struct Discoverer<'p> {
    shared: &'p Discovery,
    /// The named ones first.
    candidates: Vec<Candidate>,
    others_by_name: HashMap<String, usize>,
    /// As their source names them.
    side_names: BTreeSet<String>,
}

/// The candidates that a batch has values for.
#[derive(Default)]
pub struct CandidateValues<'a> {
    /// With the index of each candidate. The named ones come first.
    columns: Vec<(usize, Cow<'a, Column<'a>>)>,
    /// Indices of `columns`, for each field of the records.
    by_field: Vec<Option<usize>>,
    /// The same for side fields. One that is `None` was a name too many.
    side_fields: Vec<(&'a SideField, Option<usize>)>,
}

impl<'p> Discoverer<'p> {
    pub fn new(shared: &'p Discovery) -> Self {
        let candidates = shared
            .named
            .iter()
            .map(|it| Candidate::new(&it.name, it.is_typed))
            .collect();
        Self {
            shared,
            candidates,
            others_by_name: HashMap::new(),
            side_names: BTreeSet::new(),
        }
    }

    pub fn candidates<'a>(&mut self, inputs: &Inputs<'a>, rows: &[u32]) -> CandidateValues<'a> {
        let named = self
            .shared
            .named
            .iter()
            .map(|it| Cow::Borrowed(inputs.column(it.input)));
        let mut values = CandidateValues {
            columns: named.enumerate().collect(),
            ..CandidateValues::default()
        };
        if let Some(others) = &self.shared.others {
            values
                .by_field
                .resize(inputs.records.columns.columns.len(), None);
            if inputs.records.fields.keeps_all {
                self.add_own_fields(others, inputs, rows, &mut values);
            }
            if let Some(envelope) = &others.envelope {
                self.add_side_fields(others, envelope, inputs, rows, &mut values);
            }
        }
        values
    }

    fn add_own_fields<'a>(
        &mut self,
        others: &OtherFields,
        inputs: &Inputs<'a>,
        rows: &[u32],
        values: &mut CandidateValues<'a>,
    ) {
        for (field, name) in inputs.records.fields.iter() {
            let own = &inputs.records.columns.columns[field.index()];
            if !matches!(own, Column::Absent)
                && let Some(candidate) = self.other_candidate(others, name)
            {
                values.by_field[field.index()] = Some(values.columns.len());
                values
                    .columns
                    .push((candidate, others.values_of(name, own, inputs, rows)));
            }
        }
    }

    fn add_side_fields<'a>(
        &mut self,
        others: &OtherFields,
        envelope: &Envelope,
        inputs: &Inputs<'a>,
        rows: &[u32],
        values: &mut CandidateValues<'a>,
    ) {
        let records = inputs.records;
        for side in &inputs.chunk.side_fields {
            if !self.side_names.contains(&side.name) {
                if self.side_names.len() == MAX_COLUMNS {
                    values.side_fields.push((side, None));
                    continue;
                }
                self.side_names.insert(side.name.clone());
            }
            let Some(name) = envelope.name_in_spec(&side.name) else {
                continue;
            };
            let Some(candidate) = self.other_candidate(others, &name) else {
                continue;
            };
            let field = records.fields.find(&name);
            let own = field.map_or(&NO_COLUMN, |field| &records.columns.columns[field.index()]);
            let index = field
                .and_then(|field| values.by_field[field.index()])
                .unwrap_or_else(|| {
                    values.columns.push((candidate, Cow::Borrowed(&NO_COLUMN)));
                    values.columns.len() - 1
                });
            let (column, beside) = (
                &mut values.columns[index].1,
                with_side_field(&NO_COLUMN, Some(side), records),
            );
            // The record's own field of that name wins.
            let cell = |row| {
                if own.get(row).is_some() {
                    column.cell(row)
                } else {
                    beside.cell(row)
                }
            };
            *column = Cow::Owned(column_of(inputs, rows, cell).into_owned());
            values.side_fields.push((side, Some(index)));
        }
    }

    /// `None` if the field is skipped.
    fn other_candidate(&mut self, others: &OtherFields, name: &str) -> Option<usize> {
        if name.is_empty() || others.skipped.contains(name) {
            return None;
        }
        if !self.others_by_name.contains_key(name) {
            self.others_by_name
                .insert(name.into(), self.candidates.len());
            self.candidates.push(Candidate::new(name, others.is_typed));
        }
        self.others_by_name.get(name).copied()
    }

    /// The discovered dimensions, up to the last that these rows have a value for.
    pub fn dimensions<'a>(
        &mut self,
        values: &'a CandidateValues<'a>,
        inputs: &Inputs<'_>,
        rows: &[u32],
        await_turn: &dyn Fn(),
        errors: &mut CellErrors,
    ) -> Vec<Column<'a>> {
        let samples: Vec<_> = values
            .columns
            .iter()
            .map(|(_, column)| column.common_kind())
            .collect();
        let lacks_column =
            |((candidate, column), sample): (&(usize, Cow<'_, Column<'_>>), &Option<Cell<'_>>)| {
                let candidate = &self.candidates[*candidate];
                let is_new = |cell| cell != Cell::Null && candidate.column_of(cell).is_none();
                let is_known = sample
                    .is_some_and(|it| it == Cell::Null || candidate.column_of_all(it).is_some());
                !is_known && rows.iter().any(|&row| is_new(column.cell(row as usize)))
            };
        let is_open: Vec<_> = values
            .columns
            .iter()
            .zip(&samples)
            .map(lacks_column)
            .collect();
        let has_too_many_names =
            inputs.records.fields.is_full() || values.side_fields.iter().any(|it| it.1.is_none());
        if has_too_many_names || is_open.contains(&true) {
            self.add_columns(values, &is_open, inputs, rows, await_turn, errors);
        }

        let mut dimensions = Vec::new();
        for ((candidate, column), sample) in values.columns.iter().zip(samples) {
            let candidate = &self.candidates[*candidate];
            let common_column = sample.and_then(|sample| candidate.column_of_all(sample));
            for (own_index, (index, dimension)) in candidate.columns.iter().enumerate() {
                let goes_here = |row: &&u32| {
                    candidate.column_of(column.cell(**row as usize)) == Some(own_index)
                };
                let rows = match common_column {
                    _ if sample == Some(Cell::Null) => continue,
                    Some(common) if common == own_index => rows,
                    Some(_) => continue,
                    None => &Vec::from_iter(rows.iter().filter(goes_here).copied()),
                };
                dimensions.resize(dimensions.len().max(index + 1), Column::Absent);
                dimensions[*index] = dimension.convert(inputs.cells(column, rows), errors);
            }
        }
        dimensions
    }

    /// Goes through the values in the order in which they came. `is_open` says which columns have one that needs a new dimension.
    fn add_columns(
        &mut self,
        values: &CandidateValues<'_>,
        is_open: &[bool],
        inputs: &Inputs<'_>,
        rows: &[u32],
        await_turn: &dyn Fn(),
        errors: &mut CellErrors,
    ) {
        for &row in rows {
            let mut visit = |index: usize, errors: &mut CellErrors| {
                let (candidate, column) = &values.columns[index];
                let (candidate, cell) = (
                    &mut self.candidates[*candidate],
                    if is_open[index] {
                        column.cell(row as usize)
                    } else {
                        Cell::Null
                    },
                );
                let is_new = cell != Cell::Null && candidate.column_of(cell).is_none();
                if is_new && !self.shared.columns.find_or_add(candidate, cell, await_turn) {
                    errors.note(row, &candidate.name, NO_ROOM);
                }
            };
            (0..self.shared.named.len()).for_each(|index| visit(index, errors));
            let own_fields = inputs.records.fields_of(row);
            for &field in &own_fields {
                match values.by_field[field.index()] {
                    Some(index) => visit(index, errors),
                    None if field == FieldId::UNREAD => errors.note(row, "a new field", NO_ROOM),
                    None => {}
                }
            }
            let entry = inputs.records.locations[row as usize].entry as usize;
            for (side, index) in values
                .side_fields
                .iter()
                .filter(|(side, _)| side.value(entry).is_some())
            {
                match *index {
                    Some(index)
                        if own_fields
                            .iter()
                            .any(|field| values.by_field[field.index()] == Some(index)) => {}
                    Some(index) => visit(index, errors),
                    None => errors.note(row, &side.name, NO_ROOM),
                }
            }
        }
    }
}

impl OtherFields {
    /// What is stored of a record's own field.
    fn values_of<'a>(
        &self,
        name: &str,
        own: &'a Column<'a>,
        inputs: &Inputs<'a>,
        rows: &[u32],
    ) -> Cow<'a, Column<'a>> {
        let transform = self
            .transforms
            .iter()
            .position(|transform| transform == name);
        let transformed = transform.map(|index| &inputs.transformed[index]);
        if transformed.is_none() && (self.is_typed || own.common_kind().is_some()) {
            return Cow::Borrowed(own);
        }
        Cow::Owned(column_of(inputs, rows, |row| match own.get(row) {
            None => Cell::Null,
            Some(cell) if !self.is_typed && is_nested(cell) => {
                self.dropped_object.give(|| {
                    format!("\"{name}\" is nested, and is left out; list it as a json dimension, flatten it, or set useSchemaDiscovery")
                });
                Cell::Null
            }
            Some(cell) => transformed.map_or(cell, |column| column.cell(row)),
        }))
    }
}

fn column_of<'a>(
    inputs: &Inputs<'_>,
    rows: &[u32],
    cell: impl Fn(usize) -> Cell<'a>,
) -> Column<'a> {
    let mut column = Mixed::nulls("", inputs.row_count());
    rows.iter()
        .for_each(|&row| column.set(row as usize, cell(row as usize).into()));
    Column::Mixed(column)
}

/// An object, or a list that holds more than scalars.
fn is_nested(cell: Cell<'_>) -> bool {
    let Cell::Nested(json) = cell else {
        return false;
    };
    !json.starts_with('[') || items(json).any(|item| item.starts_with(['[', '{']))
}
