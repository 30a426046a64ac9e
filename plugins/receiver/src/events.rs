//! Reads a body into events. All of it is checked before any of it is stored.

use std::collections::BTreeMap;
use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use hydrant_listener::{Framing, LENGTH_PREFIXED, Reply, Request, Settings};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::entry::{Entry, Header, Producer};

/// An entry, and how many events it holds.
pub(crate) type Counted = (Entry, u64);

pub(crate) struct Events {
    body: Bytes,
    /// `None` for JSON.
    framing: Option<Framing>,
    received: i64,
    producer: Option<Producer>,
}

#[derive(Deserialize)]
struct Addressed {
    #[serde(rename = "dataSource")]
    data_source: Option<String>,
    feed: Option<String>,
}

impl Events {
    pub(crate) fn of(request: &Request, producer: Option<Producer>, settings: &Settings) -> Result<Self, Reply> {
        let framing = match request.content_type().as_deref() {
            Some("application/json") => None,
            Some("text/plain" | "application/x-ndjson") => Some(Framing::Lines),
            Some("text/csv") => Some(Framing::Csv),
            Some(LENGTH_PREFIXED) => Some(Framing::LengthPrefixed),
            other => {
                let (sent, lines) = (other.unwrap_or_default(), "or text/plain for lines in the spec's format");
                return Err(Reply::malformed(format!(
                    "the Content-Type is \"{sent}\"; send application/json, {lines}"
                )));
            }
        };
        Ok(Self { body: decompressed(request, settings)?, framing, received: request.received, producer })
    }

    /// All the events, for one data source.
    pub(crate) fn together(&self) -> Result<Counted, Reply> {
        let Some(framing) = self.framing else { return Ok(self.entry_of(&json_events(&self.body)?)) };
        let count = framing.count(&self.body)?;
        Ok((Entry::new(self.header(framing), self.body.len(), |bytes| bytes.extend_from_slice(&self.body)), count))
    }

    /// By the data source that each event names.
    pub(crate) fn apart(&self) -> Result<BTreeMap<String, Counted>, Reply> {
        if self.framing.is_some() {
            return Err(Reply::malformed("only application/json can name its data sources; use /v1/post/DATASOURCE"));
        }
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (event, number) in json_events(&self.body)?.into_iter().zip(1..) {
            let addressed = serde_json::from_str::<Addressed>(event.get()).ok();
            let unnamed = || Reply::malformed(format!("event {number} has no \"dataSource\" or \"feed\" that is text"));
            shares
                .entry(addressed.and_then(|it| it.data_source.or(it.feed)).ok_or_else(unnamed)?)
                .or_default()
                .push(event);
        }
        Ok(shares.into_iter().map(|(name, events)| (name, self.entry_of(&events))).collect())
    }

    fn entry_of(&self, events: &[&RawValue]) -> Counted {
        let size = events.iter().map(|event| size_of::<u32>() + event.get().len()).sum();
        let write = |bytes: &mut Vec<u8>| {
            events.iter().for_each(|event| Framing::push_prefixed(bytes, event.get().as_bytes()));
        };
        (Entry::new(self.header(Framing::LengthPrefixed), size, write), events.len() as u64)
    }

    fn header(&self, framing: Framing) -> Header {
        Header::new(framing, self.received, self.producer.clone())
    }
}

fn decompressed(request: &Request, settings: &Settings) -> Result<Bytes, Reply> {
    match request.header("content-encoding").map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => Ok(request.body.clone()),
        Some("gzip" | "x-gzip") => {
            let mut body = Vec::new();
            let mut decoder = MultiGzDecoder::new(&request.body[..]).take(settings.max_body_bytes as u64 + 1);
            decoder
                .read_to_end(&mut body)
                .map_err(|error| Reply::malformed(format!("the body is not gzip: {error}")))?;
            if body.len() > settings.max_body_bytes { Err(settings.too_large()) } else { Ok(body.into()) }
        }
        Some(other) => Err(Reply::malformed(format!("the Content-Encoding is \"{other}\"; send gzip or identity"))),
    }
}

/// One array of objects, or objects one after another.
fn json_events(body: &[u8]) -> Result<Vec<&RawValue>, Reply> {
    let malformed = |error: &dyn std::error::Error| Reply::malformed(format!("the body is not JSON: {error}"));
    let text = str::from_utf8(body).map_err(|error| malformed(&error))?.trim_start_matches('\u{feff}');
    let events = if text.trim_ascii_start().starts_with('[') {
        serde_json::from_str::<Vec<Object<'_>>>(text)
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    };
    Ok(events.map_err(|error| malformed(&error))?.into_iter().map(|Object(event)| event).collect())
}

#[derive(Deserialize)]
#[serde(try_from = "&'a RawValue", bound(deserialize = "'de: 'a"))]
struct Object<'a>(&'a RawValue);

impl<'a> TryFrom<&'a RawValue> for Object<'a> {
    type Error = &'static str;

    fn try_from(value: &'a RawValue) -> Result<Self, Self::Error> {
        value.get().starts_with('{').then_some(Self(value)).ok_or("an event must be an object")
    }
}
