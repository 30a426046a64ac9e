//! Reads a body into events. All of it is checked before any of it is stored.

use std::collections::{BTreeMap, btree_map};
use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use hydrant_listener::{Framing, LENGTH_PREFIXED, Reply, Request, Settings};
use serde::Deserialize;

use crate::entry::{Entry, EntryBuilder, Header, Producer};
use crate::json::each_object;

/// The content type of a body that is one record in the spec's format, such as a Parquet file.
const ONE_RECORD: &str = "application/octet-stream";

/// An entry, and how many events it holds.
pub(crate) type CountedEntry = (Entry, u64);

pub(crate) struct Events {
    body: Bytes,
    /// `None` for JSON.
    framing: Option<Framing>,
    received: i64,
    producer: Option<Producer>,
}

#[derive(Deserialize)]
struct Destination {
    #[serde(rename = "dataSource")]
    data_source: Option<String>,
    feed: Option<String>,
}

struct Objects {
    builder: EntryBuilder,
    count: u64,
}

impl Objects {
    fn push(&mut self, object: &str) {
        Framing::push_prefixed(&mut self.builder.bytes, object.as_bytes());
        self.count += 1;
    }

    fn finish(self) -> CountedEntry {
        (self.builder.finish(), self.count)
    }
}

impl Events {
    pub(crate) fn of(
        request: &Request,
        producer: Option<Producer>,
        settings: &Settings,
    ) -> Result<Self, Reply> {
        let content_type = request.content_type();
        let framing = match content_type.as_deref() {
            Some("application/json") => None,
            Some("text/plain" | "application/x-ndjson") => Some(Framing::Lines),
            Some("text/csv") => Some(Framing::Csv),
            Some(LENGTH_PREFIXED | ONE_RECORD) => Some(Framing::LengthPrefixed),
            other => {
                return Err(Reply::malformed(format!(
                    "the Content-Type is \"{}\"; send application/json, text/plain for lines in the spec's format, or {ONE_RECORD} for one binary message",
                    other.unwrap_or_default()
                )));
            }
        };
        let mut body = decompressed(request, settings)?;
        if content_type.as_deref() == Some(ONE_RECORD) {
            body = Framing::prefixed_body(&[body.into()]).into();
        }
        Ok(Self {
            body,
            framing,
            received: request.received,
            producer,
        })
    }

    /// All the events, for one data source.
    pub(crate) fn single_entry(&self) -> Result<CountedEntry, Reply> {
        let Some(framing) = self.framing else {
            let mut objects = self.objects();
            each_object(&self.body, |object| {
                objects.push(object);
                Ok(())
            })?;
            return Ok(objects.finish());
        };
        let count = framing.count(&self.body)?;
        let mut builder = self.builder(framing);
        builder.bytes.extend_from_slice(&self.body);
        Ok((builder.finish(), count))
    }

    /// By the data source that each event names, which `find` looks up when it first comes.
    pub(crate) fn entry_per_data_source<D>(
        &self,
        find: impl Fn(&str) -> Result<D, Reply>,
    ) -> Result<Vec<(D, CountedEntry)>, Reply> {
        if self.framing.is_some() {
            return Err(Reply::malformed(
                "only application/json can name its data sources; use /v1/post/DATASOURCE",
            ));
        }
        let (mut parts, mut number) = (BTreeMap::new(), 0);
        each_object(&self.body, |object| {
            number += 1;
            let destination = serde_json::from_str::<Destination>(object).ok();
            let unnamed = || {
                Reply::malformed(format!(
                    "event {number} has no \"dataSource\" or \"feed\" that is text"
                ))
            };
            let name = destination
                .and_then(|it| it.data_source.or(it.feed))
                .ok_or_else(unnamed)?;
            let (_, objects) = match parts.entry(name) {
                btree_map::Entry::Occupied(known) => known.into_mut(),
                btree_map::Entry::Vacant(new) => {
                    let found = find(new.key())?;
                    new.insert((found, self.objects()))
                }
            };
            objects.push(object);
            Ok(())
        })?;
        Ok(parts
            .into_values()
            .map(|(found, objects)| (found, objects.finish()))
            .collect())
    }

    fn objects(&self) -> Objects {
        Objects {
            builder: self.builder(Framing::JsonObjects),
            count: 0,
        }
    }

    fn builder(&self, framing: Framing) -> EntryBuilder {
        EntryBuilder::new(Header::new(framing, self.received, self.producer.clone()))
    }
}

fn decompressed(request: &Request, settings: &Settings) -> Result<Bytes, Reply> {
    match request
        .header("content-encoding")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        None | Some("identity") => Ok(request.body.clone()),
        Some("gzip" | "x-gzip") => {
            let mut body = Vec::new();
            let mut decoder =
                MultiGzDecoder::new(&request.body[..]).take(settings.max_body_bytes as u64 + 1);
            decoder
                .read_to_end(&mut body)
                .map_err(|error| Reply::malformed(format!("the body is not gzip: {error}")))?;
            if body.len() > settings.max_body_bytes {
                Err(settings.too_large())
            } else {
                Ok(body.into())
            }
        }
        Some(other) => Err(Reply::malformed(format!(
            "the Content-Encoding is \"{other}\"; send gzip or identity"
        ))),
    }
}
