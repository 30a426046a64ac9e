//! Where a value comes from: the record's own fields, those beside it, or what was computed from them.

use std::sync::Arc;

use hydrant_formats::Chunk;
use serde_json_path::JsonPath;

use super::coerce;
use hydrant_formats::parse::{Fields, Numerals, Slot};
use hydrant_spec::KeyPart;
use hydrant_values::expr::{Expression, Outcome};
use hydrant_values::filter::Filter;
use hydrant_values::time::{self, Millis};
use hydrant_values::value::{Cell, Path, Value, members, parse_double};

/// A value in a tree takes some 70 bytes.
const MAX_TREE_VALUES: usize = 1_000_000;
const MAX_FOUND_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub enum Input {
    /// With its name among the fields that travel beside a record, which count if the record lacks it.
    Field(Slot, Box<str>),
    Flattened(usize),
    Transformed(usize),
    Time,
    /// When the record reached its source.
    SourceTime,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub fields: &'a Fields<'a>,
    pub raw: &'a [u8],
    pub chunk: &'a Chunk,
    pub index: usize,
    /// Its place in its source, which orders records of the same time.
    pub place: u64,
    pub time: Millis,
    pub flattened: &'a [Value<'a>],
    pub transformed: &'a [Value<'a>],
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn get(&self, input: &Input) -> Cell<'a> {
        if let Input::Field(slot, _) = input
            && let Some(cell) = self.fields.get(*slot)
        {
            return cell;
        }
        self.get_otherwise(input)
    }

    #[inline]
    fn get_otherwise(&self, input: &Input) -> Cell<'a> {
        match input {
            Input::Field(_, name) => self.beside(name).map_or(Cell::Null, Cell::Text),
            Input::Flattened(place) => self.flattened[*place].cell(),
            Input::Transformed(place) => self.transformed[*place].cell(),
            Input::Time => Cell::Long(self.time),
            Input::SourceTime => Cell::Long(self.source_time()),
        }
    }

    pub fn source_time(&self) -> Millis {
        self.chunk
            .times
            .get(self.index)
            .copied()
            .unwrap_or_else(time::now)
    }

    fn beside(&self, name: &str) -> Option<&'a str> {
        self.chunk
            .side_fields
            .iter()
            .find(|column| column.name.as_str() == name)?
            .value(self.index)
    }
}

/// An expression or a filter, with an input for each of its names.
pub struct Bound<T> {
    pub inner: T,
    pub inputs: Vec<Input>,
}

impl Bound<Arc<Expression>> {
    pub fn evaluate<'a>(&'a self, record: &Record<'a>) -> Outcome<'a> {
        self.inner
            .evaluate(&|name| match record.get(&self.inputs[name]) {
                // Arithmetic would find no number in it.
                Cell::Text(text)
                    if record.fields.numerals == Numerals::DecimalComma && text.contains(',') =>
                {
                    let number = coerce::with_point(text, Numerals::DecimalComma)
                        .ok()
                        .and_then(|text| parse_double(&text));
                    number.map_or(Value::Text(text.into()), Value::Double)
                }
                cell => cell.into(),
            })
    }
}

impl Bound<Filter> {
    pub fn keeps(&self, record: &Record<'_>) -> Result<bool, String> {
        self.inner.keeps(&|name| record.get(&self.inputs[name]))
    }
}

/// A field that is taken out of the record before anything else is done.
pub struct Flattener {
    pub name: String,
    pub how: Flattening,
    pub summary: Option<fn(Value<'_>) -> Value<'static>>,
}

pub enum Flattening {
    Plain(Input, Path),
    Query(JsonPath),
    Key(Input, KeyPart),
}

impl Flattener {
    /// `tree` keeps the parsed record for the next query.
    pub fn extract<'a>(
        &self,
        record: &Record<'a>,
        tree: &mut Option<serde_json::Value>,
    ) -> Outcome<'a> {
        let value = match &self.how {
            Flattening::Plain(input, path) => path.follow(record.get(input).into()),
            Flattening::Query(query) => {
                let tree = match tree {
                    Some(tree) => tree,
                    None if memchr::memchr2_iter(b',', b'[', record.raw).count()
                        > MAX_TREE_VALUES =>
                    {
                        return Err("the record has more than the 1,000,000 values that a JSONPath may search".into());
                    }
                    None => tree.insert(
                        serde_json::from_slice(record.raw).map_err(|error| error.to_string())?,
                    ),
                };
                let (mut values, mut bytes) = (Vec::new(), 0);
                for found in query.query(tree) {
                    let json = found.to_string();
                    bytes += json.len();
                    if bytes > MAX_FOUND_BYTES {
                        return Err("what its path finds is over the limit of 64 MiB".into());
                    }
                    values.push(Value::of_json(&json).into_owned());
                }
                Value::List(values)
            }
            Flattening::Key(input, part) => match (record.get(input), part) {
                (Cell::Text(key), KeyPart::FirstGroup(regex)) => regex
                    .captures(key)
                    .and_then(|groups| groups.get(1))
                    .map_or(Value::Null, |first| Value::Text(first.as_str().into())),
                (Cell::Text(key), KeyPart::FirstMember) => {
                    serde_json::from_str::<serde::de::IgnoredAny>(key)
                        .map_err(|error| format!("the key is not JSON: {error}"))?;
                    members(key.trim_start())
                        .next()
                        .map_or(Value::Null, |(_, first)| Value::of_json(first))
                }
                (cell, _) => cell.into(),
            },
        };
        Ok(match self.summary {
            Some(summary) => summary(value),
            None => value,
        })
    }
}
