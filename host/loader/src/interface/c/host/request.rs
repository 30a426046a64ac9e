//! Reads a call's request for the plugin. No message shows a value, which may be a secret.

use std::ffi::{CString, c_char};

use hydrant_abi::message::ALL_FIELDS;
use serde_json::Value;

use super::{Attempt, Fault, guarded, in_call, keys};
use crate::interface::c::call::{Call, failure, stop};
use crate::interface::c::header::{CallPointer, Status, kind, status};
use crate::interface::c::pointers::{Out, Text, required};

/// A value that cannot hold the next key is an error. Were it absent, a corrupt position would be a fresh start.
fn find<'v>(request: &'v Value, pointer: &str) -> Attempt<Option<&'v Value>> {
    let mut value = request;
    for key in keys(pointer)? {
        let inner = match (value, key.parse::<usize>()) {
            (Value::Null, _) => None,
            (Value::Object(members), _) => members.get(&key),
            (Value::Array(items), Ok(index)) => items.get(index),
            _ => return Err(mismatch(pointer, "an object around it")),
        };
        value = inner.unwrap_or(&Value::Null);
    }
    Ok((!value.is_null()).then_some(value))
}

fn mismatch(pointer: &str, expected: &str) -> Fault {
    Fault::Failure(if let Some(key) = pointer.strip_prefix("/config/") {
        let key = key.replace('/', ".");
        failure(status::CONFIG, format!("{key}: expected {expected}"))
    } else if let Some(key) = pointer.strip_prefix("/checkpoint/") {
        stop(format!(
            "the stored position \"{key}\" cannot be read: expected {expected}"
        ))
    } else {
        stop(format!("{pointer} cannot be read: expected {expected}"))
    })
}

/// `convert` gives `None` for a value that is not what was expected.
fn get<T>(
    (function, expected): (&str, &str),
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, T>,
    convert: impl FnOnce(&mut Call<'_>, &Value) -> Option<T>,
) -> Status {
    in_call(function, call, |call| {
        let (pointer, out) = (pointer.exact("the pointer")?, required(out, "out")?);
        let Some(value) = find(call.request, pointer)? else {
            return Ok(status::ABSENT);
        };
        out.write(convert(call, value).ok_or_else(|| mismatch(pointer, expected))?);
        Ok(status::OK)
    })
}

fn lend(call: &mut Call<'_>, text: &str) -> Option<*const c_char> {
    Some(call.lend(CString::new(text).ok()?))
}

pub extern "C" fn get_kind(call: CallPointer<'_, '_>, pointer: Text<'_>) -> u32 {
    let found = guarded("get_kind", || {
        find(
            required(call, "the call")?.request,
            pointer.exact("the pointer")?,
        )
    });
    match found.ok().flatten() {
        None | Some(Value::Null) => kind::ABSENT,
        Some(Value::Bool(_)) => kind::BOOLEAN,
        Some(Value::Number(_)) => kind::NUMBER,
        Some(Value::String(_)) => kind::STRING,
        Some(Value::Array(_)) => kind::ARRAY,
        Some(Value::Object(_)) => kind::OBJECT,
    }
}

pub extern "C" fn get_string(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, *const c_char>,
) -> Status {
    let about = ("get_string", "a string without a NUL");
    get(about, call, pointer, out, |call, value| {
        lend(call, value.as_str()?)
    })
}

pub extern "C" fn get_int(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, i64>,
) -> Status {
    let about = ("get_int", "an integer of 64 bits");
    get(about, call, pointer, out, |_, value| value.as_i64())
}

pub extern "C" fn get_uint(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, u64>,
) -> Status {
    let about = ("get_uint", "an integer that is not negative");
    get(about, call, pointer, out, |_, value| value.as_u64())
}

pub extern "C" fn get_double(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, f64>,
) -> Status {
    let about = ("get_double", "a number");
    get(about, call, pointer, out, |_, value| value.as_f64())
}

pub extern "C" fn get_bool(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, i32>,
) -> Status {
    let about = ("get_bool", "true or false");
    get(about, call, pointer, out, |_, value| {
        value.as_bool().map(i32::from)
    })
}

pub extern "C" fn get_count(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, usize>,
) -> Status {
    let about = ("get_count", "an array or an object");
    get(about, call, pointer, out, |_, value| match value {
        Value::Array(items) => Some(items.len()),
        other => other.as_object().map(serde_json::Map::len),
    })
}

pub extern "C" fn get_json(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    out: Out<'_, *const c_char>,
) -> Status {
    let about = ("get_json", "any value");
    get(about, call, pointer, out, |call, value| {
        lend(call, &value.to_string())
    })
}

pub extern "C" fn get_key(
    call: CallPointer<'_, '_>,
    pointer: Text<'_>,
    index: usize,
    out: Out<'_, *const c_char>,
) -> Status {
    in_call("get_key", call, |call| {
        let (pointer, out) = (pointer.exact("the pointer")?, required(out, "out")?);
        let key = match find(call.request, pointer)? {
            None => None,
            Some(Value::Object(members)) => members.keys().nth(index),
            Some(_) => return Err(mismatch(pointer, "an object")),
        };
        let Some(key) = key else {
            return Ok(status::ABSENT);
        };
        out.write(lend(call, key).ok_or_else(|| mismatch(pointer, "keys without a NUL"))?);
        Ok(status::OK)
    })
}

pub extern "C" fn reads_field(call: CallPointer<'_, '_>, name: Text<'_>) -> i32 {
    let answer = in_call("reads_field", call, |call| {
        let name = required(name.lossy(), "the name")?;
        let fields = call.request["fields"].as_array();
        let fields = fields.ok_or_else(|| "it works only in connect and open".to_owned())?;
        Ok(fields
            .iter()
            .any(|field| field == &*name || field == ALL_FIELDS)
            .into())
    });
    answer.max(0)
}
