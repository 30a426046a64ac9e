//! JSON objects that are not one a line: the items of an array, or objects printed over several lines.
//!
//! Only brackets and strings are followed. Whether a record is valid is for the parser to say.

use std::ops::Range;

use crate::frame::lines;

/// How many lines decide between one object a line and any other layout.
const SNIFFED_LINES: usize = 100;

/// Whether the first bytes of an input show one object a line. One bad line does not change the answer.
pub fn are_lines(start: &[u8]) -> bool {
    let lines: Vec<_> = lines::split(start)
        .map(|line| lines::unpadded(line).trim_ascii_end())
        .filter(|line| !line.is_empty())
        .take(SNIFFED_LINES)
        .collect();
    let is_printed = lines.windows(2).any(|pair| {
        pair[0].trim_ascii() == b"{"
            && pair[1].trim_ascii().starts_with(b"\"")
            && pair[1].contains(&b':')
    });
    let starting: Vec<_> = lines.iter().filter(|line| line.starts_with(b"{")).collect();
    let whole = starting.iter().filter(|line| line.ends_with(b"}")).count();
    !is_printed && !starts_array(start, true) && 2 * whole >= starting.len()
}

/// Whether an input surely starts with an array of records.
pub fn starts_array(start: &[u8], is_whole: bool) -> bool {
    opens_array(lines::unpadded(start).trim_ascii_start(), is_whole) == Some(true)
}

/// Whether a line that lacks its end is a whole object nonetheless.
pub fn is_whole(line: &[u8]) -> bool {
    let line = lines::unpadded(line).trim_ascii();
    line.starts_with(b"{") && record_length(line, false) == Some(line.len())
}

/// `None` if more bytes must tell.
fn opens_array(bytes: &[u8], is_whole: bool) -> Option<bool> {
    match bytes.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
        Some([]) => is_whole.then_some(true),
        inside => Some(matches!(inside, Some([b'{' | b']', ..]))),
    }
}

pub enum Next {
    Record(Range<usize>),
    /// Up to here there is only what stands between records. What follows needs more bytes.
    Gap(usize),
}

/// Finds the next record from `at`. `in_array` follows the brackets around the records.
pub fn next(bytes: &[u8], mut at: usize, in_array: &mut bool, is_whole: bool) -> Next {
    loop {
        let rest = &bytes[at..];
        let length = match rest {
            [] => None,
            // With the LF that may follow, it is one line break.
            [b'\r'] | [b'\r', b'\r'] if !is_whole => None,
            [b' ' | b'\t' | b'\r' | b'\n' | b',', ..] => Some(1),
            _ if let padding @ 1.. = lines::after_padding(rest, 0) => Some(padding),
            [b']', ..] if std::mem::take(in_array) => Some(1),
            [b'[', ..] if !*in_array && opens_array(rest, is_whole) != Some(false) => {
                opens_array(rest, is_whole).map(|_| {
                    *in_array = true;
                    1
                })
            }
            _ => {
                let length = record_length(rest, *in_array).or(is_whole.then_some(rest.len()));
                return length.map_or(Next::Gap(at), |length| {
                    Next::Record(at..at + rest[..length].trim_ascii_end().len().max(1))
                });
            }
        };
        let Some(length) = length else {
            return Next::Gap(at);
        };
        at += length;
    }
}

/// A broken object ends where a string meets a line break, or where a line starts an object that cannot be a value.
fn record_length(bytes: &[u8], in_array: bool) -> Option<usize> {
    let is_nested = bytes[0] == b'{' || (in_array && bytes[0] == b'[');
    let (mut at, mut depth, mut last_mark, mut has_new_line) = (0, 0_usize, 0, false);
    loop {
        let byte = *bytes.get(at)?;
        match byte {
            b'\n' | b'\r' if !is_nested => return Some(at),
            b',' | b']' if !is_nested && in_array && at > 0 => return Some(at),
            b'\n' | b'\r' => has_new_line = true,
            b'"' => loop {
                at += 1 + memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at + 1..)?)?;
                match bytes[at] {
                    b'"' => break,
                    b'\\' => at += usize::from(*bytes.get(at + 1)? != b'\n'),
                    _ => return Some(at),
                }
            },
            b'{' if has_new_line && !b":[,".contains(&last_mark) => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if is_nested && depth == 1 => return Some(at + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            (last_mark, has_new_line) = (byte, false);
        }
        at += 1;
    }
}
