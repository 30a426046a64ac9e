//! A field's value, as Druid gives it but for unsigned numbers, decimals and proto3's zeros.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, Value};
use serde_json::Value as Json;

/// A zero is not sent, so only a field that has presence, and an empty list or map, can be null.
pub fn of_field<'m>(
    message: &'m DynamicMessage,
    field: &FieldDescriptor,
) -> Option<Cow<'m, Value>> {
    let can_be_absent = field.supports_presence() || field.is_list() || field.is_map();
    (!can_be_absent || message.has_field(field)).then(|| message.get_field(field))
}

pub fn to_json(value: &Value, kind: &Kind) -> Json {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::I32(number) => (*number).into(),
        Value::I64(number) => (*number).into(),
        Value::U32(number) => (*number).into(),
        Value::U64(number) => (*number).into(),
        // By its shortest spelling, as a column of floats is read.
        Value::F32(number) => double(number.to_string().parse().unwrap_or(f64::NAN)),
        Value::F64(number) => double(*number),
        Value::String(text) => text.as_str().into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        // A writer with a newer type may send a number that has no name here.
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|values| values.get_value(*number));
            named
                .map_or_else(|| number.to_string(), |it| it.name().into())
                .into()
        }
        Value::Message(message) => well_known(message).unwrap_or_else(|| object(message)),
        // In a list, Druid leaves even the well-known types as they are.
        Value::List(items) => items
            .iter()
            .map(|item| {
                item.as_message()
                    .map_or_else(|| to_json(item, kind), object)
            })
            .collect(),
        Value::Map(entries) => {
            let value_kind = kind
                .as_message()
                .map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
            let mut entries = Vec::from_iter(entries);
            // The same map must give the same text, or its rows would not roll up.
            entries.sort_by_key(|(key, _)| *key);
            entries
                .into_iter()
                .map(|(key, value)| (key_text(key), to_json(value, &value_kind)))
                .collect()
        }
    }
}

fn object(message: &DynamicMessage) -> Json {
    let member = |field: FieldDescriptor| {
        Some((
            field.json_name().to_owned(),
            to_json(&*of_field(message, &field)?, &field.kind()),
        ))
    };
    message.descriptor().fields().filter_map(member).collect()
}

/// `None` for any other message, and for one whose fields make no such value.
fn well_known(message: &DynamicMessage) -> Option<Json> {
    let message_type = message.descriptor();
    match (message_type.package_name(), message_type.name()) {
        ("google.protobuf", "Timestamp" | "Duration" | "FieldMask") => {
            serde_json::to_value(message).ok()
        }
        ("google.protobuf", "Struct" | "Value" | "ListValue") => {
            serde_json::to_value(message).ok().map(with_sorted_keys)
        }
        ("google.protobuf", "Any") => Some(
            with_sorted_keys(serde_json::to_value(message).ok()?)
                .to_string()
                .into(),
        ),
        ("google.protobuf", name)
            if name.ends_with("Value") && message_type.fields().len() == 1 =>
        {
            let field = message_type.get_field_by_name("value")?;
            Some(to_json(&message.get_field(&field), &field.kind()))
        }
        ("confluent.type", "Decimal") => decimal(message),
        _ => None,
    }
}

fn with_sorted_keys(mut json: Json) -> Json {
    json.sort_all_objects();
    json
}

/// Its digits are a big-endian integer of any length.
fn decimal(message: &DynamicMessage) -> Option<Json> {
    let (digits, scale) = (
        message.get_field_by_name("value")?,
        message.get_field_by_name("scale")?.as_i32()?,
    );
    let digits = digits
        .as_bytes()
        .filter(|bytes| bytes.len() <= size_of::<i128>())?;
    let sign = -i128::from(digits.first().is_some_and(|first| *first >= 0x80));
    let unscaled = digits
        .iter()
        .fold(sign, |number, byte| number << 8 | i128::from(*byte));
    Some(match i64::try_from(unscaled) {
        Ok(whole) if scale == 0 => whole.into(),
        Err(_) if scale == 0 => unscaled.to_string().into(),
        _ => double(format!("{unscaled}e{}", -i64::from(scale)).parse().ok()?),
    })
}

/// JSON has no numbers for those that are not finite, so they are spelt as in Java.
fn double(number: f64) -> Json {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

fn key_text(key: &MapKey) -> String {
    match to_json(&key.clone().into(), &Kind::String) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}
