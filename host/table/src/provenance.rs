//! Whose records a data file holds, and how many. Its tags in the log say so, and a replace asks before it removes them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use hydrant_base::error::Result;
use hydrant_storage::Storage;
use hydrant_values::time::Millis;
use serde_json::json;

use crate::log::StoredCommit;
use crate::{Add, DataFile, Snapshot};

const RECORDS_TAG: &str = "hydrant.records";
const SOURCES_TAG: &str = "hydrant.sources";
/// Stands for a source where another engine added rows. No source's id has a blank.
const ANOTHER_PROGRAM: &str = "another program";
/// Each is a request. A file that is older than these may be any source's.
const MAX_COMMITS_TRACED: u64 = 1000;

/// The oldest and the newest time of each source's rows.
pub type Spans = BTreeMap<String, [Millis; 2]>;

impl Add {
    /// How many records were rolled up into the file's rows, those that a deletion vector hides too.
    pub fn records(&self) -> Option<u64> {
        self.tag(RECORDS_TAG)?.parse().ok()
    }

    pub(crate) fn spans(&self) -> Option<Spans> {
        serde_json::from_str(self.tag(SOURCES_TAG)?).ok()
    }

    pub(crate) fn tag(&self, name: &str) -> Option<&str> {
        self.tags.as_ref()?.get(name)?.as_deref()
    }

    pub(crate) fn set_tag(&mut self, name: &str, value: String) {
        self.tags
            .get_or_insert_default()
            .insert(name.into(), Some(value));
    }
}

impl DataFile {
    pub(crate) fn set_source(&mut self, id: &str) {
        self.set_spans(&Spans::from([(id.into(), [self.oldest, self.newest])]));
    }

    /// Takes as much of each span as lies within the file.
    pub(crate) fn set_spans(&mut self, spans: &Spans) {
        let within = spans.iter().map(|(id, [oldest, newest])| {
            (id, [self.oldest.max(*oldest), self.newest.min(*newest)])
        });
        let within: BTreeMap<_, _> = within
            .filter(|(_, [oldest, newest])| oldest <= newest)
            .collect();
        self.add.set_tag(SOURCES_TAG, json!(within).to_string());
    }
}

/// Shares out the records of files that were written together, by their rows.
pub fn set_records(files: &mut [DataFile], mut records: u64) {
    let mut rows: u64 = files.iter().map(|file| file.rows).sum();
    for file in files {
        let share = (u128::from(records) * u128::from(file.rows) / u128::from(rows.max(1))) as u64;
        file.add.set_tag(RECORDS_TAG, share.to_string());
        (records, rows) = (records - share, rows - file.rows);
    }
}

/// `None` unless every file names its sources.
pub fn joined_spans<'a>(files: impl IntoIterator<Item = &'a Add>) -> Option<Spans> {
    let mut joined = Spans::new();
    for file in files {
        for (id, [oldest, newest]) in file.spans()? {
            let span = joined.entry(id).or_insert([oldest, newest]);
            *span = [span[0].min(oldest), span[1].max(newest)];
        }
    }
    Some(joined)
}

/// The sources that may have rows in one of the intervals.
pub fn sources_within<'a>(
    spans: &'a Spans,
    intervals: &'a [Range<Millis>],
) -> impl Iterator<Item = String> {
    let overlaps = |[oldest, newest]: &[Millis; 2]| {
        intervals
            .iter()
            .any(|it| it.start <= *newest && *oldest < it.end)
    };
    spans
        .iter()
        .filter(move |(_, span)| overlaps(span))
        .map(|(id, _)| id.clone())
}

/// The sources of each group of files without tags: the log says who added them, or which files they were made from.
pub fn trace_sources(
    storage: &dyn Storage,
    snapshot: &Snapshot,
    groups: Vec<HashSet<String>>,
) -> Result<Vec<BTreeSet<String>>> {
    let mut traces: Vec<_> = groups.into_iter().map(Trace::new).collect();
    for version in (snapshot.version.saturating_sub(MAX_COMMITS_TRACED)..=snapshot.version).rev() {
        if traces.iter().all(Trace::is_done) {
            break;
        }
        let Some(commit) = StoredCommit::read_with_retries(storage, version)? else {
            break;
        };
        traces.iter_mut().for_each(|trace| trace.step_back(&commit));
    }
    let mut writers = snapshot.sources()?;
    writers.retain(|_, state| state.counters.records.stored() > 0);
    for trace in traces.iter_mut().filter(|trace| !trace.is_done()) {
        trace.sources.extend(writers.keys().cloned());
    }
    Ok(traces.into_iter().map(|trace| trace.sources).collect())
}

/// The search for one group's sources, from the newest commit backwards.
struct Trace {
    /// The files whose commit has not been found yet.
    paths: HashSet<String>,
    sources: BTreeSet<String>,
}

impl Trace {
    fn new(paths: HashSet<String>) -> Self {
        Self {
            paths,
            sources: BTreeSet::new(),
        }
    }

    fn is_done(&self) -> bool {
        self.paths.is_empty()
    }

    /// Turns the paths that a commit added into their sources, or into the paths that they were made from.
    fn step_back(&mut self, commit: &StoredCommit) {
        let mut has_untagged = false;
        for add in commit.added().filter(|add| self.paths.remove(&add.path)) {
            match add.spans() {
                Some(spans) => self.sources.extend(spans.into_keys()),
                None => has_untagged = true,
            }
        }
        if !has_untagged {
            return;
        }
        let info = commit.own_info();
        let removed: Vec<_> = commit.removed().map(|file| file.path.clone()).collect();
        match info["source"].as_str() {
            // A replace that wrote part of a file again, and could not tag it.
            Some(_) if info["keepsRows"] == true => self.paths.extend(removed),
            Some(id) => self.sources.extend([id.into()]),
            None if removed.is_empty() => self.sources.extend([ANOTHER_PROGRAM.into()]),
            None => self.paths.extend(removed),
        }
    }
}
