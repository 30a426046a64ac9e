//! Checks a question against a table's columns.

use std::collections::HashSet;
use std::ops::Range;

use hydrant_base::error::{Error, Result};
use hydrant_base::text::suggestion;
use hydrant_engine::{Role, StoredType, TIME_COLUMN};
use hydrant_table::{Column, Predicate, Snapshot};
use hydrant_values::time::{self, DAY, Granularity, Millis, STORABLE, Zone};

use super::Question;
use super::conditions::{predicate, zone_or_own};

pub struct Query {
    pub(super) time: Column,
    /// `None` leaves the time out.
    pub(super) granularity: Option<Granularity>,
    /// In which times are bucketed and shown.
    pub zone: Zone,
    pub(super) groups: Vec<Column>,
    pub(super) metrics: Vec<Column>,
    /// A table that does not roll up is shown as it is, unless a grouping is asked for.
    pub(super) merges: bool,
    pub(super) predicate: Predicate,
    /// With the indices of their two metrics.
    pub(super) ratios: Vec<(String, [usize; 2])>,
    pub(super) quantiles: Vec<Quantile>,
    /// Indices of the headings, and whether the order is descending.
    pub(super) order: Vec<(usize, bool)>,
    pub(super) limit: Option<usize>,
}

pub struct Quantile {
    pub name: String,
    /// Its index.
    pub metric: usize,
    /// From 0 to 1.
    pub rank: f64,
}

/// A column of the answer.
pub struct Heading {
    pub name: String,
    /// It tells a time from a long, and a float from a double.
    pub stored_type: StoredType,
}

impl Query {
    pub fn new(question: &Question, snapshot: &Snapshot) -> Result<Self> {
        let definition = snapshot.definition()?;
        let (mut time, mut dimensions, mut metrics) = (None, Vec::new(), Vec::new());
        for column in snapshot.columns()? {
            match column.role {
                Role::Time => time = Some(column),
                Role::Dimension(_) => dimensions.push(column),
                Role::Metric(_) => metrics.push(column),
            }
        }
        let zone = zone_or_own(question.zone, &definition);
        let groups = groups(question.group_by.as_deref(), &dimensions)
            .map_err(|error| error.at("--group-by"))?;
        let predicate = predicate(
            &question.conditions,
            question.interval.as_deref(),
            question.zone,
            snapshot,
        )?;
        warn_of_split_buckets(
            question.granularity,
            predicate.interval.as_ref(),
            zone,
            definition.query_granularity,
        );
        let ratios = question.ratios.iter().map(|text| ratio(text, &metrics));
        let ratios = ratios
            .collect::<Result<_>>()
            .map_err(|error| error.at("--ratio"))?;
        let quantiles = question
            .quantiles
            .iter()
            .map(|text| quantile(text, &metrics));
        let quantiles = quantiles
            .collect::<Result<_>>()
            .map_err(|error| error.at("--quantile"))?;
        let mut query = Self {
            time: time.ok_or_else(|| Error::failed(format!("the table has no {TIME_COLUMN}")))?,
            granularity: match question.granularity {
                Some(Granularity::All) => None,
                None if question.group_by.is_none() => Some(Granularity::NONE),
                given => given,
            },
            zone,
            groups,
            metrics,
            merges: definition.rollup
                || question.group_by.is_some()
                || question.granularity.is_some(),
            predicate,
            ratios,
            quantiles,
            order: Vec::new(),
            limit: question.limit,
        };
        query.order = query.order_by(&question.order_by)?;
        Ok(query)
    }

    pub fn headings(&self) -> Vec<Heading> {
        let time = self.granularity.is_some().then_some(&self.time);
        let columns = time.into_iter().chain(&self.groups).chain(&self.metrics);
        let stored = columns.map(|column| (&column.stored_name, column.role.stored_type()));
        let ratios = self.ratios.iter().map(|(name, _)| name);
        let computed = ratios.chain(self.quantiles.iter().map(|it| &it.name));
        stored
            .chain(computed.map(|name| (name, StoredType::Double)))
            .map(|(name, stored_type)| Heading {
                name: name.clone(),
                stored_type,
            })
            .collect()
    }

    /// What was asked for, and then the keys.
    fn order_by(&self, asked: &[String]) -> Result<Vec<(usize, bool)>> {
        let names: Vec<_> = self
            .headings()
            .into_iter()
            .map(|heading| heading.name)
            .collect();
        let mut distinct = HashSet::new();
        if let Some(twice) = names.iter().find(|name| !distinct.insert(*name)) {
            return Err(Error::usage(format!(
                "the result would have two columns named \"{twice}\""
            )));
        }
        let mut order = Vec::new();
        for text in asked {
            let (name, is_descending) = match text.strip_suffix(":desc") {
                Some(name) => (name, true),
                None => (text.strip_suffix(":asc").unwrap_or(text), false),
            };
            let Some(index) = names.iter().position(|known| known == name) else {
                let names = names.join(", ");
                return Err(Error::usage(format!(
                    "--order-by: the result has no \"{name}\", only {names}"
                )));
            };
            order.push((index, is_descending));
        }
        let keys = usize::from(self.granularity.is_some()) + self.groups.len();
        order.extend((0..keys).map(|index| (index, false)));
        Ok(order)
    }
}

/// In a group, several values count as the one text that shows them.
fn groups(names: Option<&[String]>, dimensions: &[Column]) -> Result<Vec<Column>> {
    let as_text = |column: &Column| Column {
        helpers: Vec::new(),
        ..column.clone()
    };
    let Some(names) = names else {
        return Ok(dimensions.iter().map(as_text).collect());
    };
    let names = names.iter().filter(|name| !name.is_empty());
    names
        .map(|name| Ok(as_text(&dimensions[find(dimensions, name, "dimension")?])))
        .collect()
}

/// A stored row cannot be divided, and goes whole to where its bucket starts. In another time zone that is the day before.
fn warn_of_split_buckets(
    asked: Option<Granularity>,
    interval: Option<&Range<Millis>>,
    zone: Zone,
    stored: Granularity,
) {
    let splits = |time: Millis| STORABLE.contains(&time) && stored.bucket(time).start != time;
    let is_coarser = |asked: &Granularity| {
        *asked != Granularity::All
            && asked.bucket(0).end - asked.bucket(0).start
                >= stored.bucket(0).end - stored.bucket(0).start
    };
    // A year's worth of tries meets both summer and winter time.
    let tries = |asked: Granularity| {
        (0..12).map(move |month| asked.start_in(time::now() - month * 31 * DAY, zone))
    };
    let option = if asked
        .filter(is_coarser)
        .is_some_and(|asked| tries(asked).any(splits))
    {
        format!("--granularity, in {zone},")
    } else if interval.is_some_and(|interval| splits(interval.start) || splits(interval.end)) {
        "--interval".into()
    } else {
        return;
    };
    tracing::warn!(
        "{option} cuts through the table's buckets of {stored}, and each of those counts where it starts"
    );
}

/// By the name in the spec or the one in the table.
pub fn find(columns: &[Column], name: &str, kind: &str) -> Result<usize> {
    let by = |named: fn(&Column) -> &str| columns.iter().position(|column| named(column) == name);
    by(|column| &column.name)
        .or_else(|| by(|column| &column.stored_name))
        .ok_or_else(|| {
            let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            let hint =
                Some(suggestion(name, names.iter().copied())).filter(|hint| !hint.is_empty());
            Error::usage(format!(
                "the table has no {kind} \"{name}\"{}",
                hint.unwrap_or_else(|| format!("; it has: {}", names.join(", ")))
            ))
        })
}

fn ratio(text: &str, metrics: &[Column]) -> Result<(String, [usize; 2])> {
    let parts = text
        .split_once('=')
        .and_then(|(name, quotient)| Some((name, quotient.split_once('/')?)));
    let (name, (above, below)) =
        parts.ok_or_else(|| Error::usage(format!("\"{text}\" is not NAME=METRIC/METRIC")))?;
    Ok((
        name.trim().into(),
        [
            find(metrics, above.trim(), "metric")?,
            find(metrics, below.trim(), "metric")?,
        ],
    ))
}

fn quantile(text: &str, metrics: &[Column]) -> Result<Quantile> {
    let parts = text
        .split_once('=')
        .and_then(|(name, rest)| Some((name, rest.rsplit_once(':')?)));
    let (name, (column, rank)) = parts.ok_or_else(|| {
        Error::usage(format!(
            "\"{text}\" is not NAME=COLUMN:RANK, such as p95=latency:0.95"
        ))
    })?;
    let metric = find(metrics, column.trim(), "metric")?;
    let rank = (rank.trim().parse().ok())
        .filter(|rank| (0.0..=1.0).contains(rank))
        .ok_or_else(|| {
            Error::usage(format!(
                "\"{rank}\" is not a rank from 0 to 1, such as 0.95"
            ))
        })?;
    let role = &metrics[metric].role;
    if role
        .aggregate()
        .and_then(|it| it.quantile_sql("", rank))
        .is_none()
    {
        return Err(Error::usage(format!(
            "\"{column}\" is a {role}; only a KllDoublesSketch or a quantilesDoublesSketch has quantiles"
        )));
    }
    Ok(Quantile {
        name: name.trim().into(),
        metric,
        rank,
    })
}
