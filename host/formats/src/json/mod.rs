//! JSON objects: one a line, printed over several lines, or the items of an array.
//!
//! `objects` tells those layouts apart. `decoder` reads records in one pass, with no tree. It gives runs of them to
//! `lockstep`, which follows the `grammar` that earlier records have taught it. What that leaves goes to `scanner`, one
//! record at a time, which guesses each key from the one before with `keys`. Before all that, `returns` makes every line
//! end in a line feed, and `features` rewrites what a spec allows beyond JSON.

mod decoder;
mod features;
#[cfg(test)]
mod fuzz;
mod grammar;
mod keys;
mod lockstep;
mod objects;
#[cfg(test)]
mod oracle;
mod queue;
mod returns;
mod scalars;
mod scanner;

use std::io;
use std::sync::Arc;

use features::Features;
use hydrant_config::Object;
use objects::Next;
pub use objects::starts_array;

use crate::delimited::Header;
use crate::frame::{Ending, Pending, lines};
use crate::{Chunk, Decoder, Format, InputPlan, KeyPart, Split, Splitter};

#[derive(Debug, Default)]
pub struct Json {
    features: Features,
}

pub(crate) fn read(spec: &Object<'_>) -> Option<Arc<dyn Format>> {
    spec.ignore(&[
        "assumeNewlineDelimited",
        "keepNullColumns",
        "useJsonNodeReader",
    ]);
    let features = spec.or("featureSpec", Features::default(), Features::read)?;
    Some(Arc::new(Json { features }))
}

impl Format for Json {
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder> {
        Box::new(decoder::JsonDecoder::new(plan.encoding, self.features))
    }

    fn splitter(
        &self,
        start: Pending<'_>,
        _: &InputPlan,
    ) -> io::Result<Option<(Box<dyn Splitter>, usize)>> {
        if starts_array(start.bytes, start.ends(Ending::Final)) {
            return Ok(Some((Box::new(ObjectSplitter), 0)));
        }
        let lines = start.whole_lines();
        let has_lines = !lines::unpadded(lines).trim_ascii().is_empty();
        if !has_lines && !start.ends(Ending::Resting) && start.bytes.len() < Chunk::TARGET_BYTES {
            return Ok(None);
        }
        let are_lines = objects::are_lines(if has_lines { lines } else { start.bytes });
        Ok(Some((
            if are_lines {
                Box::new(LineSplitter)
            } else {
                Box::new(ObjectSplitter)
            },
            0,
        )))
    }

    fn has_field(&self, name: &str, _: Option<&Header>, records: &[u8]) -> bool {
        memchr::memmem::find(records, format!("\"{name}\"").as_bytes()).is_some()
    }

    fn is_nested(&self) -> bool {
        true
    }

    fn key_part(&self) -> Option<KeyPart> {
        Some(KeyPart::FirstMember)
    }
}

/// One object a line.
struct LineSplitter;

impl Splitter for LineSplitter {
    fn split(&self, pending: Pending<'_>, _: &mut bool) -> io::Result<Split> {
        Ok(Split::lines(pending, |bytes, whole| {
            if pending.ends(Ending::Resting) && objects::is_whole(&bytes[whole..]) {
                return bytes.len();
            }
            returns::whole_lines(bytes)
        }))
    }

    fn can_share_line(&self, first_byte: u8) -> bool {
        matches!(first_byte, b'{' | b' ')
    }
}

/// Any other layout.
struct ObjectSplitter;

impl Splitter for ObjectSplitter {
    /// What follows the last record is left, so that an array which gets more items still starts with what was read.
    fn split(&self, pending: Pending<'_>, in_array: &mut bool) -> io::Result<Split> {
        let is_last = pending.ends(Ending::Final);
        let (mut ranges, mut used) = (Vec::new(), 0);
        loop {
            let mut in_array_after = *in_array;
            match objects::next(pending.bytes, used, &mut in_array_after, is_last) {
                Next::Record(range) => {
                    (used, *in_array) = (range.end, in_array_after);
                    ranges.push(range);
                }
                Next::Gap(_) if used > 0 => return Ok(Split::Messages { ranges, used }),
                Next::Gap(_) if is_last && in_array_after => {
                    return Err(io::Error::other(
                        "it ends inside its array, so it was cut short",
                    ));
                }
                Next::Gap(end) => {
                    *in_array = in_array_after;
                    return Ok(Split::Messages { ranges, used: end });
                }
            }
        }
    }
}
