//! What a format must provide.

use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use hydrant_base::error::Result;
use regex::Regex;

use crate::delimited::{Delimited, Header};
use crate::frame::{Cutter, Ending, Pending, WholeFile};
use crate::{Chunk, FieldNames, InputPlan, Records};

pub trait Format: Debug + Send + Sync {
    /// One for each worker.
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder>;

    /// Looks at the start of a file or a pipe. Returns a splitter for it and the length of what comes before its
    /// records, or `None` if more bytes must tell. By default, each line is a record.
    fn splitter(
        &self,
        _start: Pending<'_>,
        _plan: &InputPlan,
    ) -> io::Result<Option<(Box<dyn Splitter>, usize)>> {
        Ok(Some((Box::new(Lines), 0)))
    }

    /// Whether its input is not text. Its files are then divided by a [`Cutter`], and not by a splitter.
    fn is_binary(&self) -> bool {
        false
    }

    /// One for each file of a binary format. By default, a file is one message.
    fn cutter(&self, _plan: &InputPlan) -> io::Result<Box<dyn Cutter>> {
        Ok(Box::new(WholeFile))
    }

    /// The name and the version of the plugin that provides it.
    fn plugin(&self) -> Option<(&str, &str)> {
        None
    }

    /// Whether an input's records have a field, going by its header and its first records.
    fn has_field(&self, name: &str, _header: Option<&Header>, records: &[u8]) -> bool {
        memchr::memmem::find(records, name.as_bytes()).is_some()
    }

    /// Whether its values can be objects, which a `flattenSpec` takes apart.
    fn is_nested(&self) -> bool {
        false
    }

    /// How it finds the first value in the text of a Kafka message's key. With `None`, a decoder must read the key.
    fn key_part(&self) -> Option<KeyPart> {
        None
    }

    /// `Some` if its lines stand under a header.
    fn as_delimited(&self) -> Option<&Delimited> {
        None
    }
}

/// Takes each batch of a chunk's records, in order.
pub type Consume<'c> = &'c mut dyn FnMut(Records<'_>) -> Result<()>;

pub trait Decoder {
    /// `fields` is the same in every call. There are three ways to fail:
    ///
    /// - A bad record is one of [`Records::failures`], and becomes a reject. The others go on.
    /// - An error of the kind `Retry` says that the fault will pass, as when a schema registry is down. Nothing since
    ///   the last commit counts, and the job reads it again after a pause.
    /// - Any other error stops the job, and commits nothing more.
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()>;
}

/// Finds the ends of one input's records.
pub trait Splitter: Send {
    /// `pending` starts with a record, or between two. `in_array` is stored with the input's position, for a format
    /// whose records may stand within brackets.
    fn split(&self, pending: Pending<'_>, in_array: &mut bool) -> io::Result<Split>;

    /// The one that the input's chunks stand under.
    fn header(&self) -> Option<Arc<Header>> {
        None
    }

    /// Whether a record that starts so may follow another on its line.
    fn can_share_line(&self, _first_byte: u8) -> bool {
        false
    }
}

/// The whole records at the start of some bytes.
pub enum Split {
    /// This many bytes are whole lines.
    Lines(usize),
    /// The records lie in these ranges. `used` is where the last ends or, if there is none, how much is no record.
    Messages {
        ranges: Vec<Range<usize>>,
        used: usize,
    },
}

/// How much of a message's key is the field. Druid parses the key, and takes its first value.
#[derive(Clone, Debug)]
pub enum KeyPart {
    FirstMember,
    FirstGroup(Regex),
}

pub(crate) struct Lines;

impl Splitter for Lines {
    fn split(&self, pending: Pending<'_>, _: &mut bool) -> io::Result<Split> {
        Ok(Split::lines(pending, |_, whole| whole))
    }
}

impl Split {
    /// For a format of lines. Until the input's final end, `records_end` is given the bytes whose line breaks are
    /// sure and the length of their whole lines, and says where the last whole record ends.
    pub fn lines(pending: Pending<'_>, records_end: impl FnOnce(&[u8], usize) -> usize) -> Self {
        if pending.ends(Ending::Final) {
            // Zeros at the end may be room that a writer has reserved.
            return Self::Lines(
                pending
                    .bytes
                    .iter()
                    .rposition(|&byte| byte != 0)
                    .map_or(0, |last| last + 1),
            );
        }
        let bytes = pending.decided();
        Self::Lines(records_end(bytes, crate::frame::lines::whole(bytes)))
    }
}
