//! Guesses an object's next key from the key before it.
//!
//! A key is remembered as the exact bytes between two values, such as `,"page":`. If those bytes
//! come next, they need no scanning, no validation and no look-up.

use foldhash::HashMap;
use hydrant_base::vector::{Block, WIDTH, block_at, equal};
use hydrant_values::columns::Kind;
use hydrant_values::value::unescape;

use super::scanner::{Fault, Scanner};
use crate::{FieldId, FieldNames};

/// Bounds the memory for streams whose keys are ids.
const MAX_KEYS: usize = 4096;
const MAX_KEY_BYTES: usize = 256;
const BUCKETS: usize = 2 * MAX_KEYS;

/// An index of `Keys::known`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KeyId(u32);

impl KeyId {
    /// The modulo changes nothing, and spares a check.
    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize % MAX_KEYS
    }
}

#[repr(align(64))]
struct Known {
    bytes: Block,
    /// The bits of a comparison that lie past the key. None of them for a key that is never guessed.
    ignored: u32,
    length: u8,
    field: FieldId,
    /// The two keys that last followed this one. The second catches a field that comes and goes.
    followers: [KeyId; 2],
}

impl Known {
    /// Valid JSON never holds the byte 0xff, so this matches nothing.
    const NEVER_GUESSED: Self = Self {
        bytes: [0xff; WIDTH],
        ignored: 0,
        length: 0,
        field: FieldId::UNREAD,
        followers: [Keys::UNKNOWN; 2],
    };

    #[inline(always)]
    fn starts(&self, block: &Block) -> bool {
        equal(block, &self.bytes) | self.ignored == u32::MAX
    }
}

/// Of the bytes before the first colon: the first eight and the last two letters, which numbered keys differ in.
#[inline(always)]
fn bucket_of(block: &Block) -> usize {
    let colon = (equal(block, &[b':'; WIDTH]) | 1 << 31).trailing_zeros() as usize;
    let first = block
        .first_chunk()
        .map_or(0, |first| u64::from_le_bytes(*first))
        & !(u64::MAX << 8 << (8 * colon.min(7)));
    let last =
        u64::from(block[colon.saturating_sub(2)]) << 8 | u64::from(block[colon.saturating_sub(3)]);
    ((first ^ last << 3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKETS.ilog2())) as usize
}

pub struct Keys {
    known: Box<[Known; MAX_KEYS]>,
    count: usize,
    by_bytes: HashMap<Box<str>, KeyId>,
    /// The keys that can be guessed, for streams whose order defeats the guess. Zero is an empty bucket.
    buckets: Box<[u16; BUCKETS]>,
    /// How often `recognise` found another key than the guess.
    pub misses: usize,
}

impl Keys {
    /// Stands before an object's brace.
    pub const START: KeyId = KeyId(0);
    /// Stands for every key that there was no room for.
    const UNKNOWN: KeyId = KeyId(1);

    pub fn new() -> Self {
        let known = Box::new([Known::NEVER_GUESSED; _]);
        Self {
            known,
            count: 2,
            misses: 0,
            by_bytes: HashMap::default(),
            buckets: Box::new([0; _]),
        }
    }

    /// Moves to the next value and returns its slot, or moves past the object's end and returns `None`.
    #[inline(always)]
    pub fn next(
        &mut self,
        key: &mut KeyId,
        scanner: &mut Scanner<'_>,
        names: &mut FieldNames,
    ) -> Result<Option<FieldId>, Fault> {
        let block = block_at(scanner.text.as_bytes(), scanner.at);
        for guess in self.known[key.index()].followers {
            let known = &self.known[guess.index()];
            if known.starts(&block) && scanner.at + known.length as usize <= scanner.end() {
                scanner.at += known.length as usize;
                *key = guess;
                return Ok(Some(known.field));
            }
            if block[0] == b'}' && *key != Self::START && scanner.take(b'}') {
                return Ok(None);
            }
        }
        self.scan(key, scanner, names)
    }

    /// The key that last followed this one, with its slot and length, if the block starts with it.
    #[inline(always)]
    pub fn guess(&self, before: KeyId, block: &Block) -> Option<(KeyId, FieldId, usize)> {
        let guess = self.known[before.index()].followers[0];
        let known = &self.known[guess.index()];
        known
            .starts(block)
            .then_some((guess, known.field, known.length.into()))
    }

    /// The same for any known key at the start of a block.
    #[inline(always)]
    pub fn recognise(&mut self, before: KeyId, block: &Block) -> Option<(KeyId, FieldId, usize)> {
        let mut bucket = bucket_of(block);
        let found = loop {
            let found = KeyId(self.buckets[bucket % BUCKETS].into());
            if self.known[found.index()].starts(block) {
                break found;
            }
            (found != Self::START).then(|| bucket += 1)?;
        };
        self.misses += usize::from(
            std::mem::replace(&mut self.known[before.index()].followers[0], found) != found,
        );
        let known = &self.known[found.index()];
        Some((found, known.field, known.length.into()))
    }

    #[inline(never)]
    fn scan(
        &mut self,
        key: &mut KeyId,
        scanner: &mut Scanner<'_>,
        names: &mut FieldNames,
    ) -> Result<Option<FieldId>, Fault> {
        let (start, is_first) = (scanner.at, *key == Self::START);
        if is_first && !scanner.take(b'{') {
            return Err(Fault("an opening brace is expected"));
        }
        scanner.skip_blanks();
        if scanner.take(b'}') {
            return Ok(None);
        }
        if !is_first && !scanner.take(b',') {
            return Err(scanner.fault("a comma or a closing brace is expected"));
        }
        let name = scanner.key()?;
        let bytes = &scanner.text[start..scanner.at];
        let (found, field) = match self.by_bytes.get(bytes) {
            Some(&found) => (found, self.known[found.index()].field),
            None => self.learn(bytes, &scanner.text[name.range()], name.kind(), names),
        };
        let followers = &mut self.known[key.index()].followers;
        *followers = [found, followers[0]];
        *key = found;
        Ok(Some(field))
    }

    fn learn(
        &mut self,
        bytes: &str,
        name: &str,
        kind: Kind,
        names: &mut FieldNames,
    ) -> (KeyId, FieldId) {
        let mut unescaped = String::new();
        if kind == Kind::Escaped {
            unescape(name, &mut unescaped);
        }
        let name = if kind == Kind::Escaped {
            &unescaped
        } else {
            name
        };
        let field = names.resolve(name);
        if self.count == MAX_KEYS || bytes.len() > MAX_KEY_BYTES {
            return (Self::UNKNOWN, field);
        }
        let mut known = Known {
            field,
            ..Known::NEVER_GUESSED
        };
        // A line break is a blank in a message, but it ends a record that lies on one line.
        if bytes.len() < WIDTH && !bytes.contains('\n') {
            (known.bytes, known.ignored, known.length) = (
                block_at(bytes.as_bytes(), 0),
                u32::MAX << bytes.len(),
                bytes.len() as u8,
            );
            let mut buckets = (bucket_of(&known.bytes)..).map(|bucket| bucket % BUCKETS);
            let free = buckets
                .find(|&bucket| self.buckets[bucket] == 0)
                .unwrap_or_default();
            self.buckets[free] = self.count as u16;
        }
        let id = KeyId(self.count as u32);
        (self.known[id.index()], self.count) = (known, self.count + 1);
        self.by_bytes.insert(bytes.into(), id);
        (id, field)
    }
}
