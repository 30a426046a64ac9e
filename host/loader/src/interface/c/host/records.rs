//! Takes a firehose's records.

use std::borrow::Cow;
use std::ffi::{CString, c_char};

use hydrant_plugin::Record;

use super::in_call;
use crate::interface::c::call::{Target, stop};
use crate::interface::c::header::{self, CallPointer, Field, Status, record_flag, status};
use crate::interface::c::pointers::{Bytes, Checked, SizedPointer, Text, required, slice};

const KNOWN_FLAGS: u64 =
    record_flag::POSITION | record_flag::TIME | record_flag::JSON | record_flag::LINES;

pub extern "C" fn push(
    call: CallPointer<'_, '_>,
    record: SizedPointer<'_, header::Record<'_>>,
) -> Status {
    in_call("push", call, |call| {
        let Target::Fill(batches) = &mut call.target else {
            return Err("it works only in fill".to_owned().into());
        };
        let given = record.read()?;
        let origin = given.origin.lossy().unwrap_or_default();
        // SAFETY: the header requires `side_count` fields at `side`.
        let side = texts(unsafe { slice(given.side, given.side_count, "side") }?)?;
        let mut record = flagged(&given)?.origin(&origin);
        if let Some(reason) = Text::lossy(given.unreadable) {
            record = record.unreadable(reason);
        }
        for (name, value) in &side {
            record = record.side(name, &**value);
        }
        let is_full = batches.push(&record).map_err(stop)?;
        Ok(if is_full { status::FULL } else { status::OK })
    })
}

fn flagged<'a>(given: &header::Record<'a>) -> Checked<Record<'a>> {
    let has = |flag| given.flags & flag != 0;
    // A flag changes what the bytes mean, so an unknown one cannot be ignored.
    if has(!KNOWN_FLAGS) {
        return Err(format!(
            "the record has the unknown flags {:#x}",
            given.flags & !KNOWN_FLAGS
        ));
    }
    let bytes = given.bytes.get("the record's data")?;
    let mut record = match (has(record_flag::JSON), has(record_flag::LINES)) {
        (false, false) => Record::new(bytes),
        (true, false) => Record::json(bytes),
        (false, true) => Record::lines(bytes),
        (true, true) => return Err("a record cannot be both one JSON object and lines".into()),
    };
    if has(record_flag::POSITION) {
        record = record.position(given.position);
    }
    if has(record_flag::TIME) {
        record = record.received_at(given.time);
    }
    Ok(record)
}

/// Each field's name and value.
pub fn texts<'a>(fields: &[Field<'a>]) -> Checked<Vec<(Cow<'a, str>, Cow<'a, str>)>> {
    let text = |field: &Field<'a>| {
        let name = required(field.name.lossy(), "a field's name")?;
        Ok((
            name,
            String::from_utf8_lossy(field.value.get("a field's value")?),
        ))
    };
    fields.iter().map(text).collect()
}

pub extern "C" fn quote(call: CallPointer<'_, '_>, text: Bytes<'_>) -> *const c_char {
    let mut quoted = std::ptr::null();
    in_call("quote", call, |call| {
        if let Ok(text) = str::from_utf8(text.get("the text")?) {
            let json = serde_json::to_vec(text).map_err(stop)?;
            quoted = call.lend(CString::new(json).map_err(stop)?);
        }
        Ok(status::OK)
    });
    quoted
}
