//! A row's time and dimensions as one run of bytes, so that rolling up hashes and compares once.
//!
//! The time takes eight bytes. Each dimension follows as a tag and its value. Keys are never stored.

use hydrant_base::vector::Block;
use hydrant_values::time::Millis;

const NULL: u8 = 0;
const LONG: u8 = 1;
const DOUBLE: u8 = 2;
/// Four bytes of length follow.
const LONG_TEXT: u8 = 3;
/// The same, and then as many bytes of values.
const LIST: u8 = 4;
/// Two bytes follow, which say how many nulls this stands for.
const NULLS: u8 = 5;
/// This tag and those above it hold the length themselves.
const SHORT_TEXT: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Long(i64),
    Double(f64),
    /// Always UTF-8.
    Text(&'a [u8]),
    /// Several values, for [`items`].
    List(&'a [u8]),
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
        Value::List(items) => {
            tagged(LIST, &(items.len() as u32).to_le_bytes());
            key.extend_from_slice(items);
        }
    }
}

/// The same as `push` of a text or a null. Copying a whole block and cutting it back needs no call and no branch.
#[inline(always)]
pub fn push_short(key: &mut Vec<u8>, block: &Block, length: Option<usize>) {
    let end = key.len() + 1 + length.unwrap_or(0);
    key.push(length.map_or(NULL, |length| SHORT_TEXT + length as u8));
    key.extend_from_slice(block);
    key.truncate(end);
}

pub fn push_list<'a>(key: &mut Vec<u8>, items: impl Iterator<Item = Value<'a>>) {
    let mut list = Vec::new();
    items.for_each(|item| push(&mut list, item));
    push(key, Value::List(&list));
}

/// At most 65,535.
pub fn push_nulls(key: &mut Vec<u8>, count: usize) {
    if count > 0 {
        key.push(NULLS);
        key.extend_from_slice(&(count as u16).to_le_bytes());
    }
}

/// Whether these bytes are one null.
pub fn is_null(pushed: &[u8]) -> bool {
    pushed == [NULL]
}

#[inline]
pub fn time(key: &[u8]) -> Millis {
    key.first_chunk()
        .map_or(0, |bytes| Millis::from_le_bytes(*bytes))
}

/// The dimensions, in the order in which they were pushed, and then nulls without end.
#[derive(Clone)]
pub struct Values<'a> {
    rest: &'a [u8],
    /// What is left of a run of nulls.
    nulls: u16,
}

pub fn values(key: &[u8]) -> Values<'_> {
    Values {
        rest: key.get(size_of::<Millis>()..).unwrap_or_default(),
        nulls: 0,
    }
}

pub fn items(list: &[u8]) -> impl Iterator<Item = Value<'_>> {
    let mut items = Values {
        rest: list,
        nulls: 0,
    };
    std::iter::from_fn(move || items.stored())
}

impl<'a> Values<'a> {
    /// Short texts and nulls are nearly all values, and the only ones that are read in line.
    #[inline(always)]
    pub fn take_one(&mut self) -> Value<'a> {
        let value;
        (value, self.rest) = match self.rest {
            [tag @ SHORT_TEXT..=u8::MAX, rest @ ..]
                if self.nulls == 0
                    && let Some((text, rest)) =
                        rest.split_at_checked(usize::from(tag - SHORT_TEXT)) =>
            {
                (Value::Text(text), rest)
            }
            [NULL, rest @ ..] if self.nulls == 0 => (Value::Null, rest),
            _ => return self.stored().unwrap_or(Value::Null),
        };
        value
    }

    #[inline(never)]
    fn stored(&mut self) -> Option<Value<'a>> {
        let Self { rest, nulls } = self;
        if *nulls > 0 {
            *nulls -= 1;
            return Some(Value::Null);
        }
        Some(match *rest.split_off_first()? {
            NULLS => {
                *nulls = u16::from_le_bytes(take(rest)?) - 1;
                Value::Null
            }
            NULL => Value::Null,
            LONG => Value::Long(i64::from_le_bytes(take(rest)?)),
            DOUBLE => Value::Double(f64::from_le_bytes(take(rest)?)),
            tag @ (LONG_TEXT | LIST) => {
                let length = u32::from_le_bytes(take(rest)?);
                let bytes = rest.split_off(..length as usize)?;
                if tag == LIST {
                    Value::List(bytes)
                } else {
                    Value::Text(bytes)
                }
            }
            tag => Value::Text(rest.split_off(..usize::from(tag - SHORT_TEXT))?),
        })
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        Some(self.take_one())
    }
}

/// A list as the JSON text that its column shows.
pub fn list_text(list: &[u8]) -> String {
    let item = |item| {
        if let Value::Text(text) = item {
            Some(String::from_utf8_lossy(text))
        } else {
            None
        }
    };
    serde_json::json!(items(list).map(item).collect::<Vec<_>>()).to_string()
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
        let pushed = [
            Value::Text(&text[..length]),
            Value::Null,
            Value::Long(-7),
            Value::Double(0.5),
            Value::Text(b""),
        ];
        start(&mut key, -1);
        pushed.iter().for_each(|value| push(&mut key, *value));
        assert_eq!(
            (time(&key), values(&key).take(5).collect::<Vec<_>>()),
            (-1, pushed.to_vec())
        );
    }
}
