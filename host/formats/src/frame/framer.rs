//! Reads one input from its start, and cuts it into chunks: a text at the ends of records, and other bytes into parts.

use std::fs::File;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::part_framer::PartFramer;
use super::text_framer::TextFramer;
use super::{Coding, Ending, Hasher, Reader};
use crate::delimited::Header;
use crate::{Chunk, InputPlan};

pub struct Input {
    pub reader: Reader,
    pub coding: Coding,
    /// A pipe: take what has come, and do not wait to fill a chunk.
    pub is_live: bool,
    pub ending: Ending,
    /// A file whose first so many bytes are the reader's. With it, a format can seek without a copy being made.
    pub file: Option<(Arc<File>, u64)>,
}

impl Input {
    /// One that is whole, and never keeps its reader waiting.
    pub fn new(reader: Reader, coding: Coding) -> Self {
        Self {
            reader,
            coding,
            is_live: false,
            ending: Ending::Final,
            file: None,
        }
    }

    /// Unpacked and, for a text format, in UTF-8.
    pub fn decoded(bytes: impl io::Read + Send + 'static, plan: &InputPlan) -> io::Result<Self> {
        let (reader, coding) = if plan.format.is_binary() {
            super::unpack::binary(Box::new(bytes))?
        } else {
            super::decoded(bytes, plan.encoding)?
        };
        Ok(Self::new(reader, coding))
    }
}

/// How far an input has been read.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadPosition {
    /// In the decompressed bytes, which for a text are UTF-8.
    pub offset: u64,
    /// The line breaks before it or, in a binary format, the records.
    pub lines: u64,
    /// The last line was taken without its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unended: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_array: bool,
}

pub struct Framer(Kind);

enum Kind {
    Text(Box<TextFramer>),
    Parts(Box<PartFramer>),
}

impl Framer {
    /// Reads as much as it takes to know the layout. `None` if the input ends first.
    pub fn open(input: Input, plan: &InputPlan) -> io::Result<Option<Self>> {
        let kind = if plan.format.is_binary() {
            Some(Kind::Parts(PartFramer::open(input, plan)?.into()))
        } else {
            TextFramer::open(input, plan)?.map(|text| Kind::Text(text.into()))
        };
        Ok(kind.map(Self))
    }

    /// Fills an empty chunk. False at the end.
    pub fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        match &mut self.0 {
            Kind::Text(text) => text.next(chunk),
            Kind::Parts(parts) => parts.next(chunk),
        }
    }

    /// Goes on from where an earlier run stopped, given the bytes from there and the hasher of what came before.
    /// No more than the first chunk with a record may have been taken.
    pub fn resume(
        &mut self,
        position: ReadPosition,
        reader: Reader,
        hasher: Hasher,
    ) -> io::Result<()> {
        match &mut self.0 {
            Kind::Text(text) => text.resume(position, reader, hasher),
            Kind::Parts(parts) => parts.resume(position, reader, hasher),
        }
    }

    pub fn position(&self) -> ReadPosition {
        match &self.0 {
            Kind::Text(text) => text.position,
            Kind::Parts(parts) => parts.position,
        }
    }

    /// Of the bytes up to the position.
    pub fn hasher(&self) -> &Hasher {
        match &self.0 {
            Kind::Text(text) => &text.hasher,
            Kind::Parts(parts) => &parts.hasher,
        }
    }

    pub fn header(&self) -> Option<Arc<Header>> {
        match &self.0 {
            Kind::Text(text) => text.header(),
            Kind::Parts(_) => None,
        }
    }

    /// After the last chunk: whether nothing was left for lack of an end.
    pub fn has_used_all(&self) -> bool {
        match &self.0 {
            Kind::Text(text) => text.has_used_all(),
            Kind::Parts(parts) => parts.has_used_all,
        }
    }

    /// A checksum that an input shares with its copies, if this is its first chunk with a record.
    pub fn first_record_crc(&self, chunk: &Chunk) -> Option<u32> {
        match &self.0 {
            Kind::Text(_) => chunk.first_record().map(crc32fast::hash),
            Kind::Parts(parts) => parts.first_crc,
        }
    }
}
