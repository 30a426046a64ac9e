//! `thetaSketch`, a distinct count that is exact up to its size, and that other engines can also intersect.

use datasketches::common::ResizeFactor;
use datasketches::hash::value::raw_bytes;
use datasketches::theta::{
    CompactThetaSketch, ThetaSketch, ThetaSketchBuilder, ThetaUnion, ThetaUnionBuilder,
};
use hydrant_base::error::{Error, Result};
use hydrant_config::{Node, Object};
use hydrant_values::value::Cell;
use serde_json::json;

use super::hashed::{self, TextEncoding};
use super::slots::{self, Checked, Sketch, reason_of};
use super::{Items, SketchKind, ignore_query_options, power_of_two_within};
use crate::StoredType;
use crate::aggregators::{AggregateFunction, Aggregator, Dialect, InputType};

/// An image of this size takes 128 MiB.
pub(super) const MAX_SIZE: u32 = 1 << 24;
/// Druid also allows 16, which is then kept as this.
const MIN_KEPT_SIZE: u32 = 32;
const CHECKED: &str = "the size has been checked, and all sketches have the default seed";

#[derive(Debug)]
struct ThetaCount {
    size: u32,
    takes_images: bool,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    vec![Box::new(ThetaCount {
        size: 16_384,
        takes_images: false,
    })]
}

impl ThetaCount {
    fn lg_k(&self) -> u8 {
        self.size.max(MIN_KEPT_SIZE).ilog2() as u8
    }
}

impl AggregateFunction for ThetaCount {
    fn name(&self) -> &'static str {
        "thetaSketch"
    }

    fn stored_options(&self) -> Option<serde_json::Value> {
        Some(json!({"size": self.size}))
    }

    fn configure(&mut self, spec: &Object<'_>) -> Option<()> {
        ignore_query_options(spec);
        let takes_images = spec.or("isInputThetaSketch", false, Node::flag);
        self.size = spec.or("size", self.size, |node| {
            power_of_two_within(node, 16..=MAX_SIZE)
        })?;
        self.takes_images = takes_images?;
        Some(())
    }

    fn input_type(&self) -> InputType {
        InputType::Items
    }

    fn write_items(&self, cells: &[Cell<'_>], items: &mut Items) -> Checked<()> {
        if self.takes_images {
            slots::write_image::<Theta>(cells[0], items)
        } else {
            hashed::write_typed(cells[0], TextEncoding::Utf8, items)
        }
    }

    fn stored_type(&self) -> StoredType {
        StoredType::Bytes
    }

    fn sketch_kind(&self) -> Option<SketchKind> {
        Some(SketchKind::Theta)
    }

    fn description(&self, _: &[String]) -> String {
        "An Apache DataSketches theta sketch of distinct values. Take the union of the sketches and then the estimate: estimates cannot be added.".into()
    }

    fn merge_sql(&self, dialect: Dialect, column: &str, _: &[String]) -> Vec<String> {
        vec![match dialect {
            Dialect::Spark => format!("theta_union_agg({column}, {})", self.lg_k()),
            _ => dialect.list_of(column),
        }]
    }

    fn sql(&self, column: &str, _: &[String]) -> String {
        let lg_k = self.lg_k();
        format!("datasketch_theta_estimate(datasketch_theta({lg_k}, {column}::sketch_theta))")
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        slots::aggregator::<Theta>(self.lg_k())
    }
}

/// The library has one type that takes values and another that takes images. Most groups need only one.
pub(super) struct Theta {
    lg_k: u8,
    of_values: Option<ThetaSketch>,
    of_images: Option<ThetaUnion>,
}

impl Theta {
    /// A union also cuts what it is given down to the size.
    fn compact(&self) -> CompactThetaSketch {
        let mut all = match (&self.of_values, &self.of_images) {
            (None, Some(of_images)) => return of_images.to_sketch(true),
            (Some(of_values), None) if of_values.num_retained() <= 1 << self.lg_k => {
                return of_values.compact(true);
            }
            _ => union(self.lg_k),
        };
        if let Some(of_values) = &self.of_values {
            all.update(of_values).expect(CHECKED);
        }
        if let Some(of_images) = &self.of_images {
            all.update(&of_images.to_sketch(false)).expect(CHECKED);
        }
        all.to_sketch(true)
    }
}

pub(super) fn union(lg_k: u8) -> ThetaUnion {
    let builder = ThetaUnionBuilder::default().resize_factor(ResizeFactor::X2);
    builder.lg_k(lg_k).build().expect(CHECKED)
}

impl Sketch for Theta {
    type Options = u8;
    type Parsed = CompactThetaSketch;
    const NAME: &str = "a theta sketch";

    fn new(lg_k: u8) -> Self {
        Self {
            lg_k,
            of_values: None,
            of_images: None,
        }
    }

    fn parse(image: &[u8]) -> Checked<CompactThetaSketch> {
        CompactThetaSketch::deserialize(image).map_err(reason_of)
    }

    #[inline]
    fn add(&mut self, value: &[u8]) {
        let sketch = self.of_values.get_or_insert_with(|| {
            let builder = ThetaSketchBuilder::default().resize_factor(ResizeFactor::X2);
            builder.lg_k(self.lg_k).build().expect(CHECKED)
        });
        sketch.update(raw_bytes::from_slice(value));
    }

    fn merge(&mut self, other: &CompactThetaSketch) -> Result<()> {
        let union = self.of_images.get_or_insert_with(|| union(self.lg_k));
        union.update(other).map_err(Error::failed)
    }

    fn to_image(&self) -> Vec<u8> {
        self.compact().serialize()
    }

    fn count(&self) -> f64 {
        self.compact().estimate()
    }

    fn bytes(&self) -> usize {
        let of_values = self.of_values.as_ref().map(ThetaSketch::estimated_size);
        let of_images = self.of_images.as_ref().map(ThetaUnion::estimated_size);
        size_of::<Self>() + of_values.unwrap_or(0) + of_images.unwrap_or(0)
    }
}
