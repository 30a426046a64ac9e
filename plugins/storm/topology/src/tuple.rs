//! Tuples, which travel between tasks many at a time, in flat buffers.

use std::io::Write;
use std::sync::Arc;

use hydrant_plugin::{Error, Result};

/// A tuple whose only field has this name is a record as it is. Any other becomes a JSON object.
pub const RECORD: &str = "record";

/// One field of a tuple.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Left out of the record.
    Null,
    /// Text, or any bytes.
    Bytes(&'a [u8]),
    /// A whole number.
    Long(i64),
    /// Any other number.
    Double(f64),
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Long(number)
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Double(number)
    }
}

/// The spout's record that a tuple comes from.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Anchor {
    /// Counts over all spouts' partitions. `None` for what a bolt emits at a batch's end.
    pub(crate) partition: Option<usize>,
    pub(crate) position: Option<u64>,
}

#[derive(Clone, Copy)]
enum Cell {
    Null,
    Bytes { start: usize, end: usize },
    Long(i64),
    Double(f64),
}

/// Tuples with the same fields.
#[derive(Clone)]
pub(crate) struct Chunk {
    fields: Arc<[String]>,
    bytes: Vec<u8>,
    cells: Vec<Cell>,
    anchors: Vec<Anchor>,
}

impl Chunk {
    /// Large enough to hide the cost of waking a thread.
    const FULL_BYTES: usize = 256 * 1024;

    pub(crate) fn new(fields: Arc<[String]>) -> Self {
        Self {
            fields,
            bytes: Vec::new(),
            cells: Vec::new(),
            anchors: Vec::new(),
        }
    }

    /// Leaves an empty chunk.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.fields.clone()))
    }

    pub(crate) fn len(&self) -> usize {
        self.anchors.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() + size_of_val(&self.cells[..]) + size_of_val(&self.anchors[..])
            >= Self::FULL_BYTES
    }

    #[inline]
    pub(crate) fn push(&mut self, values: &[Value<'_>], anchor: Anchor) {
        self.anchors.push(anchor);
        self.cells.extend(values.iter().map(|value| match *value {
            Value::Null => Cell::Null,
            Value::Long(number) => Cell::Long(number),
            Value::Double(number) => Cell::Double(number),
            Value::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes {
                    start: self.bytes.len() - bytes.len(),
                    end: self.bytes.len(),
                }
            }
        }));
    }

    #[inline]
    pub(crate) fn tuple(&self, index: usize) -> Tuple<'_> {
        let width = self.fields.len();
        Tuple {
            fields: &self.fields,
            bytes: &self.bytes,
            cells: &self.cells[index * width..][..width],
            anchor: self.anchors[index],
        }
    }
}

/// Values under the field names that their component declared.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    fields: &'a [String],
    bytes: &'a [u8],
    cells: &'a [Cell],
    pub(crate) anchor: Anchor,
}

impl<'a> Tuple<'a> {
    /// In the order of their fields.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.cells.iter().map(move |cell| match *cell {
            Cell::Null => Value::Null,
            Cell::Bytes { start, end } => Value::Bytes(&self.bytes[start..end]),
            Cell::Long(number) => Value::Long(number),
            Cell::Double(number) => Value::Double(number),
        })
    }

    /// It is an error if the tuple has no such field.
    #[inline]
    pub fn get(self, field: &str) -> Result<Value<'a>> {
        let found = self
            .fields
            .iter()
            .position(|name| name == field)
            .and_then(|index| self.values().nth(index));
        found.ok_or_else(|| {
            Error::stop(format!(
                "the tuple has no field \"{field}\", only {}",
                self.fields.join(", ")
            ))
        })
    }

    /// It is an error if the field holds something else.
    #[inline]
    pub fn bytes(self, field: &str) -> Result<&'a [u8]> {
        let Value::Bytes(bytes) = self.get(field)? else {
            return Err(Error::stop(format!("\"{field}\" holds no bytes")));
        };
        Ok(bytes)
    }

    /// It is an error if the field holds something else.
    pub fn long(self, field: &str) -> Result<i64> {
        let Value::Long(number) = self.get(field)? else {
            return Err(Error::stop(format!("\"{field}\" holds no long")));
        };
        Ok(number)
    }

    /// The tuple as a record, which is written into `scratch` unless it is there already.
    pub(crate) fn record<'s>(self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if let ([field], Some(Value::Bytes(bytes))) = (self.fields, self.values().next())
            && field == RECORD
        {
            return bytes;
        }
        scratch.clear();
        scratch.push(b'{');
        for (field, value) in self
            .fields
            .iter()
            .zip(self.values())
            .filter(|(_, value)| *value != Value::Null)
        {
            if scratch.len() > 1 {
                scratch.push(b',');
            }
            quote(field.as_bytes(), scratch);
            scratch.push(b':');
            // Writing to a vector cannot fail.
            let _ = match value {
                Value::Long(number) => write!(scratch, "{number}"),
                Value::Double(number) if number.is_finite() => write!(scratch, "{number:?}"),
                Value::Double(number) => write!(
                    scratch,
                    "\"{}\"",
                    number.to_string().replace("inf", "Infinity")
                ),
                Value::Bytes(bytes) => {
                    quote(bytes, scratch);
                    Ok(())
                }
                Value::Null => Ok(()),
            };
        }
        scratch.push(b'}');
        scratch
    }
}

/// Bytes that are not UTF-8 stay as they are, so that the host keeps them in a reject.
fn quote(bytes: &[u8], json: &mut Vec<u8>) {
    json.push(b'"');
    if bytes
        .iter()
        .all(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\')
    {
        json.extend_from_slice(bytes);
    } else {
        for &byte in bytes {
            match byte {
                b'"' | b'\\' | ..b' ' => json.extend(format!("\\u{byte:04x}").bytes()),
                _ => json.push(byte),
            }
        }
    }
    json.push(b'"');
}
