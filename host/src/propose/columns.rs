//! Sorts a sample's fields into dimensions and metrics. Numbers are summed, unless they look like names.

use hydrant_base::text::excerpt;
use hydrant_engine::TIME_COLUMN;
use hydrant_formats::Numerals;
use hydrant_transform::double_metric;
use hydrant_values::value::{Cell, Value};
use serde_json::{Value as Json, json};

use super::{Sample, Sampled};

const NAMING_WORDS: [&str; 10] = [
    "id", "code", "zip", "year", "month", "port", "status", "number", "phone", "version",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Long,
    Double,
    DecimalComma,
    Text,
    Nested,
}

/// Also declares a decimal comma in the format, if the numbers have one.
pub fn propose(sample: &Sample, format: &mut Json) -> (Vec<Json>, Vec<Json>) {
    let (fields, is_text_format) = (&sample.fields, !sample.is_typed);
    let may_have_comma =
        is_text_format && (format["type"] == "tsv" || format.get("delimiter").is_some());
    let count = (0..)
        .map(|extra| format!("count{}", "_".repeat(extra)))
        .find(|name| fields.iter().all(|field| field.name != *name));
    let (mut dimensions, mut metrics) = (Vec::new(), vec![json!({"type": "count", "name": count})]);
    for Sampled { name, values } in fields
        .iter()
        .filter(|field| !["", TIME_COLUMN].contains(&field.name.as_str()))
    {
        let mut kinds: Vec<_> = values
            .iter()
            .map(|value| kind_of(value, is_text_format, may_have_comma))
            .collect();
        kinds.sort_unstable();
        // A few words such as n/a do not make a column of numbers text.
        let numbers = kinds.partition_point(|kind| *kind < Kind::Text);
        let kind = kinds[..if 20 * numbers >= 19 * kinds.len() {
            numbers
        } else {
            kinds.len()
        }]
            .last()
            .copied()
            .unwrap_or(Kind::Text);
        if kind == Kind::Text && 2 * numbers > kinds.len() && !is_a_name(name) {
            let word = values
                .iter()
                .find(|value| kind_of(value, is_text_format, may_have_comma) == Kind::Text);
            let word = excerpt(&*word.and_then(|word| word.cell().text()).unwrap_or_default());
            tracing::warn!(
                "\"{name}\" holds mostly numbers, but also \"{word}\", so it is a dimension and not a sum"
            );
        }
        let sum = |kind| json!({"type": kind, "name": name, "fieldName": name});
        match kind {
            Kind::Nested => dimensions.push(json!({"type": "json", "name": name})),
            _ if kind == Kind::Text || is_a_name(name) => dimensions.push(json!(name)),
            // Further on there may be a fraction, which a long would cut off.
            Kind::Long if sample.shows_all_kinds => metrics.push(sum("longSum")),
            _ => metrics.push(sum("doubleSum")),
        }
        if kind == Kind::DecimalComma && format.get("decimalSeparator").is_none() {
            tracing::warn!(
                "the commas in \"{name}\" are taken for decimal ones; change decimalSeparator if they separate thousands"
            );
            format["decimalSeparator"] = ",".into();
        }
    }
    (dimensions, metrics)
}

fn kind_of(value: &Value<'_>, is_text_format: bool, may_have_comma: bool) -> Kind {
    let is_padded = |text: &str| {
        text.starts_with('+')
            || (text.len() > 1 && text.starts_with('0') && text.as_bytes()[1].is_ascii_digit())
    };
    let is_decimal = |text: &str| {
        text.contains(['.', 'e', 'E']) && text.parse::<f64>().is_ok_and(f64::is_finite)
    };
    let is_grouped = |text: &str| {
        text.contains(',') && double_metric(Cell::Text(text), Numerals::DecimalPoint).is_ok()
    };
    match value {
        Value::Long(_) => Kind::Long,
        Value::Double(_) => Kind::Double,
        Value::Text(text) if !is_text_format || is_padded(text.trim()) => Kind::Text,
        Value::Text(text) if text.trim().parse::<i64>().is_ok() => Kind::Long,
        Value::Text(text) if is_decimal(text.trim()) => Kind::Double,
        Value::Text(text)
            if may_have_comma
                && text.contains(',')
                && is_decimal(&text.trim().replace('.', "").replace(',', ".")) =>
        {
            Kind::DecimalComma
        }
        Value::Text(text) if !may_have_comma && is_grouped(text) => {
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

/// By its last word: `userId`, `zip_code`.
fn is_a_name(field: &str) -> bool {
    let lower = field.to_lowercase();
    NAMING_WORDS
        .iter()
        .filter_map(|word| lower.strip_suffix(word))
        .any(|before| {
            !before.ends_with(char::is_alphabetic)
                || field
                    .get(before.len()..)
                    .is_some_and(|word| word.starts_with(char::is_uppercase))
        })
}
