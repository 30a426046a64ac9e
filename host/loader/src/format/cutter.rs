//! Lends a file to a plugin, which cuts it into parts.

use std::io;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::RSliceMut;
use hydrant_abi::Outcome;
use hydrant_abi::format::{DecoderBox, File, File_TO};
use hydrant_formats::frame::{Cutter, Part, RandomAccess};

use super::CallbackFailure;
use crate::firehose::from_failure;

pub struct PluginCutter(pub DecoderBox);

impl Cutter for PluginCutter {
    fn cut(&mut self, file: &mut RandomAccess, offset: u64) -> io::Result<Part> {
        let mut lent = LentFile {
            file,
            failure: CallbackFailure(None),
        };
        let part = self
            .0
            .split(File_TO::from_ptr(&mut lent, TD_Opaque), offset);
        if let Some(failure) = lent.failure.0 {
            return Err(failure);
        }
        let part = part
            .into_result()
            .map_err(|failure| io::Error::other(from_failure(failure)))?;
        Ok(Part {
            message: part.message.into(),
            records: part.records,
            end: part.end,
        })
    }
}

struct LentFile<'a> {
    file: &'a mut RandomAccess,
    failure: CallbackFailure<io::Error>,
}

impl File for LentFile<'_> {
    fn read_at(&mut self, offset: u64, mut buffer: RSliceMut<'_, u8>) -> Outcome<usize> {
        self.failure
            .guard(io::Error::other, || self.file.read_at(offset, &mut buffer))
    }

    fn length(&mut self) -> Outcome<u64> {
        self.failure.guard(io::Error::other, || self.file.length())
    }
}
