//! The value of the earliest or the latest record. Its time and its sequence number are stored beside it, so that
//! rows which are merged later still give the same one.

use hydrant_base::error::Result;
use hydrant_config::Object;
use hydrant_values::columns::{Column, Mixed};
use hydrant_values::value::{Cell, Value};

use super::reducer::column_of;
use super::{AggregateFunction, Aggregator, Assignment, Dialect, InputType, RecordOrder};
use crate::StoredType::{self, Double, Float, Long, Text};

const DEFAULT_STRING_BYTES: usize = 1024;
const MAX_STRING_BYTES: usize = (16 << 20) - 1;

#[derive(Debug)]
struct FirstLast {
    name: &'static str,
    stored_type: StoredType,
    is_last: bool,
    time_field: Option<String>,
    max_string_bytes: usize,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    let function = |name, stored_type, is_last| {
        Box::new(FirstLast {
            name,
            stored_type,
            is_last,
            time_field: None,
            max_string_bytes: DEFAULT_STRING_BYTES,
        }) as _
    };
    vec![
        function("longFirst", Long, false),
        function("longLast", Long, true),
        function("floatFirst", Float, false),
        function("floatLast", Float, true),
        function("doubleFirst", Double, false),
        function("doubleLast", Double, true),
        function("stringFirst", Text, false),
        function("stringLast", Text, true),
    ]
}

impl AggregateFunction for FirstLast {
    fn name(&self) -> &'static str {
        self.name
    }

    fn configure(&mut self, spec: &Object<'_>) -> Option<()> {
        let time_field = spec.or("timeColumn", None, |node| Some(Some(node.name()?.into())));
        let max_string_bytes = spec.or("maxStringBytes", DEFAULT_STRING_BYTES, |node| {
            match node.integer()?.try_into() {
                Ok(bytes @ ..=MAX_STRING_BYTES) => Some(bytes),
                _ => node.expected("a size below 16 MiB"),
            }
        });
        self.time_field = time_field?;
        self.max_string_bytes = max_string_bytes?;
        Some(())
    }

    fn input_type(&self) -> InputType {
        InputType::of(self.stored_type)
    }

    fn order(&self) -> Option<RecordOrder<'_>> {
        Some(RecordOrder {
            time_field: self.time_field.as_deref(),
        })
    }

    fn stored_type(&self) -> StoredType {
        self.stored_type
    }

    fn helpers(&self) -> &'static [(&'static str, StoredType)] {
        &[("time", Long), ("seq", Long)]
    }

    fn description(&self, helpers: &[String]) -> String {
        let (record, end) = if self.is_last {
            ("latest", "greatest")
        } else {
            ("earliest", "least")
        };
        format!(
            "The value of the row's {record} record. Take it from the row with the {end} ({}).",
            helpers.join(", ")
        )
    }

    fn merge_sql(&self, dialect: Dialect, column: &str, helpers: &[String]) -> Vec<String> {
        let columns = [column]
            .into_iter()
            .chain(helpers.iter().map(String::as_str));
        columns
            .map(|it| dialect.pick(self.is_last, it, helpers, column))
            .collect()
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        Box::new(Picks {
            is_last: self.is_last,
            max_string_bytes: self.max_string_bytes,
            ..Picks::default()
        })
    }
}

#[derive(Default)]
struct Picks {
    is_last: bool,
    max_string_bytes: usize,
    picks: Vec<Pick>,
    text_bytes: usize,
}

#[derive(Clone, Default)]
struct Pick {
    /// Null until a record has had a value.
    value: Value<'static>,
    /// The record's time and sequence number.
    order: [i64; 2],
}

impl Picks {
    fn offer(
        &mut self,
        columns: &[Column<'_>],
        Assignment { row, group }: Assignment,
        max_bytes: usize,
    ) {
        let cell = |index: usize| {
            columns
                .get(index)
                .map_or(Cell::Null, |column| column.cell(row as usize))
        };
        let order = [1, 2].map(|index| {
            if let Cell::Long(number) = cell(index) {
                number
            } else {
                0
            }
        });
        let pick = &mut self.picks[group as usize];
        let wins = if self.is_last {
            order > pick.order
        } else {
            order < pick.order
        };
        if !wins && !pick.value.is_null() {
            return;
        }
        let value = match cell(0) {
            Cell::Null => return,
            Cell::Text(text) => Value::Text(text[..text.floor_char_boundary(max_bytes)].into()),
            number => number.into(),
        };
        self.text_bytes = self.text_bytes + value.bytes() - pick.value.bytes();
        *pick = Pick {
            value: value.into_owned(),
            order,
        };
    }
}

impl Aggregator for Picks {
    fn grow(&mut self, group_count: usize) {
        self.picks.resize(group_count, Pick::default());
    }

    fn update(&mut self, input: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        for &assignment in assignments {
            if input[1].cell(assignment.row as usize) != Cell::Null {
                self.offer(input, assignment, self.max_string_bytes);
            }
        }
        Ok(())
    }

    fn merge(&mut self, state: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        for &assignment in assignments {
            self.offer(state, assignment, usize::MAX);
        }
        Ok(())
    }

    fn state(&self, groups: &[u32]) -> Vec<Column<'_>> {
        let values = groups
            .iter()
            .map(|&group| self.picks[group as usize].value.cell().into());
        let order = |index: usize| {
            column_of(groups, |group| {
                let pick = &self.picks[group];
                (!pick.value.is_null()).then_some(pick.order[index])
            })
        };
        vec![
            Column::Mixed(Mixed::of_values(0, values.collect())),
            order(0),
            order(1),
        ]
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.picks[..]) + self.text_bytes
    }
}
