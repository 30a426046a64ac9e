//! Reads Druid's filters. A spec's JSON is at most 128 deep, which bounds their nesting.

use hydrant_config::{Node, Object};
use hydrant_values::expr::{java_regex, like_regex};
use hydrant_values::filter::{Condition, Filter, Limit, Order, Test};
use hydrant_values::value::{Value, parse_double};
use regex::Regex;

use super::data_schema::read_expression;

const KINDS: [&str; 22] = [
    "selector",
    "equals",
    "null",
    "in",
    "inType",
    "bound",
    "range",
    "like",
    "regex",
    "search",
    "interval",
    "columnComparison",
    "expression",
    "true",
    "false",
    "and",
    "or",
    "not",
    "istrue",
    "isfalse",
    "nottrue",
    "notfalse",
];
const ORDERS: [(&str, Order); 3] = [
    ("lexicographic", Order::Lexicographic),
    ("numeric", Order::Numeric),
    ("strlen", Order::Length),
];
const MATCH_TYPES: [(&str, Order); 4] = [
    ("STRING", Order::Lexicographic),
    ("LONG", Order::Number),
    ("FLOAT", Order::Number),
    ("DOUBLE", Order::Number),
];

pub fn read(node: &Node<'_>) -> Option<Filter> {
    let mut filter = Filter::default();
    filter.root = read_condition(node, &mut filter)?;
    Some(filter)
}

/// Adds the fields that it reads to `filter`.
pub fn read_condition(node: &Node<'_>, filter: &mut Filter) -> Option<Condition> {
    let spec = node.object()?;
    let Some(kind) = spec
        .require("type")
        .and_then(|kind| kind.choice("filter", &KINDS.map(|kind| (kind, kind))))
    else {
        return spec.abandon();
    };
    spec.ignore(&["filterTuning"]);
    spec.refuse(&["extractionFn"]);
    let inner = |filter: &mut Filter| read_condition(&spec.require("field")?, filter).map(Box::new);
    let inners = |filter: &mut Filter| {
        spec.require("fields")?
            .each(|field| read_condition(field, filter))
    };
    Some(match kind {
        "true" => Condition::True,
        "false" => Condition::Not(Box::default()),
        "and" => Condition::All(inners(filter)?),
        "or" => Condition::Any(inners(filter)?),
        "not" => Condition::Not(inner(filter)?),
        "istrue" | "isfalse" => Condition::Is(kind == "istrue", inner(filter)?),
        "nottrue" | "notfalse" => {
            Condition::Not(Box::new(Condition::Is(kind == "nottrue", inner(filter)?)))
        }
        "columnComparison" => Condition::SameValue(
            spec.require("dimensions")?
                .each(|item| Some(filter.index_of(compared_column(item)?)))?,
        ),
        "expression" => {
            let expression = read_expression(&spec.require("expression")?)?;
            let indices = expression
                .names
                .iter()
                .map(|name| filter.index_of(name))
                .collect();
            Condition::Expression(expression, indices)
        }
        "equals" | "null" | "inType" | "range" => {
            let column = spec.require("column").and_then(|name| name.name());
            read_typed(kind, &spec, filter.index_of(column.unwrap_or_default()))?
        }
        _ => {
            let (column, test) = (
                spec.require("dimension").and_then(|name| name.name()),
                read_test(kind, &spec)?,
            );
            Condition::Field(filter.index_of(column?), test)
        }
    })
}

fn compared_column<'a>(node: &Node<'a>) -> Option<&'a str> {
    if node.value.is_string() {
        return node.name();
    }
    let spec = node.object()?;
    spec.ignore(&["outputName", "outputType"]);
    spec.or("type", (), |kind| {
        kind.choice("dimension spec", &[("default", ())])
    })?;
    spec.require("dimension")?.name()
}

/// The filters that came with SQL's nulls, and name the type of their values.
fn read_typed(kind: &str, spec: &Object<'_>, index: usize) -> Option<Condition> {
    let is_null = || {
        Condition::Is(
            true,
            Box::new(Condition::Field(
                index,
                Test::OneOf {
                    texts: Default::default(),
                    has_null: true,
                },
            )),
        )
    };
    if kind == "null" {
        return Some(is_null());
    }
    let order = spec
        .require("matchValueType")?
        .choice("matchValueType", &MATCH_TYPES)?;
    let equals = |node: &Node<'_>| {
        let limit = Some(Limit {
            value: limit_value(node, order)?,
            is_open: false,
        });
        Some(Condition::Field(
            index,
            Test::Within {
                order,
                lower: limit.clone(),
                upper: limit,
                null_is_least: false,
            },
        ))
    };
    match kind {
        "equals" => equals(&spec.require("matchValue")?),
        "inType" => {
            let values = spec
                .get("sortedValues")
                .or_else(|| spec.require("values"))?;
            values
                .each(|value| {
                    if value.value.is_null() {
                        Some(is_null())
                    } else {
                        equals(value)
                    }
                })
                .map(Condition::Any)
        }
        _ => read_limits(spec, order, false).map(|test| Condition::Field(index, test)),
    }
}

fn read_test(kind: &str, spec: &Object<'_>) -> Option<Test> {
    let one_of = |values: Vec<Option<String>>| Test::OneOf {
        has_null: values.contains(&None),
        texts: values.into_iter().flatten().collect(),
    };
    let text_or_null = |node: &Node<'_>| {
        if node.value.is_null() {
            Some(None)
        } else {
            node.scalar().map(Some)
        }
    };
    Some(match kind {
        "selector" => one_of(vec![spec.or("value", None, text_or_null)?]),
        "in" => one_of(spec.require("values")?.each(text_or_null)?),
        "bound" => {
            spec.refuse(&["alphaNumeric"]);
            read_limits(
                spec,
                spec.or("ordering", Order::Lexicographic, |node| {
                    node.choice("ordering", &ORDERS)
                })?,
                true,
            )?
        }
        "interval" => Test::During(spec.require("intervals")?.each(Node::interval)?),
        "search" => Test::Matches(read_search(&spec.require("query")?.object()?)?),
        "like" => {
            let (escape, pattern) = (
                spec.or("escape", None, |escape| Some(escape.text()?.chars().next())),
                spec.require("pattern")?,
            );
            Test::Matches(vec![pattern.checked(like_regex(pattern.text()?, escape?))?])
        }
        _ => Test::Matches(vec![read_regex(&spec.require("pattern")?)?]),
    })
}

fn read_limits(spec: &Object<'_>, order: Order, is_bound: bool) -> Option<Test> {
    let [lower_open, upper_open] = if is_bound {
        ["lowerStrict", "upperStrict"]
    } else {
        ["lowerOpen", "upperOpen"]
    };
    let limit = |key, open_key| {
        let is_open = spec.or(open_key, false, Node::flag)?;
        spec.or(key, None, |node| {
            Some(Some(Limit {
                value: limit_value(node, order)?,
                is_open,
            }))
        })
    };
    match (limit("lower", lower_open), limit("upper", upper_open)) {
        (Some(None), Some(None)) => spec.node.error("it needs lower or upper"),
        (lower, upper) => Some(Test::Within {
            order,
            lower: lower?,
            upper: upper?,
            null_is_least: is_bound,
        }),
    }
}

fn limit_value(node: &Node<'_>, order: Order) -> Option<Value<'static>> {
    let text = node.scalar()?;
    match (
        order,
        text.parse()
            .map(Value::Long)
            .ok()
            .or(parse_double(&text).map(Value::Double)),
    ) {
        (Order::Number, number) => number.or_else(|| node.expected("a number")),
        _ => Some(Value::Text(text.into())),
    }
}

fn read_regex(node: &Node<'_>) -> Option<Regex> {
    node.checked(java_regex(node.text()?))
}

fn read_search(query: &Object<'_>) -> Option<Vec<Regex>> {
    let kind = query.require("type")?.choice(
        "search query",
        &[
            "contains",
            "insensitive_contains",
            "fragment",
            "regex",
            "all",
        ]
        .map(|kind| (kind, kind)),
    )?;
    let is_sensitive =
        query.or("caseSensitive", false, Node::flag)? && kind != "insensitive_contains";
    let fragments = match kind {
        "regex" => return Some(vec![read_regex(&query.require("pattern")?)?]),
        "all" => Vec::new(),
        "fragment" => query.require("values")?.each(Node::scalar)?,
        _ => vec![query.require("value")?.scalar()?],
    };
    let regex = |fragment: &String| {
        query.node.checked(Regex::new(&format!(
            "{}{}",
            if is_sensitive { "" } else { "(?i)" },
            regex::escape(fragment)
        )))
    };
    fragments.iter().map(regex).collect()
}
