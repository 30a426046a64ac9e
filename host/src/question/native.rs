//! A question as one of Druid's native queries.

use hydrant_engine::StoredType;
use hydrant_engine::aggregators::SketchKind;
use hydrant_table::Column;
use hydrant_values::time::{DAY, Granularity, Period, STORABLE, Zone, to_iso};
use hydrant_values::value::Value;
use serde_json::{Value as Json, json};

use super::Plan;
use super::computed::{Computation, Computed};
use super::conditions::{Condition, Requirement};
use crate::native::{merging_aggregator, type_name};

impl Plan {
    /// A groupBy. As in Druid, a row counts under each of its values, and null comes first.
    pub fn to_native(&self) -> Json {
        let interval = self
            .interval
            .clone()
            .unwrap_or(STORABLE.start..STORABLE.end - 1);
        let counts = self
            .computed
            .iter()
            .filter(|it| matches!(it.computation, Computation::RowCount));
        let counts = counts.map(|it| json!({"type": "count", "name": it.name}));
        let mut query = json!({
            "queryType": "groupBy",
            "dataSource": self.table.name(),
            "intervals": [format!("{}/{}", to_iso(interval.start), to_iso(interval.end))],
            "granularity": granularity(self.granularity.unwrap_or(Granularity::All), self.zone),
            "dimensions": Vec::from_iter(self.groups.iter().map(dimension)),
            "aggregations": Vec::from_iter(self.read_metrics().into_iter().filter_map(aggregation).chain(counts)),
        });
        match &Vec::from_iter(self.conditions.iter().map(filter))[..] {
            [] => {}
            [only] => query["filter"] = only.clone(),
            all => query["filter"] = json!({"type": "and", "fields": all}),
        }
        let post_aggregations = Vec::from_iter(self.computed.iter().filter_map(post_aggregation));
        if !post_aggregations.is_empty() {
            query["postAggregations"] = post_aggregations.into();
        }
        let (headings, asked) = (
            self.headings(),
            &self.order[..self.order.len() - self.key_count()],
        );
        let column = |&(index, is_descending): &(usize, bool)| {
            let heading = &headings[index];
            json!({
                "dimension": heading.name,
                "direction": if is_descending { "descending" } else { "ascending" },
                "dimensionOrder": if heading.stored_type == StoredType::Text { "lexicographic" } else { "numeric" },
            })
        };
        if !asked.is_empty() || self.limit.is_some() {
            query["limitSpec"] = json!({"type": "default", "columns": Vec::from_iter(asked.iter().map(column)), "limit": self.limit});
        }
        if !asked.is_empty() && self.granularity.is_some() {
            query["context"] = json!({"sortByDimsFirst": true});
        }
        query
    }
}

fn granularity(named: Granularity, zone: Zone) -> Json {
    let period = match named {
        _ if zone == Zone::UTC => return named.to_json(),
        Granularity::Calendar { period, .. } => period,
        Granularity::Fixed { length: DAY, .. } => Period {
            days: 1,
            ..Period::default()
        },
        Granularity::Fixed { length: DAY.., .. } => Period {
            weeks: 1,
            ..Period::default()
        },
        Granularity::Fixed {
            length: millis @ 2..,
            ..
        } => Period {
            millis,
            ..Period::default()
        },
        _ => return named.to_json(),
    };
    json!({"type": "period", "period": period.to_string(), "timeZone": zone.to_string()})
}

fn dimension(column: &Column) -> Json {
    let (name, stored_type) = (&column.stored_name, column.role.stored_type());
    match stored_type {
        StoredType::Text => json!(name),
        _ => {
            json!({"type": "default", "dimension": name, "outputName": name, "outputType": type_name(stored_type)})
        }
    }
}

fn aggregation(column: &Column) -> Option<Json> {
    let mut aggregation = merging_aggregator(&column.stored_name, column.role.aggregate()?);
    if column.role.aggregate()?.sketch_kind() == Some(SketchKind::Hll) {
        aggregation["round"] = true.into();
    }
    Some(aggregation)
}

fn post_aggregation(Computed { name, computation }: &Computed) -> Option<Json> {
    Some(match computation {
        Computation::RowCount => return None,
        Computation::Ratio(both) => {
            // An expression quotes a name as JSON does.
            let [above, below] = both.each_ref().map(|it| json!(it.stored_name));
            let expression = format!("if({below} == 0, null, cast({above}, 'DOUBLE') / {below})");
            json!({"type": "expression", "name": name, "expression": expression})
        }
        Computation::Quantile(column, rank) => json!({
            "type": "KllDoublesSketchToQuantile",
            "name": name,
            "field": {"type": "fieldAccess", "fieldName": column.stored_name},
            "fraction": rank,
        }),
    })
}

fn filter(condition: &Condition) -> Json {
    let name = &condition.column.stored_name;
    let one_of = |values: &[Value<'_>]| json!({"type": "in", "dimension": name, "values": Vec::from_iter(values.iter().map(|it| condition.text_of(it)))});
    match &condition.requirement {
        Requirement::OneOf(values) => one_of(values),
        Requirement::NoneOf(values) => json!({"type": "nottrue", "field": one_of(values)}),
        Requirement::Compares(operator, limit) => {
            let is_text = matches!(limit, Value::Text(_));
            let mut bound = json!({"type": "bound", "dimension": name, "ordering": if is_text { "lexicographic" } else { "numeric" }});
            let (end, strictness) = if operator.starts_with('<') {
                // Without it, null would pass.
                bound["lower"] = if is_text { "" } else { "-1e308" }.into();
                ("upper", "upperStrict")
            } else {
                ("lower", "lowerStrict")
            };
            bound[end] = condition.text_of(limit).into();
            bound[strictness] = (!operator.ends_with('=')).into();
            bound
        }
    }
}
