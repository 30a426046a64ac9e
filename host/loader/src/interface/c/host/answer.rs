//! Builds a call's answer for the plugin.

use serde_json::{Value, json};

use super::{in_call, keys};
use crate::interface::c::header::{CallPointer, Status, status};
use crate::interface::c::pointers::{Bytes, Checked, Text};

/// The stored checkpoint must stay within the 128 levels that the JSON parser reads.
const MAX_DEPTH: usize = 32;

fn set(
    function: &str,
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    value: impl FnOnce() -> Checked<Value>,
) -> Status {
    in_call(function, call, |call| {
        let pointer = pointer.exact("the pointer")?;
        if keys(pointer)?.count() > MAX_DEPTH {
            return Err(format!("the pointer has over {MAX_DEPTH} keys").into());
        }
        let place = keys(pointer)?.try_fold(&mut call.answer, child);
        let place = place.ok_or_else(|| format!("{pointer} does not fit what was set before"))?;
        *place = value().map_err(|problem| format!("{pointer}: {problem}"))?;
        Ok(status::OK)
    })
}

fn child(parent: &mut Value, key: String) -> Option<&mut Value> {
    if parent.is_null() {
        *parent = if key == "-" { json!([]) } else { json!({}) };
    }
    match parent {
        Value::Object(members) => Some(members.entry(key).or_insert(Value::Null)),
        Value::Array(items) => match key.as_str() {
            "-" => Some(items.push_mut(Value::Null)),
            index => items.get_mut(index.parse::<usize>().ok()?),
        },
        _ => None,
    }
}

pub extern "C" fn set_string(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    value: Text<'_>,
) -> Status {
    set("set_string", call, pointer, || {
        Ok(value.exact("the value")?.into())
    })
}

pub extern "C" fn set_int(call: CallPointer<'_, '_>, pointer: Text<'_>, value: i64) -> Status {
    set("set_int", call, pointer, || Ok(value.into()))
}

pub extern "C" fn set_uint(call: CallPointer<'_, '_>, pointer: Text<'_>, value: u64) -> Status {
    set("set_uint", call, pointer, || Ok(value.into()))
}

pub extern "C" fn set_bytes(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    value: Bytes<'_>,
) -> Status {
    set("set_bytes", call, pointer, || {
        Ok(value.get("the value")?.into())
    })
}

pub extern "C" fn set_json(call: CallPointer<'_, '_>, pointer: Text<'_>, json: Text<'_>) -> Status {
    set("set_json", call, pointer, || {
        let value = serde_json::from_str(json.exact("the value")?);
        value.map_err(|error| format!("the value is not JSON: {error}"))
    })
}
