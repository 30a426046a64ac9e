//! Checks a scalar with no branch at all. Each way knows one family of values, and leaves whatever else comes to the
//! scanner.

use std::hint::select_unpredictable;

use hydrant_base::vector::{Block, Vectors, WIDTH};
use hydrant_values::columns::{Kind, Token};

/// The bytes from a value's start: a quote, and up to three blocks.
pub type Window = [u8; 1 + 3 * WIDTH];

/// Which values a slot mostly has, beside null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    #[default]
    Flags,
    Integers,
    Decimals,
    ShortTexts,
    LongTexts,
}

impl Family {
    /// The one to try after this value has not been of `self`.
    pub fn after(self, token: Token) -> Self {
        match token.kind() {
            Kind::Text if token.length() >= WIDTH => Self::LongTexts,
            Kind::Text | Kind::Escaped => self.max(Self::ShortTexts),
            Kind::Integer if self != Self::Decimals => Self::Integers,
            Kind::Decimal => Self::Decimals,
            Kind::True | Kind::False => Self::Flags,
            _ => self,
        }
    }
}

/// What stands at the start of a window.
#[derive(Clone, Copy)]
pub struct Scalar {
    /// With its quotes. Zero if it is not a valid value of the family.
    pub length: u8,
    /// As if the window started the text.
    pub token: Token,
}

const NULL: Scalar = Scalar {
    length: 4,
    token: Token::new(Kind::Null, 0, 4),
};

#[inline(always)]
pub fn flag(window: &Window) -> Scalar {
    /// By three bits of the first letter: a word's bytes, which bits of eight bytes they are, and what they spell.
    static WORDS: [(u64, u64, Scalar); 8] = {
        const fn word(bytes: [u8; 8], length: u8, kind: Kind) -> (u64, u64, Scalar) {
            let token = Token::new(kind, 0, length as usize);
            (
                u64::from_le_bytes(bytes),
                !(u64::MAX << (8 * length)),
                Scalar { length, token },
            )
        }
        let mut words = [word(*b"null\0\0\0\0", 4, Kind::Null); 8];
        words[(b't' >> 2 & 7) as usize] = word(*b"true\0\0\0\0", 4, Kind::True);
        words[(b'f' >> 2 & 7) as usize] = word(*b"false\0\0\0", 5, Kind::False);
        words
    };
    let (word, mask, scalar) = WORDS[usize::from(window[0] >> 2 & 7)];
    let found = window.first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
    let length = select_unpredictable(found & mask == word, u32::from(scalar.length), 0);
    Scalar {
        length: length as u8,
        ..scalar
    }
}

/// A string with no escape that ends within one block.
#[inline(always)]
pub fn short_text(vectors: Vectors, window: &Window) -> Scalar {
    let delimiters = vectors.string_delimiters(block_in(window, 1));
    text(window, delimiters.trailing_zeros() as usize)
}

/// The same within three.
#[inline(always)]
pub fn long_text(vectors: Vectors, window: &Window) -> Scalar {
    let first = u64::from(vectors.string_delimiters(block_in(window, 1)));
    let second = u64::from(vectors.string_delimiters(block_in(window, 1 + WIDTH)));
    let third = vectors.string_delimiters(block_in(window, 1 + 2 * WIDTH)) | 1 << 31;
    let near = first | second << WIDTH;
    let length = near.trailing_zeros() + select_unpredictable(near == 0, third.trailing_zeros(), 0);
    text(window, length as usize)
}

/// `length` bytes after the first are known to be plain.
#[inline(always)]
fn text(window: &Window, length: usize) -> Scalar {
    let quotes = u32::from(window[0]) | u32::from(window[1 + length]) << 8;
    or_null(
        window,
        quotes == 0x2222,
        length + 2,
        Token::new(Kind::Text, 1, 1 + length),
    )
}

/// A number with no exponent that ends within a block.
#[inline(always)]
pub fn number<const HAS_POINT: bool>(vectors: Vectors, window: &Window) -> Scalar {
    let block = block_in(window, 0);
    let (sign, digits) = (
        u32::from(window[0] == b'-'),
        vectors.within(block, b'0', b'9'),
    );
    let others = !(digits | sign);
    let first_other = others & others.wrapping_neg();
    let point = if HAS_POINT {
        vectors.find(block, b'.') & first_other
    } else {
        0
    };
    let length = (others ^ point).trailing_zeros() as usize;
    // Each of these is a bit where a digit must be, or must not.
    let (first_digit, after_zero) = (1 + sign, (vectors.find(block, b'0') & (1 + sign)) << 1);
    let flaws = (first_digit | point << 1) & !digits | after_zero & digits;
    let flaws = flaws | u32::from(GOES_ON[usize::from(window[length])]) | point >> 31;
    let kind = select_unpredictable(point == 0, Kind::Integer, Kind::Decimal);
    or_null(window, flaws == 0, length, Token::new(kind, 0, length))
}

/// Whether a byte may be part of a number.
static GOES_ON: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'0'..=b'9' | b'.' | b'e' | b'E');
        byte += 1;
    }
    table
};

#[inline(always)]
fn or_null(window: &Window, is_valid: bool, length: usize, token: Token) -> Scalar {
    let is_null = word_at(window, 0) == u32::from_le_bytes(*b"null");
    let length = select_unpredictable(is_valid, length, 0);
    Scalar {
        length: select_unpredictable(is_null, NULL.length.into(), length) as u8,
        token: select_unpredictable(is_null, NULL.token, token),
    }
}

#[inline(always)]
fn word_at(window: &Window, at: usize) -> u32 {
    let word = window[at..].first_chunk();
    word.map_or(0, |word| u32::from_le_bytes(*word))
}

#[inline(always)]
fn block_in(window: &Window, at: usize) -> &Block {
    window[at..].first_chunk().unwrap_or(&[0; WIDTH])
}
