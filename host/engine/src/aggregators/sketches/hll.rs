//! The distinct counts that are stored as HLL sketches.

use datasketches::hash::value::raw_bytes;
use datasketches::hll::{HllSketch, HllType, HllUnion};
use hydrant_base::error::Result;
use hydrant_config::{Node, Object};
use hydrant_values::value::Cell;
use serde_json::json;

use super::hashed::{self, TextEncoding};
use super::items::decode_image;
use super::slots::{self, Checked, Sketch, reason_of};
use super::{Items, SketchKind, ignore_query_options, integer_within};
use crate::StoredType;
use crate::aggregators::{AggregateFunction, Aggregator, Dialect, InputType};

const TYPES: [(&str, HllType); 3] = [
    ("HLL_4", HllType::Hll4),
    ("HLL_6", HllType::Hll6),
    ("HLL_8", HllType::Hll8),
];
const ENCODINGS: [(&str, TextEncoding); 2] = [
    ("utf16le", TextEncoding::Utf16Le),
    ("utf8", TextEncoding::Utf8),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Build,
    Merge,
    /// Druid's own image is in no other engine, so this and the next are stored as the default HLL.
    HyperUnique,
    Cardinality,
}

#[derive(Debug)]
struct DistinctCount {
    kind: Kind,
    options: Options,
    encoding: TextEncoding,
    is_by_row: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Options {
    lg_k: u8,
    stored_as: HllType,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    let function = |kind| {
        Box::new(DistinctCount {
            kind,
            options: Options {
                lg_k: 12,
                stored_as: HllType::Hll4,
            },
            encoding: TextEncoding::Utf16Le,
            is_by_row: false,
        }) as _
    };
    [
        Kind::Build,
        Kind::Merge,
        Kind::HyperUnique,
        Kind::Cardinality,
    ]
    .map(function)
    .into()
}

impl DistinctCount {
    fn has_options(&self) -> bool {
        matches!(self.kind, Kind::Build | Kind::Merge)
    }

    fn read_options(&mut self, spec: &Object<'_>) -> Option<()> {
        let Options { lg_k, stored_as } = self.options;
        let lg_k = spec.or("lgK", lg_k.into(), |node| integer_within(node, 4..=21));
        let stored_as = spec.or("tgtHllType", stored_as, |node| {
            node.choice("tgtHllType", &TYPES)
        });
        self.encoding = spec.or("stringEncoding", self.encoding, |node| {
            node.choice("stringEncoding", &ENCODINGS)
        })?;
        self.options = Options {
            lg_k: lg_k? as u8,
            stored_as: stored_as?,
        };
        Some(())
    }
}

impl AggregateFunction for DistinctCount {
    fn name(&self) -> &'static str {
        match self.kind {
            Kind::Build => "HLLSketchBuild",
            Kind::Merge => "HLLSketchMerge",
            Kind::HyperUnique => "hyperUnique",
            Kind::Cardinality => "cardinality",
        }
    }

    fn stored_name(&self) -> &'static str {
        if self.has_options() {
            "HLLSketch"
        } else {
            "hyperUnique"
        }
    }

    /// With the encoding, since a text would count once under each.
    fn stored_options(&self) -> Option<serde_json::Value> {
        self.has_options().then(|| {
            json!({
                "lgK": self.options.lg_k,
                "tgtHllType": name_of(self.options.stored_as, &TYPES),
                "stringEncoding": name_of(self.encoding, &ENCODINGS),
            })
        })
    }

    fn configure(&mut self, spec: &Object<'_>) -> Option<()> {
        ignore_query_options(spec);
        match self.kind {
            Kind::Build | Kind::Merge => self.read_options(spec)?,
            Kind::Cardinality => self.is_by_row = spec.or("byRow", false, Node::flag)?,
            Kind::HyperUnique => spec.or("isInputHyperUnique", (), |node| {
                (!node.flag()?).then_some(()).or_else(|| {
                    node.refuse("ready-made hyperUnique images, which only Druid can read; count the values themselves")
                })
            })?,
        }
        Some(())
    }

    fn input_type(&self) -> InputType {
        InputType::Items
    }

    fn has_several_fields(&self) -> bool {
        self.kind == Kind::Cardinality
    }

    fn write_items(&self, cells: &[Cell<'_>], items: &mut Items) -> Checked<()> {
        match self.kind {
            Kind::Build => hashed::write_typed(cells[0], self.encoding, items),
            Kind::Merge => slots::write_image::<Hll>(cells[0], items),
            Kind::HyperUnique | Kind::Cardinality if cells.iter().any(is_druids_image) => Err(
                "is a sketch that Druid has exported, which only Druid can read; count the values themselves".into(),
            ),
            Kind::Cardinality if self.is_by_row => hashed::write_as_row(cells, items),
            Kind::Cardinality | Kind::HyperUnique => cells
                .iter()
                .try_for_each(|cell| hashed::write_as_text(*cell, items)),
        }
    }

    fn stored_type(&self) -> StoredType {
        StoredType::Bytes
    }

    fn sketch_kind(&self) -> Option<SketchKind> {
        Some(SketchKind::Hll)
    }

    fn description(&self, _: &[String]) -> String {
        "An Apache DataSketches HLL sketch of distinct values. Take the union of the sketches and then the estimate: estimates cannot be added.".into()
    }

    fn merge_sql(&self, dialect: Dialect, column: &str, _: &[String]) -> Vec<String> {
        vec![match dialect {
            Dialect::Spark => format!("hll_union_agg({column}, true)"),
            _ => dialect.list_of(column),
        }]
    }

    fn sql(&self, column: &str, _: &[String]) -> String {
        let lg_k = self.options.lg_k;
        format!("datasketch_hll_estimate(datasketch_hll_union({lg_k}, {column}::sketch_hll))")
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        slots::aggregator::<Hll>(self.options)
    }
}

fn name_of<T: PartialEq>(chosen: T, choices: &[(&'static str, T)]) -> Option<&'static str> {
    let found = choices.iter().find(|(_, choice)| *choice == chosen);
    found.map(|(name, _)| *name)
}

/// An export has one in each row, and counting those as values would give a number that only looks right.
#[inline]
fn is_druids_image(cell: &Cell<'_>) -> bool {
    const DENSE_BYTES: usize = 1024;
    // So starts the base64 of version 1, and hardly any other text need be decoded.
    if !matches!(cell, Cell::Text(text) if text.starts_with("AQ")) {
        return false;
    }
    let image = decode_image(*cell).unwrap_or_default();
    let [1, offset, high, low, _, _, _, ref registers @ ..] = image[..] else {
        return false;
    };
    // A sparse one has three bytes for each pair of registers that is in use.
    let (used, pairs) = (
        usize::from(u16::from_be_bytes([high, low])),
        registers.len() / 3,
    );
    registers.len() == DENSE_BYTES
        || (offset == 0 && registers.len() % 3 == 0 && (pairs..=2 * pairs).contains(&used))
}

/// The library does not look for those, and would compute with one.
fn has_impossible_register(image: &[u8]) -> bool {
    const MAX_REGISTER: u8 = 63;
    const HEADER_BYTES: usize = 40;
    // The last byte of the first eight has the mode, and above it the type.
    const DENSE_HLL_4: u8 = 0b0010;
    const DENSE_HLL_8: u8 = 0b1010;
    match *image {
        [_, _, _, _, _, _, least, mode, ..] if mode & 15 == DENSE_HLL_4 => {
            least > MAX_REGISTER - 15
        }
        [_, _, _, _, _, _, _, mode, ..] if mode & 15 == DENSE_HLL_8 => {
            image.iter().skip(HEADER_BYTES).max() > Some(&MAX_REGISTER)
        }
        _ => false,
    }
}

/// A dense image holds two sums over its registers. The library panics if they do not add up to a number.
fn has_impossible_sums(image: &[u8]) -> bool {
    const DENSE: u8 = 2;
    let [[.., mode], _estimate, low, high, ..] = image.as_chunks::<8>().0 else {
        return false;
    };
    let is_sum = |bytes: &[u8; 8]| (0.0..f64::INFINITY).contains(&f64::from_le_bytes(*bytes));
    mode & 3 == DENSE && !(is_sum(low) && is_sum(high))
}

/// A sparse image lists coupons. The library trusts their count, and would write an image that it cannot read again.
fn has_impossible_coupons(image: &[u8]) -> bool {
    const LIST: u8 = 0;
    const SET: u8 = 1;
    /// The empty slots are left out.
    const IS_COMPACT: u8 = 8;
    /// Below a coupon's value, which is at least 1.
    const ADDRESS_BITS: u32 = 26;
    let Some((&[.., lg_slots, flags, listed, mode], rest)) = image.split_first_chunk::<8>() else {
        return false;
    };
    let (count, slots) = match (mode & 3, rest.as_chunks().0) {
        (LIST, slots) if listed > 0 => (listed.into(), slots),
        (SET, [count, slots @ ..]) => (u32::from_le_bytes(*count) as usize, slots),
        _ => return false,
    };
    let length = match flags & IS_COMPACT {
        0 => 2_usize.saturating_pow(lg_slots.into()),
        _ => count,
    };
    let slots = slots.iter().take(length).map(|it| u32::from_le_bytes(*it));
    let mut coupons = slots.filter(|slot| *slot != 0);
    coupons.clone().count() != count || coupons.any(|coupon| coupon >> ADDRESS_BITS == 0)
}

pub(super) struct Hll {
    union: HllUnion,
    stored_as: HllType,
}

impl Sketch for Hll {
    type Options = Options;
    type Parsed = HllSketch;
    const NAME: &str = "an HLL sketch";

    fn new(Options { lg_k, stored_as }: Options) -> Self {
        Self {
            union: HllUnion::new(lg_k).expect("lgK has been checked"),
            stored_as,
        }
    }

    fn parse(image: &[u8]) -> Checked<HllSketch> {
        if has_impossible_register(image) {
            return Err("a register is too large".into());
        }
        let sketch = HllSketch::deserialize(image).map_err(reason_of)?;
        if has_impossible_sums(image) {
            return Err("a sum of its registers is negative or no number".into());
        }
        if has_impossible_coupons(image) {
            return Err("a coupon is empty, or their count is wrong".into());
        }
        Ok(sketch)
    }

    /// An image holds a running estimate, which the library takes on trust.
    fn check_input(sketch: &HllSketch) -> Checked<()> {
        let (running, of_registers) = (sketch.estimate(), sketch.composite_estimate());
        if sketch.is_empty() || (running > 0.0 && (0.1..10.0).contains(&(running / of_registers))) {
            Ok(())
        } else {
            Err("its estimate contradicts its registers".into())
        }
    }

    #[inline]
    fn add(&mut self, value: &[u8]) {
        self.union.update_value(raw_bytes::from_slice(value));
    }

    fn merge(&mut self, other: &HllSketch) -> Result<()> {
        self.union.update(other);
        Ok(())
    }

    fn to_image(&self) -> Vec<u8> {
        self.union.serialize(self.stored_as)
    }

    fn count(&self) -> f64 {
        self.union.estimate()
    }

    fn bytes(&self) -> usize {
        self.union.estimated_size()
    }
}
