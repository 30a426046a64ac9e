//! Finds the rows of a batch that have the same key by their dictionaries' indices, so that each key is made only once.

use std::borrow::Cow;

use arrow_array::Array;
use hydrant_base::vector::vectorized;
use hydrant_values::columns::{Column, IndexedTexts};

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
        if selection.is_empty() {
            return None;
        }
        let (combinations, count) = combinations(&dictionaries, rows.times.len())?;
        let mut repeats = Self {
            first_rows: Vec::new(),
            keys: vec![0; selection.len()],
        };
        let (mut numbers, mut keys, mut rest) = (vec![0; count], &mut repeats.keys[..], selection);
        let is_one_time = vectorized(
            #[inline(always)]
            |_| {
                rows.times
                    .iter()
                    .fold(true, |all, it| all & (*it == rows.times[0]))
            },
        );
        while let Some(&first) = rest.first() {
            let has_its_time =
                |row: &&u32| rows.times[**row as usize] == rows.times[first as usize];
            let length = if is_one_time {
                rest.len()
            } else {
                rest.iter().take_while(has_its_time).count()
            };
            let (run, run_keys) = (rest.split_off(..length)?, keys.split_off_mut(..length)?);
            if dictionaries.is_empty() {
                run_keys.fill(repeats.first_rows.len() as u32);
                repeats.first_rows.push(first);
            } else {
                number_keys(
                    run,
                    &combinations,
                    &mut numbers,
                    run_keys,
                    &mut repeats.first_rows,
                );
            }
            if repeats.first_rows.len() * ROWS_PER_KEY > selection.len() {
                return None;
            }
        }
        Some(repeats)
    }
}

/// For rows of one time. `numbers` has a key's index plus one for each combination, or else one of an earlier time.
// By itself, its loop keeps all that it needs in registers.
#[inline(never)]
fn number_keys(
    rows: &[u32],
    combinations: &[u32],
    numbers: &mut [u32],
    keys: &mut [u32],
    first_rows: &mut Vec<u32>,
) {
    let stale = first_rows.len() as u32;
    let mut pairs = rows.iter().zip(keys);
    loop {
        // It stops at a new key, which is rare.
        let is_new = |(row, key): &mut (&u32, &mut u32)| {
            let number = numbers[combinations[**row as usize] as usize];
            **key = number.wrapping_sub(1);
            number <= stale
        };
        let Some((&row, key)) = pairs
            .by_ref()
            .find_map(|mut pair| is_new(&mut pair).then_some(pair))
        else {
            return;
        };
        *key = first_rows.len() as u32;
        first_rows.push(row);
        numbers[combinations[row as usize] as usize] = *key + 1;
    }
}

/// One number for each row's indices together, and how many such numbers there can be.
fn combinations<'t>(
    dictionaries: &[&'t IndexedTexts],
    row_count: usize,
) -> Option<(Cow<'t, [u32]>, usize)> {
    let (mut combinations, mut count) = (Cow::from(&[][..]), 1);
    for (index, texts) in dictionaries.iter().enumerate() {
        let values = texts.dictionary.len() + 1;
        count = Some(count * values).filter(|count| *count <= MAX_COMBINATIONS)?;
        if index == 0 {
            combinations = texts.indices[..row_count].into();
        } else {
            for (combination, index) in combinations.to_mut().iter_mut().zip(&texts.indices) {
                *combination = *combination * values as u32 + index;
            }
        }
    }
    Some((combinations, count))
}
