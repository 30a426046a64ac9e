//! Evaluates an expression of one field once for each of its texts, if a batch has few.

use foldhash::HashMap;
use hydrant_values::columns::{Column, Failures, Kind, Token};

/// Past one distinct text in this many rows, finding them costs about what it saves.
const ROWS_PER_TEXT: usize = 4;

pub struct Distinct {
    /// The first row with each text.
    pub first_rows: Vec<u32>,
    /// Each later row, with the first that has its text.
    repeats: Vec<(u32, u32)>,
}

impl Distinct {
    /// `None` if it does not pay.
    pub fn find(column: &Column<'_>, rows: &[u32]) -> Option<Self> {
        let Column::Mixed(mixed) = column else {
            return None;
        };
        let mut firsts = HashMap::default();
        let mut distinct = Self {
            first_rows: Vec::new(),
            repeats: Vec::with_capacity(rows.len()),
        };
        for &row in rows {
            let token = mixed.tokens[row as usize];
            let first = if token.kind() == Kind::Text {
                *firsts
                    .entry(&mixed.text.as_bytes()[token.range()])
                    .or_insert(row)
            } else {
                row
            };
            if first != row {
                distinct.repeats.push((row, first));
            } else if distinct.first_rows.len() * ROWS_PER_TEXT < rows.len() {
                distinct.first_rows.push(row);
            } else {
                return None;
            }
        }
        Some(distinct)
    }

    /// Gives each repeat what its first row has.
    pub fn spread(&self, results: &mut Column<'_>, failures: &mut Failures) {
        let Column::Mixed(results) = results else {
            return;
        };
        let row_count = self.repeats.last().map_or(0, |(row, _)| *row as usize + 1);
        results
            .tokens
            .resize(results.tokens.len().max(row_count), Token::NULL);
        for &(row, first) in &self.repeats {
            results.tokens[row as usize] = results.tokens[first as usize];
            if let Some(problem) = failures.get(&first) {
                failures.insert(row, problem.clone());
            }
        }
    }
}
