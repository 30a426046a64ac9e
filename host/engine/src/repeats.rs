//! Finds the rows of a batch that have the same key by their dictionaries' indices, so that each key is made only once.

use arrow_array::Array;
use hydrant_values::columns::Column;

use crate::Rows;

/// The table of all combinations is made anew for each batch.
const MAX_COMBINATIONS: usize = 1 << 16;
/// Past one key in this many rows, finding them costs about what it saves.
pub const ROWS_PER_KEY: usize = 4;

pub struct Repeats {
    /// The first row with each key.
    pub first_rows: Vec<u32>,
    /// For each row of the selection, the index of its key.
    pub keys: Vec<u32>,
}

impl Repeats {
    /// `None` if a dimension has no dictionary, or if it does not pay.
    pub fn find(rows: &Rows<'_>, selection: &[u32]) -> Option<Self> {
        let mut dictionaries = Vec::new();
        for dimension in &rows.dimensions {
            match dimension {
                Column::Absent => {}
                Column::Indexed(texts) => dictionaries.push(texts),
                _ => return None,
            }
        }
        let first_row = *selection.first()?;
        let mut time = rows.times[first_row as usize];
        if dictionaries.is_empty() && rows.times.iter().fold(true, |all, it| all & (*it == time)) {
            return Some(Self {
                first_rows: vec![first_row],
                keys: vec![0; selection.len()],
            });
        }
        let (mut combinations, mut count) = (vec![0; rows.times.len()], 1);
        for texts in dictionaries {
            let values = texts.dictionary.len() + 1;
            count = Some(count * values).filter(|count| *count <= MAX_COMBINATIONS)?;
            for (combination, index) in combinations.iter_mut().zip(&texts.indices) {
                *combination = *combination * values as u32 + index;
            }
        }
        // Each is a key's index plus one. Those up to `stale` are of an earlier time.
        let (mut numbers, mut stale) = (vec![0; count], 0);
        let (mut first_rows, mut keys) = (Vec::new(), vec![0; selection.len()]);

        for (&row, key) in selection.iter().zip(&mut keys) {
            if rows.times[row as usize] != time {
                (time, stale) = (rows.times[row as usize], first_rows.len() as u32);
            }
            let number = &mut numbers[combinations[row as usize] as usize];
            if *number <= stale {
                if (first_rows.len() + 1) * ROWS_PER_KEY > selection.len() {
                    return None;
                }
                first_rows.push(row);
                *number = first_rows.len() as u32;
            }
            *key = *number - 1;
        }
        Some(Self { first_rows, keys })
    }
}
