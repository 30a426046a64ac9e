//! JSON objects, in one pass. Rows of one stream repeat their keys in order, so each key is first
//! guessed from the key before it, and only scanned and looked up if that guess is wrong.

mod delimiter_offsets;
mod indexed;
mod keys;
#[cfg(test)]
mod oracle;
mod scanner;

use std::ops::Range;

use indexed::Index;
use keys::Keys;
use scanner::{Fault, Scanner};

use super::fields::{Kind, Span};
use super::{FieldNames, Fields, Malformed, Numerals, Sink, Slot};
use crate::frame::lines::BOM;
use crate::frame::objects::{self, Next};
use hydrant_values::value::unescape;

pub struct JsonParser {
    keys: Keys,
    index: Index,
    spans: Vec<Span>,
    order: Vec<Slot>,
    /// The strings of this record that held escapes.
    scratch: String,
}

impl JsonParser {
    pub fn new(names: FieldNames) -> Self {
        Self {
            spans: vec![Span::default(); names.slot_count()],
            keys: Keys::new(names),
            index: Index::new(),
            order: Vec::new(),
            scratch: String::new(),
        }
    }

    pub fn seen_names(&self) -> &[String] {
        self.keys.seen.names()
    }

    /// Reads objects that each lie on one line. A bad line costs only itself.
    pub fn lines(&mut self, bytes: &[u8], sink: &mut impl Sink) {
        if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
            return self.objects(Scanner::of_lines(text), 0, sink);
        }
        for (line, bytes) in (0..).zip(bytes.split(|&byte| byte == b'\n')) {
            match simdutf8::compat::from_utf8(bytes) {
                Ok(text) => self.objects(Scanner::of_lines(text), line, sink),
                Err(error) => sink.malformed(
                    Malformed::Encoding {
                        column: error.valid_up_to() + 1,
                    },
                    None,
                    without_cr(bytes),
                    line,
                ),
            }
        }
    }

    /// Reads one message, whose objects may span lines. `checked` is all of `bytes`, if that is UTF-8.
    #[inline]
    pub fn message(
        &mut self,
        bytes: &[u8],
        checked: Option<&str>,
        place: Range<usize>,
        sink: &mut impl Sink,
    ) {
        let own = &bytes[place.clone()];
        if own.first() != Some(&b'{') && own.trim_ascii_start().starts_with(b"[") {
            return self.array(own, sink);
        }
        self.whole_message(bytes, checked, place, sink);
    }

    #[cold]
    fn array(&mut self, bytes: &[u8], sink: &mut impl Sink) {
        let (mut at, mut in_array) = (0, false);
        while let Next::Record(record) = objects::next(bytes, at, &mut in_array, true) {
            at = record.end;
            self.whole_message(bytes, None, record, sink);
        }
    }

    #[inline]
    fn whole_message(
        &mut self,
        bytes: &[u8],
        checked: Option<&str>,
        place: Range<usize>,
        sink: &mut impl Sink,
    ) {
        let own = &bytes[place.clone()];
        match checked
            .filter(|text| text.is_char_boundary(place.start) && text.is_char_boundary(place.end))
        {
            Some(text) => self.objects(Scanner::of_message(text, place), 0, sink),
            None => match simdutf8::basic::from_utf8(own) {
                Ok(text) => self.objects(Scanner::of_message(text, 0..text.len()), 0, sink),
                Err(_)
                    if memchr::memmem::find(own, b"}\n{")
                        .or(memchr::memmem::find(own, b"}\r\n{"))
                        .is_some() =>
                {
                    self.lines(own, sink)
                }
                Err(_) => {
                    let column = std::str::from_utf8(own)
                        .map_or_else(|error| error.valid_up_to() + 1, |_| 1);
                    sink.malformed(Malformed::Encoding { column }, None, own, 0);
                }
            },
        }
    }

    fn objects(&mut self, mut scanner: Scanner<'_>, mut line: u64, sink: &mut impl Sink) {
        let bytes = scanner.text.as_bytes();
        self.index.forget();
        while scanner.at < scanner.end() {
            let start = scanner.at;
            match bytes[start] {
                b'\n' => (scanner.at, line) = (start + 1, line + 1),
                b' ' | b'\t' | b'\r' => scanner.at += 1,
                0 if !scanner.spans_lines => scanner.at += 1,
                0xef if bytes[start..scanner.end()].starts_with(BOM) => scanner.at += BOM.len(),
                _ => match self.object(&mut scanner) {
                    Ok(()) => {
                        let fields = Fields {
                            spans: &self.spans,
                            text: scanner.text,
                            scratch: &self.scratch,
                            names: &self.keys.names,
                            order: &self.order,
                            header: None,
                            numerals: Numerals::DecimalPoint,
                            seen_names: self.keys.seen.names(),
                        };
                        sink.record(&fields, &bytes[start..scanner.at], line);
                        // This saves nearly every record a second turn of the loop.
                        line += u64::from(scanner.take(b'\n'));
                    }
                    Err(Fault(problem)) => {
                        let column = scanner.at.min(scanner.end()) - start + 1;
                        self.index.forget();
                        scanner.at = scanner.end_of_bad_record(start);
                        sink.malformed(
                            Malformed::Json { problem, column },
                            None,
                            without_cr(&bytes[start..scanner.at]),
                            line,
                        );
                    }
                },
            }
        }
    }

    #[inline(always)]
    fn object(&mut self, scanner: &mut Scanner<'_>) -> Result<(), Fault> {
        let is_indexable = !scanner.spans_lines && scanner.peek() == b'{';
        if is_indexable && self.indexed_object(scanner) {
            Ok(())
        } else {
            self.scanned_object(scanner)
        }
    }

    #[inline(never)]
    fn indexed_object(&mut self, scanner: &mut Scanner<'_>) -> bool {
        self.clear();
        let Self {
            index,
            keys,
            spans,
            order,
            ..
        } = self;
        let spans = &mut spans[..];
        let line = if keys.names.is_open {
            index.object(scanner, keys, |slot, span| {
                note(
                    order,
                    slot,
                    std::mem::replace(&mut spans[slot.index()], span),
                )
            })
        } else {
            index.object(scanner, keys, move |slot, span| spans[slot.index()] = span)
        };
        let Some(line) = line else { return false };
        if line.has_escapes {
            self.unescape(scanner.text);
        }
        scanner.at = line.end;
        true
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.spans
            .iter_mut()
            .for_each(|span| span.kind = Kind::Absent);
        self.order.clear();
    }

    #[inline(never)]
    fn scanned_object(&mut self, scanner: &mut Scanner<'_>) -> Result<(), Fault> {
        self.clear();
        let mut has_escapes = false;
        let mut key = Keys::START;
        while let Some(slot) = self.keys.next(&mut key, scanner)? {
            if self.keys.names.is_open {
                self.spans
                    .resize(self.keys.names.slot_count(), Span::default());
                note(&mut self.order, slot, self.spans[slot.index()]);
            }
            let span = scanner.value()?;
            has_escapes |= span.kind == Kind::Escaped;
            self.spans[slot.index()] = span;
        }
        if has_escapes {
            self.unescape(scanner.text);
        }
        Ok(())
    }

    fn unescape(&mut self, text: &str) {
        self.scratch.clear();
        for span in self
            .spans
            .iter_mut()
            .skip(1)
            .filter(|span| span.kind == Kind::Escaped)
        {
            let start = self.scratch.len() as u32;
            unescape(
                &text[span.start as usize..span.end as usize],
                &mut self.scratch,
            );
            *span = Span {
                kind: Kind::Scratch,
                start,
                end: self.scratch.len() as u32,
            };
        }
    }
}

/// Of a repeated key the last value counts, and the first place.
#[inline(always)]
fn note(order: &mut Vec<Slot>, slot: Slot, earlier: Span) {
    order.extend((slot == Slot::UNREAD || earlier.kind == Kind::Absent).then_some(slot));
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}
