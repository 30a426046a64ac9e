//! Reads one input from its start, learns its layout, and cuts it at the ends of records.

use std::io::{self, Read};
use std::sync::Arc;

use hydrant_abi::Batch;
use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

use super::objects::{self, Next};
use super::{Header, Rules};
use crate::spec::Syntax;

/// No event is near this size. An input that has no record ends is refused before it fills the memory.
const MAX_RECORD_BYTES: usize = 64 << 20;
const CHUNK_BYTES: usize = Batch::TARGET_BYTES;
pub const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Input {
    pub reader: Box<dyn Read + Send>,
    /// A pipe: take what has come, and do not wait to fill a chunk.
    pub is_live: bool,
    /// More may be written later, so a record that lacks its end is left alone.
    pub may_grow: bool,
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

/// Whole lines from one line number, or else records, each with its end and its line number.
#[derive(Default)]
pub struct Chunk {
    pub data: Vec<u8>,
    pub ends: Vec<u32>,
    pub lines: Vec<u64>,
}

enum Layout {
    Lines,
    Cells(Arc<Header>),
    Objects,
}

pub struct Framer {
    input: Input,
    layout: Layout,
    /// Lines end in a carriage return alone.
    has_old_line_ends: bool,
    /// Read, and not yet in a chunk.
    rest: Vec<u8>,
    is_at_end: bool,
    pub place: Place,
}

impl Framer {
    /// Reads as much as it takes to know the layout. `None` if the input ends first.
    pub fn open(input: Input, rules: &Rules) -> io::Result<Option<Self>> {
        let mut framer = Self {
            input,
            layout: Layout::Lines,
            has_old_line_ends: false,
            rest: Vec::new(),
            is_at_end: false,
            place: Place::default(),
        };
        let mut start = Vec::new();
        loop {
            framer.read_more(&mut start)?;
            // A carriage return at the very end may be half of a CRLF.
            let before_last = &start[..start.len().saturating_sub(usize::from(!framer.is_last()))];
            if memchr(b'\n', &start).is_none() && memchr(b'\r', before_last).is_some() {
                framer.has_old_line_ends = true;
                framer.mend_line_ends(&mut start);
            }
            let skipped = if start.starts_with(BOM) { BOM.len() } else { 0 };
            if let Some((layout, body)) = framer.layout_of(&start[skipped..], rules)? {
                framer.layout = layout;
                framer.advance(&start[..skipped + body]);
                start.drain(..skipped + body);
                return Ok(Some(Self { rest: start, ..framer }));
            }
            if framer.is_at_end {
                return Ok(None);
            }
        }
    }

    /// With the length of what comes before the records.
    fn layout_of(&self, start: &[u8], rules: &Rules) -> io::Result<Option<(Layout, usize)>> {
        let lines = if self.is_last() { start } else { &start[..memrchr(b'\n', start).map_or(0, |end| end + 1)] };
        Ok(match &rules.syntax {
            Syntax::Delimited(format) => rules
                .find_header(format, lines, self.is_last())
                .map_err(io::Error::other)?
                .map(|(header, body)| (Layout::Cells(header), body)),
            Syntax::Regex(..) => (!lines.is_empty()).then_some((Layout::Lines, 0)),
            Syntax::Json if lines.trim_ascii().is_empty() && start.len() < CHUNK_BYTES => None,
            Syntax::Json => Some((
                if objects::are_lines(if lines.trim_ascii().is_empty() { start } else { lines }) {
                    Layout::Lines
                } else {
                    Layout::Objects
                },
                0,
            )),
        })
    }

    pub fn header(&self) -> Option<Arc<Header>> {
        if let Layout::Cells(header) = &self.layout { Some(header.clone()) } else { None }
    }

    /// After the last chunk: whether nothing was left for lack of an end.
    pub fn has_used_all(&self) -> bool {
        self.rest.is_empty()
    }

    /// Goes on from where an earlier run stopped. `from_there` spares it reading up to that place.
    pub fn resume(
        &mut self,
        place: Place,
        from_there: Option<impl FnOnce() -> io::Result<Box<dyn Read + Send>>>,
    ) -> io::Result<()> {
        let distance = place.offset.saturating_sub(self.place.offset);
        let buffered = self.rest.drain(..self.rest.len().min(distance as usize)).len() as u64;
        match from_there {
            _ if buffered == distance => {}
            Some(seek) => self.input.reader = seek()?,
            None => drop(io::copy(&mut (&mut self.input.reader).take(distance - buffered), &mut io::sink())?),
        }
        if distance > 0 {
            self.place = place;
        }
        Ok(())
    }

    /// Fills an empty chunk. False at the end.
    pub fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let mut bytes = std::mem::take(&mut chunk.data);
        bytes.append(&mut self.rest);
        let mut needs_more = bytes.len() < CHUNK_BYTES / 2 && (bytes.is_empty() || !self.input.is_live);
        loop {
            if std::mem::replace(&mut needs_more, true) {
                self.read_more(&mut bytes)?;
            }
            if self.place.is_unended && !matches!(bytes.first(), None | Some(b'\r' | b'\n')) {
                return Err(io::Error::other(format!(
                    "line {} has grown since it was read; restore it, or use \"watch\" for files that are being written",
                    self.place.lines + 1
                )));
            }
            let end = match &self.layout {
                Layout::Objects => self.take_objects(&bytes, chunk)?,
                _ if self.is_last() => bytes.len(),
                Layout::Lines => memrchr(b'\n', &bytes).map_or(0, |end| end + 1),
                Layout::Cells(header) => header.dialect.last_record_end(&bytes),
            };
            if !matches!(self.layout, Layout::Objects) && end > 0 {
                self.rest.extend_from_slice(&bytes[end..]);
                bytes.truncate(end);
                chunk.lines.push(self.place.lines + 1);
                self.advance(&bytes);
                self.place.is_unended = !bytes.ends_with(b"\n");
                chunk.data = bytes;
                return Ok(true);
            }
            bytes.drain(..end);
            if !chunk.ends.is_empty() || self.is_at_end {
                self.rest = bytes;
                return Ok(!chunk.ends.is_empty());
            }
        }
    }

    /// Copies the whole records out, and returns how many bytes that has used up.
    fn take_objects(&mut self, bytes: &[u8], chunk: &mut Chunk) -> io::Result<usize> {
        let mut used = 0;
        loop {
            let is_last = self.is_last();
            let (record, end) = match objects::next(bytes, used, &mut self.place.in_array, is_last) {
                Next::Record(record) => (Some(record.start), record.end),
                Next::Gap(end) => (None, end),
            };
            self.advance(&bytes[used..record.unwrap_or(end)]);
            let Some(start) = record else {
                let is_cut_short = is_last && self.place.in_array && chunk.ends.is_empty();
                return if is_cut_short {
                    Err(io::Error::other("it ends inside its array, so it was cut short"))
                } else {
                    Ok(end)
                };
            };
            chunk.data.extend_from_slice(&bytes[start..end]);
            chunk.ends.push(chunk.data.len() as u32);
            chunk.lines.push(self.place.lines + 1);
            self.advance(&bytes[start..end]);
            used = end;
        }
    }

    /// Whether the input has ended for good.
    fn is_last(&self) -> bool {
        self.is_at_end && !self.input.may_grow
    }

    fn advance(&mut self, bytes: &[u8]) {
        self.place.offset += bytes.len() as u64;
        self.place.lines += memchr_iter(b'\n', bytes).count() as u64;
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
            self.is_at_end = (&mut self.input.reader).take(wanted as u64).read_to_end(bytes)? < wanted;
        }
        self.mend_line_ends(&mut bytes[old..]);
        Ok(())
    }

    fn mend_line_ends(&self, bytes: &mut [u8]) {
        if self.has_old_line_ends {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}
