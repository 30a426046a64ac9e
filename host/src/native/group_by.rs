//! `groupBy`.

use hydrant_base::error::Result;
use hydrant_config::{Node, Object};
use hydrant_engine::TIME_COLUMN;
use serde::Serialize;

use super::rows::{Record, ResultRows};
use super::selection::Selection;
use super::{
    NativeQuery, Settings, aggregations, context_flag, count_of_at_least, dimensions, having,
    to_json,
};
use crate::query::{Context, Order, Slot, SortKey, Source, time_of};

/// Each reads the rows again. This allows a cube of eight dimensions.
const MAX_SUBTOTALS: usize = 256;
const DIRECTIONS: [(&str, bool); 4] = [
    ("ascending", false),
    ("asc", false),
    ("descending", true),
    ("desc", true),
];

struct GroupBy {
    selection: Selection,
    /// The keys of each subtotal, in its own order. Without a `subtotalsSpec` there is one, with all keys.
    groupings: Vec<Vec<Slot>>,
    /// The order of the whole result, if the `limitSpec` has columns.
    order: Vec<SortKey>,
    offset: usize,
    limit: Option<usize>,
}

#[derive(Default)]
struct LimitSpec {
    columns: Vec<SortKey>,
    offset: usize,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Event<'a> {
    version: &'static str,
    timestamp: String,
    event: Record<'a>,
}

pub fn read(spec: &Object<'_>, settings: Settings<'_>) -> Option<Box<dyn NativeQuery>> {
    spec.ignore(&[
        "dimensions",
        "aggregations",
        "postAggregations",
        "having",
        "limitSpec",
        "subtotalsSpec",
        "descending",
    ]);
    let mut selection = Selection::read(spec, settings)?;
    let keys = spec.or("dimensions", Vec::new(), |list| {
        list.each(|it| dimensions::add(it, &mut selection, settings))
    })?;
    aggregations::add_all(spec, &mut selection, settings)?;
    let having = spec.or("having", None, |it| {
        having::read(it, &selection, settings).map(Some)
    });
    let groupings = spec.or("subtotalsSpec", vec![keys], |it| {
        read_subtotals(it, &selection)
    });
    let LimitSpec {
        columns,
        offset,
        limit,
    } = spec.or("limitSpec", LimitSpec::default(), |it| {
        read_limit_spec(it, &selection)
    })?;
    let order = match (
        columns.is_empty(),
        context_flag(spec, "sortByDimsFirst", false)?,
    ) {
        (true, _) => Vec::new(),
        (false, true) => [columns, selection.by_time(false)].concat(),
        (false, false) => [selection.by_time(false), columns].concat(),
    };
    selection.query.having = having?;
    selection.query.limit = limit.map(|it| it.saturating_add(offset));
    Some(Box::new(GroupBy {
        selection,
        groupings: groupings?,
        order,
        offset,
        limit,
    }))
}

fn read_subtotals(node: &Node<'_>, selection: &Selection) -> Option<Vec<Vec<Slot>>> {
    let key = |name: &Node<'_>| match selection.named(name)?.value {
        key @ Slot::Key(_) => Some(key),
        _ => name.expected("one of the dimensions"),
    };
    let subtotals = node.each(|names| names.each(key))?;
    if subtotals.len() > MAX_SUBTOTALS {
        return node.error(format!("a query is limited to {MAX_SUBTOTALS} subtotals"));
    }
    Some(subtotals)
}

fn read_limit_spec(node: &Node<'_>, selection: &Selection) -> Option<LimitSpec> {
    let spec = node.object()?;
    spec.or("type", (), |it| {
        it.choice("limitSpec", &[("default", ()), ("NoopLimitSpec", ())])
    })?;
    let columns = spec.or("columns", Vec::new(), |list| {
        list.each(|it| read_sort_key(it, selection))
    });
    let offset = spec.or("offset", 0, |it| count_of_at_least(it, 0));
    let limit = spec.or("limit", None, |it| count_of_at_least(it, 1).map(Some));
    Some(LimitSpec {
        columns: columns?,
        offset: offset?,
        limit: limit?,
    })
}

fn read_sort_key(node: &Node<'_>, selection: &Selection) -> Option<SortKey> {
    let (name, is_descending, order) = if node.value.is_string() {
        (node.clone(), false, Order::Lexicographic)
    } else {
        let spec = node.object()?;
        let is_descending = spec.or("direction", false, |it| it.choice("direction", &DIRECTIONS));
        let order = spec.or(
            "dimensionOrder",
            Order::Lexicographic,
            dimensions::read_order,
        );
        (spec.require("dimension")?, is_descending?, order?)
    };
    let slot = if name.value == TIME_COLUMN {
        Slot::Time
    } else {
        selection.named(&name)?.value
    };
    let order = if matches!(slot, Slot::Key(_)) {
        order
    } else {
        Order::Natural
    };
    Some(SortKey::new(slot, order, is_descending))
}

impl NativeQuery for GroupBy {
    fn rows<'c>(&self, source: &Source, context: &'c Context) -> Result<ResultRows<'c>> {
        let mut result = ResultRows::new(&self.selection, context);
        let mut query = self.selection.query.clone();
        for kept in &self.groupings {
            for (index, key) in query.keys.iter_mut().enumerate() {
                key.is_blank = !kept.contains(&Slot::Key(index));
            }
            let by_keys = kept
                .iter()
                .map(|it| SortKey::ascending(*it, Order::Natural));
            query.order = [&self.order[..], &self.selection.by_time(false)].concat();
            query.order.extend(by_keys);
            result.add_answer(&query, source, context)?;
        }
        query.order.clone_from(&self.order);
        result.rows.sort_by(|a, b| query.compare(a, b));
        if query.buckets.is_none() {
            // As in SQL, a total is there even if no row counts.
            if result.rows.is_empty() && query.keys.is_empty() && query.having.is_none() {
                result.push(query.empty_row()?)?;
            }
            result.set_times(query.span().start);
        }
        result.skip_and_take(self.offset, self.limit);
        Ok(result)
    }

    fn reply(&self, source: &Source, context: &Context) -> Result<Vec<u8>> {
        let result = self.rows(source, context)?;
        let events = result.rows.iter().map(|row| Event {
            version: "v1",
            timestamp: self.selection.zone.to_iso(time_of(row)),
            event: result.record(row, true),
        });
        to_json(&Vec::from_iter(events))
    }
}
