//! A chunk as the messages that a format decodes.

use std::borrow::Cow;

use encoding_rs::Encoding;
use hydrant_base::error::Result;
use hydrant_base::reject::Problem;

use crate::{Chunk, ChunkText, FieldNames, Location};

pub struct Messages<'a> {
    /// End to end.
    pub data: Cow<'a, [u8]>,
    pub ends: Vec<u32>,
    pub(super) are_binary: bool,
    /// What the locations point into.
    pub(super) bytes: &'a [u8],
    /// One for each message.
    pub(super) locations: Vec<Location>,
    /// What is no message, since it could not be read.
    pub(super) unreadable: Vec<(Location, Problem)>,
}

impl<'a> Messages<'a> {
    /// For a binary format, each entry is a message.
    pub fn of_entries(chunk: &'a Chunk) -> Self {
        let entry = |entry: usize| {
            let range = chunk.entry_range(entry);
            let location = Location {
                bytes: range.start as u32..range.end as u32,
                entry: entry as u32,
                line: 0,
                fields: 0..0,
            };
            let reason = chunk.unreadable_reason(entry);
            (
                location,
                reason.map(|it| Problem::unparseable("unreadable", it.into())),
            )
        };
        Self {
            are_binary: true,
            ..Self::new(&chunk.data, (0..chunk.entry_count()).map(entry))
        }
    }

    /// For a text format, each line is one. It gives them to `decode` a batch at a time.
    pub fn for_lines(
        chunk: &Chunk,
        encoding: Option<&'static Encoding>,
        mut decode: impl FnMut(Messages<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut take = |lines: crate::Records<'_>| {
            let mut failures = lines.failures.into_iter().peekable();
            let line = |(row, location): (u32, &Location)| {
                let failure = failures.next_if(|(failed, _)| *failed == row);
                (location.clone(), failure.map(|(_, problem)| problem))
            };
            decode(Messages::new(
                lines.bytes,
                (0..).zip(lines.locations).map(line),
            ))
        };
        ChunkText::new(chunk, encoding).parse(
            &mut FieldNames::default(),
            &mut take,
            |entry, lines| {
                lines.for_each_line(entry, |lines, range, line| lines.finish_record(range, line))
            },
        )
    }

    fn new(bytes: &'a [u8], all: impl Iterator<Item = (Location, Option<Problem>)>) -> Self {
        let (mut locations, mut unreadable) = (Vec::new(), Vec::new());
        for (location, problem) in all {
            match problem {
                None => locations.push(location),
                Some(problem) => unreadable.push((location, problem)),
            }
        }
        let mut length = 0;
        let end = |location: &Location| {
            length += location.bytes.len() as u32;
            length
        };
        let ends = locations.iter().map(end).collect();
        let data = if length as usize == bytes.len() {
            bytes.into()
        } else {
            let message = |it: &Location| &bytes[it.bytes.start as usize..it.bytes.end as usize];
            Vec::from_iter(locations.iter().map(message))
                .concat()
                .into()
        };
        Self {
            data,
            ends,
            are_binary: false,
            bytes,
            locations,
            unreadable,
        }
    }
}
