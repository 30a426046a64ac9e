//! What a query asks of a sketch's image once the rows are merged.

use datasketches::common::{NumStdDev, SearchCriteria};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::kll::KllFloat;
use datasketches::theta::{CompactThetaSketch, ThetaANotB, ThetaIntersection};
use hydrant_base::error::{Error, Result};

use super::hll::Hll;
use super::kll::{KLL_FAMILY, Kll};
use super::slots::Sketch;
use super::theta::{self, Theta};

/// An image's third byte says what it is.
const HLL_FAMILY: u8 = 7;
/// The union of theta sketches keeps at least as many entries as a default one.
const MIN_UNION_SIZE: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SketchKind {
    Hll,
    Theta,
    Kll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperation {
    Union,
    Intersection,
    /// What is in the first and in no other.
    Difference,
}

pub enum ParsedSketch {
    Hll(HllSketch),
    Theta(CompactThetaSketch),
    Kll(Kll),
}

impl ParsedSketch {
    pub fn parse(image: &[u8]) -> Result<Self> {
        let parsed = match image.get(2) {
            Some(&HLL_FAMILY) => Hll::parse(image).map(Self::Hll),
            Some(&KLL_FAMILY) => Kll::parse(image).map(Self::Kll),
            _ => Theta::parse(image).map(Self::Theta),
        };
        parsed.map_err(|problem| Error::failed(format!("a sketch's image is damaged: {problem}")))
    }

    /// Of distinct values, or for quantiles of all.
    pub fn count(&self) -> f64 {
        match self {
            Self::Hll(sketch) => sketch.estimate(),
            Self::Theta(sketch) => sketch.estimate(),
            Self::Kll(sketch) => sketch.total_weight() as f64,
        }
    }

    /// The count's lower and upper bound, at one to three standard deviations.
    pub fn bounds(&self, deviations: u8) -> [f64; 2] {
        let width = match deviations {
            ..=1 => NumStdDev::One,
            2 => NumStdDev::Two,
            _ => NumStdDev::Three,
        };
        match self {
            Self::Hll(sketch) => [sketch.lower_bound(width), sketch.upper_bound(width)],
            Self::Theta(sketch) => [sketch.lower_bound(width), sketch.upper_bound(width)],
            Self::Kll(_) => [self.count(); 2],
        }
    }

    /// The value that this share of the values does not exceed. `None` if it has none, or is a distinct count.
    pub fn quantile(&self, rank: f64) -> Option<f64> {
        let Self::Kll(sketch) = self else { return None };
        let found = sketch.quantile(rank, SearchCriteria::Inclusive).ok()?;
        found.map(KllFloat::into_inner)
    }

    /// The share of the values that do not exceed this one.
    pub fn rank(&self, value: f64) -> Option<f64> {
        let Self::Kll(sketch) = self else { return None };
        sketch.rank(
            &KllFloat::<f64>::new(value).ok()?,
            SearchCriteria::Inclusive,
        )
    }

    /// The image of the result, or `None` if that is empty. An operand that is `None` is empty too. The others are of one
    /// kind, and only theta sketches have more than a union.
    pub fn combine(operation: SetOperation, operands: &[Option<Self>]) -> Result<Option<Vec<u8>>> {
        let (mut hlls, mut thetas) = (Vec::new(), Vec::new());
        for operand in operands.iter().flatten() {
            match operand {
                Self::Hll(sketch) => hlls.push(sketch),
                Self::Theta(sketch) => thetas.push(sketch),
                Self::Kll(_) => {}
            }
        }
        if let Some(lg_k) = hlls.iter().map(|it| it.lg_config_k()).max() {
            let mut union = HllUnion::new(lg_k).map_err(Error::failed)?;
            hlls.iter().for_each(|sketch| union.update(sketch));
            return Ok(Some(union.serialize(HllType::Hll8)));
        }
        let result = match operation {
            SetOperation::Union => Some(union_of(&thetas)?),
            SetOperation::Intersection if thetas.len() == operands.len() => {
                let mut common = ThetaIntersection::default();
                for sketch in thetas {
                    common.update(sketch).map_err(Error::failed)?;
                }
                common.to_sketch(true)
            }
            SetOperation::Difference if matches!(operands, [Some(Self::Theta(_)), ..]) => {
                let rest = ThetaANotB::default().compute(thetas[0], &union_of(&thetas[1..])?, true);
                Some(rest.map_err(Error::failed)?)
            }
            SetOperation::Intersection | SetOperation::Difference => None,
        };
        Ok(result.map(|sketch| sketch.serialize()))
    }
}

/// Large enough to lose none of their entries.
fn union_of(sketches: &[&CompactThetaSketch]) -> Result<CompactThetaSketch> {
    let entries: usize = sketches.iter().map(|it| it.num_retained()).sum();
    let size = entries.clamp(MIN_UNION_SIZE, theta::MAX_SIZE as usize);
    let mut union = theta::union(size.next_power_of_two().ilog2() as u8);
    for sketch in sketches {
        union.update(*sketch).map_err(Error::failed)?;
    }
    Ok(union.to_sketch(true))
}
