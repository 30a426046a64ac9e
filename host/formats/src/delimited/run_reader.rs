//! Reads a run of regular lines, a column at a time. It takes those that have one cell for each column.

use std::hint::select_unpredictable;

use hydrant_values::columns::{Kind, Token};

use super::regular::CellEnds;
use super::{CellWriter, Header};
use crate::frame::lines::BOM;
use crate::run::{RUN_ROWS, Run};
use crate::{FieldId, RecordBuilder};

/// Fewer bytes, such as one message, are not worth a run.
const MIN_BYTES: usize = 512;

pub struct RunReader {
    cell_ends: CellEnds,
    /// Of each line, the index of its first cell.
    first_cells: [u32; RUN_ROWS],
}

impl RunReader {
    pub fn new() -> Self {
        Self {
            cell_ends: CellEnds::new(),
            first_cells: [0; RUN_ROWS],
        }
    }

    /// `text` ends with the last of the rows, which are all UTF-8.
    pub fn read(
        &mut self,
        run: &mut Run,
        (text, start): (&str, usize),
        writer: &CellWriter,
        records: &RecordBuilder<'_>,
    ) {
        let (bytes, header) = (text.as_bytes(), &*writer.header);
        let is_plain = header.problem.is_none()
            && !header.columns.is_empty()
            && !header.dialect.skips_blanks
            && !writer.may_hold_lists
            && !writer.has_namesakes;
        let capacity = Run::capacity(records.fields);
        if !is_plain || capacity == 0 || bytes.len() - start < MIN_BYTES {
            return run.start(std::iter::empty());
        }
        self.cell_ends.find(&header.dialect, bytes, start, capacity);
        run.start_lines(bytes, start, self.cell_ends.line_feeds());
        self.choose_lines(run, bytes, header, writer.width);
        run.field_order.clear();
        for &(index, field) in writer.targets() {
            if records.fields.keeps_all {
                run.field_order.push(field);
            }
            match (self.cell_ends.has_quotes, index) {
                (true, 0) => self.set_column::<true, true>(run, bytes, index, field),
                (true, _) => self.set_column::<true, false>(run, bytes, index, field),
                (false, 0) => self.set_column::<false, true>(run, bytes, index, field),
                (false, _) => self.set_column::<false, false>(run, bytes, index, field),
            }
            if writer.parses_numbers() {
                find_numbers(run, text, field, writer);
            }
        }
        self.mark_doubled_quotes(run, writer);
    }

    /// `named` counts the columns up to the last that has a name.
    fn choose_lines(&mut self, run: &mut Run, bytes: &[u8], header: &Header, named: usize) {
        let (ends, width) = (self.cell_ends.ends(), header.columns.len());
        let separator = header.dialect.separator.as_bytes()[0];
        let header_line = header.text.as_deref().unwrap_or_default().as_bytes();
        let mut first = 0;
        let lines = run.ranges.iter().zip(self.cell_ends.line_feeds());
        for (row, (range, line_feed)) in lines.enumerate() {
            if ends.get(first + width - 1) != Some(line_feed) {
                self.first_cells[row] = 0;
                first += 1 + ends[first..]
                    .iter()
                    .take_while(|end| *end != line_feed)
                    .count();
                continue;
            }
            let line = &bytes[range.start as usize..range.end as usize];
            let is_text = |&byte: &u8| byte > b' ' && byte != separator && byte != b'"';
            let has_empty_rest = named == width
                || (named > 0 && ends[first + named - 1] + (width - named) as u32 == range.end);
            run.is_read[row] = line.iter().any(is_text)
                && line[0] != 0
                && !line.starts_with(BOM)
                && line != header_line
                && has_empty_rest;
            self.first_cells[row] = first as u32;
            first += width;
        }
    }

    /// The lines that were not chosen get tokens too, which nothing reads.
    fn set_column<const HAS_QUOTES: bool, const IS_FIRST: bool>(
        &self,
        run: &mut Run,
        bytes: &[u8],
        index: usize,
        field: FieldId,
    ) {
        let ends = self
            .cell_ends
            .ends()
            .get(index.saturating_sub(1)..)
            .unwrap_or_default();
        let (ranges, column) = run.ranges_and_column(field);
        for ((range, &first), token) in ranges.iter().zip(&self.first_cells).zip(column) {
            let (start, end) =
                match ends.get(first as usize..first as usize + 2 - usize::from(IS_FIRST)) {
                    Some(&[end]) => (range.start, end),
                    Some(&[before, end]) => (before + 1, end),
                    _ => continue,
                };
            // The last cell ends before a CR.
            let length = end.min(range.end).wrapping_sub(start);
            let quotes = u32::from(HAS_QUOTES && bytes.get(start as usize) == Some(&b'"'));
            let kind = select_unpredictable(length == 0, Kind::Null, Kind::Text);
            *token = Token::with_length(kind, start + quotes, length.wrapping_sub(2 * quotes));
        }
    }

    fn mark_doubled_quotes(&self, run: &mut Run, writer: &CellWriter) {
        for &(row, cell) in &self.cell_ends.doubled_quotes {
            if row < run.ranges.len()
                && run.is_read[row]
                && let index = cell - self.first_cells[row] as usize
                && let Ok(target) = writer
                    .targets()
                    .binary_search_by_key(&index, |(index, _)| *index)
            {
                let (_, field) = writer.targets()[target];
                let token = &mut run.column(field)[row];
                *token = Token::new(Kind::Escaped, token.start(), token.range().end);
                run.note_escapes(field);
            }
        }
    }
}

fn find_numbers(run: &mut Run, text: &str, field: FieldId, writer: &CellWriter) {
    let (is_read, count) = (run.is_read, run.ranges.len());
    for (token, is_read) in run.column(field)[..count].iter_mut().zip(is_read) {
        if is_read && !token.is_null() {
            let range = token.range();
            *token = Token::new(
                writer.kind(&text[range.clone()], true),
                range.start,
                range.end,
            );
        }
    }
}

/// Appends a quoted cell's value.
pub fn undouble_quotes(text: &str, out: &mut String) {
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text.as_bytes()).step_by(2) {
        out.push_str(&text[start..quote]);
        start = quote + 1;
    }
    out.push_str(&text[start..]);
}
