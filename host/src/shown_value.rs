//! A row's values as JSON, as CSV and for people.

use hydrant_base::text::csv_cell;
use hydrant_engine::StoredType;
use hydrant_values::time::Zone;
use hydrant_values::value::Value;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use crate::query::shown::{integer, shortest_float};

#[derive(Clone, Copy)]
pub struct ShownValue<'a> {
    pub value: &'a Value<'static>,
    pub stored_type: StoredType,
    pub zone: Zone,
}

/// Values under their names.
pub struct JsonRow<'a>(pub Vec<(&'a str, ShownValue<'a>)>);

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

impl Serialize for ShownValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            // A JSON tree cannot hold a sum past 64 bits.
            Value::Huge(_) => integer(self.value).serialize(serializer),
            _ => self.to_json().serialize(serializer),
        }
    }
}

impl ShownValue<'_> {
    pub fn to_json(self) -> Json {
        match (self.value, self.stored_type) {
            (Value::Long(millis), StoredType::Time) => self.zone.to_iso(*millis).into(),
            (Value::Long(number), _) => (*number).into(),
            (Value::Double(number), StoredType::Float) => double(shortest_float(*number)),
            (Value::Double(number), _) => double(*number),
            (Value::Bool(flag), _) => (*flag).into(),
            (Value::List(items), _) => items
                .iter()
                .map(|value| Self { value, ..self }.to_json())
                .collect(),
            (Value::Nested(json), _) => serde_json::from_str(json).unwrap_or_default(),
            (other, _) => other.cell().text().as_deref().into(),
        }
    }

    pub fn for_csv(self) -> String {
        match self.value {
            Value::Null => String::new(),
            Value::Text(text) => csv_cell(text),
            _ => unquoted(self.to_json()),
        }
    }

    /// Eight digits hide the rounding noise of a sum.
    pub fn for_people(self) -> String {
        match *self.value {
            _ if self.stored_type == StoredType::Float => unquoted(self.to_json()),
            Value::Double(number) if number.abs() < 1e6 => {
                unquoted(double(format!("{number:.7e}").parse().unwrap_or(number)))
            }
            Value::Double(number) if number.abs() < 1e15 => format!("{number:.2}"),
            _ => unquoted(self.to_json()),
        }
    }
}

fn double(number: f64) -> Json {
    if number.is_finite() {
        number.into()
    } else {
        number.to_string().replace("inf", "Infinity").into()
    }
}

fn unquoted(json: Json) -> String {
    match json {
        Json::String(text) => text,
        other => other.to_string(),
    }
}
