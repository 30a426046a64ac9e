//! Where the records and cells of delimited text end. The framer and the parser both follow these rules.
//!
//! A quote opens a cell only at its start, and closes it only before a separator or the end of a line.
//! One that is never closed costs only its own line.

use memchr::{memchr, memchr2, memrchr};

use crate::vector::{WIDTH, equal};

/// How far a quoted cell may run over several lines before its quote counts as unclosed.
const MAX_MULTILINE_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// One byte, if there are quotes.
    pub separator: String,
    pub has_quotes: bool,
    /// The header has a blank after each separator, so such blanks belong to no cell.
    pub skips_blanks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawCell {
    /// Without its quotes.
    pub start: usize,
    pub end: usize,
    pub is_quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawRecord {
    /// Before its line break.
    pub end: usize,
    pub next: usize,
    pub is_unclosed: bool,
    /// Some cell is quoted, so the record may hold line breaks.
    pub has_quotes: bool,
}

enum Close {
    At(usize),
    /// The cell goes on after its quotes, so they are text.
    Text,
    Never,
    /// More bytes will tell.
    Unknown,
}

impl Dialect {
    /// Reads the record at `start`, in text that ends with a whole one.
    #[inline]
    pub fn split(&self, bytes: &[u8], start: usize, cells: &mut Vec<RawCell>) -> RawRecord {
        cells.clear();
        let mut record = RawRecord { end: 0, next: 0, is_unclosed: false, has_quotes: false };
        let mut at = start;
        loop {
            at = self.plain_cells(bytes, at, cells);
            at = self.after_blanks(bytes, at);
            let close =
                if self.has_quotes && bytes.get(at) == Some(&b'"') { self.close(bytes, at, true) } else { Close::Text };
            let quoted_end = if let Close::At(end) = close { Some(end) } else { None };
            record.is_unclosed = matches!(close, Close::Never | Close::Unknown);
            let stop =
                if record.is_unclosed { line_end(bytes, at) } else { self.next_stop(bytes, quoted_end.unwrap_or(at)) };
            let is_last = bytes.get(stop).is_none_or(|&byte| byte == b'\n');
            record.end = if is_last && stop > at && bytes[stop - 1] == b'\r' { stop - 1 } else { stop };
            record.has_quotes |= quoted_end.is_some();
            cells.push(quoted_end.map_or(RawCell { start: at, end: record.end, is_quoted: false }, |end| RawCell {
                start: at + 1,
                end,
                is_quoted: true,
            }));
            if is_last {
                return RawRecord { next: bytes.len().min(stop + 1), ..record };
            }
            at = stop + self.separator.len();
        }
    }

    /// Takes the cells that end before the next quote or line break, a block at a time. Returns where the next one starts.
    #[inline(always)]
    fn plain_cells(&self, bytes: &[u8], mut start: usize, cells: &mut Vec<RawCell>) -> usize {
        let (&[separator], false) = (self.separator.as_bytes(), self.skips_blanks) else { return start };
        let mut at = start;
        while let Some(block) = bytes[at..].first_chunk() {
            let others = equal(block, &[b'"'; WIDTH]) | equal(block, &[b'\n'; WIDTH]);
            let mut separators = equal(block, &[separator; WIDTH]) & !others & others.wrapping_sub(1);
            while separators != 0 {
                let end = at + separators.trailing_zeros() as usize;
                cells.push(RawCell { start, end, is_quoted: false });
                (start, separators) = (end + 1, separators & (separators - 1));
            }
            if others != 0 {
                break;
            }
            at += WIDTH;
        }
        start
    }

    /// The end of the last record that is surely whole, in text that goes on.
    pub fn last_record_end(&self, bytes: &[u8]) -> usize {
        let (mut at, mut last_end) = (0, 0);
        loop {
            let quote = memchr(b'"', &bytes[at..]).filter(|_| self.has_quotes).map(|found| at + found);
            last_end =
                memrchr(b'\n', &bytes[at..quote.unwrap_or(bytes.len())]).map_or(last_end, |found| at + found + 1);
            let Some(quote) = quote else { return last_end };
            let blanks = bytes[..quote].iter().rev().take_while(|&&byte| self.skips_blanks && byte == b' ').count();
            let opens = bytes[..quote - blanks]
                .last()
                .is_none_or(|&before| before == b'\n' || [before] == self.separator.as_bytes());
            at = match if opens { self.close(bytes, quote, false) } else { Close::Text } {
                Close::At(end) => end + 1,
                Close::Text => self.next_stop(bytes, quote),
                Close::Never => line_end(bytes, quote),
                Close::Unknown => return last_end,
            };
        }
    }

    #[inline]
    fn after_blanks(&self, bytes: &[u8], at: usize) -> usize {
        if self.skips_blanks { at + bytes[at..].iter().take_while(|&&byte| byte == b' ').count() } else { at }
    }

    /// The next separator or line break, or the end.
    #[inline]
    fn next_stop(&self, bytes: &[u8], from: usize) -> usize {
        match *self.separator.as_bytes() {
            [separator] => {
                // Most cells are shorter than a call to `memchr2` is worth.
                let near = bytes[from..].iter().take(8).position(|&byte| byte == separator || byte == b'\n');
                near.or_else(|| memchr2(separator, b'\n', &bytes[from..])).map_or(bytes.len(), |found| from + found)
            }
            ref separator => {
                let starts = memchr::memchr2_iter(separator[0], b'\n', &bytes[from..]).map(|found| from + found);
                starts
                    .into_iter()
                    .find(|&at| bytes[at] == b'\n' || bytes[at..].starts_with(separator))
                    .unwrap_or(bytes.len())
            }
        }
    }

    fn close(&self, bytes: &[u8], open: usize, is_whole: bool) -> Close {
        let (mut at, mut has_stray_quote, mut spans_lines) = (open + 1, false, false);
        while let Some(found) = memchr2(b'"', b'\n', &bytes[at..]).map(|found| at + found) {
            at = found + 1;
            if spans_lines && found - open > MAX_MULTILINE_BYTES {
                return Close::Never;
            }
            let after = bytes[at..]
                .iter()
                .find(|&&byte| (byte != b' ' && byte != b'\r') || [byte] == self.separator.as_bytes());
            match (bytes[found], after) {
                (b'\n', _) if has_stray_quote => return Close::Text,
                (b'\n', _) => spans_lines = true,
                _ if bytes.get(at) == Some(&b'"') => at += 1,
                (_, None) => return if is_whole { Close::At(found) } else { Close::Unknown },
                (_, Some(&next)) if next == b'\n' || [next] == self.separator.as_bytes() => return Close::At(found),
                _ if spans_lines => return Close::Never,
                // The next cell's opening quote shows that this cell was not a quoted one.
                _ if [bytes[found - 1]] == self.separator.as_bytes() && has_stray_quote => return Close::Text,
                _ => has_stray_quote = true,
            }
        }
        match is_whole {
            true if has_stray_quote => Close::Text,
            false if !spans_lines || bytes.len() - open <= MAX_MULTILINE_BYTES => Close::Unknown,
            _ => Close::Never,
        }
    }
}

fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr(b'\n', &bytes[from..]).map_or(bytes.len(), |found| from + found)
}

/// Whether a quoted cell's text is not yet its value.
pub fn needs_unquoting(text: &str) -> bool {
    memchr2(b'"', b'\r', text.as_bytes()).is_some()
}

/// A line break is a line feed, however the file ends its lines.
pub fn unquoted(text: &str) -> String {
    text.replace("\"\"", "\"").replace("\r\n", "\n")
}
