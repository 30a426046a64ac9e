//! Sorts a sample's fields into dimensions and metrics. Numbers are summed, unless they look like names, and ids are counted.

use std::collections::HashSet;

use hydrant_base::text::{counted, excerpt, printable};
use hydrant_engine::TIME_COLUMN;
use hydrant_formats::Numerals;
use hydrant_transform::double_metric;
use hydrant_values::value::{Cell, Value};
use serde_json::{Value as Json, json};

use super::amounts::Amounts;
use super::names::{is_label, is_of_individuals, unused};
use super::{Sample, Sampled};

/// Fewer distinct values than this do little harm as a dimension, and are too few to tell an id by.
const MANY_VALUES: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Long,
    Double,
    DecimalComma,
    Text,
    Nested,
}

#[derive(Default)]
pub struct Columns<'s> {
    dimensions: Vec<Json>,
    pub metrics: Vec<Json>,
    pub transforms: Vec<Json>,
    /// The fields behind the dimensions.
    pub grouped: Vec<&'s Sampled>,
    taken: HashSet<String>,
}

/// Also declares a decimal comma in the format, if the numbers have one.
pub fn propose<'s>(sample: &'s Sample, format: &mut Json) -> Columns<'s> {
    let may_have_comma =
        !sample.is_typed && (format["type"] == "tsv" || format.get("delimiter").is_some());
    let mut columns = Columns {
        taken: sample.fields.iter().map(|it| it.name.clone()).collect(),
        ..Columns::default()
    };
    columns
        .metrics
        .push(json!({"type": "count", "name": unused("count", &mut columns.taken)}));
    let mut summed = Vec::new();
    for field in sample
        .fields
        .iter()
        .filter(|it| !["", TIME_COLUMN].contains(&it.name.as_str()))
    {
        let (name, mut kind) = (
            &field.name,
            kind_of_all(field, &field.values, !sample.is_typed, may_have_comma),
        );
        if let Some(amounts) = Amounts::of(field)
            && let number @ (Kind::Long | Kind::Double | Kind::DecimalComma) =
                kind_of_all(field, &amounts.without_signs, true, may_have_comma)
        {
            columns.add_amounts(name, &amounts);
            kind = number.max(Kind::Double);
        }
        match kind {
            Kind::Nested => columns.add_dimension(field, json!({"type": "json", "name": name})),
            _ if kind == Kind::Text || is_label(name) => columns.add_text(field),
            _ => {
                // Further on there may be a fraction, which a long would cut off.
                let is_whole = kind == Kind::Long && sample.shows_all_kinds;
                columns.add_metric(if is_whole { "longSum" } else { "doubleSum" }, name, "sum");
                if field.values.len() < sample.records {
                    columns.add_count_of(name);
                }
                summed.push(field);
            }
        }
        if kind == Kind::DecimalComma && format.get("decimalSeparator").is_none() {
            tracing::warn!(
                "the commas in \"{name}\" are taken for decimal ones; change decimalSeparator if they separate thousands"
            );
            format["decimalSeparator"] = ",".into();
        }
    }
    if format["delimiter"] == ";" && format.get("decimalSeparator").is_none() {
        declare_point(&summed, format);
    }
    columns
}

/// Between semicolons `1.500` may be a thousand and a half, unless another number shows that points are decimal ones.
fn declare_point(summed: &[&Sampled], format: &mut Json) {
    let texts = summed
        .iter()
        .flat_map(|it| &it.values)
        .filter_map(|it| it.cell().text());
    let (doubtful, sure): (Vec<_>, Vec<_>) = texts
        .filter(|text| text.contains('.') && text.trim().parse::<f64>().is_ok())
        .partition(|text| Numerals::Undeclared.may_group_with_point(text.trim().as_bytes()));
    if !sure.is_empty() {
        format["decimalSeparator"] = ".".into();
    } else if let Some(text) = doubtful.first() {
        tracing::warn!(
            "the point in {text} could separate thousands; before you run the spec, set its inputFormat.decimalSeparator to \",\" if so, or else to \".\""
        );
    }
}

impl<'s> Columns<'s> {
    /// An empty list would make a dimension of every field that no metric reads, such as an object that was flattened.
    pub fn dimensions_spec(&self, objects: &[String]) -> Json {
        let mut spec = json!({"dimensions": self.dimensions});
        if self.dimensions.is_empty() && !objects.is_empty() {
            spec["dimensionExclusions"] = objects.into();
        }
        spec
    }

    fn add_dimension(&mut self, field: &'s Sampled, dimension: Json) {
        self.dimensions.push(dimension);
        self.grouped.push(field);
    }

    fn add_metric(&mut self, kind: &str, field: &str, suffix: &str) {
        let name = unused(&format!("{field}_{suffix}"), &mut self.taken);
        self.metrics
            .push(json!({"type": kind, "name": name, "fieldName": field}));
    }

    /// The mean of a field that some records lack needs the number of those that have it.
    fn add_count_of(&mut self, field: &str) {
        let name = unused(&format!("{field}_count"), &mut self.taken);
        self.metrics.push(json!({
            "type": "filtered",
            "filter": {"type": "not", "field": {"type": "null", "column": field}},
            "aggregator": {"type": "count", "name": name},
        }));
    }

    /// An id would give nearly every record a row of its own. Sentences are kept, since they are why a log is read.
    fn add_text(&mut self, field: &'s Sampled) {
        let (distinct, all, name) = (field.distinct_count(), field.values.len(), &field.name);
        let is_word = |value: &Value<'_>| {
            matches!(value, Value::Long(_) | Value::Huge(_))
                || matches!(value, Value::Text(it) if !it.contains(' '))
        };
        let is_id = is_of_individuals(name)
            || (10 * distinct >= 9 * all && field.values.iter().all(is_word));
        if distinct < MANY_VALUES || !is_id {
            return self.add_dimension(field, json!(name));
        }
        self.add_metric("HLLSketchBuild", name, "distinct");
        tracing::warn!(
            "\"{}\" has {} in {}, so only an estimate of their number is kept; add it to the dimensions to filter or group by it",
            printable(name),
            counted(distinct as u64, "distinct value"),
            counted(all as u64, "record")
        );
    }

    fn add_amounts(&mut self, field: &str, amounts: &Amounts) {
        self.transforms.push(amounts.transform_to_number(field));
        if amounts.has_several_currencies() {
            let name = unused(&format!("{field}_currency"), &mut self.taken);
            tracing::warn!(
                "\"{}\" has several currencies, so group by \"{}\" when you sum it",
                printable(field),
                printable(&name)
            );
            self.transforms
                .push(amounts.transform_to_sign(field, &name));
            self.dimensions.push(name.into());
        }
    }
}

/// A few words such as n/a do not make a column of numbers text.
fn kind_of_all(
    field: &Sampled,
    values: &[Value<'_>],
    is_text_format: bool,
    may_have_comma: bool,
) -> Kind {
    let kind_of = |value: &Value<'_>| kind_of(value, is_text_format, may_have_comma);
    let mut kinds = Vec::from_iter(values.iter().map(kind_of));
    kinds.sort_unstable();
    let numbers = kinds.partition_point(|kind| *kind < Kind::Text);
    let counting = if 20 * numbers >= 19 * kinds.len() {
        &kinds[..numbers]
    } else {
        &kinds
    };
    let kind = counting.last().copied().unwrap_or(Kind::Text);
    if kind == Kind::Text && 2 * numbers > kinds.len() && !is_label(&field.name) {
        let word = values.iter().find(|value| kind_of(value) == Kind::Text);
        let word = excerpt(&*word.and_then(|word| word.cell().text()).unwrap_or_default());
        tracing::warn!(
            "\"{}\" holds mostly numbers, but also \"{word}\", so it is a dimension and not a sum",
            field.name
        );
    }
    kind
}

fn kind_of(value: &Value<'_>, is_text_format: bool, may_have_comma: bool) -> Kind {
    let is_padded = |text: &str| {
        text.starts_with('+')
            || (text.len() > 1 && text.starts_with('0') && text.as_bytes()[1].is_ascii_digit())
    };
    let is_decimal = |text: &str| {
        text.contains(['.', 'e', 'E']) && text.parse::<f64>().is_ok_and(f64::is_finite)
    };
    let is_number_with_comma = |text: &str, numerals| {
        text.contains(',') && double_metric(Cell::Text(text), numerals).is_ok()
    };
    match value {
        Value::Long(_) => Kind::Long,
        Value::Double(_) => Kind::Double,
        Value::Text(text) if !is_text_format || is_padded(text.trim()) => Kind::Text,
        Value::Text(text) if text.trim().parse::<i64>().is_ok() => Kind::Long,
        Value::Text(text) if is_decimal(text.trim()) => Kind::Double,
        Value::Text(text)
            if may_have_comma && is_number_with_comma(text, Numerals::DecimalComma) =>
        {
            Kind::DecimalComma
        }
        Value::Text(text)
            if !may_have_comma && is_number_with_comma(text, Numerals::DecimalPoint) =>
        {
            if text.contains('.') {
                Kind::Double
            } else {
                Kind::Long
            }
        }
        Value::Nested(_)
            if value
                .cell()
                .items()
                .is_none_or(|items| items.iter().any(|item| matches!(item, Value::Nested(_)))) =>
        {
            Kind::Nested
        }
        _ => Kind::Text,
    }
}
