//! Where lines start and end. LF, CR LF, CR CR LF and a lone CR each end one, in any mix.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memrchr, memrchr2};

pub const BOM: &[u8] = "\u{feff}".as_bytes();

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

pub fn count_breaks(bytes: &[u8]) -> u64 {
    (memchr_iter(b'\n', bytes).count() + lone_returns(bytes).count()) as u64
}

/// The length of the lines that have their ends.
pub fn whole(bytes: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)
}

/// The same bytes, with a line feed for each lone CR, but for those in a line that is one valid value with them.
pub fn json_with_line_feeds(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (mut mended, mut line_end, mut is_valid) = (Cow::Borrowed(bytes), 0, false);
    for at in lone_returns(bytes) {
        if at >= line_end {
            line_end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |found| at + found);
            let line = &bytes[memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)..line_end];
            is_valid = line.starts_with(b"{")
                && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
        }
        if !is_valid {
            mended.to_mut()[at] = b'\n';
        }
    }
    mended
}

fn lone_returns(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr_iter(b'\r', bytes).filter(|&at| next(bytes, at) == at + 1)
}

/// A line without what may stand before its record: the byte order marks of joined files, and the zero bytes that
/// copytruncate or a crash leaves.
#[inline]
pub fn unpadded(mut line: &[u8]) -> &[u8] {
    while let [0, rest @ ..] | [0xef, 0xbb, 0xbf, rest @ ..] = line {
        line = rest;
    }
    line
}
