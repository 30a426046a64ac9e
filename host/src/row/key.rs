//! A row's time and dimensions as one run of bytes, so that rolling up hashes and compares once.
//!
//! The time takes eight bytes. Each dimension follows as a tag and its value. Keys are never stored.

use crate::time::Millis;

const NULL: u8 = 0;
const LONG: u8 = 1;
const DOUBLE: u8 = 2;
/// Four bytes of length follow.
const LONG_TEXT: u8 = 3;
/// This tag and those above it hold the length themselves.
const SHORT_TEXT: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Long(i64),
    Double(f64),
    /// Always UTF-8.
    Text(&'a [u8]),
}

#[inline]
pub fn start(key: &mut Vec<u8>, time: Millis) {
    key.clear();
    key.extend_from_slice(&time.to_le_bytes());
}

#[inline(always)]
pub fn push(key: &mut Vec<u8>, value: Value<'_>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        key.push(tag);
        key.extend_from_slice(bytes);
    };
    match value {
        Value::Null => key.push(NULL),
        Value::Long(number) => tagged(LONG, &number.to_le_bytes()),
        Value::Double(number) => tagged(DOUBLE, &number.to_le_bytes()),
        Value::Text(text) if text.len() <= usize::from(u8::MAX - SHORT_TEXT) => {
            tagged(SHORT_TEXT + text.len() as u8, text)
        }
        Value::Text(text) => {
            // A batch is under 1 GiB, and so is any text in it.
            tagged(LONG_TEXT, &(text.len() as u32).to_le_bytes());
            key.extend_from_slice(text);
        }
    }
}

#[inline]
pub fn time(key: &[u8]) -> Millis {
    key.first_chunk().map_or(0, |bytes| Millis::from_le_bytes(*bytes))
}

/// The dimensions, in the order in which they were pushed.
pub fn values(key: &[u8]) -> impl Iterator<Item = Value<'_>> {
    let mut rest = key.get(size_of::<Millis>()..).unwrap_or_default();
    std::iter::from_fn(move || {
        Some(match *rest.split_off_first()? {
            NULL => Value::Null,
            LONG => Value::Long(i64::from_le_bytes(take(&mut rest)?)),
            DOUBLE => Value::Double(f64::from_le_bytes(take(&mut rest)?)),
            LONG_TEXT => {
                let length = u32::from_le_bytes(take(&mut rest)?);
                Value::Text(rest.split_off(..length as usize)?)
            }
            tag => Value::Text(rest.split_off(..usize::from(tag - SHORT_TEXT))?),
        })
    })
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
#[test]
fn a_key_gives_back_its_values_at_every_length_of_text() {
    let text = [b'x'; 300];
    let mut key = Vec::new();
    for length in 0..text.len() {
        let pushed = [Value::Text(&text[..length]), Value::Null, Value::Long(-7), Value::Double(0.5), Value::Text(b"")];
        start(&mut key, -1);
        pushed.iter().for_each(|value| push(&mut key, *value));
        assert_eq!((time(&key), values(&key).collect::<Vec<_>>()), (-1, pushed.to_vec()));
    }
}
