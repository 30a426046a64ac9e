//! Which header a plugin's block of delimited lines stands under.

use std::sync::Arc;

use super::Header;
use crate::frame::decoded_message;
use crate::{Chunk, Framing, InputPlan};

pub struct BlockHeaders {
    plan: Arc<InputPlan>,
    /// The origin of the last block, with its header.
    last: Option<(String, Option<Arc<Header>>)>,
    /// The source goes on from a stored position, so its first block may lie anywhere in its origin.
    is_resumed: bool,
}

impl BlockHeaders {
    pub fn new(plan: Arc<InputPlan>, is_resumed: bool) -> Self {
        Self {
            plan,
            last: None,
            is_resumed,
        }
    }

    /// `None` if the chunk has its own header, as a message has, and a block of lines that begins its origin.
    pub fn of(&mut self, chunk: &Chunk) -> Option<Arc<Header>> {
        let format = self.plan.format.as_delimited()?;
        let is_declared = !format.columns.is_empty();
        if chunk.framing != Framing::Lines
            || chunk.is_empty()
            || (is_declared && format.skipped_rows == 0)
        {
            return None;
        }
        let find = || {
            self.plan.find_header(
                format,
                &decoded_message(&chunk.data, self.plan.encoding),
                true,
            )
        };
        let earlier = self
            .last
            .as_ref()
            .filter(|(origin, _)| chunk.origin == *origin);
        let begins_origin = match chunk.positions.first() {
            Some(&line) => line <= 1,
            None if is_declared => earlier.is_none() && (self.last.is_some() || !self.is_resumed),
            None => earlier.is_none() || find().is_some_and(|(header, _)| header.text.is_some()),
        };
        if begins_origin {
            self.last = Some((chunk.origin.clone(), find().map(|(header, _)| header)));
            return None;
        }
        let separator = || format.separator.clone();
        let header = earlier
            .and_then(|(_, header)| header.clone())
            .unwrap_or_else(|| {
                if is_declared {
                    Header::declared(format, separator()).into()
                } else {
                    Header::missing(
                        format,
                        separator(),
                        "it came apart from its header; give inputFormat.columns".into(),
                    )
                    .into()
                }
            });
        self.last = Some((chunk.origin.clone(), Some(header.clone())));
        Some(header)
    }
}
