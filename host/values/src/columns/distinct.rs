//! Lets whatever depends on one field be computed once for each of its texts, if a batch has few.

use arrow_array::Array;

use super::{Column, Dictionary, Failures, IndexedTexts, Kind};

/// Past one distinct text in this many rows, finding them costs about what it saves.
const ROWS_PER_TEXT: usize = 4;
const USUAL_TEXTS: usize = 64;

pub struct Distinct {
    /// The first row with each value.
    pub first_rows: Vec<u32>,
    /// For each row of the selection, the first that has its value.
    firsts: Vec<u32>,
}

impl Distinct {
    /// `None` if it does not pay.
    pub fn find(column: &Column<'_>, rows: &[u32]) -> Option<Self> {
        match column {
            Column::Mixed(mixed) => Self::among(mixed.text.as_bytes(), rows, |row| {
                let token = mixed.tokens[row];
                match token.kind() {
                    Kind::Text => Ok(token.range()),
                    kind => Err(kind == Kind::Null),
                }
            }),
            Column::Texts(texts) => Self::among(texts.values(), rows, |row| {
                let offsets = texts.value_offsets();
                let range = offsets[row] as usize..offsets[row + 1] as usize;
                if texts.is_valid(row) {
                    Ok(range)
                } else {
                    Err(true)
                }
            }),
            Column::Indexed(texts) if texts.dictionary.len() * ROWS_PER_TEXT < rows.len() => {
                Some(Self::by_index(texts, rows))
            }
            _ => None,
        }
    }

    fn by_index(texts: &IndexedTexts, rows: &[u32]) -> Self {
        let (mut first_of_index, mut first_rows) =
            (vec![None; texts.dictionary.len() + 1], Vec::new());
        let first = |&row: &u32| {
            *first_of_index[texts.indices[row as usize] as usize].get_or_insert_with(|| {
                first_rows.push(row);
                row
            })
        };
        let firsts = rows.iter().map(first).collect();
        Self { first_rows, firsts }
    }

    /// `text_of` gives a row's range, or else whether it is null.
    #[inline(always)]
    fn among(
        buffer: &[u8],
        rows: &[u32],
        text_of: impl Fn(usize) -> Result<std::ops::Range<usize>, bool>,
    ) -> Option<Self> {
        let (mut texts, mut first_of_text, mut first_null) = (
            Dictionary::with_capacity(USUAL_TEXTS),
            Vec::with_capacity(USUAL_TEXTS),
            None,
        );
        let (mut first_rows, mut firsts) = (Vec::with_capacity(USUAL_TEXTS), vec![0; rows.len()]);
        for (&row, first) in rows.iter().zip(&mut firsts) {
            *first = match text_of(row as usize) {
                Ok(range) => {
                    let number = texts.number_of(buffer, range) as usize;
                    if number == first_of_text.len() {
                        first_of_text.push(row);
                    }
                    first_of_text[number]
                }
                Err(true) => *first_null.get_or_insert(row),
                Err(false) => row,
            };
            if *first == row {
                if first_rows.len() * ROWS_PER_TEXT >= rows.len() {
                    return None;
                }
                first_rows.push(row);
            }
        }
        Some(Self { first_rows, firsts })
    }

    /// Gives each row the result of its first.
    pub fn spread<T: Copy>(&self, rows: &[u32], results: &mut [T]) {
        for (&row, &first) in rows.iter().zip(&self.firsts) {
            results[row as usize] = results[first as usize];
        }
    }

    /// The same for what has failed.
    pub fn spread_failures(&self, rows: &[u32], failures: &mut Failures) {
        if failures.is_empty() {
            return;
        }
        for (&row, first) in rows.iter().zip(&self.firsts) {
            if let Some(problem) = failures.get(first) {
                failures.insert(row, problem.clone());
            }
        }
    }
}
