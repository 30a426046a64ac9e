//! A chunk as text, which is where every text format's decoder starts.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use hydrant_base::error::{Error, Result};
use hydrant_values::columns::Token;

use crate::chunk::range_at;
use crate::frame::{decoded_message, effective};
use crate::{Chunk, Consume, Content, FieldNames, RecordBuilder};

pub struct ChunkText<'c> {
    chunk: &'c Chunk,
    /// UTF-8, but for the bytes that make their records rejects.
    pub(crate) bytes: Cow<'c, [u8]>,
    /// Where each entry ends, if that is no longer as in the chunk.
    ends: Option<Vec<u32>>,
    pub(crate) encoding: Option<&'static Encoding>,
}

impl<'c> ChunkText<'c> {
    /// `encoding` is the spec's. `None` is UTF-8.
    pub fn new(chunk: &'c Chunk, encoding: Option<&'static Encoding>) -> Self {
        let mut text = Self {
            chunk,
            bytes: Cow::Borrowed(&chunk.data),
            ends: None,
            encoding,
        };
        let is_readable = |entry: &usize| chunk.unreadable_reason(*entry).is_none();
        let entries = 0..chunk.entry_count();
        let is_foreign = |entry| effective(encoding, chunk.entry(entry)).is_some();
        if chunk.content == Content::Raw && entries.filter(is_readable).any(is_foreign) {
            text.rewrite_entries(|entry, bytes| {
                bytes.extend_from_slice(&decoded_message(entry, encoding))
            });
        }
        text
    }

    /// `rewrite` appends what an entry becomes. Those that the source could not read stay as they are.
    pub(crate) fn rewrite_entries(&mut self, mut rewrite: impl FnMut(&[u8], &mut Vec<u8>)) {
        let (mut bytes, mut ends) = (Vec::with_capacity(self.bytes.len()), Vec::new());
        for entry in 0..self.entry_count() {
            let old = &self.bytes[self.entry_range(entry)];
            match self.chunk.unreadable_reason(entry) {
                None => rewrite(old, &mut bytes),
                Some(_) => bytes.extend_from_slice(old),
            }
            // One that is cut here is past the limit, and is refused before it is used.
            ends.push(bytes.len() as u32);
        }
        (self.bytes, self.ends) = (bytes.into(), Some(ends));
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.chunk.entry_count()
    }

    pub(crate) fn entry_range(&self, entry: usize) -> Range<usize> {
        match &self.ends {
            Some(ends) => range_at(ends, entry),
            None => self.chunk.entry_range(entry),
        }
    }

    pub(crate) fn has_unreadable_entries(&self) -> bool {
        !self.chunk.unreadable.is_empty()
    }

    /// Calls `parse` with the range of each entry in [`RecordBuilder::text`], and hands on the records that it builds.
    pub fn parse(
        &self,
        fields: &mut FieldNames,
        consume: Consume<'_>,
        mut parse: impl FnMut(Range<usize>, &mut RecordBuilder<'_>) -> Result<()>,
    ) -> Result<()> {
        self.parse_whole(fields, consume, |records| {
            (0..self.entry_count())
                .try_for_each(|entry| self.parse_entry(entry, records, &mut parse))
        })
    }

    /// The same for a decoder that goes through the entries itself.
    pub(crate) fn parse_whole(
        &self,
        fields: &mut FieldNames,
        consume: Consume<'_>,
        parse: impl FnOnce(&mut RecordBuilder<'_>) -> Result<()>,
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
        parse(&mut records)?;
        records.flush()
    }

    pub(crate) fn parse_entry(
        &self,
        entry: usize,
        records: &mut RecordBuilder<'_>,
        parse: impl FnOnce(Range<usize>, &mut RecordBuilder<'_>) -> Result<()>,
    ) -> Result<()> {
        records.entry = entry as u32;
        match self.chunk.unreadable_reason(entry) {
            Some(reason) => records.reject_as("unreadable", self.entry_range(entry), 0, reason),
            None => parse(self.entry_range(entry), records),
        }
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
