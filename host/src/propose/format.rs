//! Guesses a file's format.

use serde_json::{Value, json};

use crate::frame::Rules;
use crate::frame::cells::{Dialect, unquoted};
use crate::spec::{Delimited, Syntax};
use crate::time::TimeFormat;
use crate::value::{Cell, parse_double};

const GUESSED_ROWS: usize = 200;

/// As a spec gives it, and as the framer takes it.
pub fn guess(text: &str) -> (Value, Rules) {
    let lines: Vec<_> = text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(GUESSED_ROWS)
        .collect();
    let is_json_like =
        |line: &&&str| line.starts_with(['{', '}', '[', ']']) || (line.starts_with('"') && line.contains("\":"));
    if 2 * lines.iter().filter(is_json_like).count() >= lines.len() {
        return (json!({"type": "json"}), Rules { syntax: Syntax::Json, encoding: None, fields: Vec::new() });
    }
    let tables = [",", "\t", ";", "|"].map(|separator| (separator, rows(&lines, separator)));
    // A decimal comma splits every row but the header, so the header's width counts.
    let (separator, (width, rows)) = tables
        .into_iter()
        .rev()
        .max_by_key(|(_, (width, rows))| (*width > 1, rows.first().is_some_and(|first| is_header(first)), rows.len()))
        .unwrap_or_default();
    let header = rows.into_iter().next().filter(|first| is_header(first));
    let columns: Vec<_> = (1..=width).filter(|_| header.is_none()).map(|number| format!("column_{number}")).collect();
    let mut format = if separator == "\t" { json!({"type": "tsv"}) } else { json!({"type": "csv"}) };
    if ![",", "\t"].contains(&separator) {
        format["delimiter"] = separator.into();
    }
    match header {
        Some(_) => format["findColumnsFromHeader"] = true.into(),
        None => format["columns"] = json!(columns),
    }
    let cells = Delimited {
        separator: separator.into(),
        has_quotes: separator != "\t",
        columns,
        skipped_rows: 0,
        list_separator: "\u{1}".into(),
        parses_numbers: false,
        has_decimal_comma: None,
    };
    // The last name is the least likely to be in a title too.
    let fields = header.into_iter().flatten().rev().filter(|name| !name.is_empty()).collect();
    (format, Rules { syntax: Syntax::Delimited(cells), encoding: None, fields })
}

/// The most common number of cells, and the rows that have that many and are no title.
fn rows(lines: &[&str], separator: &str) -> (usize, Vec<Vec<String>>) {
    let (dialect, mut cells) =
        (Dialect { separator: separator.into(), has_quotes: true, skips_blanks: false }, Vec::new());
    let split = |line: &&str| {
        dialect.split(line.as_bytes(), 0, &mut cells);
        cells.iter().map(|cell| unquoted(&line[cell.start..cell.end]).trim().to_owned()).collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = lines.iter().map(split).collect();
    let width = rows
        .iter()
        .map(Vec::len)
        .max_by_key(|&width| (rows.iter().filter(|row| row.len() == width).count(), width))
        .unwrap_or(0);
    rows.retain(|row| row.len() == width && row.iter().filter(|cell| !cell.is_empty()).count() >= width.min(2));
    (width, rows)
}

fn is_header(row: &[String]) -> bool {
    let is_data = |cell: &String| {
        parse_double(cell).is_some()
            || TimeFormat::Auto.read(Cell::Text(cell)).is_some()
            || cell.chars().all(|c| "0123456789/.:-, ".contains(c))
    };
    !row.iter().filter(|cell| !cell.is_empty()).any(is_data)
}
