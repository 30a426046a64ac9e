//! CSV, TSV and lines that a regular expression cuts into cells.

use std::sync::Arc;

use regex::{CaptureLocations, Regex};

use super::fields::{Kind, SeenNames, Span};
use super::{FieldNames, Fields, Malformed, Numerals, Sink, Slot};
use crate::frame::cells::{Dialect, Flaw, RawCell, RawRecord, needs_unquoting};
use crate::frame::{Header, Rules, Title, lines};
use hydrant_spec::Delimited;
use hydrant_values::value::{Cell, MAX_LIST_ITEMS, Value, parse_double};

pub struct DelimitedParser {
    rules: Arc<Rules>,
    format: Delimited,
    regex: Option<(Regex, CaptureLocations)>,
    names: FieldNames,
    pub(super) seen: SeenNames,
    header: Arc<Header>,
    /// For each of the header's columns.
    slots: Vec<Slot>,
    cells: Vec<RawCell>,
    spans: Vec<Span>,
    scratch: String,
}

impl DelimitedParser {
    pub fn new(
        rules: &Arc<Rules>,
        format: &Delimited,
        regex: Option<&Regex>,
        names: FieldNames,
    ) -> Self {
        let mut parser = Self {
            rules: rules.clone(),
            format: format.clone(),
            regex: regex.map(|regex| (regex.clone(), regex.capture_locations())),
            names,
            seen: SeenNames::default(),
            header: Header::declared(format, format.separator.clone()).into(),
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
        let has_own_header = self.regex.is_none()
            && (self.format.columns.is_empty() || self.format.skipped_rows > 0);
        let (header, body) = match header {
            Some(header) => (header.clone(), 0),
            None if !has_own_header || lines::unpadded(bytes).trim_ascii().is_empty() => {
                (self.header.clone(), 0)
            }
            None => match self.rules.find_header(&self.format, bytes, true) {
                // Such a header is a reject too, like each row under it.
                Some((header, _)) if header.problem.is_some() => (header, 0),
                Some((header, body)) if !bytes[body..].trim_ascii().is_empty() => {
                    sink.passed_over(&header.title);
                    (header, body)
                }
                // A stream of single rows would otherwise vanish, each taken for a header.
                _ => {
                    let problem = "it has no row after its header; if messages have no header, give inputFormat.columns";
                    return sink.malformed(Malformed::Header(problem.into()), None, bytes, 0);
                }
            },
        };
        if !Arc::ptr_eq(&header, &self.header) {
            self.adopt(header);
        }
        let (mut next, mut line) = (body, lines::count_breaks(&bytes[..body]));
        let checked = simdutf8::basic::from_utf8(bytes).ok();
        let header = self.header.clone();
        let header_line = header
            .text
            .as_ref()
            .filter(|_| header.columns.len() > 1)
            .map(|text| text.as_bytes());
        while next < bytes.len() {
            let start = bytes.len() - lines::unpadded(&bytes[next..]).len();
            let record = self.split(bytes, start);
            let raw = &bytes[start..record.end];
            let text = checked
                .and_then(|text| text.get(start..record.end))
                .map_or_else(|| str::from_utf8(raw), Ok);
            let filled = match (&header.problem, text) {
                (Some(_), _) if header.dialect.is_blank(raw) => Ok(None),
                (Some(problem), _) => Err(Malformed::Header(problem.clone())),
                // Files were joined.
                _ if Some(raw) == header_line => {
                    sink.passed_over(&Title {
                        rows: 1,
                        unexpected: None,
                    });
                    Ok(None)
                }
                (None, Err(error)) => Err(Malformed::Encoding {
                    column: error.valid_up_to() + 1,
                }),
                (None, Ok(text)) => self.fill(text, start, record),
            };
            match filled {
                Ok(None) => {}
                Ok(Some(text)) => sink.record(&self.fields(text), raw, line),
                Err(problem) => sink.malformed(problem, Some(&header), raw, line),
            }
            line += 1 + if record.has_quotes {
                lines::count_breaks(raw)
            } else {
                0
            };
            next = record.next;
        }
    }

    fn adopt(&mut self, header: Arc<Header>) {
        if self.slots.is_empty() || header.columns != self.header.columns {
            self.slots.clear();
            for (number, name) in (1..).zip(&header.columns) {
                let name = if name.is_empty() {
                    &format!("column_{number}")
                } else {
                    name
                };
                let slot = self.names.slot_of_input(name);
                self.seen.add(name, slot);
                self.slots.push(slot);
            }
            self.spans = vec![Span::default(); self.names.slot_count()];
        }
        self.header = header;
    }

    fn split(&mut self, bytes: &[u8], start: usize) -> RawRecord {
        if self.regex.is_none() {
            return self.header.dialect.split(bytes, start, &mut self.cells);
        }
        let end = lines::end(bytes, start);
        RawRecord {
            end,
            next: lines::next(bytes, end),
            flaw: None,
            has_quotes: false,
        }
    }

    /// Sets the spans of a record that starts at `offset`. `None` if it is blank.
    #[inline]
    fn fill<'t>(
        &mut self,
        text: &'t str,
        offset: usize,
        record: RawRecord,
    ) -> Result<Option<&'t str>, Malformed> {
        if let Some((regex, groups)) = &mut self.regex {
            if text.trim_ascii().is_empty() {
                return Ok(None);
            }
            regex
                .captures_read(groups, text)
                .ok_or(Malformed::NoMatch)?;
            self.cells.clear();
            self.cells.extend((1..groups.len()).map(|group| {
                let (start, end) = groups.get(group).unwrap_or_default();
                // An empty match is the empty string, as `""` is, and a group that took no part is null.
                RawCell {
                    start: offset + start,
                    end: offset + end,
                    is_quoted: groups.get(group) == Some((end, end)),
                }
            }));
        }
        let is_blank = |cell: &RawCell| {
            text[cell.start - offset..cell.end - offset]
                .trim_ascii()
                .is_empty()
        };
        match record.flaw {
            Some(Flaw::UnclosedQuote) => return Err(Malformed::UnclosedQuote),
            Some(Flaw::TooManyCells) => return Err(Malformed::TooManyCells),
            None => {}
        }
        if self.regex.is_none() && self.cells.iter().all(is_blank) {
            return Ok(None);
        }
        let named = self
            .header
            .columns
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        if !self.cells.iter().skip(named).all(is_blank) {
            return Err(Malformed::ExtraCells {
                cells: self.cells.len(),
                columns: named,
            });
        }
        self.scratch.clear();
        let may_hold_lists =
            memchr::memchr(self.format.list_separator.as_bytes()[0], text.as_bytes()).is_some();
        for (index, slot) in self
            .slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| **slot != Slot::UNREAD)
        {
            let cell = self.cells.get(index).map(|cell| RawCell {
                start: cell.start - offset,
                end: cell.end - offset,
                ..*cell
            });
            self.spans[slot.0 as usize] = match cell {
                Some(cell) => span(
                    &self.format,
                    &self.header.dialect,
                    text,
                    cell,
                    may_hold_lists,
                    &mut self.scratch,
                )
                .ok_or(Malformed::LongList)?,
                None => Span::default(),
            };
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
            seen_names: self.seen.names(),
        }
    }
}

/// `None` if it is a list past the limit.
#[inline]
fn span(
    format: &Delimited,
    dialect: &Dialect,
    record: &str,
    cell: RawCell,
    may_hold_lists: bool,
    scratch: &mut String,
) -> Option<Span> {
    let text = &record[cell.start..cell.end];
    let is_list = may_hold_lists && text.contains(&format.list_separator);
    let in_place = |kind| {
        Some(Span {
            kind,
            start: cell.start as u32,
            end: cell.end as u32,
        })
    };
    if text.is_empty() {
        return in_place(if cell.is_quoted {
            Kind::Text
        } else {
            Kind::Null
        });
    }
    if !(is_list || (cell.is_quoted && needs_unquoting(text))) {
        if !format.parses_numbers {
            return in_place(Kind::Text);
        }
        return in_place(match value(format, text) {
            Value::Long(_) | Value::Huge(_) => Kind::Integer,
            Value::Double(_) => Kind::Decimal,
            _ => Kind::Text,
        });
    }
    let (start, text) = (
        scratch.len() as u32,
        if cell.is_quoted {
            dialect.unquoted(text)
        } else {
            text.to_owned()
        },
    );
    if is_list {
        let items = text.split(&format.list_separator).take(MAX_LIST_ITEMS + 1);
        let items: Vec<_> = items.map(|item| value(format, item)).collect();
        if items.len() > MAX_LIST_ITEMS {
            return None;
        }
        Cell::List(&items).write_json(scratch);
    } else {
        scratch.push_str(&text);
    }
    Some(Span {
        kind: if is_list {
            Kind::ScratchList
        } else {
            Kind::Scratch
        },
        start,
        end: scratch.len() as u32,
    })
}

/// Under a decimal comma, `1.000` is a thousand, so only whole numbers are sure here.
#[inline]
fn value<'t>(format: &Delimited, text: &'t str) -> Value<'t> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_whole = || !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let long = || is_whole().then(|| text.parse().map_or(Value::Huge(text.into()), Value::Long));
    let double = || {
        parse_double(text)
            .filter(|_| format.has_decimal_comma != Some(true))
            .map(Value::Double)
    };
    format
        .parses_numbers
        .then(|| long().or_else(double))
        .flatten()
        .unwrap_or(Value::Text(text.into()))
}
