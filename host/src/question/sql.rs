//! A question in DuckDB's SQL.

use hydrant_engine::aggregators::Dialect;
use hydrant_engine::{Role, StoredType, TIME_COLUMN};
use hydrant_table::Column;
use hydrant_values::time::{self, Granularity, Zone};
use hydrant_values::value::Value;

use super::Plan;
use super::computed::Computation;
use super::conditions::{Condition, Requirement};
use crate::sql_text;

const SKETCH_EXTENSION: &str = "install datasketches from community;\nload datasketches;\n";

impl Plan {
    pub fn to_sql(&self) -> String {
        let time = name(TIME_COLUMN);
        let mut keys = Vec::from_iter(
            self.granularity
                .map(|granularity| bucket(granularity, self.zone, &time)),
        );
        let mut from = vec![format!("delta_scan({})", text(self.table.table.location()))];
        for column in &self.groups {
            let each = format!("each_{}", from.len());
            match items(column) {
                Some(items) => {
                    from.push(format!("unnest({items}) {each}(item)"));
                    keys.push(format!("{each}.item"));
                }
                None => keys.push(name(&column.stored_name)),
            }
        }
        let grouped = if self.merges { keys.len() } else { 0 };
        let direction = |is_descending| if is_descending { " desc" } else { "" };
        let order = (self.order.iter())
            .map(|&(index, is_descending)| format!("{}{}", index + 1, direction(is_descending)));
        let clauses = [
            ("select", self.selected(&keys).join(", ")),
            ("from", from.join(", ")),
            ("where", self.conditions(&time).join("\n  and ")),
            (
                "group by",
                Vec::from_iter((1..=grouped).map(|number| number.to_string())).join(", "),
            ),
            // With no key, SQL would give one row of nulls where there are no rows.
            (
                "having",
                if keys.is_empty() {
                    "count(*) > 0".into()
                } else {
                    String::new()
                },
            ),
            ("order by", Vec::from_iter(order).join(", ")),
            (
                "limit",
                self.limit
                    .map(|limit| limit.to_string())
                    .unwrap_or_default(),
            ),
        ];
        let given = clauses.iter().filter(|(_, body)| !body.is_empty());
        let lines = Vec::from_iter(given.map(|(keyword, body)| format!("{keyword} {body}")));
        let has_sketches = self
            .read_metrics()
            .iter()
            .any(|it| it.role.stored_type() == StoredType::Bytes);
        let preamble = if has_sketches { SKETCH_EXTENSION } else { "" };
        format!("{preamble}{};", lines.join("\n"))
    }

    fn selected(&self, keys: &[String]) -> Vec<String> {
        let computed = self.computed.iter().filter_map(|it| match &it.computation {
            Computation::RowCount => Some(if self.merges { "count(*)" } else { "1" }.into()),
            Computation::Ratio([above, below]) => Some(format!(
                "{} / nullif({}, 0)",
                self.merged(above),
                self.merged(below)
            )),
            Computation::Quantile(column, rank) => {
                let quantile =
                    (column.role.aggregate()?).quantile_sql(&name(&column.stored_name), *rank)?;
                Some(self.of_each_row(quantile, column))
            }
        });
        let metrics = self.metrics.iter().map(|column| self.merged(column));
        let values = keys.iter().cloned().chain(metrics).chain(computed);
        let names = self
            .headings()
            .into_iter()
            .map(|heading| name(&heading.name));
        let named = |(value, name)| {
            if value == name {
                value
            } else {
                format!("{value} as {name}")
            }
        };
        values.zip(names).map(named).collect()
    }

    fn merged(&self, column: &Column) -> String {
        let helpers: Vec<_> = column.helpers.iter().map(|helper| name(helper)).collect();
        match column.role.aggregate() {
            Some(aggregate) if self.merges => aggregate.sql(&name(&column.stored_name), &helpers),
            Some(aggregate) if aggregate.stored_type() == StoredType::Bytes => {
                self.of_each_row(aggregate.sql(&name(&column.stored_name), &helpers), column)
            }
            _ => name(&column.stored_name),
        }
    }

    /// Where rows stay apart, a subquery makes a group of each.
    fn of_each_row(&self, aggregated: String, column: &Column) -> String {
        if self.merges {
            aggregated
        } else {
            format!(
                "(select {aggregated} from (select {}))",
                name(&column.stored_name)
            )
        }
    }

    fn conditions(&self, time: &str) -> Vec<String> {
        let during = self.interval.iter().map(|interval| {
            let [start, end] =
                [interval.start, interval.end].map(|millis| text(&time::to_iso(millis)));
            format!("{time} >= timestamptz {start} and {time} < timestamptz {end}")
        });
        during
            .chain(self.conditions.iter().map(condition))
            .collect()
    }
}

fn condition(
    Condition {
        column,
        requirement,
    }: &Condition,
) -> String {
    let (own, stored_type) = (name(&column.stored_name), column.role.stored_type());
    let of_any_item = |test: &dyn Fn(&str) -> String| {
        items(column).map(|items| {
            format!(
                "exists (from unnest({items}) each(item) where {})",
                test("item")
            )
        })
    };
    match requirement {
        Requirement::OneOf(values) | Requirement::NoneOf(values) => {
            let given = values.iter().filter(|it| !it.is_null());
            let literals = Vec::from_iter(given.map(|it| literal(it, stored_type))).join(", ");
            let is_one = |value: &str| match (literals.is_empty(), values.contains(&Value::Null)) {
                (true, _) => format!("{value} is null"),
                (false, true) => format!("({value} in ({literals}) or {value} is null)"),
                (false, false) => format!("{value} in ({literals})"),
            };
            let passes = of_any_item(&is_one)
                .map_or(is_one(&own), |item| format!("({} or {item})", is_one(&own)));
            match requirement {
                Requirement::OneOf(_) => passes,
                _ => format!("({passes}) is not true"),
            }
        }
        Requirement::Compares(operator, limit) => {
            let compares = |value: &str| match limit {
                Value::Long(_) | Value::Double(_) if stored_type == StoredType::Text => {
                    format!(
                        "try_cast({value} as double) {operator} {}",
                        literal(limit, stored_type)
                    )
                }
                _ => format!("{value} {operator} {}", literal(limit, stored_type)),
            };
            of_any_item(&compares).unwrap_or(compares(&own))
        }
    }
}

/// A list with at least one item, if the dimension can have several values.
fn items(column: &Column) -> Option<String> {
    let (Role::Dimension(_), [list]) = (&column.role, &column.helpers[..]) else {
        return None;
    };
    let (own, list) = (name(&column.stored_name), name(list));
    Some(format!(
        "case when {list} is null then [{own}] when len({list}) = 0 then [null] else {list} end"
    ))
}

/// In the query's zone, whatever that of DuckDB's connection is.
fn bucket(granularity: Granularity, zone: Zone, time: &str) -> String {
    let utc = format!("make_timestamp(epoch_us({time}))");
    let length = granularity.bucket(0).end;
    let floor = |clock: &str| match granularity.name().unwrap_or_default() {
        "none" => clock.into(),
        unit @ ("second" | "minute" | "hour" | "day" | "week" | "month" | "quarter" | "year") => {
            format!("date_trunc('{unit}', {clock})::timestamp")
        }
        _ => format!("time_bucket(to_milliseconds({length}), {clock}, timestamp '1970-01-01')"),
    };
    let local = format!("timezone({}, {time})", text(&zone.to_string()));
    match zone {
        Zone::UTC => floor(&utc),
        _ if granularity == Granularity::NONE => time.into(),
        Zone::Fixed(offset) => {
            let shift = format!("to_milliseconds({offset})");
            format!(
                "timezone('UTC', {} - {shift})",
                floor(&format!("{utc} + {shift}"))
            )
        }
        // An hour that comes twice is two buckets.
        Zone::Named(_) if granularity.is_within_an_hour() => {
            format!("{time} - ({local} - {})", floor(&local))
        }
        Zone::Named(_) => format!("timezone({}, {})", text(&zone.to_string()), floor(&local)),
    }
}

fn literal(value: &Value<'_>, stored_type: StoredType) -> String {
    match value {
        Value::Double(number) if stored_type == StoredType::Float => {
            format!("'{:?}'::float", *number as f32)
        }
        Value::Double(number) => format!("'{number:?}'::double"),
        Value::Long(number) => number.to_string(),
        other => text(&other.cell().text().unwrap_or_default()),
    }
}

fn name(identifier: &str) -> String {
    sql_text::name(Dialect::DuckDb, identifier)
}

fn text(value: &str) -> String {
    sql_text::text(Dialect::DuckDb, value)
}
