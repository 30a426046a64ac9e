//! Reads records into the fields that the spec needs, with no value tree and no allocation for a row.

mod delimited;
mod fields;
mod json;
#[cfg(any(test, feature = "fuzzing"))]
pub mod pieces;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use delimited::DelimitedParser;
pub use fields::{FieldNames, Fields, Numerals, Slot};
use json::JsonParser;

use crate::frame::{Header, Rules, Title, lines};
use hydrant_spec::Syntax;

/// Where a parser sends each record. `line` counts from 0 within the bytes that it was given.
pub trait Sink {
    fn record(&mut self, fields: &Fields<'_>, raw: &[u8], line: u64);
    fn malformed(&mut self, problem: Malformed, header: Option<&Header>, raw: &[u8], line: u64);

    /// Rows that are no records, such as a title or a repeated header.
    fn passed_over(&mut self, _title: &Title) {}
}

/// Why a record could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it is not UTF-8 at byte {column}; name the input's encoding in inputFormat.encoding")]
    Encoding { column: usize },
    #[error("it is not a JSON object: {problem} at byte {column}")]
    Json {
        problem: &'static str,
        column: usize,
    },
    #[error(
        "it has {cells} cells for {columns} columns; a cell that holds the separator needs quotes"
    )]
    ExtraCells { cells: usize, columns: usize },
    #[error("a quote in it is never closed")]
    UnclosedQuote,
    #[error("it has more than the limit of 100,000 cells")]
    TooManyCells,
    #[error("{}", hydrant_values::value::LONG_LIST)]
    LongList,
    #[error("it does not match inputFormat.pattern")]
    NoMatch,
    #[error("{0}")]
    Header(String),
}

pub enum Parser {
    Json(JsonParser),
    Delimited(DelimitedParser),
}

impl Parser {
    pub fn new(rules: &Arc<Rules>, names: FieldNames) -> Self {
        match &rules.syntax {
            Syntax::Json => Self::Json(JsonParser::new(names)),
            Syntax::Delimited(format) => {
                Self::Delimited(DelimitedParser::new(rules, format, None, names))
            }
            Syntax::Regex(regex, format) => {
                Self::Delimited(DelimitedParser::new(rules, format, Some(regex), names))
            }
        }
    }

    /// Reads whole lines. `header` is that of the input which they come from, if it is known.
    pub fn lines(&mut self, bytes: &[u8], header: Option<&Arc<Header>>, sink: &mut impl Sink) {
        match self {
            Self::Json(parser) => parser.lines(&lines::json_with_line_feeds(bytes), sink),
            Self::Delimited(parser) => parser.read(bytes, header, sink),
        }
    }

    /// Reads one message, which may hold several records. `checked` is all of `bytes`, if that is UTF-8.
    #[inline]
    pub fn message(
        &mut self,
        bytes: &[u8],
        checked: Option<&str>,
        place: Range<usize>,
        sink: &mut impl Sink,
    ) {
        match self {
            Self::Json(parser) => parser.message(bytes, checked, place, sink),
            Self::Delimited(parser) => parser.read(&bytes[place], None, sink),
        }
    }

    /// Names that records have had, read or not, in the order in which they came.
    pub fn seen_names(&self) -> &[String] {
        match self {
            Self::Json(parser) => parser.seen_names(),
            Self::Delimited(parser) => parser.seen.names(),
        }
    }
}
