//! Reads JSON objects into columns. Every value is validated, and only those that the spec reads are kept.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use hydrant_base::error::Result;
use hydrant_values::columns::Kind;
use memchr::{memchr, memchr2, memmem, memrchr};

use super::indexed::Index;
use super::keys::Keys;
use super::objects::{self, Next};
use super::scanner::{Fault, Scanner};
use crate::builder::note_order;
use crate::frame::lines;
use crate::{Chunk, ChunkText, Consume, Decoder, FieldNames, Framing, RecordBuilder};

pub struct JsonDecoder {
    encoding: Option<&'static Encoding>,
    keys: Keys,
    index: Index,
}

impl Decoder for JsonDecoder {
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()> {
        let mut text = ChunkText::new(chunk, self.encoding);
        if chunk.framing == Framing::Lines && chunk.unreadable.is_empty() {
            if !chunk.lacks_lone_returns {
                end_lines_with_line_feeds(&mut text.bytes);
            }
        } else if are_messages_like_lines(chunk, &text) {
            text.join_messages();
        } else {
            return text.parse(fields, consume, |entry, records| {
                self.message(entry, records)
            });
        }
        text.parse(fields, consume, |entry, records| self.lines(entry, records))
    }
}

/// Lines are read so much faster than messages that a copy pays, where the messages would mean the same as lines.
fn are_messages_like_lines(chunk: &Chunk, text: &ChunkText<'_>) -> bool {
    chunk.unreadable.is_empty()
        && text.bytes.len() <= 2 * Chunk::TARGET_BYTES
        && memchr2(b'\n', b'\r', &text.bytes).is_none()
        && text
            .entry_ranges()
            .all(|range| matches!(text.bytes[range], [b'{', .., b'}']))
}

/// A lone CR becomes a line feed, but for those in a line that is one valid value with them.
pub(super) fn end_lines_with_line_feeds(bytes: &mut Cow<'_, [u8]>) {
    let (mut line_end, mut is_valid) = (0, false);
    for at in Vec::from_iter(lines::lone_returns(bytes)) {
        if at >= line_end {
            line_end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |found| at + found);
            let line = &bytes[memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)..line_end];
            is_valid = line.starts_with(b"{")
                && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
        }
        if !is_valid {
            bytes.to_mut()[at] = b'\n';
        }
    }
}

impl JsonDecoder {
    pub fn new(encoding: Option<&'static Encoding>) -> Self {
        Self {
            encoding,
            keys: Keys::new(),
            index: Index::new(),
        }
    }

    /// Reads objects that each lie on one line. A bad line costs only itself.
    pub(super) fn lines(
        &mut self,
        range: Range<usize>,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        if records.is_utf8(range.clone()) {
            return self.objects(
                Scanner::of_lines(&records.text[..range.end], range.start),
                0,
                records,
            );
        }
        let mut start = range.start;
        for (line, bytes) in (0..).zip(records.bytes()[range].split(|&byte| byte == b'\n')) {
            let end = start + bytes.len();
            if records.is_utf8(start..end) {
                self.objects(
                    Scanner::of_lines(&records.text[..end], start),
                    line,
                    records,
                )?;
            } else {
                records.reject_encoding(without_cr(records.bytes(), start..end), line)?;
            }
            start = end + 1;
        }
        Ok(())
    }

    /// Reads one message, whose objects may span lines or stand in an array.
    #[inline]
    fn message(&mut self, range: Range<usize>, records: &mut RecordBuilder<'_>) -> Result<()> {
        let bytes = &records.bytes()[..range.end];
        if !bytes[range.start..].trim_ascii_start().starts_with(b"[") {
            return self.objects_of_message(range, records);
        }
        let (mut at, mut in_array) = (range.start, false);
        while let Next::Record(item) = objects::next(bytes, at, &mut in_array, true) {
            at = item.end;
            self.objects_of_message(item, records)?;
        }
        Ok(())
    }

    #[inline]
    fn objects_of_message(
        &mut self,
        range: Range<usize>,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        let has = |text: &[u8]| memmem::find(&records.bytes()[range.clone()], text).is_some();
        if records.is_utf8(range.clone()) {
            self.objects(Scanner::of_message(records.text, range), 0, records)
        } else if has(b"}\n{") || has(b"}\r\n{") {
            self.lines(range, records)
        } else {
            records.reject_encoding(range, 0)
        }
    }

    fn objects(
        &mut self,
        mut scanner: Scanner<'_>,
        mut line: u32,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        let bytes = scanner.text.as_bytes();
        self.index.forget();
        while scanner.at < scanner.end() {
            let start = scanner.at;
            match bytes[start] {
                b'\n' => (scanner.at, line) = (start + 1, line + 1),
                b' ' | b'\t' | b'\r' => scanner.at += 1,
                0 if !scanner.spans_lines => scanner.at += 1,
                0xef if bytes[start..scanner.end()].starts_with(lines::BOM) => {
                    scanner.at += lines::BOM.len()
                }
                _ => match self.object(&mut scanner, records) {
                    Ok(()) => {
                        records.finish_record(start..scanner.at, line)?;
                        // This saves nearly every record a second turn of the loop.
                        line += u32::from(scanner.take(b'\n'));
                    }
                    Err(Fault(problem)) => {
                        let column = scanner.at.min(scanner.end()) - start + 1;
                        self.index.forget();
                        scanner.at = scanner.end_of_bad_record(start);
                        let reason = format!("it is not a JSON object: {problem} at byte {column}");
                        records.reject(without_cr(bytes, start..scanner.at), line, reason)?;
                    }
                },
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn object(
        &mut self,
        scanner: &mut Scanner<'_>,
        records: &mut RecordBuilder<'_>,
    ) -> std::result::Result<(), Fault> {
        let is_indexable = !scanner.spans_lines && scanner.peek() == b'{';
        if is_indexable && self.indexed_object(scanner, records) {
            Ok(())
        } else {
            self.scanned_object(scanner, records)
        }
    }

    #[inline(never)]
    fn indexed_object(
        &mut self,
        scanner: &mut Scanner<'_>,
        records: &mut RecordBuilder<'_>,
    ) -> bool {
        let (record, order) = (&mut records.record[..], &mut records.field_order);
        let line = if records.fields.keeps_all {
            self.index.object(scanner, &mut self.keys, |field, token| {
                note_order(
                    order,
                    field,
                    std::mem::replace(&mut record[field.index()], token),
                );
            })
        } else {
            self.index
                .object(scanner, &mut self.keys, move |field, token| {
                    record[field.index()] = token
                })
        };
        let Some(line) = line else {
            records.clear_record();
            return false;
        };
        if line.has_escapes {
            records.unescape();
        }
        scanner.at = line.end;
        true
    }

    #[inline(never)]
    fn scanned_object(
        &mut self,
        scanner: &mut Scanner<'_>,
        records: &mut RecordBuilder<'_>,
    ) -> std::result::Result<(), Fault> {
        let (mut key, mut has_escapes) = (Keys::START, false);
        while let Some(field) = self.keys.next(&mut key, scanner, records.fields)? {
            let token = scanner.value()?;
            has_escapes |= token.kind() == Kind::Escaped;
            records.set_token(field, token);
        }
        if has_escapes {
            records.unescape();
        }
        Ok(())
    }
}

fn without_cr(bytes: &[u8], line: Range<usize>) -> Range<usize> {
    line.start..line.end - usize::from(bytes[line].ends_with(b"\r"))
}
