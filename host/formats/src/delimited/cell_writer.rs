//! Gives a record's cells to the fields that the header names: as text, as lists, or as numbers.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use hydrant_base::error::Result;
use hydrant_values::columns::{Kind, Token};
use hydrant_values::value::{Cell, LONG_LIST, MAX_LIST_ITEMS, Value, parse_double};

use super::cells::needs_unquoting;
use super::{Delimited, Header, RawCell};
use crate::{FieldId, Numerals, RecordBuilder};

pub struct CellWriter {
    format: Delimited,
    pub header: Arc<Header>,
    numerals: Numerals,
    /// The index of each cell that is kept, with its field. `None` before the first record.
    targets: Option<Vec<(usize, FieldId)>>,
    /// Up to the last column that has a name.
    pub width: usize,
    pub may_hold_lists: bool,
    /// Several cells go to one field.
    pub has_namesakes: bool,
}

impl CellWriter {
    pub fn new(format: &Delimited) -> Self {
        let header = Header::declared(format, format.separator.clone()).into();
        Self {
            format: format.clone(),
            header,
            numerals: Numerals::default(),
            targets: None,
            width: 0,
            may_hold_lists: false,
            has_namesakes: false,
        }
    }

    /// Comes before the records in a range of the text.
    pub fn start(
        &mut self,
        header: Arc<Header>,
        range: Range<usize>,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        self.numerals = match self.format.has_decimal_comma {
            Some(true) => Numerals::DecimalComma,
            None if header.dialect.separator == ";" => Numerals::Undeclared,
            _ => Numerals::DecimalPoint,
        };
        records.set_header(header.text.as_ref(), self.numerals)?;
        records.keeps_spelling = true;
        let is_same = Arc::ptr_eq(&header, &self.header) || header.columns == self.header.columns;
        if !is_same || self.targets.is_none() {
            let mut targets = Vec::new();
            for (index, name) in header.columns.iter().enumerate() {
                let name = if name.is_empty() {
                    &format!("column_{}", index + 1)
                } else {
                    name
                };
                let field = records.fields.resolve(name);
                if field != FieldId::UNREAD || records.fields.keeps_all {
                    targets.push((index, field));
                }
            }
            let mut fields = HashSet::default();
            self.has_namesakes = !targets
                .iter()
                .all(|(_, field)| fields.insert(field.index()));
            self.targets = Some(targets);
            self.width = header
                .columns
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1);
        }
        self.header = header;
        let list_separator = self.format.list_separator.as_bytes()[0];
        self.may_hold_lists = memchr::memchr(list_separator, &records.bytes()[range]).is_some();
        Ok(())
    }

    /// The index of each cell that is kept, with its field.
    pub fn targets(&self) -> &[(usize, FieldId)] {
        self.targets.as_deref().unwrap_or_default()
    }

    pub fn parses_numbers(&self) -> bool {
        self.format.parses_numbers
    }

    /// Finishes the record, or rejects it.
    #[inline]
    pub fn write(
        &self,
        cells: &[RawCell],
        range: Range<usize>,
        line: u32,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        if !cells
            .iter()
            .skip(self.width)
            .all(|cell| cell.is_blank(records.bytes()))
        {
            let (cells, columns) = (cells.len(), self.width);
            let reason = format!(
                "it has {cells} cells for {columns} columns; a cell that holds the separator needs quotes"
            );
            return records.reject(range, line, reason);
        }
        for &(index, field) in self.targets() {
            let Some(cell) = cells.get(index) else { break };
            let text = &records.text[cell.start..cell.end];
            let is_list = self.may_hold_lists && text.contains(&self.format.list_separator);
            if is_list || (cell.is_quoted && needs_unquoting(text)) {
                let Some(value) = self.copied(text, cell.is_quoted, is_list) else {
                    return records.reject(range, line, LONG_LIST);
                };
                records.set(field, value);
            } else {
                records.set_token(
                    field,
                    Token::new(self.kind(text, cell.is_quoted), cell.start, cell.end),
                );
            }
        }
        records.finish_record(range, line)
    }

    #[inline(always)]
    pub fn kind(&self, text: &str, is_quoted: bool) -> Kind {
        if !self.format.parses_numbers || text.is_empty() {
            return std::hint::select_unpredictable(
                text.is_empty() & !is_quoted,
                Kind::Null,
                Kind::Text,
            );
        }
        match self.value(text) {
            Value::Long(_) | Value::Huge(_) => Kind::Integer,
            Value::Double(_) => Kind::Decimal,
            _ => Kind::Text,
        }
    }

    /// For a cell whose text is not yet its value. `None` if it is a list past the limit.
    #[inline(never)]
    fn copied(&self, text: &str, is_quoted: bool, is_list: bool) -> Option<Value<'static>> {
        let text = if is_quoted {
            self.header.dialect.unquoted(text)
        } else {
            text.to_owned()
        };
        if !is_list {
            return Some(Value::Text(text.into()));
        }
        let items = text
            .split(&self.format.list_separator)
            .take(MAX_LIST_ITEMS + 1);
        let items: Vec<_> = items.map(|item| self.value(item)).collect();
        (items.len() <= MAX_LIST_ITEMS).then(|| Value::Nested(Cell::List(&items).to_json().into()))
    }

    fn value<'t>(&self, text: &'t str) -> Value<'t> {
        if !self.format.parses_numbers {
            return Value::Text(text.into());
        }
        let digits = text.strip_prefix('-').unwrap_or(text);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().map_or(Value::Huge(text.into()), Value::Long);
        }
        match parse_double(text) {
            // Under a decimal comma, only whole numbers are sure.
            Some(number)
                if self.numerals != Numerals::DecimalComma
                    && !self.numerals.may_group_with_point(text.as_bytes()) =>
            {
                Value::Double(number)
            }
            _ => Value::Text(text.into()),
        }
    }
}
