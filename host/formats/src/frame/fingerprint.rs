//! Checksums of all that has been read of a text, by which the text is known again.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

const TAIL_BYTES: usize = 4096;
const FIRST_MARK: u64 = 64;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub length: u64,
    /// A CRC, since it can be continued from its stored value when the text grows.
    pub crc: u32,
    /// Of the last 4 KiB, for a check that need not read the rest.
    pub tail: u32,
    /// The CRC at 64 bytes, at 128, at 256 and so on, which tells early that another text differs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<u32>,
}

impl Fingerprint {
    /// The length of the text that has this many marks.
    pub fn length_of(marks: usize) -> u64 {
        FIRST_MARK << marks >> 1
    }

    pub fn tail_start(&self) -> u64 {
        self.length.saturating_sub(TAIL_BYTES as u64)
    }
}

/// Makes the fingerprint of a text as it is read.
#[derive(Clone, Default)]
pub struct Hasher {
    length: u64,
    crc: crc32fast::Hasher,
    marks: Vec<u32>,
    /// The last bytes, and up to as many again.
    recent: Vec<u8>,
}

impl Hasher {
    /// Goes on from a fingerprint, given its text from [`Fingerprint::tail_start`] on. `None` if the tail differs.
    pub fn after(known: &Fingerprint, text: &mut impl Read) -> io::Result<Option<Self>> {
        let (mut recent, wanted) = (Vec::new(), known.length - known.tail_start());
        let is_same = text.take(wanted).read_to_end(&mut recent)? as u64 == wanted
            && crc32fast::hash(&recent) == known.tail;
        let crc = crc32fast::Hasher::new_with_initial(known.crc);
        Ok(is_same.then(|| Self {
            length: known.length,
            crc,
            marks: known.marks.clone(),
            recent,
        }))
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        if self.recent.len() + bytes.len() > 2 * TAIL_BYTES {
            self.recent
                .drain(..self.recent.len().saturating_sub(TAIL_BYTES));
        }
        self.recent
            .extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        while !bytes.is_empty() {
            let (now, later) =
                bytes.split_at(bytes.len().min((self.next_mark() - self.length) as usize));
            self.crc.update(now);
            (self.length, bytes) = (self.length + now.len() as u64, later);
            if self.length == self.next_mark() {
                self.marks.push(self.crc());
            }
        }
    }

    /// Reads on up to a length. False if the text ends first.
    pub fn read_to(&mut self, length: u64, text: &mut impl io::BufRead) -> io::Result<bool> {
        while self.length < length {
            let bytes = text.fill_buf()?;
            let count = bytes.len().min((length - self.length) as usize);
            if count == 0 {
                return Ok(false);
            }
            self.update(&bytes[..count]);
            text.consume(count);
        }
        Ok(true)
    }

    /// Reads on to the end of a known text, and says whether it is that one. It stops early where a mark differs.
    pub fn read_through(
        &mut self,
        known: &Fingerprint,
        text: &mut impl io::BufRead,
    ) -> io::Result<bool> {
        while self.length < known.length {
            if !known.marks.starts_with(&self.marks)
                || !self.read_to(known.length.min(self.next_mark()), text)?
            {
                return Ok(false);
            }
        }
        Ok(self.length == known.length && self.crc() == known.crc && self.marks == known.marks)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn crc(&self) -> u32 {
        self.crc.clone().finalize()
    }

    pub fn marks(&self) -> &[u32] {
        &self.marks
    }

    pub fn next_mark(&self) -> u64 {
        Fingerprint::length_of(self.marks.len() + 1)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let tail = crc32fast::hash(&self.recent[self.recent.len().saturating_sub(TAIL_BYTES)..]);
        Fingerprint {
            length: self.length,
            crc: self.crc(),
            tail,
            marks: self.marks.clone(),
        }
    }
}

#[cfg(test)]
#[test]
fn a_fingerprint_does_not_depend_on_how_its_text_was_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let text: Vec<_> = (0..30_000).map(|_| random.u8(..)).collect();
    let marks = (6..15)
        .map(|power| crc32fast::hash(&text[..1 << power]))
        .collect();
    let expected = Fingerprint {
        length: 30_000,
        crc: crc32fast::hash(&text),
        tail: crc32fast::hash(&text[30_000 - 4096..]),
        marks,
    };
    for _ in 0..50 {
        let mut hasher = Hasher::default();
        while hasher
            .read_to(
                hasher.length() + random.u64(..6000),
                &mut &text[hasher.length() as usize..],
            )
            .unwrap()
        {
            if random.bool() {
                let stored = hasher.fingerprint();
                hasher = Hasher::after(&stored, &mut &text[stored.tail_start() as usize..])
                    .unwrap()
                    .unwrap();
            }
        }
        assert_eq!(hasher.fingerprint(), expected);
    }
    assert!(Hasher::after(&expected, &mut &text[..]).unwrap().is_none());
}
