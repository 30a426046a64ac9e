//! Distinct counts and quantiles. Each is stored as the compact image of an Apache DataSketches sketch.
//!
//! ```text
//! cell --write_items--> items --> Slot: the items themselves while they are few, and then a Sketch --> image
//! ```
//!
//! | File | Holds |
//! |---|---|
//! | `hll`, `theta`, `kll` | The functions that are stored as that sketch, with their options |
//! | `hashed` | The bytes that Druid hashes for a value |
//! | `items` | What a record gives its sketch: values, and ready-made images |
//! | `slots` | The one aggregator, for any kind of sketch |
//! | `parsed` | What a query asks of an image: an estimate, a quantile, a set operation |

mod hashed;
mod hll;
mod items;
mod kll;
mod parsed;
mod slots;
#[cfg(test)]
mod tests;
mod theta;

use std::ops::RangeInclusive;

use hydrant_config::{Node, Object};
pub use items::Items;
pub use parsed::{ParsedSketch, SetOperation, SketchKind};

use super::AggregateFunction;

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    [hll::functions, theta::functions, kll::functions]
        .iter()
        .flat_map(|functions| functions())
        .collect()
}

/// They say how Druid's queries finish a sketch, which does not change what is stored.
fn ignore_query_options(spec: &Object<'_>) {
    spec.ignore(&["round", "shouldFinalize", "errorBoundsStdDev"]);
}

fn integer_within(node: &Node<'_>, range: RangeInclusive<u32>) -> Option<u32> {
    let number = u32::try_from(node.integer()?).ok();
    number
        .filter(|number| range.contains(number))
        .or_else(|| node.expected(&format!("{} to {}", range.start(), range.end())))
}

fn power_of_two_within(node: &Node<'_>, range: RangeInclusive<u32>) -> Option<u32> {
    Some(integer_within(node, range)?)
        .filter(|number| number.is_power_of_two())
        .or_else(|| node.expected("a power of 2"))
}
