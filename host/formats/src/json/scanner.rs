//! JSON's tokens. Every value is validated, read or not, so that a damaged record is never taken for a whole one.

use std::ops::Range;

use arrayvec::ArrayVec;
use hydrant_base::vector::{Vectors, WIDTH, block_at};
use hydrant_values::columns::{Kind, Token};

/// Jackson, which Druid reads with, stops at the same depth.
const MAX_DEPTH: usize = 1000;

/// What is wrong at the scanner's offset.
#[derive(Clone, Copy, Debug)]
pub struct Fault(pub &'static str);

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    /// May go on past the end, which lets a short message be read in whole blocks.
    pub text: &'a str,
    /// The text up to the end.
    bytes: &'a [u8],
    pub at: usize,
    /// If not, a line break ends the record.
    pub spans_lines: bool,
}

impl<'a> Scanner<'a> {
    pub fn of_lines(text: &'a str, at: usize) -> Self {
        Self {
            text,
            bytes: text.as_bytes(),
            at,
            spans_lines: false,
        }
    }

    pub fn of_message(text: &'a str, range: Range<usize>) -> Self {
        Self {
            text,
            bytes: &text.as_bytes()[..range.end],
            at: range.start,
            spans_lines: true,
        }
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.bytes.len()
    }

    /// Zero at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    /// Returns the byte after them.
    #[inline(always)]
    pub fn skip_blanks(&mut self) -> u8 {
        loop {
            match self.peek() {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' if self.spans_lines => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub fn fault(&self, expected: &'static str) -> Fault {
        Fault(if self.at >= self.end() || self.peek() == b'\n' {
            "it ends too soon"
        } else {
            expected
        })
    }

    /// In a message, a bad record runs up to the next line that starts an object.
    #[cold]
    pub fn end_of_bad_record(&self, start: usize) -> usize {
        let rest = &self.bytes[start..];
        let found = if self.spans_lines {
            memchr::memmem::find(rest, b"\n{")
        } else {
            memchr::memchr(b'\n', rest)
        };
        start + found.unwrap_or(rest.len())
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<Token, Fault> {
        let first = self.skip_blanks();
        if !matches!(first, b'{' | b'[') {
            return self.scalar(first);
        }
        let (start, (end, outcome)) = (self.at, self.nested());
        self.at = end;
        outcome.map(|()| Token::new(Kind::Nested, start, end))
    }

    #[inline(always)]
    fn scalar(&mut self, first: u8) -> Result<Token, Fault> {
        let start = self.at;
        let kind = match first {
            b'"' => return self.string(),
            b'n' => self.word(b"null", Kind::Null)?,
            b't' => self.word(b"true", Kind::True)?,
            b'f' => self.word(b"false", Kind::False)?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => return Err(self.fault("a value is expected")),
        };
        Ok(Token::new(kind, start, self.at))
    }

    /// Reads a key, its colon and the blanks around them.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Token, Fault> {
        if self.skip_blanks() != b'"' {
            return Err(self.fault("a quoted key is expected"));
        }
        let key = self.string()?;
        if self.skip_blanks() != b':' {
            return Err(self.fault("a colon is expected"));
        }
        self.at += 1;
        self.skip_blanks();
        Ok(key)
    }

    /// Starts on the opening quote. The span leaves the quotes out.
    #[inline(always)]
    fn string(&mut self) -> Result<Token, Fault> {
        self.at += 1;
        let (start, mut kind) = (self.at, Kind::Text);
        loop {
            let block = block_at(self.text.as_bytes(), self.at);
            let delimiters = Vectors::PORTABLE.string_delimiters(&block);
            if delimiters == 0 && self.at < self.end() {
                self.at += WIDTH;
                continue;
            }
            self.at += delimiters.trailing_zeros() as usize;
            match self.peek() {
                b'"' => {
                    self.at += 1;
                    return Ok(Token::new(kind, start, self.at - 1));
                }
                b'\\' => {
                    kind = Kind::Escaped;
                    let escape = self.at;
                    self.escape()?;
                    if self.at > escape + 2 {
                        self.at = past_unicode_escapes(self.bytes, self.at);
                    }
                }
                _ => return Err(self.fault("a string holds a control character")),
            }
        }
    }

    #[inline(always)]
    fn escape(&mut self) -> Result<(), Fault> {
        self.at += match &self.bytes[self.at + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return Err(Fault("an escape is not valid")),
        };
        Ok(())
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N], kind: Kind) -> Result<Kind, Fault> {
        if self.bytes[self.at..].first_chunk() != Some(word) {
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
        if self.at == start {
            Err(self.fault("a digit is expected"))
        } else {
            Ok(())
        }
    }

    /// Passes over an array or an object, and says where it got to. It works on a copy, which stays in registers.
    #[inline(never)]
    fn nested(mut self) -> (usize, Result<(), Fault>) {
        let outcome = self.pass_nested();
        (self.at, outcome)
    }

    #[inline(always)]
    fn pass_nested(&mut self) -> Result<(), Fault> {
        // What closes each open bracket but the innermost. Both kinds close two code points after they open.
        let (mut outer, mut closer) = (ArrayVec::<u8, MAX_DEPTH>::new(), 0);
        loop {
            let first = self.skip_blanks();
            let mut needs_value = false;
            if matches!(first, b'{' | b'[') {
                outer
                    .try_push(closer)
                    .map_err(|_| Fault("it is nested more than 1,000 deep"))?;
                (self.at, closer) = (self.at + 1, first + 2);
                needs_value = self.skip_blanks() != closer;
            } else {
                self.scalar(first)?;
            }
            while !needs_value {
                let next = self.skip_blanks();
                needs_value = next == b',';
                if !needs_value && next != closer {
                    return Err(self.fault("a comma or a closing bracket is expected"));
                }
                self.at += 1;
                if !needs_value {
                    let Some(around) = outer.pop().filter(|around| *around != 0) else {
                        return Ok(());
                    };
                    closer = around;
                }
            }
            if closer == b'}' {
                self.key()?;
            }
        }
    }
}

/// Passes over plain text and valid `\u` escapes, a block at a time. Some writers spell all but ASCII so.
#[inline(never)]
fn past_unicode_escapes(bytes: &[u8], mut at: usize) -> usize {
    /// An escape that starts before this ends within the block.
    const JUDGED: usize = WIDTH - 5;
    let vectors = Vectors::PORTABLE;
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let letters = vectors.within(&block.map(|byte| byte | 0x20), b'a', b'f');
        let hex = vectors.within(block, b'0', b'9') | letters;
        let pairs = hex & hex >> 1;
        let escapes =
            vectors.find(block, b'\\') & vectors.find(block, b'u') >> 1 & pairs >> 2 & pairs >> 4;
        let stop = (vectors.string_delimiters(block) & !escapes).trailing_zeros() as usize;
        if stop < JUDGED {
            return at + stop;
        }
        at += JUDGED;
    }
    at
}
