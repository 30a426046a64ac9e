//! What is said once a run, by whichever worker meets it first.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hydrant_base::reject::Reject;
use hydrant_base::sync::locked;
use hydrant_base::text::{counted, excerpt, printable, suggestion};
use hydrant_formats::delimited::Title;
use hydrant_values::value::Cell;

/// Enough to find a near name among, for a stream whose keys are ids.
const MAX_SEEN_NAMES: usize = 20_000;
/// Each is compared with every seen name.
const MAX_NAMED_FIELDS: usize = 50;
/// A folder of exports has a title in each.
const MAX_NAMED_TITLES: u64 = 20;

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
    named_titles: AtomicU64,
    pub rows_passed_over: AtomicU64,
}

impl Notices {
    pub fn expecting(fields: BTreeSet<String>) -> Self {
        Self {
            expected: Mutex::new(fields),
            ..Self::default()
        }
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
            locked(&self.expected).remove(name);
            let mut seen = locked(&self.seen);
            if seen.len() < MAX_SEEN_NAMES && !seen.contains(name) {
                seen.insert(name.into());
            }
        }
    }

    /// Counts rows that are no records, and names the first few titles.
    pub fn pass_over(&self, origin: &str, title: &Title) {
        self.rows_passed_over
            .fetch_add(title.rows, Ordering::Relaxed);
        if let Some(first) = &title.unexpected
            && self.named_titles.fetch_add(1, Ordering::Relaxed) < MAX_NAMED_TITLES
        {
            let origin = if origin.is_empty() {
                "a message".into()
            } else {
                printable(origin)
            };
            tracing::info!(
                "{origin}: passed over {} above the header, from \"{first}\"",
                counted(title.rows, "row")
            );
        }
    }

    pub fn warn_of_unseen_fields(&self, records: u64) {
        let unseen = std::mem::take(&mut *locked(&self.expected));
        for field in unseen.iter().take(MAX_NAMED_FIELDS) {
            let (records, hint) = (
                counted(records, "record"),
                suggestion(field, locked(&self.seen).iter().map(String::as_str)),
            );
            let text = format!(
                "the field \"{field}\" is in none of {records}, so it counts as null{hint}"
            );
            tracing::warn!("{}", printable(&text));
        }
        if let Some(more @ 1..) = unseen.len().checked_sub(MAX_NAMED_FIELDS) {
            tracing::warn!("the same holds for {}", counted(more as u64, "more field"));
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
