//! Takes a format's columns, rejects and parts, and reads its file.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use hydrant_abi::Batch;
use hydrant_abi::format::{Columns, FileRef, OutputRef, Part};

use super::in_call;
use crate::interface::c::arrow;
use crate::interface::c::call::{Call, Target, stop};
use crate::interface::c::header::{CallPointer, Status, status};
use crate::interface::c::pointers::{Bytes, Checked, Out, Text, check_span, required, slice};

fn output<'c, 'a>(call: &'c mut Call<'a>) -> Checked<&'c mut OutputRef<'a>> {
    match &mut call.target {
        Target::Decode(output) => Ok(output),
        _ => Err("it works only in decode".into()),
    }
}

fn file<'c, 'a>(call: &'c mut Call<'a>) -> Checked<(&'c mut FileRef<'a>, &'c mut Option<Part>)> {
    match &mut call.target {
        Target::Split(file, part) => Ok((file, part)),
        _ => Err("it works only in split".into()),
    }
}

/// # Safety
///
/// Each pointer must be NULL, or else to what the header says, filled in as the C Data Interface requires.
pub unsafe extern "C" fn columns(
    call: CallPointer<'_, '_>,
    schema: *const FFI_ArrowSchema,
    array: *mut FFI_ArrowArray,
    messages: *const u32,
    count: usize,
) -> Status {
    in_call("columns", call, |call| {
        check_span(array, 1, "the array")?;
        // SAFETY: as this function requires. It is moved out first, so that every failure releases it.
        let mut array = unsafe { FFI_ArrowArray::from_raw(array) };
        if array.is_released() {
            return Err("the array's release is NULL".to_owned().into());
        }
        check_span(schema, 1, "the schema")?;
        // SAFETY: as this function requires, and both pairs of types declare the same two C structs.
        unsafe { arrow::check(&*schema.cast(), &*(&raw const array).cast(), 0) }?;
        let columns = Columns {
            schema: schema.cast(),
            array: (&raw mut array).cast(),
            // SAFETY: as this function requires.
            messages: unsafe { slice(messages, count, "messages") }?.into(),
        };
        // SAFETY: as this function requires.
        unsafe { output(call)?.columns(columns) }.into_result()?;
        Ok(status::OK)
    })
}

pub extern "C" fn reject(call: CallPointer<'_, '_>, message: u32, reason: Text<'_>) -> Status {
    in_call("reject", call, |call| {
        let reason = required(reason.lossy(), "the reason")?;
        output(call)?
            .reject(message, (&*reason).into())
            .into_result()?;
        Ok(status::OK)
    })
}

/// # Safety
///
/// `buffer` must be NULL or point to `length` bytes that may be written.
pub unsafe extern "C" fn read_at(
    call: CallPointer<'_, '_>,
    offset: u64,
    buffer: *mut u8,
    length: usize,
    count: Out<'_, usize>,
) -> Status {
    in_call("read_at", call, |call| {
        let (file, count) = (file(call)?.0, required(count, "count")?.write(0));
        if length > 0 {
            check_span(buffer, length, "the buffer")?;
            // SAFETY: as this function requires. It is zeroed because a slice must be initialised.
            let buffer = unsafe {
                buffer.write_bytes(0, length);
                std::slice::from_raw_parts_mut(buffer, length)
            };
            *count = file.read_at(offset, buffer.into()).into_result()?;
        }
        Ok(status::OK)
    })
}

pub extern "C" fn file_length(call: CallPointer<'_, '_>, out: Out<'_, u64>) -> Status {
    in_call("file_length", call, |call| {
        required(out, "out")?.write(file(call)?.0.length().into_result()?);
        Ok(status::OK)
    })
}

pub extern "C" fn part(
    call: CallPointer<'_, '_>,
    message: Bytes<'_>,
    records: u64,
    end: u64,
) -> Status {
    in_call("part", call, |call| {
        let (part, message) = (file(call)?.1, message.get("the message")?);
        if part.is_some() {
            return Err("one split gives one part".to_owned().into());
        }
        if message.len() > Batch::MAX_BYTES {
            return Err(stop("a part passes the limit of 1 GiB").into());
        }
        *part = Some(Part {
            message: message.into(),
            records,
            end,
        });
        Ok(status::OK)
    })
}
