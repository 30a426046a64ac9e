//! Makes of rejects the chunks that their source would have given.

use std::collections::BTreeMap;

use hydrant_base::reject::Reject;
use hydrant_formats::{Chunk, Content, InputPlan, SideField};
use hydrant_values::time;

const MAX_REJECTS: usize = 4096;

/// Rejects that can share a chunk, each as one message.
#[derive(Default)]
pub struct Group {
    pub rejects: Vec<Reject>,
    bytes: usize,
}

impl Group {
    pub fn accepts(&self, next: &Reject) -> bool {
        let is_alike = |first: &Reject| {
            first.origin == next.origin
                && first.header == next.header
                && first.position.is_some() == next.position.is_some()
                && content(first) == content(next)
        };
        self.bytes < Chunk::TARGET_BYTES
            && self.rejects.len() < MAX_REJECTS
            && self.rejects.first().is_none_or(is_alike)
    }

    pub fn push(&mut self, reject: Reject) {
        self.bytes += reject.raw.len();
        self.rejects.push(reject);
    }

    /// `None` if it is empty.
    pub fn to_chunk(&self, plan: &InputPlan) -> Option<Chunk> {
        let first = self.rejects.first()?;
        let mut chunk = Chunk {
            origin: first.origin.clone(),
            content: match content(first) {
                Content::Utf8 if plan.format.is_binary() => Content::Raw,
                content => content,
            },
            header: plan.header_again(first.header.as_deref(), &first.raw),
            ..Chunk::default()
        };
        let mut sides = BTreeMap::<&str, SideField>::new();
        for (entry, reject) in (0..).zip(&self.rejects) {
            chunk.data.extend_from_slice(&reject.bytes());
            chunk.ends.push(chunk.data.len() as u32);
            chunk.positions.extend(reject.position);
            chunk
                .times
                .push(time::parse_iso(&reject.time).unwrap_or_else(time::now));
            for (name, value) in &reject.side {
                let side = sides.entry(name).or_default();
                side.text += value;
                side.entries.push(entry);
                side.ends.push(side.text.len() as u32);
            }
        }
        let named = |(name, side): (&str, SideField)| SideField {
            name: name.into(),
            ..side
        };
        chunk.side_fields = sides.into_iter().map(named).collect();
        Some(chunk)
    }
}

/// A reject holds text that has been decoded, unless it was taken for UTF-8 and was none.
fn content(reject: &Reject) -> Content {
    if reject.is_json {
        Content::Json
    } else if reject.kind == "encoding" && reject.reason.contains("it is not UTF-8") {
        Content::Raw
    } else {
        Content::Utf8
    }
}
