//! Reads JSON objects into columns. Every value is validated, and only those that the spec reads are kept.

use std::ops::Range;

use encoding_rs::Encoding;
use hydrant_base::error::Result;
use hydrant_values::columns::Kind;
use hydrant_values::value::unescape;
use memchr::{memchr, memmem};

use super::features::Features;
use super::keys::Keys;
use super::lockstep::Lockstep;
use super::objects::{self, Next};
use super::returns;
use super::scanner::{Fault, Scanner};
use crate::frame::lines;
use crate::run::{Line, Run};
use crate::{Chunk, ChunkText, Consume, Decoder, FieldNames, Framing, RecordBuilder};

pub struct JsonDecoder {
    encoding: Option<&'static Encoding>,
    features: Features,
    run: Run,
    lockstep: Lockstep,
    single: SingleRecords,
}

/// Reads whatever comes, one record at a time.
struct SingleRecords {
    keys: Keys,
}

impl Decoder for JsonDecoder {
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()> {
        let mut text = ChunkText::new(chunk, self.encoding);
        let are_lines = chunk.framing == Framing::Lines && chunk.unreadable.is_empty();
        if are_lines && !chunk.lacks_lone_returns {
            returns::to_line_feeds(&mut text.bytes);
        }
        if self.features.allow_any() {
            text.rewrite_entries(|entry, json| {
                if are_lines {
                    let lines = entry.split_inclusive(|&byte| byte == b'\n');
                    lines.for_each(|line| self.features.rewrite(line, json));
                } else {
                    self.features.rewrite(entry, json);
                }
            });
        }
        if are_lines {
            return text.parse(fields, consume, |entry, records| self.lines(entry, records));
        }
        text.parse_whole(fields, consume, |records| self.messages(&text, records))
    }
}

impl JsonDecoder {
    pub fn new(encoding: Option<&'static Encoding>, features: Features) -> Self {
        Self {
            encoding,
            features,
            run: Run::new(unescape),
            lockstep: Lockstep::new(),
            single: SingleRecords { keys: Keys::new() },
        }
    }

    /// Reads objects that each lie on one line. A bad line costs only itself.
    pub(super) fn lines(
        &mut self,
        range: Range<usize>,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        records.is_json = true;
        if !records.is_utf8(range.clone()) {
            return self.single.lines(range, records);
        }
        let text = &records.text[..range.end];
        let first = Line {
            start: range.start,
            number: 0,
        };
        records.read_in_runs(
            &mut self.run,
            (first, range.end),
            |run, start, records| {
                run.find_lines(text.as_bytes(), start, Run::capacity(records.fields));
                self.lockstep.read(run, text, records.fields);
            },
            |Line { start, number }, records| {
                let length = memchr(b'\n', &text.as_bytes()[start..]);
                let end = length.map_or(text.len(), |length| start + length + 1);
                self.single
                    .objects(Scanner::of_lines(&text[..end], start), number, records)?;
                Ok(Line {
                    start: end,
                    number: number + 1,
                })
            },
        )
    }

    fn messages(&mut self, text: &ChunkText<'_>, records: &mut RecordBuilder<'_>) -> Result<()> {
        records.is_json = true;
        let (bytes, count) = (records.bytes(), text.entry_count());
        let is_plain = !text.has_unreadable_entries() && records.is_utf8(0..bytes.len());
        let trimmed = |entry| {
            let range = text.entry_range(entry);
            let message = &bytes[range.clone()];
            let line = message.strip_suffix(b"\n").unwrap_or(message);
            without_cr(bytes, range.start..range.start + line.len())
        };
        let mut entry = 0;
        while entry < count {
            let capacity = if is_plain {
                Run::capacity(records.fields)
            } else {
                0
            };
            let (first, end) = (entry, count.min(entry + capacity));
            self.run.start((first..end).map(trimmed));
            self.lockstep
                .read(&mut self.run, records.text, records.fields);
            while entry < end.max(first + 1) {
                let row = entry - first;
                match self.run.read_from(row) {
                    0 => {
                        text.parse_entry(entry, records, |range, records| {
                            self.single.message(range, records)
                        })?;
                        entry += 1;
                    }
                    read => {
                        records.append(&self.run, row..row + read, |index| {
                            (entry as u32 + index, 0)
                        })?;
                        entry += read;
                    }
                }
            }
        }
        Ok(())
    }
}

impl SingleRecords {
    /// For lines of which some are not UTF-8.
    fn lines(&mut self, range: Range<usize>, records: &mut RecordBuilder<'_>) -> Result<()> {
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

                        scanner.at = scanner.end_of_bad_record(start);
                        let reason = format!("it is not a JSON object: {problem} at byte {column}");
                        records.reject(without_cr(bytes, start..scanner.at), line, reason)?;
                    }
                },
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn object(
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
