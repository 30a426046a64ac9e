//! `--count-rows`, `--ratio` and `--quantile`.

use hydrant_base::error::{Error, Result};
use hydrant_engine::aggregators::SketchKind;
use hydrant_table::Column;

use crate::stored_fields::find;

pub struct Computed {
    pub name: String,
    pub computation: Computation,
}

pub enum Computation {
    RowCount,
    Ratio([Column; 2]),
    /// With a rank from 0 to 1.
    Quantile(Column, f64),
}

pub fn row_count(is_rolled_up: bool) -> Result<Computed> {
    if is_rolled_up {
        return Err(Error::usage(
            "--count-rows: this table rolls up, so the number of its rows changes as they are merged; a count metric has that of its records",
        ));
    }
    Ok(Computed {
        name: "rows".into(),
        computation: Computation::RowCount,
    })
}

pub fn ratio(text: &str, metrics: &[Column]) -> Result<Computed> {
    let parts = text
        .split_once('=')
        .and_then(|(name, quotient)| Some((name, quotient.split_once('/')?)));
    let (name, (above, below)) =
        parts.ok_or_else(|| Error::usage(format!("\"{text}\" is not NAME=METRIC/METRIC")))?;
    let metric = |name: &str| find(metrics, name.trim(), "metric").map(|it| metrics[it].clone());
    Ok(Computed {
        name: name.trim().into(),
        computation: Computation::Ratio([metric(above)?, metric(below)?]),
    })
}

pub fn quantile(text: &str, metrics: &[Column]) -> Result<Computed> {
    let parts = text
        .split_once('=')
        .and_then(|(name, rest)| Some((name, rest.rsplit_once(':')?)));
    let (name, (column, rank)) = parts.ok_or_else(|| {
        Error::usage(format!(
            "\"{text}\" is not NAME=COLUMN:RANK, such as p95=latency:0.95"
        ))
    })?;
    let metric = &metrics[find(metrics, column.trim(), "metric")?];
    let rank = (rank.trim().parse().ok())
        .filter(|rank| (0.0..=1.0).contains(rank))
        .ok_or_else(|| {
            Error::usage(format!(
                "\"{rank}\" is not a rank from 0 to 1, such as 0.95"
            ))
        })?;
    if metric.role.aggregate().and_then(|it| it.sketch_kind()) != Some(SketchKind::Kll) {
        return Err(Error::usage(format!(
            "\"{column}\" is a {}; only a KllDoublesSketch or a quantilesDoublesSketch has quantiles",
            metric.role
        )));
    }
    Ok(Computed {
        name: name.trim().into(),
        computation: Computation::Quantile(metric.clone(), rank),
    })
}
