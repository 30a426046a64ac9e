//! The input of a decoder.

use hydrant_abi::format as abi;

/// A batch of messages: a source's records, a file's lines, whole files or their parts.
#[derive(Clone, Copy)]
pub struct Messages<'a>(pub(super) abi::Messages<'a>);

impl<'a> Messages<'a> {
    /// Each message, with the index by which [`Output`](super::Output) knows it.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (u32, &'a [u8])> + Clone {
        (0..self.0.ends.len() as u32).map(move |index| (index, self.get(index)))
    }

    /// The message with an index that [`iter`](Self::iter) gave.
    pub fn get(self, index: u32) -> &'a [u8] {
        let ends = self.0.ends.as_slice();
        let before = index.checked_sub(1);
        let start = before.map_or(0, |before| ends[before as usize]);
        &self.0.data.as_slice()[start as usize..ends[index as usize] as usize]
    }

    /// Whether [`Format::split`](super::Format::split) made them. If not, each came from a source such as Kafka.
    pub fn are_parts(self) -> bool {
        self.0.are_parts
    }
}
