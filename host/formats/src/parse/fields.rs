//! The fields of one record, as places in its text. A value is converted only when it is asked for.

use foldhash::{HashMap, HashSet};

use crate::frame::Header;
use hydrant_base::vector::{Block, WIDTH};
use hydrant_values::value::{Cell, parse_double};

/// How many names discovery keeps apart. It is well above the columns that it makes, since some are excluded or null.
const MAX_DISCOVERED_NAMES: usize = 16_000;
const MAX_HINTS: usize = 4096;
const MAX_HINT_BYTES: usize = 256;

/// A field's index among those that the spec reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub(super) u32);

impl Slot {
    /// Takes the values that nothing reads, which saves a branch for each.
    pub const UNREAD: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct FieldNames {
    slots: HashMap<String, Slot>,
    /// From slot 1.
    names: Vec<String>,
    /// Every field of the input gets a slot, for discovery.
    pub is_open: bool,
}

impl FieldNames {
    pub fn slot(&mut self, name: &str) -> Slot {
        *self.slots.entry(name.into()).or_insert_with(|| {
            self.names.push(name.into());
            Slot(self.names.len() as u32)
        })
    }

    pub(super) fn slot_of_input(&mut self, name: &str) -> Slot {
        match self.slots.get(name) {
            Some(slot) => *slot,
            None if self.is_open && self.names.len() < MAX_DISCOVERED_NAMES => self.slot(name),
            None => Slot::UNREAD,
        }
    }

    pub(super) fn slot_count(&self) -> usize {
        self.names.len() + 1
    }
}

/// The names that records have had, in the order in which they came.
#[derive(Default)]
pub(super) struct SeenNames {
    in_order: Vec<String>,
    known: HashSet<String>,
}

impl SeenNames {
    /// Those that are read are always kept. The others serve only for hints, and a stream's keys may be ids.
    pub(super) fn add(&mut self, name: &str, slot: Slot) {
        let has_room = self.in_order.len() < MAX_HINTS && name.len() <= MAX_HINT_BYTES;
        if (slot != Slot::UNREAD || has_room) && !self.known.contains(name) {
            self.known.insert(name.into());
            self.in_order.push(name.into());
        }
    }

    pub(super) fn names(&self) -> &[String] {
        &self.in_order
    }
}

/// How a record's text spells numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numerals {
    DecimalPoint,
    DecimalComma,
    /// Cells are separated by semicolons, so a comma could be either.
    Undeclared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd)]
pub(super) enum Kind {
    #[default]
    Absent,
    Null,
    True,
    False,
    Text,
    Integer,
    Decimal,
    /// Text that still holds its escapes.
    Escaped,
    /// Text whose place is in the scratch string.
    Scratch,
    /// The JSON text of a list, in the scratch string.
    ScratchList,
    Nested,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub(super) kind: Kind,
    pub(super) start: u32,
    pub(super) end: u32,
}

pub struct Fields<'a> {
    pub(super) spans: &'a [Span],
    pub(super) text: &'a str,
    pub(super) scratch: &'a str,
    pub(super) names: &'a FieldNames,
    /// The record's fields as they came, if the names are open. An unread one is a name too many.
    pub order: &'a [Slot],
    pub header: Option<&'a Header>,
    pub numerals: Numerals,
    /// The names that this record and those before it have had.
    pub seen_names: &'a [String],
}

impl<'a> Fields<'a> {
    pub fn is_open(&self) -> bool {
        self.names.is_open
    }

    pub fn find(&self, name: &str) -> Option<Cell<'a>> {
        self.get(*self.names.slots.get(name)?)
    }

    pub fn name(&self, slot: Slot) -> &'a str {
        &self.names.names[slot.index() - 1]
    }

    /// A text or a word of at most a block, at the start of that block, with its length. A null has none.
    /// Their kinds follow no pattern from row to row, so this takes them all on one branch.
    #[inline(always)]
    pub fn short_text(&self, slot: Slot) -> Option<(&'a Block, Option<usize>)> {
        let Span { kind, start, end } = self.spans[slot.0 as usize];
        let (length, is_plain) = (
            end.wrapping_sub(start) as usize,
            (Kind::Null..=Kind::Text).contains(&kind),
        );
        let block = self
            .text
            .as_bytes()
            .get(start as usize..)?
            .first_chunk()
            .filter(|_| is_plain && length <= WIDTH)?;
        Some((
            block,
            std::hint::select_unpredictable(kind == Kind::Null, None, Some(length)),
        ))
    }

    /// An integer of up to eight digits, read with no branch on how many there are.
    #[inline(always)]
    pub fn short_integer(&self, slot: Slot) -> Option<i64> {
        let Span { kind, start, end } = self.spans[slot.0 as usize];
        let bytes = self
            .text
            .as_bytes()
            .get(..end as usize)
            .filter(|_| kind == Kind::Integer)?;
        let is_negative = *bytes.get(start as usize)? == b'-';
        let digits = Some(end - start - u32::from(is_negative)).filter(|digits| *digits <= 8)?;
        let magnitude =
            eight_digits(u64::from_le_bytes(*bytes.last_chunk()?) & u64::MAX << (64 - 8 * digits));
        Some(std::hint::select_unpredictable(
            is_negative,
            -magnitude,
            magnitude,
        ))
    }

    /// The text of a cell that `tryParseNumbers` has made a number.
    #[inline]
    pub fn parsed_cell(&self, slot: Slot) -> Option<&'a str> {
        let Span { kind, start, end } = self.spans[slot.0 as usize];
        let is_parsed = self.header.is_some() && matches!(kind, Kind::Integer | Kind::Decimal);
        is_parsed.then(|| &self.text[start as usize..end as usize])
    }

    /// `None` if the record lacks the field.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<Cell<'a>> {
        let Span { kind, start, end } = self.spans[slot.0 as usize];
        let place = start as usize..end as usize;
        Some(match kind {
            Kind::Absent => return None,
            Kind::Null => Cell::Null,
            Kind::True => Cell::Bool(true),
            Kind::False => Cell::Bool(false),
            Kind::Integer => {
                let digits = &self.text[place];
                digits.parse().map_or(Cell::Huge(digits), Cell::Long)
            }
            Kind::Decimal => parse_double(&self.text[place]).map_or(Cell::Null, Cell::Double),
            Kind::Text | Kind::Escaped => Cell::Text(&self.text[place]),
            Kind::Scratch => Cell::Text(&self.scratch[place]),
            Kind::ScratchList => Cell::Nested(&self.scratch[place]),
            Kind::Nested => Cell::Nested(&self.text[place]),
        })
    }
}

/// The first digit is in the lowest byte. Each step joins neighbours: digits into pairs, then fours, then eight.
#[inline(always)]
fn eight_digits(bytes: u64) -> i64 {
    let pairs = (bytes & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
    ((fours & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32).cast_signed()
}
