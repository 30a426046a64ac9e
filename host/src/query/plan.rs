//! Checks a question against a table's columns.

use std::collections::HashSet;
use std::ops::Range;

use super::{Datum, Question};
use hydrant_base::error::{Error, Result};
use hydrant_base::text::suggestion;
use hydrant_spec::{ColumnType, Role, TIME_COLUMN};
use hydrant_table::{Column, Snapshot};
use hydrant_values::time::{self, DAY, Granularity, Millis, STORABLE, Zone};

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
    pub(super) interval: Option<Range<Millis>>,
    /// A row must have one of each column's values.
    pub(super) conditions: Vec<(Column, Vec<Datum>)>,
    /// With the places of their two metrics.
    pub(super) ratios: Vec<(String, [usize; 2])>,
    /// Places among the headings, and whether the order is descending.
    pub(super) order: Vec<(usize, bool)>,
    pub(super) limit: Option<usize>,
}

impl Query {
    pub fn new(question: &Question, snapshot: &Snapshot) -> Result<Self> {
        let (definition, columns) = (snapshot.definition()?, snapshot.columns()?);
        let own_zone = || {
            definition
                .query_granularity
                .zone()
                .or(definition.segment_granularity.zone())
        };
        let zone = question.zone.or_else(own_zone).unwrap_or(Zone::UTC);
        let with_role = |is_wanted: fn(Role) -> bool| {
            columns
                .iter()
                .filter(|column| is_wanted(column.role))
                .cloned()
                .collect::<Vec<_>>()
        };
        let (dimensions, metrics) = (
            with_role(|role| matches!(role, Role::Dimension(_))),
            with_role(|role| matches!(role, Role::Metric(_))),
        );
        let dimension = |name: &str| {
            find(&dimensions, name, "dimension").map(|place| dimensions[place].clone())
        };
        let mut groups: Vec<_> = match &question.group_by {
            None => dimensions.clone(),
            Some(names) => names
                .iter()
                .filter(|name| !name.is_empty())
                .map(|name| dimension(name))
                .collect::<Result<_>>()
                .map_err(|error| error.at("--group-by"))?,
        };
        // In a group, several values count as the one text that shows them.
        groups.iter_mut().for_each(|column| column.helpers.clear());
        let interval = question
            .interval
            .as_ref()
            .and_then(|text| time::parse_interval_in(text, zone));
        let granularity = question
            .granularity
            .or(question.group_by.is_none().then_some(Granularity::NONE));
        warn_of_split_buckets(
            question.granularity,
            interval.as_ref(),
            zone,
            definition.query_granularity,
        );
        let mut query = Self {
            time: with_role(|role| role == Role::Time)
                .pop()
                .ok_or_else(|| Error::failed(format!("the table has no {TIME_COLUMN}")))?,
            granularity: granularity.filter(|granularity| *granularity != Granularity::All),
            zone,
            groups,
            merges: definition.rollup
                || question.group_by.is_some()
                || question.granularity.is_some(),
            interval,
            conditions: Vec::new(),
            ratios: question
                .ratios
                .iter()
                .map(|text| ratio(text, &metrics).map_err(|error| error.at("--ratio")))
                .collect::<Result<_>>()?,
            metrics,
            order: Vec::new(),
            limit: question.limit,
        };
        for text in &question.conditions {
            let (column, value) =
                condition(text, dimension).map_err(|error| error.at("--where"))?;
            match query
                .conditions
                .iter_mut()
                .find(|(known, _)| *known == column)
            {
                Some((_, values)) => values.push(value),
                None => query.conditions.push((column, vec![value])),
            }
        }
        let headings = query.headings();
        let mut distinct = HashSet::new();
        if let Some(twice) = headings.iter().find(|heading| !distinct.insert(*heading)) {
            return Err(Error::usage(format!(
                "the result would have two columns named \"{twice}\""
            )));
        }
        for text in &question.order_by {
            let (name, is_descending) = text
                .strip_suffix(":desc")
                .map_or((text.strip_suffix(":asc").unwrap_or(text), false), |name| {
                    (name, true)
                });
            let missing = || {
                Error::usage(format!(
                    "--order-by: the result has no \"{name}\", only {}",
                    headings.join(", ")
                ))
            };
            query.order.push((
                headings
                    .iter()
                    .position(|heading| heading == name)
                    .ok_or_else(missing)?,
                is_descending,
            ));
        }
        let keys = usize::from(query.granularity.is_some()) + query.groups.len();
        query.order.extend((0..keys).map(|place| (place, false)));
        Ok(query)
    }

    pub fn headings(&self) -> Vec<String> {
        let columns = self
            .granularity
            .map(|_| &self.time)
            .into_iter()
            .chain(&self.groups)
            .chain(&self.metrics);
        columns
            .map(|column| &column.stored_name)
            .chain(self.ratios.iter().map(|(name, _)| name))
            .cloned()
            .collect()
    }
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
fn find(columns: &[Column], name: &str, kind: &str) -> Result<usize> {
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

fn condition(text: &str, dimension: impl Fn(&str) -> Result<Column>) -> Result<(Column, Datum)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Error::usage(format!("\"{text}\" is not COLUMN=VALUE")))?;
    let column = dimension(name)?;
    let datum = match column.role {
        Role::Dimension(ColumnType::Long) => value
            .parse::<i64>()
            .ok()
            .map(|number| Datum::Long(number.into())),
        Role::Dimension(ColumnType::Double) => value.parse().ok().map(Datum::Double),
        Role::Dimension(ColumnType::Float) => value.parse().ok().map(Datum::Float),
        _ => Some(Datum::Text(value.into())),
    };
    let datum = datum.ok_or_else(|| {
        Error::usage(format!(
            "\"{value}\" does not fit \"{name}\", a {}",
            column.role
        ))
    })?;
    Ok((column, datum))
}
