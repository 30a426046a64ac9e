//! Finds the header of delimited text, and with it the separator.
//!
//! The header is the row that fits the spec best, and of equal ones the first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hydrant_base::text::{excerpt, suggestion};

use super::Delimited;
use super::cells::{Dialect, Quoting};
use crate::frame::lines;
use crate::{InputPlan, TimeField};

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
const SEARCHED_ROWS: usize = 50;
/// In input that goes on, a row that names only some fields is the header once this many rows after it fit no better.
const CONFIRMING_ROWS: usize = 3;
/// A hundred bytes for each of the most columns that a table can have.
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    /// In the spec's spelling where it has one. An empty name is a column that nobody named.
    pub columns: Vec<String>,
    pub dialect: Dialect,
    /// The line itself, if the input has one.
    pub text: Option<Arc<str>>,
    pub title: Title,
    /// The number of the line at which the records start.
    pub first_line: u64,
    /// Why no record can be read under it.
    pub problem: Option<String>,
}

/// The rows that are passed over before the records start, other than the header and blank ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Title {
    pub rows: u64,
    /// The first of them that `skipHeaderRows` does not account for.
    pub unexpected: Option<String>,
}

/// The first rows of an input, as one separator cuts them.
struct FirstRows {
    rows: Vec<HeaderCandidate>,
    /// The most common number of cells.
    width: usize,
}

struct HeaderCandidate {
    dialect: Dialect,
    /// Without the blank ones at its end.
    cells: Vec<String>,
    start: usize,
    end: usize,
    next: usize,
}

/// How well a row would do as the header. Earlier members count more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    named_fields: usize,
    is_split: bool,
    /// A title is narrower than its table.
    is_full_width: bool,
    /// Of two rows that name as many fields, the one with a number in it is a title or a record.
    has_only_names: bool,
}

impl InputPlan {
    /// For a record that has been parted from its input, with the line that was its header if there was one.
    pub fn header_again(&self, line: Option<&str>, record: &str) -> Option<Arc<Header>> {
        let mut format = self.format.as_delimited()?.clone();
        format.skipped_rows = 0;
        let first = if format.columns.is_empty() {
            line?
        } else {
            record
        };
        Some(
            self.find_header(&format, format!("{first}\n").as_bytes(), true)?
                .0,
        )
    }

    /// The header and the offset of what follows it, in whole lines from an input's start. `None` if more lines
    /// could change the answer, or if there is no row at all.
    pub(crate) fn find_header(
        &self,
        format: &Delimited,
        bytes: &[u8],
        is_whole: bool,
    ) -> Option<(Arc<Header>, usize)> {
        let mut first = 0;
        for _ in 0..format.skipped_rows {
            first = lines::next(bytes, lines::end(bytes, first));
            if first == bytes.len() {
                return None;
            }
        }
        first += bytes[first..]
            .iter()
            .take_while(|&&byte| lines::is_break(byte))
            .count();
        let others = SEPARATORS
            .into_iter()
            .filter(|other| !format.is_separator_stated && *other != format.separator);
        let separators = std::iter::once(format.separator.as_str()).chain(others);
        let (mut header, start, body) = if format.columns.is_empty() {
            self.best_row(format, bytes, first, separators, is_whole)?
        } else {
            (
                declared_by_rows(format, bytes, first, separators)?,
                first,
                first,
            )
        };
        let filled = |bytes| {
            lines::split(bytes)
                .map(lines::unpadded)
                .filter(|line| !header.dialect.is_blank(line))
        };
        let unexpected = filled(&bytes[first..start]).next().map(excerpt);
        header.title = Title {
            rows: filled(&bytes[..start]).count() as u64,
            unexpected,
        };
        header.first_line = lines::count_breaks(&bytes[..body]) + 1;
        let first_end = lines::end(bytes, start);
        header.dialect.has_cr_ends = &bytes[first_end..lines::next(bytes, first_end)] == b"\r";
        Some((Arc::new(header), body))
    }

    /// With where it starts, and where the records do.
    fn best_row<'s>(
        &self,
        format: &Delimited,
        bytes: &[u8],
        first: usize,
        separators: impl Iterator<Item = &'s str>,
        is_whole: bool,
    ) -> Option<(Header, usize, usize)> {
        let wanted: HashSet<_> = self.fields.iter().map(|field| normalised(field)).collect();
        let all_fields = wanted.len() + usize::from(self.time.name().is_some());
        let mut best: Option<(Fit, FirstRows, usize)> = None;
        for separator in separators {
            let table = FirstRows::read(format, separator, bytes, first);
            let fits = (0..table.rows.len())
                .map(|index| (self.fit(&table, index, &wanted), Reverse(index)));
            let Some((fit, Reverse(index))) = fits.max() else {
                continue;
            };
            let start = table.rows[index].start;
            if best
                .as_ref()
                .is_none_or(|(old, table, index)| (fit, table.rows[*index].start) > (*old, start))
            {
                best = Some((fit, table, index));
            }
            if fit.named_fields == all_fields
                && all_fields > 1
                && fit.is_full_width
                && fit.has_only_names
            {
                break;
            }
        }
        let Some((fit, mut table, index)) = best else {
            let is_too_long =
                lines::split(&bytes[first..]).any(|line| line.len() > MAX_HEADER_BYTES);
            let problem = "it has no header within the limit of 1 MiB".into();
            return is_too_long.then(|| {
                (
                    Header::missing(format, format.separator.clone(), problem),
                    first,
                    first,
                )
            });
        };
        let is_confirmed = match fit.named_fields {
            0 => table.rows.len() == SEARCHED_ROWS,
            named if named == all_fields && named > 1 && fit.has_only_names => true,
            _ => table.rows.len() > index + CONFIRMING_ROWS || table.rows.len() == SEARCHED_ROWS,
        };
        if !is_whole && !is_confirmed {
            return None;
        }
        let row = table.rows.swap_remove(index);
        if fit.named_fields == 0
            && let Some(field) = self.needed_field()
        {
            let hint = suggestion(field, row.cells.iter().map(|cell| cell.trim()));
            let problem = format!(
                "no header names \"{field}\" or another field of the spec; input without a header needs inputFormat.columns{hint}"
            );
            return Some((
                Header::missing(format, row.dialect.separator, problem),
                first,
                first,
            ));
        }
        Some((
            self.header_of(&row, &bytes[row.start..row.end]),
            row.start,
            row.next,
        ))
    }

    /// A field that a header must have, if it has no other.
    fn needed_field(&self) -> Option<&String> {
        match &self.time {
            TimeField::Required(name) => Some(name),
            _ if self.discovers => None,
            _ => self.fields.first(),
        }
    }

    fn fit(&self, table: &FirstRows, index: usize, wanted: &HashSet<String>) -> Fit {
        let cells = &table.rows[index].cells;
        let names: Vec<_> = cells.iter().map(|cell| normalised(cell)).collect();
        let time_column = self
            .time
            .name()
            .map(|time| normalised(time))
            .and_then(|time| names.iter().position(|it| *it == time));
        // Where records need no time, the word may just as well be a value.
        let has_time = time_column.is_some_and(|column| {
            let below = || {
                table.rows[index + 1..]
                    .iter()
                    .filter_map(|row| row.cells.get(column))
            };
            let with_digits = below()
                .filter(|cell| cell.contains(|c: char| c.is_ascii_digit()))
                .count();
            index == 0
                || matches!(self.time, TimeField::Required(_))
                || 2 * with_digits > below().count()
        });
        let named: HashSet<_> = names.iter().filter(|name| wanted.contains(*name)).collect();
        let named_fields = named.len() + usize::from(has_time);
        let is_value = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_digit()) && !wanted.contains(name)
        };
        Fit {
            named_fields,
            is_split: table.width > 1,
            is_full_width: cells.len() >= table.width,
            has_only_names: named_fields > 0 && !names.iter().any(is_value),
        }
    }

    fn header_of(&self, row: &HeaderCandidate, line: &[u8]) -> Header {
        let columns = match str::from_utf8(line) {
            Ok(_) => self.columns(&row.cells),
            Err(_) => Err(
                "its header is not valid text; name the input's encoding in inputFormat.encoding"
                    .into(),
            ),
        };
        Header {
            dialect: Dialect {
                width: row.cells.len(),
                ..row.dialect.clone()
            },
            text: Some(String::from_utf8_lossy(line).into()),
            title: Title::default(),
            first_line: 1,
            problem: columns.as_ref().err().cloned(),
            columns: columns.unwrap_or_default(),
        }
    }

    /// A repeated name that the spec does not read gets a number.
    fn columns(&self, names: &[String]) -> Result<Vec<String>, String> {
        let given: HashSet<_> = names.iter().collect();
        let exact: HashSet<_> = self.time.name().into_iter().chain(&self.fields).collect();
        let loose: HashMap<_, _> = self
            .fields
            .iter()
            .rev()
            .chain(self.time.name())
            .filter(|field| !given.contains(field))
            .map(|field| (normalised(field), field))
            .collect();
        let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
        let column = |name: &String| {
            let field = exact.get(name).or_else(|| loose.get(&normalised(name)));
            let name = field.map_or(name.trim(), |field| field.as_str());
            let mut free = name.to_owned();
            while !name.is_empty() && !taken.insert(free.clone()) {
                if field.is_some() {
                    return Err(format!(
                        "its header has two columns named \"{name}\"; rename one"
                    ));
                }
                let number = repeats.entry(name.to_owned()).or_insert(1_usize);
                *number += 1;
                free = format!("{name}_{number}");
            }
            Ok(free)
        };
        names.iter().map(column).collect()
    }
}

impl Header {
    pub fn declared(format: &Delimited, separator: String) -> Self {
        let dialect = Dialect {
            width: format.columns.len(),
            ..Dialect::new(separator, format.has_quotes)
        };
        Self {
            columns: format.columns.clone(),
            dialect,
            text: None,
            title: Title::default(),
            first_line: 1,
            problem: None,
        }
    }

    /// Stands for a header that is not there. Each row under it is a reject.
    pub fn missing(format: &Delimited, separator: String, problem: String) -> Self {
        Self {
            problem: Some(problem),
            ..Self::declared(format, separator)
        }
    }
}

/// The spec's columns, with the separator that gives the most rows of that many cells.
fn declared_by_rows<'s>(
    format: &Delimited,
    bytes: &[u8],
    first: usize,
    separators: impl Iterator<Item = &'s str>,
) -> Option<Header> {
    lines::split(&bytes[first..]).find(|line| !lines::unpadded(line).trim_ascii().is_empty())?;
    let mut best = (0, format.separator.as_str());
    for separator in separators {
        let rows = FirstRows::read(format, separator, bytes, first).rows;
        let width = format.columns.len();
        let fitting = rows.iter().filter(|row| row.cells.len() == width).count();
        if fitting > best.0 && (width > 1 || separator == format.separator) {
            best = (fitting, separator);
        }
        if fitting == rows.len() {
            break;
        }
    }
    Some(Header::declared(format, best.1.into()))
}

impl FirstRows {
    fn read(format: &Delimited, separator: &str, bytes: &[u8], mut at: usize) -> Self {
        let (mut rows, blank) = (Vec::new(), Dialect::new(separator.into(), false));
        let mut budget = 4 * MAX_HEADER_BYTES;
        while at < bytes.len() && rows.len() < SEARCHED_ROWS {
            let end = lines::end(bytes, at);
            let line = lines::unpadded(&bytes[at..end]);
            at = lines::next(bytes, end);
            if line.len() > MAX_HEADER_BYTES.min(budget) {
                break;
            }
            if !blank.is_blank(line) {
                budget -= line.len();
                let start = end - line.len();
                let row = HeaderCandidate::read(
                    format,
                    separator,
                    &bytes[..bytes.len().min(start + 2 * MAX_HEADER_BYTES)],
                    start,
                );
                at = row.next;
                rows.push(row);
            }
        }
        let widths = || rows.iter().map(|row| row.cells.len());
        let width = widths()
            .max_by_key(|&width| (widths().filter(|&it| it == width).count(), width))
            .unwrap_or(0);
        Self { rows, width }
    }
}

impl HeaderCandidate {
    fn read(format: &Delimited, separator: &str, bytes: &[u8], start: usize) -> Self {
        let (mut dialect, mut cells) = (
            Dialect::new(separator.into(), format.has_quotes),
            Vec::new(),
        );
        // A program that quotes every cell shows it in the header.
        if dialect.quoting == Quoting::Minimal && bytes[start] == b'"' {
            dialect.quoting = Quoting::Full;
        }
        dialect.split(bytes, start, &mut cells);
        dialect.skips_blanks = separator != " "
            && cells.len() > 1
            && cells[1..]
                .iter()
                .all(|cell| bytes[cell.start..cell.end].starts_with(b" "));
        let record = dialect.split(bytes, start, &mut cells);
        let filled = cells.iter().rposition(|cell| !cell.is_blank(bytes));
        let cells = cells[..filled.map_or(0, |last| last + 1)]
            .iter()
            .map(|cell| {
                let text = String::from_utf8_lossy(&bytes[cell.start..cell.end]);
                if cell.is_quoted {
                    dialect.unquoted(&text)
                } else {
                    text.into()
                }
            });
        Self {
            cells: cells.collect(),
            dialect,
            start,
            end: record.end,
            next: record.next,
        }
    }
}

/// Names match whatever their case and their outer blanks.
fn normalised(name: &str) -> String {
    name.trim().to_lowercase()
}
