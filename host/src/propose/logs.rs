//! Knows the logs that are no tables: web servers' access logs, and lines that start with a time.

use hydrant_values::time::TimeFormat;
use hydrant_values::value::Cell;
use regex::Regex;

pub struct Log {
    pub pattern: String,
    pub columns: Vec<&'static str>,
    pub time_format: &'static str,
}

/// Apache and nginx escape a quote with a backslash.
const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;
const ACCESS_COLUMNS: [&str; 10] = [
    "client", "user", "time", "method", "path", "protocol", "status", "bytes", "referrer", "agent",
];

/// The first layout that fits the first line and most others. Some lines may continue a message.
pub fn guess(lines: &[&str]) -> Option<Log> {
    let fits = |log: &Log| {
        Regex::new(&format!("^(?:{})$", log.pattern)).is_ok_and(|regex| {
            let matching = lines.iter().filter(|line| regex.is_match(line)).count();
            lines.first().is_some_and(|first| regex.is_match(first)) && 4 * matching > lines.len()
        })
    };
    let first_cell = lines.first()?.split([',', ';', '|', '\t']).next()?;
    // Python's logging writes a comma before the milliseconds.
    let has_millis = Regex::new(r"^[^,]*:\d\d,\d{3} ")
        .is_ok_and(|regex| lines.iter().take(3).all(|line| regex.is_match(line)));
    let is_table = TimeFormat::Auto.read(Cell::Text(first_cell)).is_some() && !has_millis;
    layouts().into_iter().find(|log| !is_table && fits(log))
}

fn layouts() -> [Log; 4] {
    let request = format!(r#""(?:([A-Z]+) ((?:[^ "\\]|\\.)+)(?: (HTTP/[^"]*))?|{QUOTED})""#);
    let common = format!(r"(\S+) \S+ (?:-|([^\[]+)) \[([^\]]+)\] {request} (\d{{3}}) (?:-|(\d+))");
    let combined = format!(r#"{common} "(?:-|({QUOTED}))" "(?:-|({QUOTED}))"(?: .*)?"#);
    let access = |pattern, columns: usize| Log {
        pattern,
        columns: ACCESS_COLUMNS[..columns].into(),
        time_format: "dd/MMM/yyyy:HH:mm:ss Z",
    };
    let timed = |pattern: &str, time_format| Log {
        pattern: pattern.into(),
        columns: vec!["time", "message"],
        time_format,
    };
    [
        access(combined, 10),
        access(common + "(?: .*)?", 8),
        timed(
            r"\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| UTC| ?[+-]\d\d:?\d\d)?)\]?:? +(.*)",
            "auto",
        ),
        timed(
            r"([A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d) +(.*)",
            "MMM d HH:mm:ss",
        ),
    ]
}

/// Whether a cell is prose with a time of day in it, as a piece of a log's line is.
pub fn has_buried_time(cell: &str) -> bool {
    let is_clock = |it: &[u8]| {
        it.iter().enumerate().all(|(at, byte)| {
            if at % 3 == 2 {
                *byte == b':'
            } else {
                byte.is_ascii_digit()
            }
        })
    };
    cell.as_bytes().windows(8).any(is_clock)
        && cell.split_whitespace().count() > 1
        && cell.contains(char::is_alphabetic)
}
