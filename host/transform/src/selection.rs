//! The rows of a batch that are still on their way into the table, and what has gone wrong with any.

use std::collections::BTreeMap;

use hydrant_base::reject::{Outcome, Problem};
use hydrant_values::value::Cell;

use crate::notices::quoted;

/// A record with thousands of bad cells still gets a reason that can be read.
const MAX_REASON_BYTES: usize = 1000;

pub struct Selection {
    pub rows: Vec<u32>,
    /// Why each row has left, unless the spec's filter dropped it.
    pub problems: BTreeMap<u32, Problem>,
    pub cell_errors: CellErrors,
}

impl Selection {
    pub fn new(rows: Vec<u32>) -> Self {
        Self {
            rows,
            problems: BTreeMap::new(),
            cell_errors: CellErrors::default(),
        }
    }

    /// Rejects each of these rows that fails the check.
    pub fn check(&mut self, rows: &[u32], mut check: impl FnMut(u32) -> Result<(), Problem>) {
        let failed_before = self.problems.len();
        self.problems.extend(
            rows.iter()
                .filter_map(|&row| Some((row, check(row).err()?))),
        );
        if self.problems.len() > failed_before {
            self.rows.retain(|row| !self.problems.contains_key(row));
        }
    }

    /// After the last step: makes a problem of each stored row's bad cells.
    pub fn conclude(&mut self) {
        for (row, reason) in std::mem::take(&mut self.cell_errors.0) {
            if self.rows.binary_search(&row).is_ok() {
                self.problems.insert(
                    row,
                    Problem {
                        kind: "cell",
                        reason,
                        outcome: Outcome::StoredInPart,
                    },
                );
            }
        }
    }
}

/// For each row, the cells that are null because they could not be read.
#[derive(Default)]
pub struct CellErrors(BTreeMap<u32, String>);

impl CellErrors {
    /// `problem` ends a sentence that starts with the value. Returns the null.
    #[cold]
    pub fn note_value<T>(
        &mut self,
        row: u32,
        column: &str,
        cell: Cell<'_>,
        problem: &str,
    ) -> Option<T> {
        self.note(row, column, &format!("{} {problem}", quoted(cell)));
        None
    }

    #[cold]
    pub fn note(&mut self, row: u32, column: &str, cause: &str) {
        let reason = self.0.entry(row).or_default();
        if reason.len() < MAX_REASON_BYTES {
            let separator = if reason.is_empty() { "" } else { "; " };
            *reason += &format!("{separator}\"{column}\" is null, because {cause}");
        }
    }
}
