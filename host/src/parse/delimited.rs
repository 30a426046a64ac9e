//! CSV, TSV and lines that a regular expression cuts into cells.

use std::sync::Arc;

use regex::{CaptureLocations, Regex};

use super::fields::{Kind, Span};
use super::{FieldNames, Fields, Malformed, Numerals, Sink, Slot};
use crate::frame::cells::{RawCell, RawRecord, needs_unquoting, unquoted};
use crate::frame::{BOM, Header, Rules};
use crate::spec::Delimited;
use crate::value::{Cell, Value, parse_double};

const MAX_SEEN_NAMES: usize = 10_000;

pub struct DelimitedParser {
    rules: Arc<Rules>,
    format: Delimited,
    regex: Option<(Regex, CaptureLocations)>,
    names: FieldNames,
    pub seen_names: Vec<String>,
    pub first_quoted_cell: Option<String>,
    header: Arc<Header>,
    /// For each of the header's columns.
    slots: Vec<Slot>,
    cells: Vec<RawCell>,
    spans: Vec<Span>,
    scratch: String,
}

impl DelimitedParser {
    pub fn new(rules: &Arc<Rules>, format: &Delimited, regex: Option<&Regex>, names: FieldNames) -> Self {
        let mut parser = Self {
            rules: rules.clone(),
            format: format.clone(),
            regex: regex.map(|regex| (regex.clone(), regex.capture_locations())),
            names,
            seen_names: Vec::new(),
            first_quoted_cell: None,
            header: Header::declared(format, format.separator.clone()),
            slots: Vec::new(),
            cells: Vec::new(),
            spans: Vec::new(),
            scratch: String::new(),
        };
        parser.adopt(parser.header.clone());
        parser
    }

    /// Without a header from outside, the bytes start with their own, if the format has headers.
    pub fn read(&mut self, bytes: &[u8], header: Option<&Arc<Header>>, sink: &mut impl Sink) {
        let bytes = bytes.strip_prefix(BOM).filter(|_| header.is_none() && self.regex.is_none()).unwrap_or(bytes);
        let has_own_header = self.regex.is_none() && (self.format.columns.is_empty() || self.format.skipped_rows > 0);
        let (header, body) = match header {
            Some(header) => (header.clone(), 0),
            None if !has_own_header || bytes.trim_ascii().is_empty() => (self.header.clone(), 0),
            None => match self.rules.find_header(&self.format, bytes, true) {
                Ok(Some((header, body))) if !bytes[body..].trim_ascii().is_empty() => (header, body),
                // A stream of single rows would otherwise vanish, each taken for a header.
                found => {
                    let problem = found.err().unwrap_or(
                        "it has no row after its header; if messages have no header, give inputFormat.columns".into(),
                    );
                    return sink.malformed(Malformed::Header(problem), None, bytes, 0);
                }
            },
        };
        if !Arc::ptr_eq(&header, &self.header) && header != self.header {
            self.adopt(header);
        }
        let (mut start, mut line) = (body, memchr::memchr_iter(b'\n', &bytes[..body]).count() as u64);
        let checked = simdutf8::basic::from_utf8(bytes).ok();
        let may_keep_quotes = self.ignores_quotes() && memchr::memchr(b'"', bytes).is_some();
        while start < bytes.len() {
            // Any line may begin a chunk, so all are treated alike.
            if self.regex.is_some() && bytes[start..].starts_with(BOM) {
                start += BOM.len();
            }
            let record = self.split(bytes, start);
            if may_keep_quotes && self.first_quoted_cell.is_none() {
                let quoted =
                    self.cells.iter().map(|cell| &bytes[cell.start..cell.end]).find(|it| it.starts_with(b"\""));
                self.first_quoted_cell = quoted.map(|cell| String::from_utf8_lossy(cell).into());
            }
            let raw = &bytes[start..record.end];
            let text =
                checked.and_then(|text| text.get(start..record.end)).map_or_else(|| std::str::from_utf8(raw), Ok);
            match text
                .map_err(|error| Malformed::Encoding { column: error.valid_up_to() + 1 })
                .and_then(|text| self.fill(text, start, record))
            {
                Ok(None) => {}
                Ok(Some(text)) => sink.record(&self.fields(text), raw, line),
                Err(problem) => sink.malformed(problem, Some(&self.header), raw, line),
            }
            line += 1 + if record.has_quotes { memchr::memchr_iter(b'\n', raw).count() as u64 } else { 0 };
            start = record.next;
        }
    }

    /// Whether quotes are text here, where the type `csv` would read them.
    fn ignores_quotes(&self) -> bool {
        self.regex.is_none() && !self.header.dialect.has_quotes && self.header.dialect.separator.len() == 1
    }

    fn adopt(&mut self, header: Arc<Header>) {
        let name = |(index, name): (usize, &String)| {
            if name.is_empty() { format!("column_{}", index + 1) } else { name.clone() }
        };
        let names: Vec<_> = header.columns.iter().enumerate().map(name).collect();
        self.slots = names.iter().map(|name| self.names.slot_of_input(name)).collect();
        self.spans = vec![Span::default(); self.names.slot_count()];
        let new: Vec<_> = names
            .into_iter()
            .filter(|name| self.seen_names.len() < MAX_SEEN_NAMES && !self.seen_names.contains(name))
            .collect();
        self.seen_names.extend(new);
        self.header = header;
    }

    fn split(&mut self, bytes: &[u8], start: usize) -> RawRecord {
        if self.regex.is_none() {
            return self.header.dialect.split(bytes, start, &mut self.cells);
        }
        let stop = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |found| start + found);
        RawRecord {
            end: stop - usize::from(bytes[start..stop].ends_with(b"\r")),
            next: stop + 1,
            is_unclosed: false,
            has_quotes: false,
        }
    }

    /// Sets the spans of a record that starts at `offset`. `None` if it is blank.
    #[inline]
    fn fill<'t>(&mut self, text: &'t str, offset: usize, record: RawRecord) -> Result<Option<&'t str>, Malformed> {
        if let Some((regex, groups)) = &mut self.regex {
            if text.trim_ascii().is_empty() {
                return Ok(None);
            }
            regex.captures_read(groups, text).ok_or(Malformed::NoMatch)?;
            self.cells.clear();
            self.cells.extend((1..groups.len()).map(|group| {
                let (start, end) = groups.get(group).unwrap_or_default();
                // An empty match is the empty string, as `""` is, and a group that took no part is null.
                RawCell { start: offset + start, end: offset + end, is_quoted: groups.get(group) == Some((end, end)) }
            }));
        }
        let is_blank = |cell: &RawCell| text[cell.start - offset..cell.end - offset].trim_ascii().is_empty();
        if record.is_unclosed {
            return Err(Malformed::UnclosedQuote);
        }
        if self.regex.is_none() && self.cells.iter().all(is_blank) {
            return Ok(None);
        }
        let named = self.header.columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if !self.cells.iter().skip(named).all(is_blank) {
            return Err(Malformed::ExtraCells { cells: self.cells.len(), columns: named });
        }
        self.scratch.clear();
        let may_hold_lists = memchr::memchr(self.format.list_separator.as_bytes()[0], text.as_bytes()).is_some();
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| **slot != Slot::UNREAD) {
            let cell = self.cells.get(index).map(|cell| RawCell {
                start: cell.start - offset,
                end: cell.end - offset,
                ..*cell
            });
            self.spans[slot.0 as usize] =
                cell.map_or(Span::default(), |cell| span(&self.format, text, cell, may_hold_lists, &mut self.scratch));
        }
        Ok(Some(text))
    }

    fn fields<'a>(&'a self, text: &'a str) -> Fields<'a> {
        let numerals = match self.format.has_decimal_comma {
            Some(true) => Numerals::DecimalComma,
            None if self.header.dialect.separator == ";" => Numerals::Undeclared,
            _ => Numerals::DecimalPoint,
        };
        Fields {
            spans: &self.spans,
            text,
            scratch: &self.scratch,
            names: &self.names,
            order: &self.slots,
            header: Some(&self.header),
            numerals,
        }
    }
}

#[inline]
fn span(format: &Delimited, record: &str, cell: RawCell, may_hold_lists: bool, scratch: &mut String) -> Span {
    let text = &record[cell.start..cell.end];
    let is_list = may_hold_lists && text.contains(&format.list_separator);
    let in_place = |kind| Span { kind, start: cell.start as u32, end: cell.end as u32 };
    if text.is_empty() {
        return in_place(if cell.is_quoted { Kind::Text } else { Kind::Null });
    }
    if !(is_list || (cell.is_quoted && needs_unquoting(text))) {
        if !format.parses_numbers {
            return in_place(Kind::Text);
        }
        return in_place(match value(format, text) {
            Value::Long(_) => Kind::Integer,
            Value::Double(_) => Kind::Decimal,
            _ => Kind::Text,
        });
    }
    let (start, text) = (scratch.len() as u32, if cell.is_quoted { unquoted(text) } else { text.to_owned() });
    if is_list {
        Cell::List(&text.split(&format.list_separator).map(|item| value(format, item)).collect::<Vec<_>>())
            .write_json(scratch);
    } else {
        scratch.push_str(&text);
    }
    Span { kind: if is_list { Kind::ScratchList } else { Kind::Scratch }, start, end: scratch.len() as u32 }
}

/// Under a decimal comma, `1.000` is a thousand, so only whole numbers are sure here.
#[inline]
fn value<'t>(format: &Delimited, text: &'t str) -> Value<'t> {
    let long = || text.parse().ok().filter(|_| !text.starts_with('+')).map(Value::Long);
    let double = || parse_double(text).filter(|_| format.has_decimal_comma != Some(true)).map(Value::Double);
    format.parses_numbers.then(|| long().or_else(double)).flatten().unwrap_or(Value::Text(text.into()))
}
