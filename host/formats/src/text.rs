//! A chunk as text, which is where every text format's decoder starts.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use hydrant_base::error::{Error, Result};
use hydrant_values::columns::Token;

use crate::frame::decoded_message;
use crate::{Chunk, Consume, Content, FieldNames, RecordBuilder};

pub struct ChunkText<'c> {
    chunk: &'c Chunk,
    /// UTF-8, but for the bytes that make their records rejects.
    pub(crate) bytes: Cow<'c, [u8]>,
    /// Where each entry ends, if that is no longer as in the chunk.
    ends: Option<Vec<usize>>,
    pub(crate) encoding: Option<&'static Encoding>,
    /// The messages were joined, so that each line is one of them.
    pub(crate) are_lines_entries: bool,
}

impl<'c> ChunkText<'c> {
    /// `encoding` is the spec's. `None` is UTF-8.
    pub fn new(chunk: &'c Chunk, encoding: Option<&'static Encoding>) -> Self {
        let mut text = Self {
            chunk,
            bytes: Cow::Borrowed(&chunk.data),
            ends: None,
            encoding,
            are_lines_entries: false,
        };
        let decoded = |entry| match chunk.unreadable_reason(entry) {
            Some(_) => chunk.entry(entry).into(),
            None => decoded_message(chunk.entry(entry), encoding),
        };
        let entries = || (0..chunk.entry_count()).map(decoded);
        if chunk.content == Content::Raw && entries().any(|entry| matches!(entry, Cow::Owned(_))) {
            let (mut bytes, mut ends) = (Vec::new(), Vec::new());
            for entry in entries() {
                bytes.extend_from_slice(&entry);
                ends.push(bytes.len());
            }
            (text.bytes, text.ends) = (bytes.into(), Some(ends));
        }
        text
    }

    /// Makes one entry of all messages, with a line for each. None may hold a line break or be unreadable.
    pub(crate) fn join_messages(&mut self) {
        let mut lines = Vec::with_capacity(self.bytes.len() + self.chunk.entry_count());
        for range in self.entry_ranges() {
            lines.extend_from_slice(&self.bytes[range]);
            lines.push(b'\n');
        }
        self.ends = Some(vec![lines.len()]);
        self.bytes = lines.into();
        self.are_lines_entries = true;
    }

    pub(crate) fn entry_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let count = self
            .ends
            .as_ref()
            .map_or(self.chunk.entry_count(), Vec::len);
        (0..count).map(|entry| match &self.ends {
            Some(ends) => entry.checked_sub(1).map_or(0, |before| ends[before])..ends[entry],
            None => self.chunk.entry_range(entry),
        })
    }

    /// Calls `parse` with the range of each entry in [`RecordBuilder::text`], and hands on the records that it builds.
    pub fn parse(
        &self,
        fields: &mut FieldNames,
        consume: Consume<'_>,
        mut parse: impl FnMut(Range<usize>, &mut RecordBuilder<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.bytes.len() > Token::MAX_TEXT_BYTES {
            return Err(
                Error::failed("a batch is over the limit of 1 GiB as UTF-8").at(&self.chunk.origin)
            );
        }
        // One check of the whole chunk is several times faster than one for each record.
        let text = simdutf8::basic::from_utf8(&self.bytes)
            .map_or_else(|_| masked(&self.bytes).into(), Cow::Borrowed);
        let mut records = RecordBuilder::new(self, &text, fields, consume);
        for (entry, range) in self.entry_ranges().enumerate() {
            records.entry = entry as u32;
            match self.chunk.unreadable_reason(entry) {
                Some(reason) => records.reject_as("unreadable", range, 0, reason)?,
                None => parse(range, &mut records)?,
            }
        }
        records.flush()
    }
}

/// With a `?` for each byte that is not UTF-8, so that the good records keep their offsets.
fn masked(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for piece in bytes.utf8_chunks() {
        text.push_str(piece.valid());
        text.extend(piece.invalid().iter().map(|_| '?'));
    }
    text
}
