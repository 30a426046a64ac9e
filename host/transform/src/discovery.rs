//! Dimensions that the data names, or gives their type.
//!
//! A worker adds a column only once all earlier batches are done, so columns and their types follow
//! the order of the records, and never the timing of threads.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::dimensions::DimensionColumn;
use super::key;
use super::notices::{CellErrors, Warning};
use super::record::{Input, Record};
use hydrant_base::sync::locked;
use hydrant_base::text::printable;
use hydrant_formats::parse::Slot;
use hydrant_spec::{ColumnRequest, ColumnType, Envelope, Role, SeveralValues};
use hydrant_values::value::Cell;

/// A stream whose keys are ids would otherwise make a column of each.
const MAX_COLUMNS: usize = 1000;
const NO_ROOM: &str = "discovery stops at 1,000 columns; list the field, or exclude others";

/// The job's side.
pub struct Discoveries {
    /// Dimensions of the type `auto`, and flattened fields.
    named: Vec<(Candidate, Input)>,
    root: Option<RootFields>,
    found: Mutex<Found>,
    dropped_object: Warning,
}

pub struct RootFields {
    pub skipped: BTreeSet<String>,
    /// A transform that has a field's name takes its place.
    pub transforms: Vec<String>,
    pub is_typed: bool,
    pub envelope: Option<Envelope>,
}

struct Found {
    /// In the order of the keys.
    columns: Vec<Arc<DimensionColumn>>,
    /// The types that each name has, here or in the table. The first is its own, and the others are siblings.
    types: HashMap<String, Vec<ColumnType>>,
    count: usize,
}

/// A field that may become a dimension, and what one worker knows of its columns.
#[derive(Clone)]
pub struct Candidate {
    name: String,
    is_typed: bool,
    own_type: Option<ColumnType>,
    /// With their places among the discovered columns.
    columns: Vec<(usize, Arc<DimensionColumn>)>,
}

impl Candidate {
    pub fn new(name: &str, is_typed: bool) -> Self {
        Self {
            name: name.into(),
            is_typed,
            own_type: None,
            columns: Vec::new(),
        }
    }

    fn natural_type(&self, cell: Cell<'_>) -> ColumnType {
        match cell {
            Cell::Bool(_) | Cell::Long(_) if self.is_typed => ColumnType::Long,
            Cell::Double(_) if self.is_typed => ColumnType::Double,
            Cell::Nested(_) | Cell::List(_) if self.is_typed => ColumnType::Json,
            _ => ColumnType::String,
        }
    }

    fn type_for(&self, cell: Cell<'_>, own_type: ColumnType) -> ColumnType {
        let fits = match (own_type, cell) {
            (ColumnType::String, Cell::Bool(_) | Cell::Long(_) | Cell::Double(_)) => true,
            (ColumnType::Double | ColumnType::Float, Cell::Long(number)) => {
                number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
            }
            (ColumnType::Long, Cell::Double(number)) => {
                number.fract() == 0.0 && number.abs() <= (1_u64 << f64::MANTISSA_DIGITS) as f64
            }
            (ColumnType::Long, Cell::Long(_))
            | (ColumnType::Double | ColumnType::Float, Cell::Double(_)) => true,
            (ColumnType::Json, Cell::Nested(_) | Cell::List(_)) => true,
            _ => false,
        };
        if fits {
            own_type
        } else {
            self.natural_type(cell)
        }
    }
}

impl Discoveries {
    pub fn new(
        named: Vec<(Candidate, Input)>,
        root: Option<RootFields>,
        in_table: Vec<(String, Role)>,
    ) -> Self {
        let mut found = Found {
            columns: Vec::new(),
            types: HashMap::new(),
            count: 0,
        };
        for (name, role) in in_table {
            if let Role::Dimension(column_type) = role {
                found.types.entry(name).or_default().push(column_type);
                found.count += 1;
            }
        }
        Self {
            named,
            root,
            found: Mutex::new(found),
            dropped_object: Warning::default(),
        }
    }

    pub fn columns(&self) -> Vec<ColumnRequest> {
        locked(&self.found)
            .columns
            .iter()
            .map(|column| column.wanted(true))
            .collect()
    }

    /// The column for a value, which is added if need be. `None` if there is no room for it.
    fn column_for(
        &self,
        candidate: &mut Candidate,
        cell: Cell<'_>,
        await_turn: &dyn Fn(),
    ) -> Option<(usize, Arc<DimensionColumn>)> {
        let known = |found: &Found, candidate: &mut Candidate| {
            let own_type = *candidate
                .own_type
                .insert(*found.types.get(&candidate.name)?.first()?);
            let wanted = candidate.type_for(cell, own_type);
            found
                .columns
                .iter()
                .cloned()
                .enumerate()
                .find(|(_, column)| column.name == candidate.name && column.column_type == wanted)
        };
        if let Some(column) = known(&locked(&self.found), candidate) {
            return Some(column);
        }
        await_turn();
        let mut found = locked(&self.found);
        if let Some(column) = known(&found, candidate) {
            return Some(column);
        }
        let wanted = candidate
            .own_type
            .map_or(candidate.natural_type(cell), |own_type| {
                candidate.type_for(cell, own_type)
            });
        if !found
            .types
            .get(&candidate.name)
            .is_some_and(|types| types.contains(&wanted))
        {
            if found.count >= MAX_COLUMNS {
                return None;
            }
            if let Some(own_type) = candidate.own_type {
                let (name, own, other) =
                    (printable(&candidate.name), own_type.name(), wanted.name());
                tracing::warn!(
                    "\"{name}\" is a {own} column, so its {other} values go to the column {name}__{other}"
                );
            }
            found
                .types
                .entry(candidate.name.clone())
                .or_default()
                .push(wanted);
            found.count += 1;
        }
        candidate.own_type.get_or_insert(wanted);
        let column = Arc::new(DimensionColumn::new(
            &candidate.name,
            wanted,
            SeveralValues::default(),
        ));
        found.columns.push(column.clone());
        Some((found.columns.len() - 1, column))
    }
}

/// With the place of the transform that has its name.
type RootField = (Candidate, Option<usize>);

/// A worker's side.
pub struct Discoverer<'p> {
    named: Vec<Candidate>,
    /// `None` until the slot is first met, and then `None` within if its field is skipped.
    by_slot: Vec<Option<Option<RootField>>>,
    by_side_name: HashMap<String, Option<Candidate>>,
    cells: Cells<'p>,
}

/// One row's discovered values, in the order in which they came.
struct Cells<'p> {
    shared: &'p Discoveries,
    bytes: Vec<u8>,
    places: Vec<(usize, Range<usize>)>,
}

impl<'p> Discoverer<'p> {
    /// `None` if the job discovers nothing.
    pub fn new(shared: &'p Discoveries) -> Option<Self> {
        let (named, cells) = (
            shared
                .named
                .iter()
                .map(|(candidate, _)| candidate.clone())
                .collect(),
            Cells {
                shared,
                bytes: Vec::new(),
                places: Vec::new(),
            },
        );
        (!shared.named.is_empty() || shared.root.is_some()).then(|| Self {
            named,
            by_slot: Vec::new(),
            by_side_name: HashMap::new(),
            cells,
        })
    }

    /// Adds the record's discovered dimensions to its key. Nulls at the end are left out, so a key does not change when a column is added.
    pub fn push(
        &mut self,
        record: &Record<'_>,
        await_turn: &dyn Fn(),
        key: &mut Vec<u8>,
        errors: &mut CellErrors,
    ) {
        let shared = self.cells.shared;
        for (candidate, (_, input)) in self.named.iter_mut().zip(&shared.named) {
            self.cells
                .add(candidate, record.get(input), record, await_turn, errors);
        }
        if let Some(root) = &shared.root {
            self.add_root_fields(root, record, await_turn, errors);
        }
        let Cells { bytes, places, .. } = &mut self.cells;
        places.sort_unstable_by_key(|(column, _)| *column);
        let mut next = 0;
        for (column, place) in places.drain(..) {
            key::push_nulls(key, column - next);
            key.extend_from_slice(&bytes[place]);
            next = column + 1;
        }
        bytes.clear();
    }

    fn add_root_fields(
        &mut self,
        root: &RootFields,
        record: &Record<'_>,
        await_turn: &dyn Fn(),
        errors: &mut CellErrors,
    ) {
        let fields = record.fields;
        let candidate = |name: &str| {
            (!root.skipped.contains(name) && !name.is_empty())
                .then(|| Candidate::new(name, root.is_typed))
        };
        for &slot in fields.order.iter().filter(|_| fields.is_open()) {
            if slot == Slot::UNREAD {
                errors.note_that::<()>("a new field", NO_ROOM);
                continue;
            }
            if self.by_slot.len() <= slot.index() {
                self.by_slot.resize(slot.index() + 1, None);
            }
            let first_met = || {
                candidate(fields.name(slot)).map(|it| {
                    (
                        it,
                        root.transforms
                            .iter()
                            .position(|name| name == fields.name(slot)),
                    )
                })
            };
            let (Some((candidate, transform)), Some(own)) = (
                self.by_slot[slot.index()].get_or_insert_with(first_met),
                fields.get(slot),
            ) else {
                continue;
            };
            if !root.is_typed && is_nested(own) {
                let name = &candidate.name;
                self.cells.shared.dropped_object.give(|| format!("\"{name}\" is nested, and is left out; list it as a json dimension, flatten it, or set useSchemaDiscovery"));
                continue;
            }
            self.cells.add(
                candidate,
                transform.map_or(own, |place| record.transformed[place].cell()),
                record,
                await_turn,
                errors,
            );
        }
        let Some(envelope) = &root.envelope else {
            return;
        };
        for (column, value) in record
            .chunk
            .side_fields
            .iter()
            .filter_map(|column| Some((column, column.value(record.index)?)))
        {
            if !self.by_side_name.contains_key(column.name.as_str())
                && self.by_side_name.len() < MAX_COLUMNS
            {
                self.by_side_name.insert(
                    column.name.to_string(),
                    envelope
                        .name_in_spec(&column.name)
                        .and_then(|name| candidate(&name)),
                );
            }
            match self.by_side_name.get_mut(column.name.as_str()) {
                // The record's own field of that name wins.
                Some(Some(candidate)) if fields.find(&candidate.name).is_none() => {
                    self.cells
                        .add(candidate, Cell::Text(value), record, await_turn, errors)
                }
                Some(_) => {}
                None => errors.note_that(&column.name, NO_ROOM).unwrap_or(()),
            }
        }
    }
}

impl Cells<'_> {
    fn add(
        &mut self,
        candidate: &mut Candidate,
        cell: Cell<'_>,
        record: &Record<'_>,
        await_turn: &dyn Fn(),
        errors: &mut CellErrors,
    ) {
        if cell == Cell::Null {
            return;
        }
        let wanted = candidate
            .own_type
            .map(|own_type| candidate.type_for(cell, own_type));
        let cached = candidate
            .columns
            .iter()
            .position(|(_, column)| Some(column.column_type) == wanted)
            .or_else(|| {
                let column = self.shared.column_for(candidate, cell, await_turn)?;
                candidate.columns.push(column);
                Some(candidate.columns.len() - 1)
            });
        let Some((place, column)) = cached.map(|cached| &candidate.columns[cached]) else {
            errors.note_that::<()>(&candidate.name, NO_ROOM);
            return;
        };
        let start = self.bytes.len();
        column.push(cell, record.fields.numerals, &mut self.bytes, errors);
        if !key::is_null(&self.bytes[start..]) {
            self.places.push((*place, start..self.bytes.len()));
        }
    }
}

/// An object, or a list that holds more than scalars.
fn is_nested(cell: Cell<'_>) -> bool {
    let Cell::Nested(json) = cell else {
        return false;
    };
    !json.starts_with('[')
        || hydrant_values::value::items(json).any(|item| item.starts_with(['[', '{']))
}
