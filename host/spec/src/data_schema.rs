//! Reads `dataSchema`: the table's name, its time, its transforms and how it rolls up.

use std::sync::{Arc, Once};

use hydrant_base::text::excerpt;
use hydrant_config::{Node, Object};
use hydrant_values::expr::Expression;
use hydrant_values::lookup::Lookups;
use hydrant_values::time::{self, Granularity, Millis, STORABLE, TimeFormat, Zone};

use super::columns::{self, Names};
use super::{DataSchema, GranularitySpec, TimeSpec, Transform, filters, joined};

const DEFAULT_GRANULARITY: GranularitySpec = GranularitySpec {
    query: Granularity::NONE,
    segment: Granularity::DAY,
    rollup: true,
    intervals: Vec::new(),
};

/// `parsed` holds the timestampSpec and the dimensionsSpec: the schema itself, or in older specs its parseSpec.
pub fn read(schema: &Object<'_>, parsed: &Object<'_>, lookups: &Lookups) -> Option<DataSchema> {
    schema.refuse(&["projections"]);
    let mut names = Names::default();
    let data_source = schema
        .require("dataSource")
        .and_then(|node| read_data_source(&node));
    let time = parsed
        .require("timestampSpec")
        .and_then(|node| read_time(&node.object()?));
    let dimensions = parsed.or("dimensionsSpec", columns::schemaless(), |node| {
        columns::read_dimensions(&node.object()?, &mut names)
    });
    let metrics = schema.or("metricsSpec", Vec::new(), |list| {
        list.each(|metric| columns::read_metric(metric.object()?, &mut names, lookups))
    });
    let granularity = schema.or("granularitySpec", DEFAULT_GRANULARITY, |node| {
        read_granularity_spec(&node.object()?)
    });
    let (transforms, filter) = schema.or("transformSpec", (Vec::new(), None), |node| {
        let spec = node.object()?;
        let transforms = spec.or("transforms", Vec::new(), |list| {
            read_transforms(list, lookups)
        });
        transforms.zip(spec.or("filter", None, |filter| {
            filters::read(filter, lookups).map(Some)
        }))
    })?;
    let (dimensions, discovery) = dimensions?;
    Some(DataSchema {
        data_source: data_source?,
        time: time?,
        dimensions,
        discovery,
        metrics: metrics?,
        transforms,
        filter,
        granularity: granularity?,
    })
}

/// For a schema that is wrong, so that the rest of its job can still be checked. No table has its name.
pub fn stand_in() -> DataSchema {
    DataSchema {
        data_source: String::new(),
        time: TimeSpec {
            field: "timestamp".into(),
            format: TimeFormat::Auto,
            missing: None,
            zone: Zone::UTC,
        },
        dimensions: Vec::new(),
        discovery: None,
        metrics: Vec::new(),
        transforms: Vec::new(),
        filter: None,
        granularity: DEFAULT_GRANULARITY,
    }
}

/// Whether a name is safe as one component of a path.
pub fn is_data_source(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|c: char| c.is_control() || c == '/' || c == '\\')
}

fn read_data_source(node: &Node<'_>) -> Option<String> {
    let name = node.name()?;
    if !is_data_source(name) {
        return node.expected(
            "a folder's name: up to 255 bytes, with no slash, control character or leading dot",
        );
    }
    Some(name.into())
}

fn read_time(spec: &Object<'_>) -> Option<TimeSpec> {
    let field = spec.or("column", "timestamp", Node::name);
    let format = spec.or("format", TimeFormat::Auto, |node| {
        node.checked(TimeFormat::new(node.text()?))
    });
    let zone = spec.or("timeZone", Zone::UTC, read_zone);
    let missing = spec.or("missingValue", None, |node| {
        let in_zone = node
            .value
            .as_str()
            .zip(zone)
            .and_then(|(text, zone)| time::parse_iso_in(text, zone, b"T"));
        node.instant().map(|in_utc| in_zone.or(Some(in_utc)))
    });
    Some(TimeSpec {
        field: field?.into(),
        format: format?,
        missing: missing?,
        zone: zone?,
    })
}

/// Says once which rules a named zone follows, since rolled-up rows cannot be moved if those are out of date.
pub fn read_zone(node: &Node<'_>) -> Option<Zone> {
    static TOLD: Once = Once::new();
    let zone = node.checked(Zone::parse(node.text()?))?;
    if matches!(zone, Zone::Named(_)) {
        TOLD.call_once(|| tracing::info!("using {}", time::zone_rules()));
    }
    Some(zone)
}

pub fn read_expression(node: &Node<'_>, lookups: &Lookups) -> Option<Arc<Expression>> {
    let text = node.text()?;
    let expression = node.checked(
        Expression::new(text, lookups)
            .map_err(|problem| format!("in {}: {problem}", excerpt(text))),
    )?;
    if expression.mixes_logic {
        node.warn(
            "as in Druid, a || b && c is read from left to right, as (a || b) && c; add brackets to say what you mean",
        );
    }
    Some(Arc::new(expression))
}

fn read_transforms(list: &Node<'_>, lookups: &Lookups) -> Option<Vec<Transform>> {
    let transforms = list.each(|node| {
        let transform = node.object()?;
        transform.or("type", (), |kind| {
            kind.choice("transform", &[("expression", ())])
        })?;
        let (name, expression) = (
            transform.require("name").and_then(|name| name.name()),
            transform.require("expression"),
        );
        Some(Transform {
            expression: read_expression(&expression?, lookups)?,
            name: name?.into(),
        })
    })?;
    for (index, (node, transform)) in list.items()?.iter().zip(&transforms).enumerate() {
        if transforms[..index]
            .iter()
            .any(|earlier| earlier.name == transform.name)
        {
            return node.error(format!(
                "another transform is already named \"{}\"",
                transform.name
            ));
        }
        // A transform that reads its own name replaces an input field, so that field is known to be there.
        let is_only_an_output = |name: &&String| {
            transforms
                .iter()
                .any(|other| other.name == **name && !other.expression.names.contains(name))
        };
        if let Some(name) = transform.expression.names.iter().find(is_only_an_output) {
            node.warn(format!("a transform sees only input fields, not the output of the transform \"{name}\"; repeat that expression here"));
        }
    }
    Some(transforms)
}

fn read_granularity_spec(spec: &Object<'_>) -> Option<GranularitySpec> {
    let kind = spec.or("type", (), |kind| {
        kind.choice("granularitySpec type", &[("uniform", ())])
    });
    let query = spec.or(
        "queryGranularity",
        DEFAULT_GRANULARITY.query,
        read_granularity,
    );
    let segment = spec.or(
        "segmentGranularity",
        DEFAULT_GRANULARITY.segment,
        read_granularity,
    );
    let rollup = spec.or("rollup", DEFAULT_GRANULARITY.rollup, Node::flag);
    let (intervals, segment) = (
        spec.or("intervals", Vec::new(), |list| list.each(Node::interval)),
        segment?,
    );
    let segment_of = |time: Millis| segment.bucket(time.clamp(STORABLE.start, STORABLE.end - 1));
    let widened = intervals?.into_iter().map(|given| {
        if given.is_empty() || segment == Granularity::All {
            given
        } else {
            segment_of(given.start).start..segment_of(given.end - 1).end
        }
    });
    kind.and(Some(GranularitySpec {
        query: query?,
        segment,
        rollup: rollup?,
        intervals: joined(widened.collect()),
    }))
}

pub fn read_granularity(node: &Node<'_>) -> Option<Granularity> {
    let named = |name: &Node<'_>| {
        Granularity::named(name.text()?)
            .or_else(|| name.unsupported("granularity", &Granularity::names()))
    };
    if !node.value.is_object() {
        return named(node);
    }
    let spec = node.object()?;
    let kind = spec.require("type")?;
    let zone = spec.or("timeZone", Zone::UTC, read_zone);
    let origin = spec.or("origin", None, |origin| origin.instant().map(Some));
    match kind.text()? {
        "period" => {
            let period = spec.require("period")?;
            Granularity::period(period.period()?, zone?, origin?)
                .or_else(|| period.expected("a period that is not empty"))
        }
        "duration" => {
            let length = spec.require("duration")?;
            Granularity::duration(length.integer()?, origin?.unwrap_or(0))
                .or_else(|| length.expected("a positive number of milliseconds"))
        }
        _ => named(&kind),
    }
}
