//! Where lines start and end. LF, CR LF, CR CR LF and a lone CR each end one, in any mix.

use hydrant_base::vector::count_and_find;
use memchr::{memchr_iter, memchr2, memrchr2};

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

#[inline(always)]
pub fn is_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Where the line break after `from` starts, or the end.
#[inline]
pub fn end(bytes: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |found| from + found)
}

/// Where the line after the one that ends at `end` starts.
#[inline]
pub fn next(bytes: &[u8], end: usize) -> usize {
    end + match bytes[end..] {
        [] => 0,
        [b'\r', b'\n', ..] => 2,
        // Python's csv module writes this on Windows.
        [b'\r', b'\r', b'\n', ..] => 3,
        _ => 1,
    }
}

/// The lines, without their breaks.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, end) = (at, end(bytes, at));
        at = next(bytes, end);
        (start < bytes.len()).then(|| &bytes[start..end])
    })
}

/// How many lines end in each way.
pub(crate) struct Breaks {
    line_feeds: usize,
    pub lone_returns: usize,
}

impl Breaks {
    pub fn of(bytes: &[u8]) -> Self {
        let (line_feeds, has_returns) = count_and_find(bytes, b'\n', b'\r');
        Self {
            line_feeds,
            lone_returns: if has_returns {
                lone_returns(bytes).count()
            } else {
                0
            },
        }
    }

    pub fn total(&self) -> u64 {
        (self.line_feeds + self.lone_returns) as u64
    }
}

pub fn count_breaks(bytes: &[u8]) -> u64 {
    Breaks::of(bytes).total()
}

/// The length of the lines that have their ends.
pub fn whole(bytes: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)
}

pub(crate) fn lone_returns(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr_iter(b'\r', bytes).filter(|&at| next(bytes, at) == at + 1)
}

/// A line without what may stand before its record: the byte order marks of joined files, and the zero bytes that
/// copytruncate or a crash leaves.
#[inline]
pub fn unpadded(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(b"\0").or(line.strip_prefix(BOM)) {
        line = rest;
    }
    line
}

/// Where that rest starts, for the line at `start`.
#[inline]
pub fn after_padding(bytes: &[u8], start: usize) -> usize {
    bytes.len() - unpadded(&bytes[start..]).len()
}
