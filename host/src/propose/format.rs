//! Guesses a file's format.

use std::sync::Arc;

use hydrant_base::error::{Error, Result};
use hydrant_config::{Findings, Node};
use hydrant_formats::delimited::Dialect;
use hydrant_formats::json::starts_array;
use hydrant_formats::{FORMATS, Format};
use hydrant_values::time::TimeFormat;
use hydrant_values::value::{Cell, parse_double};
use serde_json::{Value, json};

use super::logs::{self, Log};

const GUESSED_ROWS: usize = 200;

pub struct Guess {
    /// As a spec gives it.
    pub format: Value,
    /// The names in its header.
    pub fields: Vec<String>,
    /// If the layout settles it.
    pub time_format: Option<&'static str>,
}

pub fn guess(text: &str) -> Guess {
    let text = &text[hydrant_formats::frame::lines::after_padding(text.as_bytes(), 0)..];
    let lines: Vec<_> = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(GUESSED_ROWS)
        .collect();
    if let Some(Log {
        pattern,
        columns,
        time_format,
    }) = logs::guess(&lines)
    {
        let format = json!({"type": "regex", "pattern": pattern, "columns": columns});
        return Guess {
            format,
            fields: Vec::new(),
            time_format: Some(time_format),
        };
    }
    let is_json_like = |line: &&&str| {
        line.starts_with(['{', '}', ']'])
            || starts_array(line.as_bytes(), true)
            || (line.starts_with('"') && line.contains("\":"))
    };
    if 2 * lines.iter().filter(is_json_like).count() >= lines.len()
        || starts_array(text.as_bytes(), true)
    {
        return Guess {
            format: json!({"type": "json"}),
            fields: Vec::new(),
            time_format: None,
        };
    }
    let text = text.replace('\r', "\n");
    let tables = [",", "\t", ";", "|"].map(|separator| (separator, rows(&text, separator)));
    // A decimal comma splits every row but the header, so the header's width counts.
    let (separator, (width, rows)) = tables
        .into_iter()
        .rev()
        .max_by_key(|(_, (width, rows))| (*width > 1, has_header(rows), rows.len()))
        .unwrap_or_default();
    let header = has_header(&rows).then(|| rows[0].clone());

    let mut format = if separator == "\t" {
        json!({"type": "tsv"})
    } else {
        json!({"type": "csv"})
    };
    if ![",", "\t"].contains(&separator) {
        format["delimiter"] = separator.into();
    }
    match header {
        Some(_) => format["findColumnsFromHeader"] = true.into(),
        None => {
            format["columns"] = (1..=width)
                .map(|number| format!("column_{number}"))
                .collect()
        }
    }
    let fields = header
        .into_iter()
        .flatten()
        .filter(|name| !name.is_empty())
        .collect();

    Guess {
        format,
        fields,
        time_format: None,
    }
}

/// As a run would read it, but with the separator settled.
/// A guess that names no separator means the format's own.
pub fn read(format: &Value) -> Result<Arc<dyn Format>> {
    let mut format = format.clone();
    match (format["type"].as_str(), &format["delimiter"]) {
        (Some("csv"), Value::Null) => format["delimiter"] = ",".into(),
        (Some("tsv"), Value::Null) => format["delimiter"] = "\t".into(),
        _ => {}
    }
    read_as_given(&format)
}

pub fn read_as_given(format: &Value) -> Result<Arc<dyn Format>> {
    let (_, read) = FORMATS
        .iter()
        .find(|(name, _)| format["type"] == *name)
        .ok_or_else(|| Error::failed("its format is not known"))?;
    let findings = Findings::new("the proposed format");
    let read = Node::new(format, "", &findings).object().and_then(|spec| {
        spec.ignore(&["type"]);
        read(&spec)
    });
    findings.conclude(read)
}

/// The most common number of cells, and the rows that have that many and are no title.
fn rows(text: &str, separator: &str) -> (usize, Vec<Vec<String>>) {
    let dialect = Dialect::new(separator.into(), true);
    let (mut at, mut cells) = (0, Vec::new());
    let rows = std::iter::from_fn(|| {
        at = (at < text.len()).then(|| dialect.split(text.as_bytes(), at, &mut cells).next)?;
        Some(
            cells
                .iter()
                .map(|cell| {
                    dialect
                        .unquoted(&text[cell.start..cell.end])
                        .trim()
                        .to_owned()
                })
                .collect::<Vec<_>>(),
        )
    });
    let mut rows: Vec<_> = rows
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        .take(GUESSED_ROWS)
        .collect();
    let width = rows
        .iter()
        .map(Vec::len)
        .max_by_key(|&width| (rows.iter().filter(|row| row.len() == width).count(), width))
        .unwrap_or(0);
    rows.retain(|row| {
        row.len() == width && row.iter().filter(|cell| !cell.is_empty()).count() >= width.min(2)
    });
    // A row of group names, with gaps, may stand above the columns' names.
    if let [groups, names, first, ..] = &rows[..]
        && groups.iter().any(String::is_empty)
        && !names.iter().any(|cell| is_data(cell))
        && first.iter().any(|cell| !cell.is_empty() && is_data(cell))
    {
        rows.remove(0);
    }
    (width, rows)
}

/// A header has no data in it, or has a word where every row below has a time or a number, as in `date,2023,2024`.
fn has_header(rows: &[Vec<String>]) -> bool {
    let Some((first, below)) = rows.split_first() else {
        return false;
    };
    let is_year = |cell: &str| cell.len() == 4 && cell.parse::<u16>().is_ok();
    let heads_data = |(index, cell): (usize, &String)| {
        !is_data(cell) && below.iter().all(|row| is_data(&row[index]))
    };
    let mut data = first
        .iter()
        .filter(|cell| !cell.is_empty() && is_data(cell))
        .peekable();
    // A record with `n/a` for a number still has its time.
    data.peek().is_none()
        || (!below.is_empty()
            && first.iter().enumerate().any(heads_data)
            && data.all(|cell| cell.len() < 4 || is_year(cell)))
}

/// An empty cell is too.
fn is_data(cell: &str) -> bool {
    parse_double(cell).is_some()
        || TimeFormat::Auto.read(Cell::Text(cell)).is_some()
        || cell.chars().all(|c| "0123456789/.:-, ".contains(c))
}
