//! A column of loosely typed values. Most lie in the input's text, and are converted only when asked for.

use crate::value::{Cell, Value, parse_double};

/// A double holds any integer of this many digits.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Debug, Default)]
pub struct Mixed<'a> {
    /// What the tokens point into.
    pub text: &'a str,
    /// One for each row.
    pub tokens: Vec<Token>,
    /// The texts that a decoder had to change, end to end. They are no longer than they were.
    pub copied: String,
    /// Those that were computed.
    pub values: Vec<Value<'a>>,
    /// Its numbers came as text, as in CSV, so their spelling may matter: `007` is not the id `7`.
    pub keeps_spelling: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Absent,
    Null,
    Text,
    True,
    False,
    Integer,
    Decimal,
    /// The JSON text of an array or an object.
    Nested,
    /// A JSON string that still holds its escapes. A decoder replaces it before it hands a column on.
    Escaped,
    /// A text in [`Mixed::copied`].
    Copied,
    /// The token's start is an index of [`Mixed::values`].
    Value,
}

/// A value's kind and where its text lies, in one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Token(u64);

impl Token {
    /// A start and a length have 30 bits each.
    pub const MAX_TEXT_BYTES: usize = (1 << 30) - 1;
    pub const ABSENT: Self = Self(0);
    pub const NULL: Self = Self(Kind::Null as u64);

    #[inline(always)]
    pub const fn new(kind: Kind, start: usize, end: usize) -> Self {
        Self((start as u64) << 34 | ((end - start) as u64) << 4 | kind as u64)
    }

    #[inline(always)]
    pub fn with_length(kind: Kind, start: u32, length: u32) -> Self {
        Self(u64::from(start) << 34 | u64::from(length) << 4 | kind as u64)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.0 & 15 {
            0 => Kind::Absent,
            1 => Kind::Null,
            2 => Kind::Text,
            3 => Kind::True,
            4 => Kind::False,
            5 => Kind::Integer,
            6 => Kind::Decimal,
            7 => Kind::Nested,
            8 => Kind::Escaped,
            9 => Kind::Copied,
            _ => Kind::Value,
        }
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        (self.0 >> 34) as usize
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        (self.0 >> 4) as usize & Self::MAX_TEXT_BYTES
    }

    #[inline(always)]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start()..self.start() + self.length()
    }

    /// Also if it is absent.
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0 & 15 <= Kind::Null as u64
    }

    #[inline(always)]
    pub fn is_null_or_text_within(self, length: usize) -> bool {
        self.0 & 15 <= Kind::Text as u64 && self.length() <= length
    }

    #[inline(always)]
    pub(super) fn may_be_integer(self) -> bool {
        (self.0 & 15 == Kind::Integer as u64) | (self.0 & 15 == Kind::Text as u64)
    }

    #[inline(always)]
    pub(super) fn may_be_number(self) -> bool {
        self.may_be_integer() | (self.0 & 15 == Kind::Decimal as u64)
    }

    /// The same for a text that has this many more bytes in front.
    #[inline(always)]
    pub fn moved_by(self, offset: usize) -> Self {
        Self(self.0 + ((offset as u64) << 34))
    }

    /// A flag or a number as the text that spells it. A null stays one.
    #[inline(always)]
    pub fn as_text(self) -> Self {
        Self(self.0 & !15 | (self.0 & 15).min(Kind::Text as u64))
    }
}

impl<'a> Mixed<'a> {
    pub fn nulls(text: &'a str, row_count: usize) -> Self {
        Self {
            text,
            tokens: vec![Token::NULL; row_count],
            ..Self::default()
        }
    }

    /// The rows before `first_row` are null.
    pub fn of_values(first_row: usize, values: Vec<Value<'a>>) -> Self {
        let mut tokens = vec![Token::NULL; first_row];
        tokens.extend(values.iter().enumerate().map(|(index, value)| match value {
            Value::Null => Token::NULL,
            _ => Token::new(Kind::Value, index, index),
        }));
        Self {
            tokens,
            values,
            ..Self::default()
        }
    }

    #[inline]
    pub fn set(&mut self, row: usize, value: Value<'a>) {
        self.tokens[row] = self.token_for(value);
    }

    /// Keeps a value, and returns the token that stands for it.
    #[inline]
    pub fn token_for(&mut self, value: Value<'a>) -> Token {
        if value.is_null() {
            return Token::NULL;
        }
        let index = self.values.len();
        self.values.push(value);
        Token::new(Kind::Value, index, index)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Cell<'_>> {
        let token = self.tokens[row];
        let text = || &self.text[token.range()];
        Some(match token.kind() {
            Kind::Absent => return None,
            Kind::Null => Cell::Null,
            Kind::Text | Kind::Escaped => Cell::Text(text()),
            Kind::Copied => Cell::Text(&self.copied[token.range()]),
            Kind::True => Cell::Bool(true),
            Kind::False => Cell::Bool(false),
            Kind::Integer => match self.short_integer(token).or_else(|| text().parse().ok()) {
                Some(number) => Cell::Long(number),
                None => Cell::Huge(text()),
            },
            Kind::Decimal => parse_double(text()).map_or(Cell::Null, Cell::Double),
            Kind::Nested => Cell::Nested(text()),
            Kind::Value => self.values[token.start()].cell(),
        })
    }

    /// Of all rows' kinds, in the order in which they are declared.
    pub fn last_kind(&self) -> Kind {
        let last = self
            .tokens
            .iter()
            .fold(0, |last, token| last.max(token.0 as i16 & 15));
        Token(last as u64).kind()
    }

    /// Whether all rows that are not null are of this kind.
    pub fn has_only(&self, kind: Kind) -> bool {
        let is_allowed = |token: &Token| {
            (token.0 as u8 & 15 == kind as u8) | (token.0 as u8 & 15 <= Kind::Null as u8)
        };
        self.tokens
            .iter()
            .fold(true, |all, token| all & is_allowed(token))
    }

    pub(super) fn common_kind(&self) -> Option<Cell<'static>> {
        let bit = |kind: Kind| 1_u32 << kind as u32;
        let mut kinds = self
            .tokens
            .iter()
            .fold(0, |kinds, token| kinds | 1 << (token.0 & 15));
        let is_text = |value: &Value<'_>| matches!(value, Value::Text(_) | Value::Null);
        if kinds & bit(Kind::Value) != 0 && self.values.iter().all(is_text) {
            kinds = kinds & !bit(Kind::Value) | bit(Kind::Text);
        }
        if kinds & bit(Kind::Copied) != 0 {
            kinds = kinds & !bit(Kind::Copied) | bit(Kind::Text);
        }
        let are_short = || {
            self.tokens
                .iter()
                .all(|token| token.length() <= EXACT_DIGITS)
        };
        match kinds & !(bit(Kind::Absent) | bit(Kind::Null)) {
            0 => Some(Cell::Null),
            kinds if kinds == bit(Kind::Text) => Some(Cell::Text("")),
            kinds if kinds == bit(Kind::Decimal) => Some(Cell::Double(0.5)),
            kinds if kinds == bit(Kind::Integer) && are_short() => Some(Cell::Long(0)),
            kinds if kinds & !(bit(Kind::True) | bit(Kind::False)) == 0 => Some(Cell::Bool(true)),
            _ => None,
        }
    }
}
