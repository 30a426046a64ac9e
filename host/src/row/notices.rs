//! What is said once a run, by whichever worker meets it first.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Reject;
use crate::sync::locked;
use crate::text::{counted, excerpt, printable, suggestion};
use crate::value::Cell;

/// Enough to find a near name among, for a stream whose keys are ids.
const MAX_SEEN_NAMES: usize = 20_000;

#[derive(Default)]
pub struct Warning(AtomicBool);

impl Warning {
    #[cold]
    pub fn give(&self, text: impl FnOnce() -> String) {
        if !self.was_given() && !self.0.swap(true, Ordering::Relaxed) {
            tracing::warn!("{}", printable(&text()));
        }
    }

    pub fn was_given(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct Notices {
    reported_kinds: Mutex<BTreeSet<String>>,
    /// The fields that the spec reads from the input, until it has been warned of those that no record has.
    expected: Mutex<BTreeSet<String>>,
    seen: Mutex<BTreeSet<String>>,
    kept_quotes: Warning,
}

impl Notices {
    pub fn expecting(fields: BTreeSet<String>) -> Self {
        Self { expected: Mutex::new(fields), ..Self::default() }
    }

    /// Shows the first reject of each kind as soon as it is found.
    pub fn report(&self, reject: &Reject) {
        let mut reported = locked(&self.reported_kinds);
        if !reported.contains(reject.kind.as_ref()) {
            reported.insert(reject.kind.to_string());
            tracing::warn!("{}", reject.describe());
        }
    }

    pub fn saw<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            let mut seen = locked(&self.seen);
            if seen.len() < MAX_SEEN_NAMES && !seen.contains(name) {
                seen.insert(name.into());
            }
        }
    }

    /// `; did you mean "name"?`, among the fields that records have had.
    pub fn nearest(&self, wanted: &str) -> String {
        suggestion(wanted, locked(&self.seen).iter().map(String::as_str).filter(|name| *name != wanted))
    }

    /// A spreadsheet quotes some cells of a tab-separated file, and nothing tells its quotes from a value's own.
    pub fn warn_of_kept_quotes(&self, cell: &str) {
        self.kept_quotes.give(|| {
            format!(
                "in tsv, quotes are text, as in the cell {}; if they only enclose cells, as a spreadsheet's do, \
                 set inputFormat.type to \"csv\" with the file's delimiter",
                excerpt(cell)
            )
        });
    }

    pub fn warn_of_unseen_fields(&self, records: u64) {
        for field in std::mem::take(&mut *locked(&self.expected)) {
            if !locked(&self.seen).contains(&field) {
                let text = format!(
                    "the field \"{field}\" is in none of {}, so it counts as null{}",
                    counted(records, "record"),
                    self.nearest(&field)
                );
                tracing::warn!("{}", printable(&text));
            }
        }
    }
}

/// A value as a message shows it.
pub fn quoted(cell: Cell<'_>) -> String {
    match cell {
        Cell::Text(text) => format!("\"{}\"", excerpt(text)),
        _ => excerpt(cell.to_json()),
    }
}

/// The errors in one record's cells.
#[derive(Default)]
pub struct CellErrors(pub String);

impl CellErrors {
    /// Leaves the cell null.
    #[cold]
    pub fn note<T>(&mut self, column: &str, cell: Cell<'_>, problem: &str) -> Option<T> {
        self.note_that(column, &format!("{} {problem}", quoted(cell)))
    }

    #[cold]
    pub fn note_that<T>(&mut self, column: &str, cause: &str) -> Option<T> {
        // A record with thousands of bad cells still gets a reason that can be read.
        if self.0.len() < 1000 {
            let separator = if self.0.is_empty() { "" } else { "; " };
            self.0 += &format!("{separator}\"{column}\" is null, because {cause}");
        }
        None
    }
}
