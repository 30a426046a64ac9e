//! Finds the header of delimited text, and with it the separator.

use std::collections::HashSet;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::cells::{Dialect, unquoted};
use crate::spec::{Delimited, Job, Syntax};

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
/// How many rows may be a title.
const SEARCHED_ROWS: usize = 50;

/// What a job knows of how its input is laid out.
pub struct Rules {
    pub syntax: Syntax,
    pub encoding: Option<&'static Encoding>,
    /// The fields that the spec reads, the time's first.
    pub fields: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    /// In the spec's spelling where it has one. An empty name is a column that nobody named.
    pub columns: Vec<String>,
    pub dialect: Dialect,
    /// The line itself, if the input has one.
    pub text: Option<String>,
}

/// A row, as one dialect reads it.
struct Candidate {
    dialect: Dialect,
    names: Vec<String>,
    start: usize,
    end: usize,
    next: usize,
}

impl Rules {
    pub fn of(job: &Job) -> Arc<Self> {
        Arc::new(Self { syntax: job.format.syntax.clone(), encoding: job.format.encoding, fields: job.fields() })
    }

    /// The header and the offset of what follows it, in whole lines from the input's start. `None` if more lines
    /// could change the answer, or if there is no header at all.
    pub fn find_header(
        &self,
        format: &Delimited,
        lines: &[u8],
        is_whole: bool,
    ) -> Result<Option<(Arc<Header>, usize)>, String> {
        let mut starts = [0]
            .into_iter()
            .chain(memchr::memchr_iter(b'\n', lines).map(|end| end + 1))
            .skip(format.skipped_rows as usize)
            .peekable();
        let Some(&first) = starts.peek() else { return Ok(None) };
        let rows = starts.filter(|&start| start < lines.len()).map(|start| self.best_reading(format, lines, start));
        let mut rows = rows.filter(|row| row.names.iter().any(|name| !name.is_empty())).take(SEARCHED_ROWS);
        if !format.columns.is_empty() {
            let fits = |row: &Candidate| {
                row.names.len() == format.columns.len()
                    && !lines[row.start..row.end]
                        .windows(format.separator.len())
                        .any(|it| it == format.separator.as_bytes())
            };
            let Some(row) = rows.next() else { return Ok(None) };
            let separator = if fits(&row) { row.dialect.separator } else { format.separator.clone() };
            return Ok(Some((Header::declared(format, separator), first)));
        }
        let (mut before, mut with_time) = (Vec::new(), None);
        for row in rows {
            if self.fields.first().is_some_and(|time| row.names.iter().any(|name| is_spelling_of(name, time))) {
                with_time = Some(row);
                break;
            }
            before.push(row);
        }
        if with_time.is_none() && !is_whole && before.len() < SEARCHED_ROWS {
            return Ok(None);
        }
        let with_a_field = before.iter().position(|row| self.matches(row) > 0).unwrap_or(0);
        let Some(row) = with_time.or_else(|| before.into_iter().nth(with_a_field)) else { return Ok(None) };
        let text = String::from_utf8(lines[row.start..row.end].to_vec())
            .map_err(|_| "its header is not UTF-8; name the file's encoding in inputFormat.encoding");
        Ok(Some((
            Arc::new(Header { columns: self.columns(row.names)?, dialect: row.dialect, text: Some(text?) }),
            row.next,
        )))
    }

    /// By the separator that gives the most of the spec's fields, or else the declared one if it gives several cells.
    fn best_reading(&self, format: &Delimited, lines: &[u8], start: usize) -> Candidate {
        let declared = read_row(format, &format.separator, lines, start);
        let merit = |row: &Candidate| {
            (self.matches(row), row.dialect.separator == format.separator && row.names.len() > 1, row.names.len())
        };
        SEPARATORS
            .iter()
            .map(|separator| read_row(format, separator, lines, start))
            .fold(declared, |best, row| if merit(&row) > merit(&best) { row } else { best })
    }

    fn matches(&self, row: &Candidate) -> usize {
        self.fields.iter().filter(|field| row.names.iter().any(|name| is_spelling_of(name, field))).count()
    }

    fn columns(&self, names: Vec<String>) -> Result<Vec<String>, String> {
        let mut taken = HashSet::new();
        let column = |name: &String| {
            let loosely = || self.fields.iter().find(|field| is_spelling_of(name, field) && !names.contains(field));
            let field = self.fields.iter().find(|field| *field == name).or_else(loosely);
            let name = field.map_or(name.trim(), String::as_str);
            match (1..)
                .map(|number| if number == 1 { name.to_owned() } else { format!("{name}_{number}") })
                .find(|free| name.is_empty() || taken.insert(free.clone()))
            {
                Some(free) if field.is_none() || free == name => Ok(free),
                _ => Err(format!("its header has two columns named \"{name}\"; rename one")),
            }
        };
        names.iter().map(column).collect()
    }
}

impl Header {
    pub fn declared(format: &Delimited, separator: String) -> Arc<Self> {
        Arc::new(Self {
            columns: format.columns.clone(),
            dialect: Dialect { separator, has_quotes: format.has_quotes, skips_blanks: false },
            text: None,
        })
    }
}

fn is_spelling_of(name: &str, field: &str) -> bool {
    name.trim().to_lowercase() == field.trim().to_lowercase()
}

fn read_row(format: &Delimited, separator: &str, lines: &[u8], start: usize) -> Candidate {
    // Druid's tsv has no quotes, and a spreadsheet that writes them shows it in the header.
    let has_quotes = separator.len() == 1 && (format.has_quotes || lines[start] == b'"');
    let (mut dialect, mut cells) =
        (Dialect { separator: separator.into(), has_quotes, skips_blanks: false }, Vec::new());
    dialect.split(lines, start, &mut cells);
    dialect.skips_blanks = separator != " "
        && cells.len() > 1
        && cells[1..].iter().all(|cell| lines[cell.start..cell.end].starts_with(b" "));
    let record = dialect.split(lines, start, &mut cells);
    let names = cells
        .iter()
        .map(|cell| unquoted(&String::from_utf8_lossy(&lines[cell.start..cell.end])))
        .map(|name| if name.trim().is_empty() { String::new() } else { name });
    Candidate { dialect, names: names.collect(), start, end: record.end, next: record.next }
}
