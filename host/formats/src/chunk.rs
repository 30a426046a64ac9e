//! What a source hands to the pipeline: the bytes of whole records, and what is known of each.

use std::ops::Range;
use std::sync::Arc;

use crate::Location;
use crate::delimited::Header;
use crate::frame::lines;

/// The bytes of whole records from one origin.
///
/// An *entry* is one message or, in a chunk of lines, all of them together. The lists that describe entries are
/// either empty or have one item for each.
#[derive(Debug, Default)]
pub struct Chunk {
    pub data: Vec<u8>,
    pub framing: Framing,
    pub content: Content,
    /// Where each message ends in `data`.
    pub ends: Vec<u32>,
    /// A file, a partition, a txid.
    pub origin: String,
    /// Each entry's position in its origin. For lines, the number of the first.
    pub positions: Vec<u64>,
    /// When each entry reached the source, in epoch milliseconds.
    pub times: Vec<i64>,
    /// When its file was last written, in epoch milliseconds.
    pub modified: Option<i64>,
    /// The entries that the source could not read, in order. Each becomes a reject.
    pub unreadable: Vec<Unreadable>,
    pub side_fields: Vec<SideField>,
    /// The header that its lines stand under, unless they start with their own.
    pub header: Option<Arc<Header>>,
    /// Its lines are known to hold no CR that ends one by itself, so nobody need look again.
    pub lacks_lone_returns: bool,
    /// How many records its parts hold.
    pub part_records: u64,
    /// The host may commit after it.
    pub is_boundary: bool,
    /// The source cannot go on until it is told of a commit.
    pub wants_commit: bool,
    /// The bytes that a framer last gave it. Reading over them saves zeroing a buffer.
    pub room: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    /// [`Chunk::ends`] divides the data. A message may hold several records.
    #[default]
    Messages,
    Lines,
}

/// How far the source has seen to the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    /// In the spec's format and encoding.
    #[default]
    Raw,
    /// In the spec's format, and in UTF-8 whatever the spec's encoding is.
    Utf8,
    /// JSON objects in UTF-8, whatever the spec says.
    Json,
    /// The parts into which the spec's binary format has cut a file. A part's position is that of its first record.
    Parts,
}

#[derive(Debug)]
pub struct Unreadable {
    pub entry: u32,
    pub reason: String,
}

/// A field that travels beside the records, such as a message's key.
#[derive(Debug, Default)]
pub struct SideField {
    pub name: String,
    /// The entries that have a value, in order.
    pub entries: Vec<u32>,
    /// Where each of those values ends in `text`.
    pub ends: Vec<u32>,
    pub text: String,
}

impl Chunk {
    /// Large enough to hide the cost of a channel send, small enough to stay in a core's L2 cache.
    pub const TARGET_BYTES: usize = 512 * 1024;

    /// Empties the chunk, and keeps its large buffers.
    pub fn clear(&mut self) {
        let Self {
            mut data,
            mut ends,
            mut positions,
            mut times,
            mut room,
            content,
            ..
        } = std::mem::take(self);
        if content == Content::Utf8 && data.len() > room.len() {
            std::mem::swap(&mut data, &mut room);
        }
        data.clear();
        ends.clear();
        positions.clear();
        times.clear();
        *self = Self {
            data,
            ends,
            positions,
            times,
            room,
            ..Self::default()
        };
    }

    /// How far it moves its source's stream: by its bytes, and by at least one for each record.
    pub fn stream_length(&self) -> u64 {
        self.part_records.max(self.data.len() as u64)
    }

    pub fn entry_count(&self) -> usize {
        match self.framing {
            Framing::Messages => self.ends.len(),
            Framing::Lines => usize::from(!self.data.is_empty()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entry_count() == 0
    }

    /// Where an entry lies in `data`.
    pub fn entry_range(&self, entry: usize) -> Range<usize> {
        match self.framing {
            Framing::Messages => range_at(&self.ends, entry),
            Framing::Lines => 0..self.data.len(),
        }
    }

    pub fn entry(&self, entry: usize) -> &[u8] {
        &self.data[self.entry_range(entry)]
    }

    pub fn unreadable_reason(&self, entry: usize) -> Option<&str> {
        let found = self
            .unreadable
            .binary_search_by_key(&entry, |it| it.entry as usize);
        Some(&self.unreadable[found.ok()?].reason)
    }

    /// A record's position in its origin, if the source gave its entry one.
    pub fn position_of(&self, location: &Location) -> Option<u64> {
        let first = *self.positions.get(location.entry as usize)?;
        // All records of one message have the message's position.
        let counts_records = self.framing == Framing::Lines || self.content == Content::Parts;
        Some(if counts_records {
            first.saturating_add(location.line.into())
        } else {
            first
        })
    }

    /// Each message, or each line. Some lines may be empty.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.records_from(0)
    }

    /// Without the blanks around it.
    pub fn first_record(&self) -> Option<&[u8]> {
        self.records()
            .map(<[u8]>::trim_ascii)
            .find(|record| !record.is_empty())
    }

    /// Those that start at or after an offset in the data.
    pub fn records_from(&self, offset: usize) -> impl DoubleEndedIterator<Item = &[u8]> {
        let first_line = match offset {
            _ if !self.ends.is_empty() || offset >= self.data.len() => self.data.len(),
            0 => 0,
            _ => lines::end(&self.data, offset - 1),
        };
        let lines = self.data[first_line..]
            .split(|&byte| lines::is_break(byte))
            .map(lines::unpadded);
        let first = if offset == 0 {
            0
        } else {
            self.ends.partition_point(|&end| (end as usize) < offset) + 1
        };
        lines.chain((first..self.ends.len()).map(|entry| &self.data[range_at(&self.ends, entry)]))
    }
}

impl SideField {
    pub fn value(&self, entry: usize) -> Option<&str> {
        let found = self.entries.binary_search(&(entry as u32)).ok()?;
        self.text.get(range_at(&self.ends, found))
    }
}

pub(crate) fn range_at(ends: &[u32], index: usize) -> Range<usize> {
    let start = index.checked_sub(1).map_or(0, |before| ends[before]);
    start as usize..ends[index] as usize
}
