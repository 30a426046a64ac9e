//! The quantiles, which are stored as KLL sketches of doubles.

use datasketches::kll::{KllFloat, KllSketch};
use hydrant_base::error::{Error, Result};
use hydrant_config::Object;
use hydrant_values::value::Cell;
use serde_json::json;

use super::items::decode_image;
use super::slots::{self, Checked, Sketch, reason_of};
use super::{Items, SketchKind, ignore_query_options, integer_within, power_of_two_within};
use crate::StoredType;
use crate::aggregators::{AggregateFunction, Aggregator, Dialect, InputType};

const KLL: &str = "KllDoublesSketch";
const CLASSIC: &str = "quantilesDoublesSketch";
const MIN_K: u32 = 8;
const MAX_K: u32 = u16::MAX as u32;
/// An image's third byte says what it is.
const CLASSIC_FAMILY: u8 = 8;
pub(super) const KLL_FAMILY: u8 = 15;
/// The library's levels end a little above this.
const MAX_VALUES: u64 = 1 << 56;

#[derive(Debug)]
struct Quantiles {
    name: &'static str,
    /// Of the KLL sketch.
    k: u16,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    let function = |name, k| Box::new(Quantiles { name, k }) as _;
    vec![function(KLL, 200), function(CLASSIC, k_for_classic(128))]
}

/// At any `k` that the classic sketch allows, KLL's errors are smaller with twice as much.
pub(super) fn k_for_classic(k: u32) -> u16 {
    (2 * k).clamp(MIN_K, MAX_K) as u16
}

impl AggregateFunction for Quantiles {
    fn name(&self) -> &'static str {
        self.name
    }

    fn stored_name(&self) -> &'static str {
        KLL
    }

    fn stored_options(&self) -> Option<serde_json::Value> {
        Some(json!({"k": self.k}))
    }

    fn configure(&mut self, spec: &Object<'_>) -> Option<()> {
        ignore_query_options(spec);
        spec.ignore(&["maxStreamLength"]);
        self.k = spec.or("k", self.k, |node| match self.name {
            KLL => integer_within(node, MIN_K..=MAX_K).map(|k| k as u16),
            _ => power_of_two_within(node, 2..=32_768).map(k_for_classic),
        })?;
        Some(())
    }

    fn input_type(&self) -> InputType {
        InputType::NumberItems
    }

    fn takes_as_it_is(&self, cell: Cell<'_>) -> bool {
        cell == Cell::Text("") || matches!(family_of(cell), Some(CLASSIC_FAMILY | KLL_FAMILY))
    }

    fn write_items(&self, cells: &[Cell<'_>], items: &mut Items) -> Checked<()> {
        match cells[0] {
            Cell::Double(number) if number.is_nan() => {}
            Cell::Double(number) => items.push_value(&number.to_le_bytes()),
            cell if family_of(cell) == Some(CLASSIC_FAMILY) => {
                return Err(format!(
                    "is a ready-made {CLASSIC} image, which Hydrant cannot merge; give the numbers, or a {KLL} image"
                ));
            }
            cell => slots::write_image::<Kll>(cell, items)?,
        }
        Ok(())
    }

    fn stored_type(&self) -> StoredType {
        StoredType::Bytes
    }

    fn sketch_kind(&self) -> Option<SketchKind> {
        Some(SketchKind::Kll)
    }

    fn description(&self, _: &[String]) -> String {
        "An Apache DataSketches KLL sketch of doubles. Merge the sketches and then take a quantile: quantiles cannot be averaged.".into()
    }

    fn merge_sql(&self, dialect: Dialect, column: &str, _: &[String]) -> Vec<String> {
        vec![match dialect {
            Dialect::Spark => format!("kll_merge_agg_double({column})"),
            _ => dialect.list_of(column),
        }]
    }

    fn sql(&self, column: &str, _: &[String]) -> String {
        format!("datasketch_kll_n({})", self.merged_in_sql(column))
    }

    fn quantile_sql(&self, column: &str, rank: f64) -> Option<String> {
        let merged = self.merged_in_sql(column);
        Some(format!("datasketch_kll_quantile({merged}, {rank:?}, true)"))
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        slots::aggregator::<Kll>(self.k)
    }
}

impl Quantiles {
    fn merged_in_sql(&self, column: &str) -> String {
        format!("datasketch_kll({}, {column}::sketch_kll_double)", self.k)
    }
}

fn family_of(cell: Cell<'_>) -> Option<u8> {
    decode_image(cell)?.get(2).copied()
}

pub(super) type Kll = KllSketch<KllFloat<f64>>;

impl Sketch for Kll {
    type Options = u16;
    type Parsed = Self;
    const NAME: &str = "a KLL sketch of doubles";

    fn new(k: u16) -> Self {
        Self::new(k).expect("k has been checked")
    }

    fn parse(image: &[u8]) -> Checked<Self> {
        let sketch = Self::deserialize(image).map_err(reason_of)?;
        if sketch.total_weight() > MAX_VALUES {
            return Err(TOO_MANY.into());
        }
        Ok(sketch)
    }

    #[inline]
    fn add(&mut self, value: &[u8]) {
        if let Ok(bytes) = value.try_into()
            && let Ok(number) = KllFloat::<f64>::new(f64::from_le_bytes(bytes))
        {
            self.update(number);
        }
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        if self.total_weight() + other.total_weight() > MAX_VALUES {
            return Err(Error::failed(TOO_MANY));
        }
        self.merge(other);
        Ok(())
    }

    fn to_image(&self) -> Vec<u8> {
        self.serialize()
    }

    fn count(&self) -> f64 {
        self.total_weight() as f64
    }

    fn bytes(&self) -> usize {
        self.estimated_size()
    }
}

const TOO_MANY: &str = "a quantile sketch is limited to 2^56 values";
