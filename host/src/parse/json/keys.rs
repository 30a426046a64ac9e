//! Guesses an object's next key from the key before it.
//!
//! A key is remembered as the exact bytes between two values, such as `,"page":`. If those bytes
//! come next, they need no scanning, no validation and no look-up.

use foldhash::HashMap;

use super::scanner::{Fault, Scanner};
use super::vector::{Block, WIDTH, block_at, equal};
use crate::parse::fields::Kind;
use crate::parse::{FieldNames, Slot};
use crate::value::unescape;

/// Bounds the memory for streams whose keys are ids.
const MAX_KEYS: usize = 4096;
const MAX_KEY_BYTES: usize = 256;

/// An index of `Keys::known`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KeyId(u32);

struct Known {
    bytes: Block,
    /// The bits of a comparison that lie past the key. None of them for a key that is never guessed.
    ignored: u32,
    length: u32,
    slot: Slot,
    /// The two keys that last followed this one. The second catches a field that comes and goes.
    followers: [KeyId; 2],
}

impl Known {
    /// Valid JSON never holds the byte 0xff, so this matches nothing.
    const NEVER_GUESSED: Self =
        Self { bytes: [0xff; WIDTH], ignored: 0, length: 0, slot: Slot::UNREAD, followers: [Keys::UNKNOWN; 2] };
}

pub struct Keys {
    pub names: FieldNames,
    known: Vec<Known>,
    by_bytes: HashMap<Box<str>, KeyId>,
    pub seen_names: Vec<String>,
}

impl Keys {
    /// Stands before an object's brace.
    pub const START: KeyId = KeyId(0);
    /// Stands for every key that there was no room for.
    const UNKNOWN: KeyId = KeyId(1);

    pub fn new(names: FieldNames) -> Self {
        let known = vec![Known::NEVER_GUESSED, Known::NEVER_GUESSED];
        Self { names, known, by_bytes: HashMap::default(), seen_names: Vec::new() }
    }

    /// Moves to the next value and returns its slot, or moves past the object's end and returns `None`.
    #[inline(always)]
    pub fn next(&mut self, key: &mut KeyId, scanner: &mut Scanner<'_>) -> Result<Option<Slot>, Fault> {
        let block = block_at(scanner.text.as_bytes(), scanner.at);
        for guess in self.known[key.0 as usize].followers {
            let known = &self.known[guess.0 as usize];
            if equal(&block, &known.bytes) | known.ignored == u32::MAX
                && scanner.at + known.length as usize <= scanner.end
            {
                scanner.at += known.length as usize;
                *key = guess;
                return Ok(Some(known.slot));
            }
            if block[0] == b'}' && *key != Self::START && scanner.take(b'}') {
                return Ok(None);
            }
        }
        self.scan(key, scanner)
    }

    #[inline(never)]
    fn scan(&mut self, key: &mut KeyId, scanner: &mut Scanner<'_>) -> Result<Option<Slot>, Fault> {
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
        let (found, slot) = match self.by_bytes.get(bytes) {
            Some(&found) => (found, self.known[found.0 as usize].slot),
            None => self.learn(bytes, &scanner.text[name.start as usize..name.end as usize], name.kind),
        };
        let followers = &mut self.known[key.0 as usize].followers;
        *followers = [found, followers[0]];
        *key = found;
        Ok(Some(slot))
    }

    fn learn(&mut self, bytes: &str, name: &str, kind: Kind) -> (KeyId, Slot) {
        let mut unescaped = String::new();
        if kind == Kind::Escaped {
            unescape(name, &mut unescaped);
        }
        let name = if kind == Kind::Escaped { &unescaped } else { name };
        let slot = self.names.slot_of_input(name);
        if self.known.len() == MAX_KEYS || bytes.len() > MAX_KEY_BYTES {
            return (Self::UNKNOWN, slot);
        }
        let mut known = Known { slot, ..Known::NEVER_GUESSED };
        // A line break is a blank in a message, but it ends a record that lies on one line.
        if bytes.len() < WIDTH && !bytes.contains('\n') {
            (known.bytes, known.ignored, known.length) =
                (block_at(bytes.as_bytes(), 0), u32::MAX << bytes.len(), bytes.len() as u32);
        }
        let id = KeyId(self.known.len() as u32);
        self.known.push(known);
        self.by_bytes.insert(bytes.into(), id);
        self.seen_names.push(name.into());
        (id, slot)
    }
}
