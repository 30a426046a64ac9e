//! Reads `dimensionsSpec` and `metricsSpec`.

use std::collections::{BTreeSet, HashSet};

use hydrant_base::text::{excerpt, suggestion};
use hydrant_config::{Node, Object};
use hydrant_engine::aggregators::{self, InputType};
use hydrant_values::filter::{Condition, Filter};
use hydrant_values::lookup::Lookups;

use super::data_schema::read_expression;
use super::{
    Aggregate, ColumnType, Dimension, Discovery, Metric, MetricInput, MultiValueHandling,
    TIME_COLUMN, filters,
};

/// Several times the widest tables that Druid is run with.
const MAX_COLUMNS: usize = 10_000;

const MULTI_VALUE_HANDLINGS: [(&str, MultiValueHandling); 3] = [
    ("sorted_array", MultiValueHandling::Sorted),
    ("sorted_set", MultiValueHandling::SortedSet),
    ("array", MultiValueHandling::AsGiven),
];

/// The column names that are taken.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    fn claim(&mut self, node: &Node<'_>) -> Option<String> {
        let name = node.name()?;
        if name == TIME_COLUMN || !self.0.insert(name.into()) {
            return node.error(format!("another column is already named \"{name}\""));
        }
        if self.0.len() == MAX_COLUMNS + 1 {
            return node.error(format!("a table is limited to {MAX_COLUMNS} columns"));
        }
        Some(name.into())
    }
}

pub fn schemaless() -> (Vec<Dimension>, Option<Discovery>) {
    (
        Vec::new(),
        Some(Discovery {
            is_typed: false,
            exclusions: BTreeSet::new(),
        }),
    )
}

pub fn read_dimensions(
    spec: &Object<'_>,
    names: &mut Names,
) -> Option<(Vec<Dimension>, Option<Discovery>)> {
    spec.ignore(&["forceSegmentSortByTime"]);
    spec.refuse(&["spatialDimensions"]);
    // Druid lets the time be listed, to say where it comes in a segment's order.
    let is_time = |item: &Node<'_>| item.value["name"] == TIME_COLUMN;
    let dimensions = spec.or("dimensions", Vec::new(), |list| {
        list.each(|item| {
            if is_time(item) {
                Some(None)
            } else {
                read_dimension(item, names).map(Some)
            }
        })
    });
    let exclusion = |node: &Node<'_>| match node.text()? {
        name if names.0.contains(name) => node.error(format!(
            "\"{name}\" is both a dimension and excluded; remove it from one list"
        )),
        name => Some(name.to_owned()),
    };
    let exclusions = spec.or("dimensionExclusions", Vec::new(), |list| {
        list.each(exclusion)
    });
    let (is_typed, includes_all) = (
        spec.or("useSchemaDiscovery", false, Node::flag),
        spec.or("includeAllDimensions", false, Node::flag),
    );
    let (dimensions, is_typed, exclusions) =
        (dimensions?, is_typed?, exclusions?.into_iter().collect());
    let discovery = (includes_all? || is_typed || dimensions.is_empty()).then_some(Discovery {
        is_typed,
        exclusions,
    });
    Some((dimensions.into_iter().flatten().collect(), discovery))
}

fn read_dimension(node: &Node<'_>, names: &mut Names) -> Option<Dimension> {
    if node.value.is_string() {
        return Some(Dimension {
            name: names.claim(node)?,
            column_type: Some(ColumnType::String),
            multi_value_handling: MultiValueHandling::default(),
        });
    }
    let dimension = node.object()?;
    dimension.ignore(&["createBitmapIndex", "formatVersion", "columnFormatSpec"]);
    dimension.refuse(&["maxStringLength"]);
    let name = dimension
        .require("name")
        .and_then(|name| names.claim(&name));
    let multi_value_handling = dimension.or(
        "multiValueHandling",
        MultiValueHandling::default(),
        |node| node.choice("multiValueHandling", &MULTI_VALUE_HANDLINGS),
    );
    let types: Vec<_> = ColumnType::ALL
        .into_iter()
        .map(|known| (known.name(), Some(known)))
        .chain([("auto", None)])
        .collect();
    let column_type = dimension.or("type", Some(ColumnType::String), |kind| {
        let name = kind.text()?;
        if types
            .iter()
            .any(|(known, _)| known.eq_ignore_ascii_case(name))
            || name == "spatial"
        {
            return kind.choice("dimension type", &types);
        }
        let hint = suggestion(name, types.iter().map(|(known, _)| *known));
        kind.warn(format!(
            "\"{}\" is no dimension type, so this is a string, as in Druid{hint}",
            excerpt(name)
        ));
        Some(Some(ColumnType::String))
    });
    let cast = dimension.or("castToType", None, |kind| match kind.text()? {
        nested if nested.starts_with("ARRAY<") || nested == "COMPLEX<json>" => {
            Some(Some(ColumnType::Json))
        }
        _ => kind.choice("castToType", &types),
    });
    Some(Dimension {
        name: name?,
        column_type: column_type?.or(cast?),
        multi_value_handling: multi_value_handling?,
    })
}

pub fn read_metric(metric: Object<'_>, names: &mut Names, lookups: &Lookups) -> Option<Metric> {
    read_named_metric(metric, None, Filter::default(), names, lookups)
}

/// A filtered metric passes its name and its filter to the one inside it.
fn read_named_metric<'a>(
    metric: Object<'a>,
    outer_name: Option<Node<'a>>,
    mut filter: Filter,
    names: &mut Names,
    lookups: &Lookups,
) -> Option<Metric> {
    let Some(kind) = metric.require("type") else {
        return metric.abandon();
    };
    if kind.value == "filtered" {
        let condition = metric
            .require("filter")
            .and_then(|node| filters::read_condition(&node, &mut filter, lookups));
        filter.root = Condition::All(vec![filter.root, condition.unwrap_or_default()]);
        return read_named_metric(
            metric.require("aggregator")?.object()?,
            outer_name.or(metric.get("name")),
            filter,
            names,
            lookups,
        );
    }
    let Some(mut function) = kind.value.as_str().and_then(aggregators::named) else {
        let supported: Vec<_> = Aggregate::all()
            .map(|known| known.name())
            .chain(["filtered"])
            .collect();
        return kind
            .unsupported("aggregator", &supported)
            .or(metric.abandon());
    };
    let is_count = function.input_type() == InputType::Count;
    metric.ignore(&["name"]);
    let name = outer_name
        .or_else(|| metric.require("name"))
        .and_then(|name| names.claim(&name));
    let input = match (metric.get("fieldName"), metric.get("expression")) {
        _ if is_count => Some(MetricInput::Count),
        _ if function.has_several_fields() => read_fields(&metric, lookups),
        (Some(_), Some(both)) => both.error("give either fieldName or expression"),
        (None, Some(expression)) => {
            read_expression(&expression, lookups).map(MetricInput::Expression)
        }
        (_, None) => metric
            .require("fieldName")
            .and_then(|field| Some(MetricInput::Fields(vec![field.name()?.into()]))),
    };
    function.configure(&metric)?;
    Some(Metric {
        name: name?,
        input: input?,
        aggregate: function.into(),
        filter: (!matches!(filter.root, Condition::True)).then_some(filter),
    })
}

/// Older specs call them `fieldNames`.
fn read_fields(metric: &Object<'_>, lookups: &Lookups) -> Option<MetricInput> {
    let list = metric
        .get("fieldNames")
        .or_else(|| metric.require("fields"))?;
    let fields = list.each(
        |field| match filters::read_dimension_spec(field, lookups)? {
            (name, None) => Some(name.into()),
            _ => field.refuse("an extractionFn here; count a transform's result"),
        },
    )?;
    if fields.is_empty() {
        return list.expected("at least one field");
    }
    Some(MetricInput::Fields(fields))
}
