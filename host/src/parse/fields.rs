//! The fields of one record, as places in its text. A value is converted only when it is asked for.

use foldhash::HashMap;

use crate::frame::Header;
use crate::value::{Cell, parse_double};

/// How many names discovery keeps apart. It is well above the columns that it makes, since some are excluded or null.
const MAX_DISCOVERED_NAMES: usize = 16_000;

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

/// How a record's text spells numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numerals {
    DecimalPoint,
    DecimalComma,
    /// Cells are separated by semicolons, so a comma could be either.
    Undeclared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Absent,
    Null,
    True,
    False,
    Integer,
    Decimal,
    Text,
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
