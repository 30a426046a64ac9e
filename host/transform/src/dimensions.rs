//! Converts a field's column to a dimension's type.

use hydrant_engine::{ColumnRequest, ColumnType, Role};
use hydrant_spec::MultiValueHandling;
use hydrant_values::columns::{Column, Kind, Mixed};
use hydrant_values::value::{Cell, Value, java_order};

use crate::cells::Cells;
use crate::notices::{Warning, quoted};
use crate::numbers::{self, Whole};
use crate::selection::CellErrors;

pub struct DimensionColumn {
    pub name: String,
    pub column_type: ColumnType,
    multi_value_handling: MultiValueHandling,
    is_discovered: bool,
    /// Given with the first row that has several values, which is also when the table needs a column for them.
    has_lists: Warning,
    cut_fraction: Warning,
}

impl DimensionColumn {
    pub fn declared(
        name: &str,
        column_type: ColumnType,
        multi_value_handling: MultiValueHandling,
    ) -> Self {
        let (has_lists, cut_fraction) = Default::default();
        Self {
            name: name.into(),
            column_type,
            multi_value_handling,
            is_discovered: false,
            has_lists,
            cut_fraction,
        }
    }

    pub fn discovered(name: &str, column_type: ColumnType) -> Self {
        Self {
            is_discovered: true,
            ..Self::declared(name, column_type, MultiValueHandling::default())
        }
    }

    pub fn request(&self) -> ColumnRequest {
        ColumnRequest {
            name: self.name.clone(),
            role: Role::Dimension(self.column_type),
            has_lists: self.has_lists.was_given(),
            is_discovered: self.is_discovered,
        }
    }

    /// The rows that are not among the cells are null.
    pub fn convert<'a>(&self, cells: Cells<'_, 'a>, errors: &mut CellErrors) -> Column<'a> {
        let numerals = cells.numerals;
        match self.column_type {
            _ if matches!(cells.column, Column::Absent) => Column::Absent,
            ColumnType::String => Column::Mixed(self.texts(cells, errors)),
            ColumnType::Json => cells.map(|cell| Value::Text(cell.to_json().into())),
            ColumnType::Long
                if cells.rows.len() == cells.row_count
                    && let Column::Mixed(mixed) = cells.column
                    && let Some(flags) = mixed.flags_as_longs() =>
            {
                Column::Longs(flags.into_array())
            }
            ColumnType::Long => cells.longs(&self.name, errors, |cell| {
                Ok(numbers::long_dimension(cell, numerals)?
                    .map(|whole| self.warn_if_cut(whole, cell)))
            }),
            ColumnType::Float | ColumnType::Double => {
                let doubles = cells.doubles(&self.name, errors, |cell| {
                    numbers::double_dimension(cell, numerals)
                });
                Column::Doubles(match self.column_type {
                    ColumnType::Float => doubles.unary(|number| (number as f32).into()),
                    _ => doubles,
                })
            }
        }
    }

    fn warn_if_cut(&self, Whole { value, was_cut }: Whole, cell: Cell<'_>) -> i64 {
        if was_cut {
            self.cut_fraction.give(|| {
                let (name, given) = (&self.name, quoted(cell));
                format!("\"{name}\" holds longs, so {given} became {value}; a double dimension keeps fractions")
            });
        }
        value
    }

    fn texts<'a>(&self, cells: Cells<'_, 'a>, errors: &mut CellErrors) -> Mixed<'a> {
        let mut convert = |row: u32| {
            let cell = cells.column.cell(row as usize);
            match cell.check_length() {
                Ok(()) => self.text(cell),
                Err(problem) => {
                    errors.note(row, &self.name, problem);
                    Value::Null
                }
            }
        };
        let Column::Mixed(given) = cells.column else {
            let mut texts = Mixed::nulls("", cells.row_count);
            cells
                .rows
                .iter()
                .for_each(|&row| texts.set(row as usize, convert(row)));
            return texts;
        };
        // Up to this kind, a value is stored as the input spells it. Ids such as 007 and 7 stay apart.
        let last_kept = if given.keeps_spelling && !self.is_discovered {
            Kind::Decimal
        } else {
            Kind::False
        };
        let mut texts = Mixed::nulls(given.text, cells.row_count);
        if !given.values.is_empty()
            && given.has_only(Kind::Value)
            && given
                .values
                .iter()
                .all(|value| matches!(value, Value::Text(_)))
        {
            texts.values = given
                .values
                .iter()
                .map(|value| value.cell().into())
                .collect();
            cells
                .rows
                .iter()
                .for_each(|&row| texts.tokens[row as usize] = given.tokens[row as usize]);
            return texts;
        }
        if cells.rows.len() == cells.row_count {
            texts
                .tokens
                .iter_mut()
                .zip(&given.tokens)
                .for_each(|(text, token)| *text = token.as_text());
        } else {
            cells
                .rows
                .iter()
                .for_each(|&row| texts.tokens[row as usize] = given.tokens[row as usize].as_text());
        }
        if given.last_kind() <= last_kept {
            return texts;
        }
        for &row in cells.rows {
            let token = given.tokens[row as usize];
            let is_plain_integer = || {
                token.kind() == Kind::Integer
                    && !given.keeps_spelling
                    && &given.text[token.range()] != "-0"
            };
            if token.kind() <= last_kept || is_plain_integer() {
                continue;
            }
            if let Some(Cell::Text(text)) = given.get(row as usize) {
                texts.set(row as usize, Value::Text(text.into()));
            } else {
                texts.set(row as usize, convert(row));
            }
        }
        texts
    }

    /// A list of one is its value, and an empty one is null.
    #[inline]
    fn text<'a>(&self, cell: Cell<'a>) -> Value<'a> {
        let text = |text: Option<_>| text.map_or(Value::Null, Value::Text);
        let Some(items) = cell.items() else {
            return text(cell.text());
        };
        let mut texts: Vec<_> = items.iter().map(|item| item.cell().text()).collect();
        if self.multi_value_handling != MultiValueHandling::AsGiven {
            texts.sort_by(|a, b| match (a, b) {
                (Some(a), Some(b)) => java_order(a, b),
                _ => a.is_some().cmp(&b.is_some()),
            });
        }
        if self.multi_value_handling == MultiValueHandling::SortedSet {
            texts.dedup();
        }
        if texts.len() < 2 {
            return text(texts.pop().flatten().map(|only| only.into_owned().into()));
        }
        self.has_lists.give(|| {
            let name = &self.name;
            format!("\"{name}\" has several values in a row, so it shows them as JSON text, and the column {name}__values holds them as a list")
        });
        Value::Nested(serde_json::json!(texts).to_string().into())
    }
}
