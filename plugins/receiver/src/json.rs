//! Walks the objects of a JSON body. It keeps none, since a list of them can be many times the body's size.

use std::fmt;

use hydrant_listener::Reply;
use serde::Deserialize;
use serde::de::{self, Deserializer as _, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// The body is one array of objects, or objects one after another.
pub(crate) fn each_object(
    body: &[u8],
    mut take: impl FnMut(&str) -> Result<(), Reply>,
) -> Result<(), Reply> {
    let malformed =
        |error: &dyn std::error::Error| Reply::malformed(format!("the body is not JSON: {error}"));
    let text = str::from_utf8(body)
        .map_err(|error| malformed(&error))?
        .trim_start_matches('\u{feff}');
    let mut reader = Deserializer::from_str(text);
    if !text.trim_ascii_start().starts_with('[') {
        return reader
            .into_iter::<Object<'_>>()
            .try_for_each(|object| take(object.map_err(|error| malformed(&error))?.0));
    }
    let mut refusal = None;
    let outcome = reader
        .deserialize_seq(Items {
            take,
            refusal: &mut refusal,
        })
        .and_then(|()| reader.end());
    outcome.map_err(|error| refusal.unwrap_or_else(|| malformed(&error)))
}

struct Items<'a, F> {
    take: F,
    refusal: &'a mut Option<Reply>,
}

impl<'de, F: FnMut(&str) -> Result<(), Reply>> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(Object(object)) = items.next_element()? {
            if let Err(refusal) = (self.take)(object) {
                *self.refusal = Some(refusal);
                return Err(de::Error::custom("an event was refused"));
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(try_from = "&'a RawValue", bound(deserialize = "'de: 'a"))]
struct Object<'a>(&'a str);

impl<'a> TryFrom<&'a RawValue> for Object<'a> {
    type Error = &'static str;

    fn try_from(value: &'a RawValue) -> Result<Self, Self::Error> {
        if value.get().starts_with('{') {
            Ok(Self(value.get()))
        } else {
            Err("an event must be an object")
        }
    }
}
