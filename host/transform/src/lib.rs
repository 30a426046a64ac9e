//! Turns records into rows. Every record ends in exactly one counter, and one that is not stored whole is a reject.
//!
//! The order is Druid's: flattening, the time, transforms, the filter, then dimensions and metrics.

mod coerce;
mod dimensions;
mod discovery;
pub mod key;
mod metrics;
mod notices;
mod plan;
mod reader;
mod record;
mod shaper;
#[cfg(test)]
mod tests;
mod timing;

pub use coerce::double_metric;
use hydrant_base::reject::{Counters, Reject};
pub use plan::Plan;
pub use reader::{BatchReader, Outlet, Work};

use hydrant_values::time::Millis;

/// The low bits of a text measure, which hold its length. The others hold where it starts.
const TEXT_LENGTH_BITS: u32 = 24;

/// One record, ready to be rolled up.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The start of its segment.
    pub segment: Millis,
    /// Its time and dimensions, as [`key`] spells them.
    pub key: Vec<u8>,
    /// The bits of each metric's long or double. A first or a last has its record's time and place after it.
    pub measures: Vec<Option<u64>>,
    /// What the measures of text metrics point into.
    pub texts: Vec<u8>,
}

/// Adds a text of under 16 MiB, and returns the measure that stands for it.
pub fn push_text(texts: &mut Vec<u8>, text: &[u8]) -> u64 {
    let measure = (texts.len() as u64) << TEXT_LENGTH_BITS | text.len() as u64;
    texts.extend_from_slice(text);
    measure
}

pub fn text_of(texts: &[u8], measure: u64) -> &[u8] {
    &texts[(measure >> TEXT_LENGTH_BITS) as usize..]
        [..(measure & ((1 << TEXT_LENGTH_BITS) - 1)) as usize]
}
