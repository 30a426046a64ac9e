//! Reads a line whose members' ends are known from the delimiters. No member then waits for the one before it, and a plain
//! value is checked by a table, with no branch on its kind. Whatever is not plain goes to the scanner, which is the oracle.

use hydrant_base::vector::Block;
use hydrant_values::columns::{Kind, Token};

use super::delimiter_offsets::{self, DelimiterOffsets, Finder, LEAD, WINDOW, Window};
use super::keys::{KeyId, Keys};
use super::scanner::Scanner;
use crate::FieldId;

/// What a value must look like, by its first byte.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Shape {
    /// Its last four bytes, and which bits of them count.
    tail: u32,
    tail_mask: u32,
    /// How much longer than the least it may be.
    slack: u32,
    least: u32,
    quotes: u8,
    kind: Kind,
}

static SHAPES: [Shape; 256] = {
    const fn word(tail: [u8; 4], least: u32, kind: Kind) -> Shape {
        Shape {
            tail: u32::from_le_bytes(tail),
            tail_mask: u32::MAX,
            slack: 0,
            least,
            quotes: 0,
            kind,
        }
    }
    let mut shapes = [Shape {
        tail: 1,
        tail_mask: 0,
        slack: 0,
        least: 0,
        quotes: 0,
        kind: Kind::Absent,
    }; 256];
    shapes[b'n' as usize] = word(*b"null", 4, Kind::Null);
    shapes[b't' as usize] = word(*b"true", 4, Kind::True);
    shapes[b'f' as usize] = word(*b"alse", 5, Kind::False);
    shapes[b'"' as usize] = Shape {
        tail_mask: 0xff << 24,
        slack: WINDOW as u32,
        quotes: 1,
        ..word(*b"\0\0\0\"", 2, Kind::Text)
    };
    shapes
};

/// The delimiters of one window of the text.
pub struct Index {
    find: Finder,
    delimiter_offsets: Box<DelimiterOffsets>,
    next: usize,
    /// Where the window starts, and where its last whole line ends.
    base: usize,
    end: usize,
    /// In the last window, keys mostly came in their earlier order. If not, a guess costs more than it saves.
    guesses: bool,
}

/// What was made of a line.
pub struct Line {
    /// After its closing brace.
    pub end: usize,
    pub has_escapes: bool,
}

impl Index {
    pub fn new() -> Self {
        Self {
            find: delimiter_offsets::finders()[0],
            delimiter_offsets: Box::new([0; _]),
            next: 0,
            base: 0,
            end: 0,
            guesses: true,
        }
    }

    /// The text is another one, or has had a fault, after which its strings may be counted wrongly.
    pub fn forget(&mut self) {
        self.end = 0;
    }

    /// Reads the object at the scanner's offset, if it is all of its line. With `None` the scanner must read it afresh.
    #[inline(always)]
    pub fn object(
        &mut self,
        scanner: &Scanner<'_>,
        keys: &mut Keys,
        mut store: impl FnMut(FieldId, Token),
    ) -> Option<Line> {
        if scanner.at >= self.end {
            self.guesses = 4 * std::mem::take(&mut keys.misses) <= self.next;
            self.advance(scanner)?;
        }
        let (base, delimiter_offsets) = (self.base, &*self.delimiter_offsets);
        let view = View {
            window: scanner.text.as_bytes()[base - LEAD..].first_chunk()?,
            delimiter_offsets,
            base,
        };
        let (mut cursor, mut has_escapes) = (
            Cursor {
                at: scanner.at - base,
                next: self.next,
                key: Keys::START,
            },
            false,
        );
        while view.delimiter(cursor.next) <= cursor.at {
            cursor.next += 1;
        }
        // If this line is given up, the next one starts its search from here.
        self.next = cursor.next;
        loop {
            let mut guess = None;
            if self.guesses {
                cursor = view.usual_members(cursor, keys, &mut store);
                // That run also ends where only the value is unusual, as at the end of every line.
                guess = keys.guess(cursor.key, view.block(cursor.at)?);
            }
            let (key, field, length) =
                guess.or_else(|| keys.recognise(cursor.key, view.block(cursor.at)?))?;
            let (start, mut delimiter) = (cursor.at + length, view.delimiter(cursor.next));
            let is_last = view.ends_line(delimiter);
            if let Some(token) = view.plain(start, delimiter - usize::from(is_last)) {
                store(field, token);
            } else {
                let (token, end) = scanned(scanner.text, base + start)?;
                has_escapes |= (token.kind() == Kind::Escaped) & (field != FieldId::UNREAD);
                store(field, token);
                while view.delimiter(cursor.next) < end - base {
                    cursor.next += 1;
                }
                delimiter = view.delimiter(cursor.next);
                (base + delimiter == end + usize::from(view.ends_line(delimiter))).then_some(())?;
            }
            cursor = Cursor {
                at: delimiter,
                next: cursor.next + 1,
                key,
            };
            if view.ends_line(delimiter) {
                self.next = cursor.next;
                return Some(Line {
                    end: base + delimiter,
                    has_escapes,
                });
            }
        }
    }

    /// Starts a window at the scanner's offset. The text's first and last few lines get none, and nor does a longer line.
    #[inline(never)]
    fn advance(&mut self, scanner: &Scanner<'_>) -> Option<()> {
        let window: &Window =
            scanner.text.as_bytes()[scanner.at.checked_sub(LEAD)?..].first_chunk()?;
        let end = memchr::memrchr(b'\n', &window[LEAD..WINDOW])?;
        (self.find)(window, &mut self.delimiter_offsets);
        (self.next, self.base, self.end) = (0, scanner.at, scanner.at + end);
        Some(())
    }
}

/// The start of a member, the index of the delimiter after that, and the key of the member before.
#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    next: usize,
    key: KeyId,
}

/// Offsets count from `base` in the text. Taking them modulo the window changes none, and shows that they are in range.
#[derive(Clone, Copy)]
struct View<'a> {
    window: &'a Window,
    delimiter_offsets: &'a DelimiterOffsets,
    base: usize,
}

impl View<'_> {
    /// Takes members for as long as the key is the guessed one and the value is plain. That a delimiter is a comma needs no
    /// check, since the next key's bytes start with it. This is a function of its own so that it fits the registers.
    #[inline(never)]
    fn usual_members(
        self,
        mut cursor: Cursor,
        keys: &Keys,
        store: &mut impl FnMut(FieldId, Token),
    ) -> Cursor {
        cursor.at %= WINDOW;
        while let Some((key, field, length)) = self
            .block(cursor.at)
            .and_then(|block| keys.guess(cursor.key, block))
            && let delimiter = self.delimiter(cursor.next)
            && let Some(token) = self.plain(cursor.at + length, delimiter)
        {
            store(field, token);
            cursor = Cursor {
                at: delimiter,
                next: cursor.next + 1,
                key,
            };
        }
        cursor
    }

    /// A string with no escape, a word, or an integer of up to eight digits, which is all that lies between two offsets.
    #[inline(always)]
    fn plain(self, start: usize, end: usize) -> Option<Token> {
        let (first, length) = (*self.window.get(LEAD + start)?, end.wrapping_sub(start));
        let (shape, tail) = (
            &SHAPES[usize::from(first)],
            self.window.get(end..)?.first_chunk::<LEAD>()?,
        );
        let token = |kind, quotes: u8| {
            Token::new(
                kind,
                self.base + start + usize::from(quotes),
                self.base + end - usize::from(quotes),
            )
        };
        if u32::from_le_bytes(*tail.last_chunk()?) & shape.tail_mask == shape.tail {
            return ((length as u32).wrapping_sub(shape.least) <= shape.slack)
                .then(|| token(shape.kind, shape.quotes));
        }
        let sign = usize::from(first == b'-');
        let digits = length.wrapping_sub(sign);
        // Adding 0x76 sets the top bit of each byte that is past 9.
        let values = u64::from_le_bytes(*tail) ^ 0x3030_3030_3030_3030;
        let strays = (values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080;
        let are_digits = strays.wrapping_shr(digits.wrapping_mul(8).wrapping_neg() as u32) == 0;
        let most =
            std::hint::select_unpredictable(*self.window.get(LEAD + start + sign)? == b'0', 1, 8);
        (are_digits && digits.wrapping_sub(1) < most).then(|| token(Kind::Integer, 0))
    }

    #[inline(always)]
    fn delimiter(self, index: usize) -> usize {
        usize::from(self.delimiter_offsets[index % WINDOW]) % WINDOW
    }

    #[inline(always)]
    fn block(&self, at: usize) -> Option<&Block> {
        self.window.get(LEAD + at..)?.first_chunk()
    }

    #[inline(always)]
    fn ends_line(self, delimiter: usize) -> bool {
        let at = LEAD + delimiter % WINDOW;
        (self.window[at - 1] == b'}') & matches!(self.window[at], b'\n' | b'\r')
    }
}

/// With the offset after it.
#[inline(never)]
fn scanned(text: &str, start: usize) -> Option<(Token, usize)> {
    let mut scanner = Scanner::of_lines(text, start);
    Some((scanner.value().ok()?, scanner.at))
}
