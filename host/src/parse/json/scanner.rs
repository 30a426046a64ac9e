//! JSON's tokens. Every value is validated, read or not, so that a damaged record is never taken for a whole one.

use std::ops::Range;

use crate::parse::fields::{Kind, Span};
use crate::vector::{WIDTH, block_at, string_stops};

/// Jackson, which Druid reads with, stops at the same depth.
const MAX_DEPTH: usize = 1000;

/// What is wrong at the scanner's place.
#[derive(Clone, Copy, Debug)]
pub struct Fault(pub &'static str);

pub struct Scanner<'a> {
    /// May go on past `end`, which lets a short message be read in whole blocks.
    pub text: &'a str,
    pub at: usize,
    pub end: usize,
    /// If not, a line break ends the record.
    pub spans_lines: bool,
}

impl<'a> Scanner<'a> {
    pub fn of_lines(text: &'a str) -> Self {
        Self { text, at: 0, end: text.len(), spans_lines: false }
    }

    pub fn of_message(text: &'a str, place: Range<usize>) -> Self {
        Self { text, at: place.start, end: place.end, spans_lines: true }
    }

    /// Zero at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().filter(|_| self.at < self.end).unwrap_or(0)
    }

    #[inline(always)]
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), b' ' | b'\t' | b'\r') || (self.spans_lines && self.peek() == b'\n') {
            self.at += 1;
        }
    }

    #[cold]
    pub fn fault(&self, expected: &'static str) -> Fault {
        Fault(if self.at >= self.end || self.peek() == b'\n' { "it ends too soon" } else { expected })
    }

    /// In a message, a bad record runs up to the next line that starts an object.
    #[cold]
    pub fn end_of_bad_record(&self, start: usize) -> usize {
        let rest = &self.text.as_bytes()[start..self.end];
        let found = if self.spans_lines { memchr::memmem::find(rest, b"\n{") } else { memchr::memchr(b'\n', rest) };
        start + found.unwrap_or(rest.len())
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<Span, Fault> {
        loop {
            let start = self.at;
            let kind = match self.peek() {
                b'"' => return self.string(),
                b'n' => self.word(b"null", Kind::Null)?,
                b't' => self.word(b"true", Kind::True)?,
                b'f' => self.word(b"false", Kind::False)?,
                b'-' | b'0'..=b'9' => self.number()?,
                b'{' | b'[' => self.nested()?,
                _ => {
                    self.skip_blanks();
                    if self.at == start {
                        return Err(self.fault("a value is expected"));
                    }
                    continue;
                }
            };
            return Ok(Span { kind, start: start as u32, end: self.at as u32 });
        }
    }

    /// Reads a key, its colon and the blanks around them.
    #[inline]
    pub fn key(&mut self) -> Result<Span, Fault> {
        self.skip_blanks();
        if self.peek() != b'"' {
            return Err(self.fault("a quoted key is expected"));
        }
        let key = self.string()?;
        self.skip_blanks();
        if !self.take(b':') {
            return Err(self.fault("a colon is expected"));
        }
        self.skip_blanks();
        Ok(key)
    }

    /// Starts on the opening quote. The span leaves the quotes out.
    #[inline(always)]
    fn string(&mut self) -> Result<Span, Fault> {
        self.at += 1;
        let (start, mut kind) = (self.at as u32, Kind::Text);
        loop {
            let stops = string_stops(&block_at(self.text.as_bytes(), self.at));
            if stops == 0 && self.at < self.end {
                self.at += WIDTH;
                continue;
            }
            self.at += stops.trailing_zeros() as usize;
            match self.peek() {
                b'"' => {
                    self.at += 1;
                    return Ok(Span { kind, start, end: self.at as u32 - 1 });
                }
                b'\\' => {
                    kind = Kind::Escaped;
                    self.escape()?;
                }
                _ => return Err(self.fault("a string holds a control character")),
            }
        }
    }

    #[inline]
    fn escape(&mut self) -> Result<(), Fault> {
        self.at += match &self.text.as_bytes()[self.at + 1..self.end] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return Err(Fault("an escape is not valid")),
        };
        Ok(())
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N], kind: Kind) -> Result<Kind, Fault> {
        if self.text.as_bytes()[self.at..self.end].first_chunk() != Some(word) {
            return Err(Fault("a value is expected"));
        }
        self.at += N;
        Ok(kind)
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Kind, Fault> {
        self.take(b'-');
        if !self.take(b'0') {
            self.digits()?;
        }
        let mut kind = Kind::Integer;
        if self.peek() == b'.' {
            self.at += 1;
            self.digits()?;
            kind = Kind::Decimal;
        }
        if self.peek() | 0x20 == b'e' {
            self.at += 1;
            let _ = self.take(b'+') || self.take(b'-');
            self.digits()?;
            kind = Kind::Decimal;
        }
        Ok(kind)
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let start = self.at;
        while self.peek().is_ascii_digit() {
            self.at += 1;
        }
        if self.at == start { Err(self.fault("a digit is expected")) } else { Ok(()) }
    }

    /// Passes over an array or an object, without recursion.
    #[inline(never)]
    fn nested(&mut self) -> Result<Kind, Fault> {
        // One bit for each open bracket: whether it began an object.
        let mut objects = [0_u64; MAX_DEPTH.div_ceil(64)];
        let mut depth = 0;
        loop {
            self.skip_blanks();
            let mut needs_value = false;
            if let open @ (b'{' | b'[') = self.peek() {
                if depth == MAX_DEPTH {
                    return Err(Fault("it is nested more than 1,000 deep"));
                }
                objects[depth / 64] =
                    objects[depth / 64] & !(1 << (depth % 64)) | u64::from(open == b'{') << (depth % 64);
                (self.at, depth) = (self.at + 1, depth + 1);
                self.skip_blanks();
                needs_value = self.peek() != if open == b'{' { b'}' } else { b']' };
            } else {
                self.value()?;
            }
            loop {
                let in_object = objects[(depth - 1) / 64] >> ((depth - 1) % 64) & 1 == 1;
                self.skip_blanks();
                if needs_value || self.take(b',') {
                    if in_object {
                        self.key()?;
                    }
                    break;
                }
                if !self.take(if in_object { b'}' } else { b']' }) {
                    return Err(self.fault("a comma or a closing bracket is expected"));
                }
                depth -= 1;
                if depth == 0 {
                    return Ok(Kind::Nested);
                }
            }
        }
    }
}
