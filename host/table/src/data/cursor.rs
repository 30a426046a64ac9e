//! A position in one of the files that are being merged.

use std::ops::Range;

use hydrant_base::error::{Error, Result};
use hydrant_engine::Rows;
use hydrant_values::time::{Millis, STORABLE};

use super::file_scan::FileScan;
use super::rewrite::Edit;

pub struct Cursor<'a> {
    file: FileScan<'a>,
    edit: Edit<'a>,
    pub batch: Rows<'static>,
    /// The batch's rows that the edit has dropped, in order.
    pub dropped: Vec<u32>,
    /// The batch's next row.
    next: usize,
    /// How many of the file's rows lie before the batch.
    batch_start: usize,
    /// Whether the batch is in the order of time, which another engine's file need not be.
    pub is_sorted: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(file: FileScan<'a>, edit: Edit<'a>) -> Self {
        Self {
            file,
            edit,
            dropped: Vec::new(),
            batch: Rows::default(),
            next: 0,
            batch_start: 0,
            is_sorted: true,
        }
    }

    /// The times of the rows that the batch has left. It is the next batch if need be, so this is empty only at the end.
    pub fn upcoming(&mut self) -> Result<&[Millis]> {
        while self.next == self.batch.times.len()
            && let Some(mut batch) = self.file.next().transpose()?
        {
            if !batch.times.iter().all(|time| STORABLE.contains(time)) {
                return Err(
                    Error::failed("it has a time outside the years 1 to 9999").at(&self.file.path)
                );
            }
            self.dropped = (self.edit)(&mut batch)?;
            self.batch_start = self.position();
            self.is_sorted = batch.times.is_sorted();
            (self.batch, self.next) = (batch, 0);
        }
        Ok(&self.batch.times[self.next..])
    }

    /// Moves on within the batch for as long as the times pass the test, and returns the rows that did.
    pub fn take_while(&mut self, test: impl Fn(Millis) -> bool) -> Range<u32> {
        let start = self.next;
        self.next += self.batch.times[start..]
            .iter()
            .take_while(|time| test(**time))
            .count();
        start as u32..self.next as u32
    }

    pub fn path(&self) -> &str {
        &self.file.path
    }

    pub fn position(&self) -> usize {
        self.batch_start + self.next
    }

    pub fn rewind(&mut self, position: usize) {
        if let Some(next) = position.checked_sub(self.batch_start) {
            self.next = next;
        } else {
            self.file.seek(position);
            (self.batch, self.next, self.batch_start) = (Rows::default(), 0, position);
        }
    }
}
