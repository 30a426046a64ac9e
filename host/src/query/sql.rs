//! A query in DuckDB's SQL.

use hydrant_base::text::is_control;
use hydrant_engine::StoredType;
use hydrant_table::Column;
use hydrant_values::time::{self, Granularity, Zone};
use hydrant_values::value::Value;

use super::Query;

const SKETCH_EXTENSION: &str = "install datasketches from community;\nload datasketches;\n";

impl Query {
    pub fn to_sql(&self, table: &str) -> String {
        let time = name(&self.time.stored_name);
        let mut keys = Vec::from_iter(
            self.granularity
                .map(|granularity| bucket(granularity, self.zone, &time)),
        );
        keys.extend(self.groups.iter().map(|column| name(&column.stored_name)));
        let grouped = if self.merges { keys.len() } else { 0 };
        let direction = |is_descending| if is_descending { " desc" } else { "" };
        let order = self
            .order
            .iter()
            .map(|&(index, is_descending)| format!("{}{}", index + 1, direction(is_descending)));
        let clauses = [
            ("select", self.selected(&keys).join(", ")),
            ("from", format!("delta_scan({})", text(table))),
            ("where", self.conditions(&time).join(" and ")),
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
        let has_sketches =
            (self.metrics.iter()).any(|it| it.role.stored_type() == StoredType::Bytes);
        let preamble = if has_sketches { SKETCH_EXTENSION } else { "" };
        format!("{preamble}{};", lines.join("\n"))
    }

    fn selected(&self, keys: &[String]) -> Vec<String> {
        let metrics: Vec<_> = self
            .metrics
            .iter()
            .map(|column| self.merged(column))
            .collect();
        let ratios = self.ratios.iter().map(|(_, [above, below])| {
            format!("{} / nullif({}, 0)", metrics[*above], metrics[*below])
        });
        let quantiles = self.quantiles.iter().filter_map(|it| {
            let column = &self.metrics[it.metric];
            let quantile =
                (column.role.aggregate()?).quantile_sql(&name(&column.stored_name), it.rank)?;
            Some(self.of_each_row(quantile, column))
        });
        let values = keys
            .iter()
            .chain(&metrics)
            .cloned()
            .chain(ratios)
            .chain(quantiles);
        let names = self
            .headings()
            .into_iter()
            .map(|heading| name(&heading.name));
        values
            .zip(names)
            .map(|(value, name)| {
                if value == name {
                    value
                } else {
                    format!("{value} as {name}")
                }
            })
            .collect()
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
        let mut conditions = Vec::new();
        if let Some(interval) = &self.predicate.interval {
            let [start, end] =
                [interval.start, interval.end].map(|millis| text(&time::to_iso(millis)));
            conditions.push(format!(
                "{time} >= timestamptz {start} and {time} < timestamptz {end}"
            ));
        }
        for (column, values) in &self.predicate.conditions {
            let values = Vec::from_iter(
                values
                    .iter()
                    .map(|value| literal(value, column.role.stored_type())),
            )
            .join(", ");
            let is_one = format!("{} in ({values})", name(&column.stored_name));
            conditions.push(match column.helpers.first() {
                Some(list) => format!("({is_one} or list_has_any({}, [{values}]))", name(list)),
                None => is_one,
            });
        }
        conditions
    }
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
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// A control character is spelt by its number, so that the statement can be printed.
fn text(value: &str) -> String {
    let spelt = |character: char| match character {
        '\'' => "''".into(),
        _ if is_control(character) => format!("' || chr({}) || '", u32::from(character)),
        _ => character.to_string(),
    };
    format!("'{}'", value.chars().map(spelt).collect::<String>())
}
