//! What the records so far have looked like: where values stand in them, and the bytes between one value and the next.
//!
//! ```text
//! {"time":"10:15","user":{"id":7,"tags":["a"]},"added":3}
//! ~~~~~~~~       ~~~~~~~~^^^^^^ ~~~~~~~~^   ~~~~~~~~~~~ ~     literals
//! ```
//!
//! A *slot* is where a value stands, such as `user.id`. A *literal* leads from a slot to the next. It is validated once,
//! when it is learned, and a slot tells all the brackets that are open. So any text that goes along literals from the
//! start to the end, with a valid value in each slot, is a valid object.

use foldhash::HashMap;
use hydrant_base::vector::{Block, Vectors, WIDTH, block_at, whole_block_at};
use hydrant_values::value::unescape;

use super::scanner::Scanner;
use crate::{FieldId, FieldNames};

/// These bound the memory for streams whose keys are ids.
const MAX_SLOTS: usize = 4096;
const MAX_LITERALS: usize = 4 * MAX_SLOTS;
const MAX_LITERAL_BYTES: usize = 256;
/// A member of the record that has more slots or levels than this is passed over as one value.
const MAX_SLOTS_IN_MEMBER: usize = 512;
const MAX_DEPTH: usize = 16;
const CACHED_LITERALS: usize = 1 << 14;

pub type SlotId = u16;
pub type LiteralId = u16;

/// Where in a record a reader stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub slot: SlotId,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Before the slot's value, which is taken if it is a scalar.
    Value,
    /// Before a value that is none.
    Opening,
    /// After the closing bracket of a value that is kept.
    Closed,
}

impl Node {
    pub const START: Self = Self::new(RECORD, Stage::Opening);
    pub const END: Self = Self::new(RECORD, Stage::Closed);

    pub const fn new(slot: SlotId, stage: Stage) -> Self {
        Self { slot, stage }
    }
}

/// The slot of the record itself.
const RECORD: SlotId = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Key(String),
    /// It alone may be followed by the closing bracket instead of a value.
    FirstItem,
    LaterItem,
}

pub struct Slot {
    parent: SlotId,
    step: Step,
    pub field: FieldId,
    /// The kept paths that lead through it.
    pub inner_fields: Vec<FieldId>,
    /// It lies in an array, at any depth.
    pub repeats: bool,
    /// Its value is passed over whole.
    pub is_opaque: bool,
    inner_slots: usize,
}

/// The nodes from which the same literals may follow. All members of one object share theirs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context(u32);

#[derive(Clone)]
pub struct Literal {
    pub start: Block,
    /// The bits of a comparison with `start` that lie past the literal.
    pub ignored: u32,
    pub length: u16,
    pub target: Node,
    context: Context,
    rest: Box<[u8]>,
}

pub struct Grammar {
    pub slots: Vec<Slot>,
    pub literals: Vec<Literal>,
    slot_ids: HashMap<(SlotId, Step), SlotId>,
    literal_ids: HashMap<Context, HashMap<Box<str>, LiteralId>>,
    /// By the hash of a context and a key.
    cache: Box<[LiteralId; CACHED_LITERALS]>,
}

impl Grammar {
    /// It matches nothing, since UTF-8 never holds the byte 0xff.
    pub const NO_LITERAL: LiteralId = 0;

    pub fn new() -> Self {
        let record = Slot {
            parent: RECORD,
            step: Step::Key(String::new()),
            field: FieldId::UNREAD,
            inner_fields: Vec::new(),
            repeats: false,
            is_opaque: false,
            inner_slots: 0,
        };
        Self {
            slots: vec![record],
            literals: vec![Literal::new(&[0xff], Context(u32::MAX), Node::END)],
            slot_ids: HashMap::default(),
            literal_ids: HashMap::default(),
            cache: Box::new([Self::NO_LITERAL; _]),
        }
    }

    pub fn context(&self, node: Node) -> Context {
        let slot = &self.slots[usize::from(node.slot)];
        Context(match (node.stage, &slot.step) {
            (Stage::Opening, _) => 3 * u32::from(node.slot),
            (_, Step::Key(_)) => 3 * u32::from(slot.parent) + 1,
            _ => 3 * u32::from(slot.parent) + 2,
        })
    }

    /// The literal that last came with the key at the start of a block.
    #[inline(always)]
    pub fn recall(&self, vectors: Vectors, context: Context, block: &Block) -> LiteralId {
        self.cache[cache_index(vectors, context, block)]
    }

    #[inline(always)]
    pub fn is_at(
        &self,
        vectors: Vectors,
        id: LiteralId,
        context: Context,
        text: &[u8],
        at: usize,
    ) -> bool {
        let literal = &self.literals[usize::from(id)];
        let starts =
            vectors.equal(whole_block_at(text, at), &literal.start) | literal.ignored == u32::MAX;
        let has_rest = || {
            text.get(at + WIDTH..)
                .is_some_and(|it| it.starts_with(&literal.rest))
        };
        starts & (literal.context == context) & (literal.rest.is_empty() || has_rest())
    }

    /// Reads the literal at the scanner's offset. `None` if it is not valid, or past a limit.
    #[cold]
    pub fn learn(
        &mut self,
        from: Node,
        mut scanner: Scanner<'_>,
        fields: &mut FieldNames,
    ) -> Option<LiteralId> {
        let (start, context) = (scanner.at, self.context(from));
        if start >= scanner.end() {
            return None;
        }
        let target = match from.stage {
            Stage::Opening => self.open(from.slot, &mut scanner, fields)?,
            Stage::Value | Stage::Closed => self.follow(from.slot, &mut scanner, fields)?,
        };
        let text = &scanner.text[start..scanner.at];
        let known = self.literal_ids.entry(context).or_default();
        let id = match known.get(text) {
            Some(&id) => id,
            None if self.literals.len() == MAX_LITERALS || text.len() > MAX_LITERAL_BYTES => {
                return None;
            }
            None => {
                let id = self.literals.len() as LiteralId;
                known.insert(text.into(), id);
                self.literals
                    .push(Literal::new(text.as_bytes(), context, target));
                id
            }
        };
        let block = block_at(scanner.text.as_bytes(), start);
        self.cache[cache_index(Vectors::PORTABLE, context, &block)] = id;
        Some(id)
    }

    /// Goes on from before a value that is no scalar.
    fn open(
        &mut self,
        id: SlotId,
        scanner: &mut Scanner<'_>,
        fields: &mut FieldNames,
    ) -> Option<Node> {
        let start = scanner.at;
        let first = scanner.skip_blanks();
        if scanner.at > start {
            return (id != RECORD).then_some(Node::new(id, Stage::Value));
        }
        scanner.at += 1;
        let Slot { parent, step, .. } = &self.slots[usize::from(id)];
        let (parent, is_first_item) = (*parent, *step == Step::FirstItem);
        // All items share what lies within them.
        let container = if is_first_item {
            self.slot(parent, Step::LaterItem, fields)?
        } else {
            id
        };
        match (first, scanner.skip_blanks()) {
            (b'{', b'}') => {
                scanner.at += 1;
                self.close(container, scanner, fields)
            }
            (b'{', _) => self.member(container, scanner, fields),
            (b'[', _) if id != RECORD => self.item(container, Step::FirstItem, fields),
            (b']', _) if is_first_item => {
                scanner.at = start + 1;
                self.close(parent, scanner, fields)
            }
            _ => None,
        }
    }

    /// Goes on from after a value.
    fn follow(
        &mut self,
        id: SlotId,
        scanner: &mut Scanner<'_>,
        fields: &mut FieldNames,
    ) -> Option<Node> {
        let Slot { parent, step, .. } = &self.slots[usize::from(id)];
        let (parent, is_member) = (*parent, matches!(step, Step::Key(_)));
        let next = scanner.skip_blanks();
        scanner.at += 1;
        match (next, is_member) {
            (b',', true) => self.member(parent, scanner, fields),
            (b',', false) => {
                scanner.skip_blanks();
                self.item(parent, Step::LaterItem, fields)
            }
            (b'}', true) | (b']', false) => self.close(parent, scanner, fields),
            _ => None,
        }
    }

    /// Goes on from after a closing bracket.
    fn close(
        &mut self,
        id: SlotId,
        scanner: &mut Scanner<'_>,
        fields: &mut FieldNames,
    ) -> Option<Node> {
        if id == RECORD || self.slots[usize::from(id)].field != FieldId::UNREAD {
            return Some(Node::new(id, Stage::Closed));
        }
        self.follow(id, scanner, fields)
    }

    fn member(
        &mut self,
        object: SlotId,
        scanner: &mut Scanner<'_>,
        fields: &mut FieldNames,
    ) -> Option<Node> {
        let (key, mut name) = (scanner.key().ok()?, String::new());
        (key.length() <= MAX_LITERAL_BYTES)
            .then(|| unescape(&scanner.text[key.range()], &mut name))?;
        self.item(object, Step::Key(name), fields)
    }

    fn item(&mut self, parent: SlotId, step: Step, fields: &mut FieldNames) -> Option<Node> {
        Some(Node::new(self.slot(parent, step, fields)?, Stage::Value))
    }

    /// Finds or adds one.
    fn slot(&mut self, parent: SlotId, step: Step, fields: &mut FieldNames) -> Option<SlotId> {
        if let Some(&id) = self.slot_ids.get(&(parent, step.clone())) {
            return Some(id);
        }
        let outwards = |id: &SlotId| Some(self.slots[usize::from(*id)].parent);
        let mut around = Vec::from_iter(
            std::iter::successors(Some(parent), outwards).take_while(|id| *id != RECORD),
        );
        around.reverse();
        let is_full = self.slots.len() == MAX_SLOTS;
        if let Some(&member) = around.first() {
            let member = &mut self.slots[usize::from(member)];
            member.inner_slots += 1;
            if is_full || member.inner_slots > MAX_SLOTS_IN_MEMBER || around.len() == MAX_DEPTH {
                member.is_opaque = true;
                return None;
            }
        } else if is_full {
            return None;
        }
        let steps = around.iter().map(|id| &self.slots[usize::from(*id)].step);
        let keys: Option<Vec<_>> = steps.chain([&step]).map(Step::key).collect();
        let (field, inner_fields) = match keys.as_deref() {
            Some(keys @ [name]) => (fields.resolve(name), fields.paths_through(keys)),
            Some(keys) => (fields.path(keys), fields.paths_through(keys)),
            None => (FieldId::UNREAD, Vec::new()),
        };
        let (id, repeats) = (self.slots.len() as SlotId, keys.is_none());
        self.slot_ids.insert((parent, step.clone()), id);
        self.slots.push(Slot {
            parent,
            step,
            field,
            inner_fields,
            repeats,
            is_opaque: false,
            inner_slots: 0,
        });
        Some(id)
    }
}

impl Step {
    fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::FirstItem | Self::LaterItem => None,
        }
    }
}

impl Literal {
    fn new(bytes: &[u8], context: Context, target: Node) -> Self {
        Self {
            start: block_at(bytes, 0),
            ignored: u32::MAX.unbounded_shl(bytes.len() as u32),
            length: bytes.len() as u16,
            target,
            context,
            rest: bytes.get(WIDTH..).unwrap_or_default().into(),
        }
    }
}

/// Hashes the bytes up to where a value may start: the first eight, their number, and the last four letters, in which numbered keys
/// differ.
#[inline(always)]
fn cache_index(vectors: Vectors, context: Context, block: &Block) -> usize {
    let is_next_item = (context.0 % 3 == 2) & (block[0] == b',');
    let ends = vectors.find(block, b':') | vectors.find(block, b'[') | u32::from(is_next_item);
    let end = (ends | 1 << 31).trailing_zeros() as usize;
    let first = block.first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
    let first = first & u64::MAX >> (56 - 8 * end.min(7));
    let last = block[end.saturating_sub(5)..]
        .first_chunk()
        .map_or(0, |it| u32::from_le_bytes(*it));
    let last = last & u32::MAX >> (8 * 3_usize.saturating_sub(end));
    let mixed = first ^ u64::from(last) << 29 ^ u64::from(context.0) << 5 ^ end as u64;
    (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHED_LITERALS.ilog2())) as usize
}
