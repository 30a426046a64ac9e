//! Reads one input from its start, learns its layout, and cuts it at the ends of records.

use std::io::{self, Read};
use std::sync::Arc;

use crate::{Chunk, Content, Framing};
use serde::{Deserialize, Serialize};

use super::objects::{self, Next};
use super::{Hasher, Header, Reader, Rules, lines};
use hydrant_spec::Syntax;

/// No event is near this size. An input that has no record ends is refused before it fills the memory.
const MAX_RECORD_BYTES: usize = 64 << 20;
const CHUNK_BYTES: usize = Chunk::TARGET_BYTES;

pub struct Input {
    pub reader: Reader,
    /// A pipe: take what has come, and do not wait to fill a chunk.
    pub is_live: bool,
    pub ending: Ending,
}

/// What the end of an input's bytes means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It is being written, so whatever more bytes could change is left alone.
    Growing,
    /// Its writer has paused. Its layout is taken as it is, but a record may still be half written.
    Resting,
    Final,
}

/// How far an input has been read.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct Place {
    /// In the decompressed UTF-8.
    pub offset: u64,
    /// The line breaks before it.
    pub lines: u64,
    /// The last line was taken without its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unended: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_array: bool,
}

enum Layout {
    Lines,
    JsonLines,
    Cells(Arc<Header>),
    Objects,
}

pub struct Framer {
    input: Input,
    layout: Layout,
    /// Read, and not yet in a chunk.
    rest: Vec<u8>,
    is_at_end: bool,
    pub place: Place,
    /// Of the text up to the place.
    pub hasher: Hasher,
}

impl Framer {
    /// Reads as much as it takes to know the layout. `None` if the input ends first.
    pub fn open(input: Input, rules: &Rules) -> io::Result<Option<Self>> {
        let (place, hasher) = Default::default();
        let mut framer = Self {
            input,
            layout: Layout::Lines,
            rest: Vec::new(),
            is_at_end: false,
            place,
            hasher,
        };
        let mut start = Vec::new();
        loop {
            framer.read_more(&mut start)?;
            if let Some((layout, body)) = framer.layout_of(&start, rules)? {
                framer.layout = layout;
                framer.advance(&start[..body]);
                start.drain(..body);
                return Ok(Some(Self {
                    rest: start,
                    ..framer
                }));
            }
            if framer.is_at_end {
                return Ok(None);
            }
        }
    }

    /// With the length of what comes before the records.
    fn layout_of(&self, start: &[u8], rules: &Rules) -> io::Result<Option<(Layout, usize)>> {
        let (is_settled, is_last) = (self.ends(Ending::Resting), self.ends(Ending::Final));
        let whole = if is_last {
            start
        } else {
            &start[..lines::whole(self.decided(start))]
        };
        let has_lines = !lines::unpadded(whole).trim_ascii().is_empty();
        Ok(match &rules.syntax {
            Syntax::Delimited(format) => {
                let is_whole = is_settled || whole.len() > 8 * CHUNK_BYTES;
                let found = rules.find_header(format, whole, is_whole);
                // Nothing is taken from an input whose header is flawed, so it can be read once that is mended.
                if let Some((header, _)) = &found
                    && let (Some(problem), Some(_)) = (&header.problem, &header.text)
                {
                    return Err(io::Error::other(problem.clone()));
                }
                found.map(|(header, body)| (Layout::Cells(header), body))
            }
            Syntax::Regex(..) => Some((Layout::Lines, 0)),
            Syntax::Json if objects::starts_array(start, is_last) => Some((Layout::Objects, 0)),
            Syntax::Json if !has_lines && !is_settled && start.len() < CHUNK_BYTES => None,
            Syntax::Json if objects::are_lines(if has_lines { whole } else { start }) => {
                Some((Layout::JsonLines, 0))
            }
            Syntax::Json => Some((Layout::Objects, 0)),
        })
    }

    pub fn header(&self) -> Option<Arc<Header>> {
        if let Layout::Cells(header) = &self.layout {
            Some(header.clone())
        } else {
            None
        }
    }

    /// After the last chunk: whether nothing was left for lack of an end.
    pub fn has_used_all(&self) -> bool {
        self.rest.is_empty()
    }

    /// Goes on from where an earlier run stopped, given the text from there and the hasher of what came before.
    pub fn resume(&mut self, place: Place, reader: Reader, hasher: Hasher) {
        if place.offset > self.place.offset {
            self.rest.clear();
            (self.place, self.hasher, self.input.reader, self.is_at_end) =
                (place, hasher, reader, false);
        }
    }

    /// Fills an empty chunk. False at the end.
    pub fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        (chunk.content, chunk.header) = (Content::Utf8, self.header());
        let mut bytes = std::mem::take(&mut chunk.data);
        bytes.append(&mut self.rest);
        let mut needs_more =
            bytes.len() < CHUNK_BYTES / 2 && (bytes.is_empty() || !self.input.is_live);
        loop {
            if std::mem::replace(&mut needs_more, true) {
                self.read_more(&mut bytes)?;
            }
            self.check_line_has_ended(&bytes)?;
            if matches!(self.layout, Layout::Objects) {
                let used = self.take_objects(&bytes, chunk)?;
                bytes.drain(..used);
            } else if let end @ 1.. = self.end_of_lines(&bytes) {
                self.rest.extend_from_slice(&bytes[end..]);
                bytes.truncate(end);
                chunk.framing = Framing::Lines;
                chunk.positions.push(self.place.lines + 1);
                self.advance(&bytes);
                self.place.is_unended = !lines::is_break(bytes[end - 1]);
                chunk.data = bytes;
                return Ok(true);
            } else if bytes.len() > CHUNK_BYTES && !self.input.is_live {
                // A hole is no record, however long it is.
                let padding = bytes.len() - lines::unpadded(&bytes).len();
                self.advance(&bytes[..padding]);
                bytes.drain(..padding);
            }
            if !chunk.ends.is_empty() || self.is_at_end {
                self.rest = bytes;
                return Ok(!chunk.ends.is_empty());
            }
        }
    }

    fn check_line_has_ended(&self, next: &[u8]) -> io::Result<()> {
        match (&self.layout, next.first()) {
            _ if !self.place.is_unended => Ok(()),
            (_, None | Some(b'\r' | b'\n' | 0)) | (Layout::JsonLines, Some(b'{' | b' ')) => Ok(()),
            _ => Err(io::Error::other(format!(
                "line {} has grown since it was read; restore it, or use \"watch\" for files that are being written",
                self.place.lines + 1
            ))),
        }
    }

    /// How many of the bytes are whole records.
    fn end_of_lines(&self, bytes: &[u8]) -> usize {
        if self.ends(Ending::Final) {
            // Zeros at the end may be room that a writer has reserved.
            return bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1);
        }
        let bytes = self.decided(bytes);
        let whole = lines::whole(bytes);
        match &self.layout {
            Layout::JsonLines
                if self.ends(Ending::Resting) && objects::is_whole(&bytes[whole..]) =>
            {
                bytes.len()
            }
            // Within an object, a CR is a blank.
            Layout::JsonLines => {
                let is_end = |&at: &usize| bytes[at] == b'\n' || bytes[..at].ends_with(b"}");
                memchr::memchr2_iter(b'\n', b'\r', bytes)
                    .rfind(is_end)
                    .map_or(0, |end| lines::next(bytes, end))
            }
            Layout::Cells(header) => {
                let end = header.dialect.last_record_end(bytes);
                // Otherwise one unclosed quote would hold back all that a slow writer adds.
                let after = lines::next(bytes, lines::end(bytes, end)).min(whole);
                if self.is_at_end && header.dialect.are_rows(&bytes[after..whole]) {
                    whole
                } else {
                    end
                }
            }
            _ => whole,
        }
    }

    /// Without the CRs at the end, which may be the start of a longer line break.
    fn decided<'b>(&self, bytes: &'b [u8]) -> &'b [u8] {
        let returns = bytes
            .iter()
            .rev()
            .take(2)
            .take_while(|&&byte| byte == b'\r')
            .count();
        if self.ends(Ending::Resting) {
            bytes
        } else {
            &bytes[..bytes.len() - returns]
        }
    }

    /// Copies the whole records out, and returns how many bytes that has used up.
    ///
    /// What follows the last record is left, so that an array which gets more items still starts with what was read.
    fn take_objects(&mut self, bytes: &[u8], chunk: &mut Chunk) -> io::Result<usize> {
        let (mut used, is_last) = (0, self.ends(Ending::Final));
        loop {
            let mut in_array = self.place.in_array;
            let record = match objects::next(bytes, used, &mut in_array, is_last) {
                Next::Record(record) => record,
                Next::Gap(_) if used > 0 => return Ok(used),
                Next::Gap(_) if is_last && in_array => {
                    return Err(io::Error::other(
                        "it ends inside its array, so it was cut short",
                    ));
                }
                Next::Gap(end) => {
                    self.place.in_array = in_array;
                    self.advance(&bytes[..end]);
                    return Ok(end);
                }
            };
            chunk.data.extend_from_slice(&bytes[record.clone()]);
            chunk.ends.push(chunk.data.len() as u32);
            chunk
                .positions
                .push(self.place.lines + lines::count_breaks(&bytes[used..record.start]) + 1);
            self.place.in_array = in_array;
            self.advance(&bytes[used..record.end]);
            used = record.end;
        }
    }

    /// Whether the bytes have ended, and at least as surely as this.
    fn ends(&self, ending: Ending) -> bool {
        self.is_at_end && self.input.ending >= ending
    }

    fn advance(&mut self, bytes: &[u8]) {
        self.place.offset += bytes.len() as u64;
        self.place.lines += lines::count_breaks(bytes);
        self.hasher.update(bytes);
    }

    /// Reads at least as much again as there is, so that a long record is scanned only a few times.
    fn read_more(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let old = bytes.len();
        if old > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!(
                "the record at line {} is over the limit of 64 MiB",
                self.place.lines + 1
            )));
        }
        let wanted = CHUNK_BYTES.max(old).min(MAX_RECORD_BYTES + 1 - old);
        if self.input.is_live && old < CHUNK_BYTES {
            bytes.resize(old + wanted, 0);
            let count = self.input.reader.read(&mut bytes[old..])?;
            bytes.truncate(old + count);
            self.is_at_end = count == 0;
        } else if !self.is_at_end {
            bytes.reserve(wanted);
            self.is_at_end = (&mut self.input.reader)
                .take(wanted as u64)
                .read_to_end(bytes)?
                < wanted;
        }
        Ok(())
    }
}
