//! Reads the numbers of a whole column from their text, eight bytes at a time and with no branch on their lengths.
//!
//! Near the end of the text a word is zero, which is no number.

use std::hint::select_unpredictable;

use hydrant_base::vector::{vectorized, word_at};

use super::{Kind, Mixed, Token};

const ZEROS: u64 = 0x3030_3030_3030_3030;
const ONES: u64 = 0x0101_0101_0101_0101;
const POWERS_OF_TEN: [u64; 16] = {
    let (mut powers, mut index) = ([1; 16], 1);
    while index < powers.len() {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

/// A number for each row that plainly has one.
pub struct PlainNumbers<T> {
    pub numbers: Vec<T>,
    pub has_number: Vec<bool>,
}

impl Mixed<'_> {
    /// Of the integers of up to 16 bytes, and of the texts that are such.
    pub fn plain_longs(&self) -> PlainNumbers<i64> {
        let (text, tokens) = (self.text.as_bytes(), &self.tokens[..]);
        let mut longs = PlainNumbers::new(tokens.len());
        let PlainNumbers {
            numbers,
            has_number,
        } = &mut longs;
        vectorized(
            #[inline(always)]
            |_| {
                // Two loops, since only the second can work on several rows at once.
                for (number, token) in numbers.iter_mut().zip(tokens) {
                    *number = word_at(text, token.start()).cast_signed();
                }
                let mut longest = 0;
                for ((number, has_number), token) in
                    numbers.iter_mut().zip(&mut *has_number).zip(tokens)
                {
                    let length = select_unpredictable(token.may_be_integer(), token.length(), 0);
                    (*number, *has_number) = short_integer(number.cast_unsigned(), length as u64);
                    longest |= length.saturating_sub(1);
                }
                if longest >= 8 {
                    for ((number, has_number), token) in
                        numbers.iter_mut().zip(has_number).zip(tokens)
                    {
                        if token.may_be_integer() && (9..=16).contains(&token.length()) {
                            (*number, *has_number) = long_integer(text, *token);
                        }
                    }
                }
            },
        );
        longs
    }

    /// 1 and 0, if all rows that are not null are flags.
    pub fn flags_as_longs(&self) -> Option<PlainNumbers<i64>> {
        let kinds = || self.tokens.iter().map(|token| token.kind());
        let is_flag = |kind| (kind == Kind::True) | (kind == Kind::False);
        kinds()
            .all(|kind| is_flag(kind) | (kind <= Kind::Null))
            .then(|| PlainNumbers {
                numbers: kinds().map(|kind| (kind == Kind::True).into()).collect(),
                has_number: kinds().map(is_flag).collect(),
            })
    }

    /// The same as [`Mixed::plain_longs`], with a decimal point. A double holds their digits exactly, so one division rounds correctly.
    pub fn plain_doubles(&self) -> PlainNumbers<f64> {
        let mut doubles = PlainNumbers::new(self.tokens.len());
        let PlainNumbers {
            numbers,
            has_number,
        } = &mut doubles;
        vectorized(
            #[inline(always)]
            |_| {
                let (text, tokens) = (self.text.as_bytes(), &self.tokens[..]);
                for (number, token) in numbers.iter_mut().zip(tokens) {
                    *number = f64::from_bits(word_at(text, token.start()));
                }
                let mut longest = 0;
                for ((number, has_number), token) in
                    numbers.iter_mut().zip(&mut *has_number).zip(tokens)
                {
                    let length = select_unpredictable(token.may_be_number(), token.length(), 0);
                    (*number, *has_number) = short_decimal(number.to_bits(), length as u64);
                    longest |= length.saturating_sub(1);
                }
                if longest >= 8 {
                    for ((number, has_number), token) in
                        numbers.iter_mut().zip(has_number).zip(tokens)
                    {
                        if token.may_be_number() && token.length() > 8 {
                            (*number, *has_number) = long_decimal(text, *token);
                        }
                    }
                }
            },
        );
        doubles
    }

    /// An integer of up to eight bytes.
    #[inline(always)]
    pub(super) fn short_integer(&self, token: Token) -> Option<i64> {
        let word = word_at(self.text.as_bytes(), token.start());
        let (number, is_valid) = short_integer(word, token.length() as u64);
        is_valid.then_some(number)
    }
}

impl<T: Clone + Default> PlainNumbers<T> {
    /// With no number in any row.
    pub fn new(row_count: usize) -> Self {
        Self {
            numbers: vec![T::default(); row_count],
            has_number: vec![false; row_count],
        }
    }
}

/// Of a word's first bytes, with whether they are an integer.
#[inline(always)]
fn short_integer(word: u64, length: u64) -> (i64, bool) {
    let sign = u64::from((word & 0xff == u64::from(b'-')) & (length > 1)).wrapping_neg();
    let (magnitude, is_valid) = unsigned(word ^ sign & u64::from(b'-' ^ b'0'), length);
    (
        (magnitude ^ sign).wrapping_sub(sign).cast_signed(),
        is_valid,
    )
}

#[inline(always)]
fn long_integer(text: &[u8], token: Token) -> (i64, bool) {
    let (first, length) = (word_at(text, token.start()), token.length() - 8);
    let is_negative = first as u8 == b'-';
    let first = first ^ (u64::from(is_negative) * u64::from(b'-' ^ b'0'));
    let (high, has_high) = unsigned(first, length as u64);
    let (low, has_low) = unsigned(word_at(text, token.start() + length), 8);
    let magnitude = (high.wrapping_mul(POWERS_OF_TEN[8]).wrapping_add(low)).cast_signed();
    let number = select_unpredictable(is_negative, magnitude.wrapping_neg(), magnitude);
    (number, has_high & has_low)
}

/// Of a word's first bytes, with whether they are a decimal.
#[inline(always)]
fn short_decimal(word: u64, length: u64) -> (f64, bool) {
    let sign = u64::from(word & 0xff == u64::from(b'-')).wrapping_neg();
    let unsigned = word ^ ZEROS ^ sign & u64::from(b'-' ^ b'0');
    let bytes = unsigned << (length.wrapping_mul(8).wrapping_neg() % 64);
    let points = bytes ^ (ONES * u64::from(b'.' ^ b'0'));
    let points = points.wrapping_sub(ONES) & !points & ONES << 7;
    // The digit 1 in the first point's place spells what to divide by.
    let point = (points & points.wrapping_neg()) >> 7;
    let (before, after) = (point.wrapping_sub(1), !((point << 8).wrapping_sub(1)));
    let digits = select_unpredictable(point == 0, bytes, (bytes & before) << 8 | bytes & after);
    let (magnitude, scale) = (join_digits(digits), join_digits(point).max(1));
    // Zero is left out where it may be -0, or no digit at all.
    let is_plain_zero = (sign == 0) & ((point == 0) | (length > 1));
    let is_valid =
        are_digits(digits) & (length.wrapping_sub(1) < 8) & ((magnitude != 0) | is_plain_zero);
    let number = f64::from(magnitude as i32) / f64::from(scale as i32);
    (f64::from_bits(number.to_bits() | sign << 63), is_valid)
}

/// Up to eight digits before the point and seven after it.
#[inline(always)]
fn long_decimal(text: &[u8], token: Token) -> (f64, bool) {
    let is_negative = text.get(token.start()) == Some(&b'-');
    let start = token.start() + usize::from(is_negative);
    let length = token.length().saturating_sub(usize::from(is_negative));
    let first = word_at(text, start);
    let points = first ^ (ONES * u64::from(b'.'));
    let whole_length =
        length.min((points.wrapping_sub(ONES) & !points & ONES << 7).trailing_zeros() as usize / 8);
    let places = length.saturating_sub(whole_length + 1);
    let (whole, has_whole) = unsigned(first, whole_length as u64);
    let rest = word_at(text, start + whole_length);
    let (fraction, has_fraction) = unsigned(rest >> 8, places as u64);
    let is_whole = whole_length == length;
    let scale = POWERS_OF_TEN[places % 8];
    let digits = whole
        .wrapping_mul(scale)
        .wrapping_add(select_unpredictable(is_whole, 0, fraction));
    // As an integer, -0 is plain zero.
    let is_valid = has_whole
        & (is_whole | (has_fraction & (rest as u8 == b'.') & (places < 8)))
        & !(is_negative & (digits == 0));
    let magnitude = digits.cast_signed() as f64 / scale.cast_signed() as f64;
    (
        f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63),
        is_valid,
    )
}

/// Of a word's first bytes, with whether they are one to eight digits.
#[inline(always)]
fn unsigned(word: u64, length: u64) -> (u64, bool) {
    // The bytes after the number are shifted out.
    let digits = (word ^ ZEROS) << (length.wrapping_mul(8).wrapping_neg() % 64);
    (
        join_digits(digits),
        are_digits(digits) & (length.wrapping_sub(1) < 8),
    )
}

/// Adding 0x76 sets the top bit of each byte that is past 9.
#[inline(always)]
fn are_digits(bytes: u64) -> bool {
    (bytes.wrapping_add(0x76 * ONES) | bytes) & ONES << 7 == 0
}

/// The first digit is in the lowest byte. Each step joins neighbours: digits into pairs, then fours, then eight.
#[inline(always)]
fn join_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff_ffff) * 10_000 + (fours >> 32)
}

#[cfg(test)]
#[test]
fn a_plain_number_is_what_its_text_parses_to() {
    let mut random = fastrand::Rng::with_seed(1);
    let characters =
        Vec::from_iter("01234567890123456789012345678901234567890000....-/: é".chars());
    let (mut text, mut tokens) = (String::from("-9é,1234-"), Vec::new());
    for round in 0..60_000 {
        let start = text.len();
        text.push_str(["", "", "-"][round % 3]);
        text.extend((0..round % 19).map(|_| random.choice(&characters).unwrap()));
        tokens.push(Token::new(Kind::Text, start, text.len()));
    }
    text.push_str("-1234567.1");
    let column = Mixed {
        text: &text,
        tokens,
        ..Mixed::default()
    };
    let (longs, doubles) = (column.plain_longs(), column.plain_doubles());
    for (row, token) in column.tokens.iter().enumerate() {
        let cell = &text[token.range()];
        let long = longs.has_number[row].then_some(longs.numbers[row]);
        assert_eq!(
            long,
            cell.parse().ok().filter(|_| cell.len() <= 16),
            "{cell:?}"
        );
        if doubles.has_number[row] {
            assert_eq!(
                Ok(doubles.numbers[row].to_bits()),
                cell.parse().map(f64::to_bits),
                "{cell:?}"
            );
        }
    }
    let has_point = |(token, _): &(&Token, &bool)| text[token.range()].contains('.');
    let rows = column.tokens.iter().zip(&doubles.has_number);
    assert!(rows.filter(|(_, it)| **it).filter(has_point).count() > 3000);
}
