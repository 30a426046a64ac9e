//! The fields of one record, as places in its text. A value is converted only when it is asked for.

use foldhash::HashMap;

/// A field's index among those that the spec reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub(super) u32);

impl Slot {
    /// Takes the values that nothing reads, which saves a branch for each.
    pub(super) const UNREAD: Self = Self(0);
}

#[derive(Clone, Debug, Default)]
pub struct FieldNames {
    slots: HashMap<String, Slot>,
}

impl FieldNames {
    pub fn slot(&mut self, name: &str) -> Slot {
        let next = Slot(self.slots.len() as u32 + 1);
        *self.slots.entry(name.into()).or_insert(next)
    }

    pub fn find(&self, name: &str) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.len() + 1
    }
}

/// One value of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Long(i64),
    /// The digits of an integer that does not fit a long.
    Huge(&'a str),
    Double(f64),
    Text(&'a str),
    /// The JSON text of an array or an object.
    Nested(&'a str),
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
}

impl<'a> Fields<'a> {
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
            Kind::Decimal => self.text[place].parse().map_or(Cell::Null, Cell::Double),
            Kind::Text | Kind::Escaped => Cell::Text(&self.text[place]),
            Kind::Scratch => Cell::Text(&self.scratch[place]),
            Kind::Nested => Cell::Nested(&self.text[place]),
        })
    }
}
