//! A file that a format cuts into parts.

use std::io::{self, Read, Seek, SeekFrom};

use hydrant_abi::Outcome;
use hydrant_abi::format::FileRef;

/// A file, a pipe or a download, already unpacked. The host buffers it, so small reads are cheap.
///
/// Seek from the end only if the format needs that: a pipe or a download is then read whole, into a temporary file.
pub struct File<'a> {
    pub(super) host: FileRef<'a>,
    pub(super) offset: u64,
}

/// A piece of a file that any instance can decode by itself.
#[derive(Debug, Default)]
pub struct Part {
    pub(super) message: Vec<u8>,
    pub(super) records: u64,
}

impl Part {
    /// A message of up to 1 GiB that holds this many records. The count gives each reject its number in the file.
    pub fn new(message: Vec<u8>, records: u64) -> Self {
        Self { message, records }
    }

    /// Bytes that hold no record, such as a header.
    pub fn empty() -> Self {
        Self::default()
    }
}

impl Read for File<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = io_result(self.host.read_at(self.offset, buffer.into()))?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for File<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => io_result(self.host.length())?.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

fn io_result<T>(outcome: Outcome<T>) -> io::Result<T> {
    let result = outcome.into_result();
    result.map_err(|failure| io::Error::other(failure.message.into_string()))
}
