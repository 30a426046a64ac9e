//! Writes one dimension's value into a row's key.

use std::borrow::Cow;
use std::fmt::Write;

use super::coerce::{self, Coerced, Whole};
use super::key::{self, Value};
use super::notices::{CellErrors, Warning, quoted};
use hydrant_formats::parse::Numerals;
use hydrant_spec::{ColumnRequest, ColumnType, Role, SeveralValues};
use hydrant_values::value::{Cell, java_order};

pub struct DimensionColumn {
    pub name: String,
    pub column_type: ColumnType,
    several: SeveralValues,
    /// Given with the first row that has several values, which is also when the table needs a column for them.
    has_lists: Warning,
    cut_fraction: Warning,
}

impl DimensionColumn {
    pub fn new(name: &str, column_type: ColumnType, several: SeveralValues) -> Self {
        Self {
            name: name.into(),
            column_type,
            several,
            has_lists: Warning::default(),
            cut_fraction: Warning::default(),
        }
    }

    pub fn wanted(&self, is_discovered: bool) -> ColumnRequest {
        ColumnRequest {
            name: self.name.clone(),
            role: Role::Dimension(self.column_type),
            has_lists: self.has_lists.was_given(),
            is_discovered,
        }
    }

    #[inline(never)]
    pub fn push(
        &self,
        cell: Cell<'_>,
        numerals: Numerals,
        key: &mut Vec<u8>,
        errors: &mut CellErrors,
    ) {
        match (self.column_type, cell) {
            (ColumnType::String, Cell::Text(text)) => key::push(key, Value::Text(text.as_bytes())),
            (_, Cell::Null) => key::push(key, Value::Null),
            (ColumnType::String, Cell::Bool(true)) => key::push(key, Value::Text(b"true")),
            (ColumnType::String, Cell::Bool(false)) => key::push(key, Value::Text(b"false")),
            _ => self.push_converted(cell, numerals, key, errors),
        }
    }

    fn push_converted(
        &self,
        cell: Cell<'_>,
        numerals: Numerals,
        key: &mut Vec<u8>,
        errors: &mut CellErrors,
    ) {
        let number = match self.column_type {
            ColumnType::String if let Err(problem) = cell.check_length() => {
                Ok(errors.note_that(&self.name, problem))
            }
            ColumnType::String => return self.push_texts(cell, key),
            ColumnType::Json => return key::push(key, Value::Text(cell.to_json().as_bytes())),
            ColumnType::Long => self
                .whole(coerce::long_dimension(cell, numerals), cell)
                .map(|number| number.map(Value::Long)),
            ColumnType::Float => coerce::double_dimension(cell, numerals)
                .map(|number| number.map(|number| double((number as f32).into()))),
            ColumnType::Double => {
                coerce::double_dimension(cell, numerals).map(|number| number.map(double))
            }
        };
        key::push(
            key,
            number
                .unwrap_or_else(|problem| errors.note(&self.name, cell, problem))
                .unwrap_or(Value::Null),
        );
    }

    fn whole(&self, whole: Coerced<Whole>, cell: Cell<'_>) -> Coerced<i64> {
        let Some(Whole { value, was_cut }) = whole? else {
            return Ok(None);
        };
        if was_cut {
            self.cut_fraction.give(|| {
                format!(
                    "\"{}\" holds longs, so {} became {value}; a double dimension keeps fractions",
                    self.name,
                    quoted(cell)
                )
            });
        }
        Ok(Some(value))
    }

    /// A list of one is its value, and an empty one is null.
    fn push_texts(&self, cell: Cell<'_>, key: &mut Vec<u8>) {
        if let Cell::Long(number) = cell {
            let mut digits = arrayvec::ArrayString::<20>::new();
            let _ = write!(digits, "{number}");
            return key::push(key, Value::Text(digits.as_bytes()));
        }
        let Some(items) = cell.items() else {
            return key::push(key, text(&cell.text()));
        };
        let mut texts: Vec<_> = items.iter().map(|item| item.cell().text()).collect();
        if self.several != SeveralValues::AsGiven {
            texts.sort_by(|a, b| {
                a.as_ref()
                    .zip(b.as_ref())
                    .map_or(a.is_some().cmp(&b.is_some()), |(a, b)| java_order(a, b))
            });
        }
        if self.several == SeveralValues::SortedSet {
            texts.dedup();
        }
        if texts.len() < 2 {
            return key::push(key, texts.first().map_or(Value::Null, text));
        }
        self.has_lists.give(|| {
            let name = &self.name;
            format!("\"{name}\" has several values in a row, so it shows them as JSON text, and the column {name}__values holds them as a list")
        });
        key::push_list(key, texts.iter().map(text));
    }
}

fn text<'a>(text: &'a Option<Cow<'_, str>>) -> Value<'a> {
    text.as_ref()
        .map_or(Value::Null, |text| Value::Text(text.as_bytes()))
}

/// Keys are compared by their bits, and NaN has many.
fn double(number: f64) -> Value<'static> {
    Value::Double(if number.is_nan() { f64::NAN } else { number })
}
