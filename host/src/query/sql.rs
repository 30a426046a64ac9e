//! A query in DuckDB's SQL.

use super::{Datum, Query};
use hydrant_base::text::is_control;
use hydrant_spec::{Merge, Role};
use hydrant_table::Column;
use hydrant_values::time::{self, Granularity, Zone};

impl Query {
    pub fn to_sql(&self, table: &str) -> String {
        let time = name(&self.time.stored_name);
        let keys = self
            .granularity
            .map(|granularity| bucket(granularity, self.zone, &time))
            .into_iter()
            .chain(self.groups.iter().map(|column| name(&column.stored_name)));
        let keys: Vec<_> = keys.collect();
        let metrics: Vec<_> = self
            .metrics
            .iter()
            .map(|column| self.merged(column))
            .collect();
        let ratios = self.ratios.iter().map(|(_, [above, below])| {
            format!("{} / nullif({}, 0)", metrics[*above], metrics[*below])
        });
        let selected = keys
            .iter()
            .chain(&metrics)
            .cloned()
            .chain(ratios)
            .zip(self.headings());
        let selected: Vec<_> = selected
            .map(|(value, heading)| {
                if value == name(&heading) {
                    value
                } else {
                    format!("{value} as {}", name(&heading))
                }
            })
            .collect();

        let instant = |millis| format!("timestamptz {}", text(&time::to_iso(millis)));
        let interval = self.interval.iter().map(|interval| {
            format!(
                "{time} >= {} and {time} < {}",
                instant(interval.start),
                instant(interval.end)
            )
        });
        let conditions = self.conditions.iter().map(|(column, values)| {
            let values = values.iter().map(literal).collect::<Vec<_>>().join(", ");
            let is_one = format!("{} in ({values})", name(&column.stored_name));
            column.helpers.first().map_or(is_one.clone(), |list| {
                format!("({is_one} or list_has_any({}, [{values}]))", name(list))
            })
        });
        let order = self.order.iter().map(|(place, is_descending)| {
            format!("{}{}", place + 1, if *is_descending { " desc" } else { "" })
        });
        let clauses = [
            ("select", selected.join(", ")),
            ("from", format!("delta_scan({})", text(table))),
            (
                "where",
                interval.chain(conditions).collect::<Vec<_>>().join(" and "),
            ),
            (
                "group by",
                (1..=keys.len())
                    .filter(|_| self.merges)
                    .map(|place| place.to_string())
                    .collect::<Vec<_>>()
                    .join(", "),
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
            ("order by", order.collect::<Vec<_>>().join(", ")),
            (
                "limit",
                self.limit
                    .map(|limit| limit.to_string())
                    .unwrap_or_default(),
            ),
        ];
        let lines: Vec<_> = clauses
            .iter()
            .filter(|(_, body)| !body.is_empty())
            .map(|(keyword, body)| format!("{keyword} {body}"))
            .collect();
        lines.join("\n") + ";"
    }

    fn merged(&self, column: &Column) -> String {
        let (Role::Metric(aggregate), true) = (column.role, self.merges) else {
            return name(&column.stored_name);
        };
        let (value, order) = (
            name(&column.stored_name),
            column
                .helpers
                .iter()
                .map(|helper| name(helper))
                .collect::<Vec<_>>()
                .join(", "),
        );
        match aggregate.merge {
            Merge::Sum => format!("sum({value})"),
            Merge::Min => format!("min({value})"),
            Merge::Max => format!("max({value})"),
            Merge::First => format!("arg_min({value}, ({order}))"),
            Merge::Last => format!("arg_max({value}, ({order}))"),
        }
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

fn literal(datum: &Datum) -> String {
    match datum {
        Datum::Text(value) => text(value),
        Datum::Long(number) => number.to_string(),
        Datum::Time(number) => number.to_string(),
        Datum::Float(number) => format!("'{number:?}'::float"),
        Datum::Double(number) => format!("'{number:?}'::double"),
        Datum::Null => "null".into(),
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
