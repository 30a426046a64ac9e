//! The columns that discovery has made so far, which all workers of a job share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hydrant_base::sync::locked;
use hydrant_base::text::printable;
use hydrant_engine::{ColumnRequest, ColumnType, Role};
use hydrant_values::value::Cell;

use crate::dimensions::DimensionColumn;

/// A stream whose keys are ids would otherwise make a column of each.
pub const MAX_COLUMNS: usize = 1000;

pub struct KnownColumns(Mutex<State>);

#[derive(Default)]
struct State {
    /// In the order of a row's dimensions.
    columns: Vec<Arc<DimensionColumn>>,
    /// The types that each name has, here or in the table. The first is its own, and the others are siblings.
    types: HashMap<String, Vec<ColumnType>>,
    count: usize,
}

/// A field that may become a dimension, and what one worker knows of its columns.
pub struct Candidate {
    pub name: String,
    /// If not, all its values are strings.
    is_typed: bool,
    own_type: Option<ColumnType>,
    /// With their indices among the discovered columns.
    pub columns: Vec<(usize, Arc<DimensionColumn>)>,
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

    /// The index in [`Candidate::columns`] of the one that a value goes to, if this worker knows it.
    pub fn column_of(&self, cell: Cell<'_>) -> Option<usize> {
        let wanted = self.type_for(cell, self.own_type?);
        self.columns
            .iter()
            .position(|(_, column)| column.column_type == wanted)
    }

    /// The same for all values of the kind of `sample`, if they surely go to one column.
    pub fn column_of_all(&self, sample: Cell<'_>) -> Option<usize> {
        // Whole doubles go to a column of longs, and the others do not.
        let is_split = self.own_type == Some(ColumnType::Long) && matches!(sample, Cell::Double(_));
        if is_split {
            None
        } else {
            self.column_of(sample)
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
        const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
        let fits = match (own_type, cell) {
            (ColumnType::String, Cell::Bool(_) | Cell::Long(_) | Cell::Double(_)) => true,
            (ColumnType::Double | ColumnType::Float, Cell::Long(number)) => {
                number.unsigned_abs() <= EXACT
            }
            (ColumnType::Long, Cell::Double(number)) => {
                number.fract() == 0.0 && number.abs() <= EXACT as f64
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

impl KnownColumns {
    /// `in_table` are the columns that the table has already.
    pub fn new(in_table: Vec<(String, Role)>) -> Self {
        let mut state = State::default();
        for (name, role) in in_table {
            if let Role::Dimension(column_type) = role {
                state.types.entry(name).or_default().push(column_type);
                state.count += 1;
            }
        }
        Self(Mutex::new(state))
    }

    pub fn requests(&self) -> Vec<ColumnRequest> {
        locked(&self.0)
            .columns
            .iter()
            .map(|column| column.request())
            .collect()
    }

    /// Tells the candidate of the column for a value, which is added if need be. False if there is no room for it.
    pub fn find_or_add(
        &self,
        candidate: &mut Candidate,
        cell: Cell<'_>,
        await_turn: &dyn Fn(),
    ) -> bool {
        if locked(&self.0).find(candidate, cell) {
            return true;
        }
        await_turn();
        let mut state = locked(&self.0);
        state.find(candidate, cell) || state.add(candidate, cell)
    }
}

impl State {
    fn find(&self, candidate: &mut Candidate, cell: Cell<'_>) -> bool {
        let Some(&own_type) = self
            .types
            .get(&candidate.name)
            .and_then(|types| types.first())
        else {
            return false;
        };
        candidate.own_type = Some(own_type);
        let wanted = candidate.type_for(cell, own_type);
        let found = self
            .columns
            .iter()
            .position(|it| it.name == candidate.name && it.column_type == wanted);
        candidate
            .columns
            .extend(found.map(|index| (index, self.columns[index].clone())));
        found.is_some()
    }

    fn add(&mut self, candidate: &mut Candidate, cell: Cell<'_>) -> bool {
        let wanted = match candidate.own_type {
            Some(own_type) => candidate.type_for(cell, own_type),
            None => candidate.natural_type(cell),
        };
        if !self
            .types
            .get(&candidate.name)
            .is_some_and(|types| types.contains(&wanted))
        {
            if self.count >= MAX_COLUMNS {
                return false;
            }
            if let Some(own_type) = candidate.own_type {
                let (name, own, other) =
                    (printable(&candidate.name), own_type.name(), wanted.name());
                tracing::warn!(
                    "\"{name}\" is a {own} column, so its {other} values go to the column {name}__{other}"
                );
            }
            self.types
                .entry(candidate.name.clone())
                .or_default()
                .push(wanted);
            self.count += 1;
        }
        candidate.own_type.get_or_insert(wanted);
        let column = Arc::new(DimensionColumn::discovered(&candidate.name, wanted));
        candidate.columns.push((self.columns.len(), column.clone()));
        self.columns.push(column);
        true
    }
}
