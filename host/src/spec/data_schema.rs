//! Reads `dataSchema`: the table's name, its time, its columns and how it rolls up.

use std::collections::HashSet;

use super::node::{Node, Object};
use super::{Aggregate, ColumnType, DataSchema, Dimension, Metric, TIME_COLUMN};
use crate::time::{Granularity, TimeFormat};

/// Several times the widest tables that Druid is run with.
const MAX_COLUMNS: usize = 10_000;

pub fn read(node: &Node<'_>) -> Option<DataSchema> {
    let schema = node.object()?;
    if let Some(parser) = schema.get("parser") {
        return parser
            .refuse("parser and parseSpec; use timestampSpec, dimensionsSpec and inputFormat")
            .or(schema.abandon());
    }
    schema.refuse(&["projections"]);
    if let Some(transforms) = schema.get("transformSpec").and_then(|node| node.object()) {
        transforms.refuse(&["transforms", "filter"]);
    }
    let mut names = Names::default();
    let data_source = schema.require("dataSource").and_then(|node| read_data_source(&node));
    let time = schema.require("timestampSpec").and_then(|node| read_time(&node.object()?));
    let dimensions = schema.require("dimensionsSpec").and_then(|node| read_dimensions(&node.object()?, &mut names));
    let metrics =
        schema.or("metricsSpec", Vec::new(), |list| list.each(|metric| read_metric(metric.object()?, &mut names)));
    let granularities = schema.or("granularitySpec", (Granularity::NONE, Granularity::DAY, true), read_granularities);
    if names.0.len() > MAX_COLUMNS {
        return node.error(format!("a table is limited to {MAX_COLUMNS} columns"));
    }
    let ((time_field, time_format), (query_granularity, segment_granularity, rollup)) = (time?, granularities?);
    Some(DataSchema {
        data_source: data_source?,
        time_field,
        time_format,
        dimensions: dimensions?,
        metrics: metrics?,
        query_granularity,
        segment_granularity,
        rollup,
    })
}

fn read_data_source(node: &Node<'_>) -> Option<String> {
    let name = node.name()?;
    if name.starts_with('.') || name.len() > 255 || name.contains(|c: char| c.is_control() || c == '/' || c == '\\') {
        return node.expected("a folder's name: up to 255 bytes, with no slash, control character or leading dot");
    }
    Some(name.into())
}

fn read_time(spec: &Object<'_>) -> Option<(String, TimeFormat)> {
    spec.refuse(&["missingValue"]);
    let field = spec.or("column", "timestamp", Node::name);
    let format = spec.or("format", TimeFormat::Auto, |node| {
        let name = node.text()?;
        let known = TimeFormat::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        known.or_else(|| node.unsupported("timestamp format", &TimeFormat::ALL.map(TimeFormat::name)))
    });
    Some((field?.into(), format?))
}

/// The column names that are taken.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn claim(&mut self, node: &Node<'_>) -> Option<String> {
        let name = node.name()?;
        if name == TIME_COLUMN || !self.0.insert(name.into()) {
            return node.error(format!("another column is already named \"{name}\""));
        }
        Some(name.into())
    }
}

fn read_dimensions(spec: &Object<'_>, names: &mut Names) -> Option<Vec<Dimension>> {
    // Exclusions only bear on discovered dimensions.
    spec.ignore(&["dimensionExclusions", "forceSegmentSortByTime"]);
    spec.refuse(&["includeAllDimensions", "spatialDimensions", "useSchemaDiscovery"]);
    let dimensions = spec.or("dimensions", Vec::new(), |list| list.each(|item| read_dimension(item, names)))?;
    if dimensions.is_empty() {
        return spec.node.refuse("schemaless ingestion, which no \"dimensions\" asks for; list them");
    }
    Some(dimensions)
}

fn read_dimension(node: &Node<'_>, names: &mut Names) -> Option<Dimension> {
    if node.value.is_string() {
        return Some(Dimension { name: names.claim(node)?, column_type: ColumnType::String });
    }
    let dimension = node.object()?;
    dimension.ignore(&["createBitmapIndex"]);
    dimension.refuse(&["multiValueHandling"]);
    let name = dimension.require("name").and_then(|name| names.claim(&name));
    let column_type = dimension.or("type", ColumnType::String, |kind| {
        let known = ColumnType::ALL.into_iter().find(|known| kind.value == known.name());
        known.or_else(|| kind.unsupported("dimension type", &ColumnType::ALL.map(ColumnType::name)))
    });
    Some(Dimension { name: name?, column_type: column_type? })
}

fn read_metric(metric: Object<'_>, names: &mut Names) -> Option<Metric> {
    let Some(kind) = metric.require("type") else { return metric.abandon() };
    let is_count = kind.value == "count";
    let known = Aggregate::ALL.into_iter().find(|known| kind.value == known.name());
    let Some(aggregate) = known.or(is_count.then_some(Aggregate::LongSum)) else {
        let supported: Vec<_> = ["count"].into_iter().chain(Aggregate::ALL.map(Aggregate::name)).collect();
        return kind.unsupported("aggregator", &supported).or(metric.abandon());
    };
    let name = metric.require("name").and_then(|name| names.claim(&name));
    metric.refuse(&["expression"]);
    metric.ignore(&["fieldName"]);
    let field = if is_count { None } else { Some(metric.require("fieldName")?.name()?.into()) };
    Some(Metric { name: name?, field, aggregate })
}

fn read_granularities(node: &Node<'_>) -> Option<(Granularity, Granularity, bool)> {
    let spec = node.object()?;
    spec.refuse(&["intervals"]);
    if let Some(kind) = spec.get("type").filter(|kind| kind.value != "uniform") {
        kind.unsupported::<()>("granularitySpec type", &["uniform"]);
    }
    let query = spec.or("queryGranularity", Granularity::NONE, read_granularity);
    let segment = spec.or("segmentGranularity", Granularity::DAY, read_granularity);
    let rollup = spec.or("rollup", true, Node::flag);
    Some((query?, segment?, rollup?))
}

fn read_granularity(node: &Node<'_>) -> Option<Granularity> {
    // Druid prints `none` and `all` as objects.
    let name = node.value.get("type").map_or_else(|| node.clone(), |name| node.child("type", name));
    Granularity::named(name.text()?).or_else(|| name.unsupported("granularity", &Granularity::names()))
}
