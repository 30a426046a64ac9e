//! The two APIs' paths and headers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use chrono::{DateTime, NaiveDateTime};
use hydrant_listener::{Method, Reply, Request, Responder, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;

use crate::entry::Producer;
use crate::events::{CountedEntry, Events};
use crate::inbox::Submission;
use crate::pending_reply::{Api, PendingReply};
use crate::port::{Directory, InboxHandle};

pub(crate) const PRODUCER_ID: &str = "X-Firehose-Producer-Id";
pub(crate) const PRODUCER_SEQ: &str = "X-Firehose-Producer-Seq";
const MAX_ID_BYTES: usize = 256;

#[derive(Deserialize)]
struct Query {
    #[serde(rename = "async")]
    is_async: Option<String>,
    #[serde(rename = "shutoffTime")]
    shutoff_time: Option<String>,
}

pub(crate) fn answer(request: Request, responder: Responder, directory: &Directory) {
    let (api, parts) = match route(&request, directory) {
        Ok(routed) => routed,
        Err(reply) => return responder.send(reply),
    };
    let received = parts.iter().map(|(_, (_, events))| events).sum();
    let pending_reply = Arc::new(PendingReply::new(responder, api, received, parts.len()));
    for (handle, (entry, events)) in parts {
        handle
            .inbox
            .waiting_bytes
            .fetch_add(entry.bytes.len() as u64, Ordering::Relaxed);
        // If the spooler has failed, the receipt stays unsettled and answers 503.
        let _ = handle.submissions.send(Submission {
            entry,
            events,
            pending_reply: pending_reply.clone(),
        });
    }
}

/// Returns what to store and where, or the reply to a request that stores nothing.
fn route(
    request: &Request,
    directory: &Directory,
) -> Result<(Api, Vec<(InboxHandle, CountedEntry)>), Reply> {
    let path = request.head.uri.path();
    let query: Query = serde_urlencoded::from_str(request.head.uri.query().unwrap_or_default())
        .map_err(|error| Reply::malformed(format!("the query: {error}")))?;
    let tranquility =
        || is_async(query.is_async.as_deref()).map(|is_async| Api::Tranquility { is_async });
    let events = || {
        request
            .require(Method::POST)
            .and_then(|()| Events::of(request, producer(request)?, &directory.settings))
    };
    let data_source = |name: &str| directory.find("dataSource", name, |inbox| &inbox.data_source);
    let service = |name: &str| directory.find("serviceName", name, |inbox| &inbox.service);
    let parts: Vec<_> = path
        .trim_matches('/')
        .split('/')
        .map(|it| percent_decode_str(it).decode_utf8_lossy())
        .collect();
    let (api, parts) = match parts.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        ["v1", "post", name] => (
            tranquility()?,
            vec![(data_source(name)?, events()?.single_entry()?)],
        ),
        ["v1", "post"] => (
            tranquility()?,
            events()?.entry_per_data_source(data_source)?,
        ),
        ["druid", "worker", "v1", "chat", name, "push-events"] => (
            Api::EventReceiver,
            vec![(service(name)?, events()?.single_entry()?)],
        ),
        ["druid", "worker", "v1", "chat", name, "shutdown"] => {
            request.require(Method::POST)?;
            let shutoff = query
                .shutoff_time
                .as_deref()
                .map_or(Ok(request.received), parse_shutoff_time)?;
            service(name)?
                .inbox
                .shutoff
                .store(shutoff, Ordering::Relaxed);
            return Err(Reply::ok(json!({})));
        }
        _ => {
            let message = format!("no route {path}; post events to /v1/post/DATASOURCE");
            return Err(Reply::error(StatusCode::NOT_FOUND, "route", message));
        }
    };
    let mut inboxes = parts.iter().map(|(handle, _)| &handle.inbox);
    match inboxes
        .find(|inbox| inbox.waiting_bytes.load(Ordering::Relaxed) >= inbox.max_waiting_bytes)
    {
        Some(full) => Err(Reply::try_later(
            "full",
            format!("\"{}\" has maxSpoolBytes waiting", full.data_source),
        )),
        None => Ok((api, parts)),
    }
}

/// Tranquility's spellings.
fn is_async(given: Option<&str>) -> Result<bool, Reply> {
    match given.unwrap_or_default().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" => Ok(true),
        "false" | "0" | "no" | "" => Ok(false),
        other => Err(Reply::malformed(format!(
            "async is \"{other}\"; give true or false"
        ))),
    }
}

fn producer(request: &Request) -> Result<Option<Producer>, Reply> {
    if !request.head.headers.contains_key(PRODUCER_ID) {
        return Ok(None);
    }
    let id = request
        .header(PRODUCER_ID)
        .filter(|id| id.len() <= MAX_ID_BYTES);
    let id = id.ok_or_else(|| {
        Reply::malformed(format!(
            "{PRODUCER_ID} takes up to {MAX_ID_BYTES} bytes of ASCII"
        ))
    })?;
    let seq = request
        .header(PRODUCER_SEQ)
        .and_then(|seq| seq.trim().parse().ok());
    let seq = seq.ok_or_else(|| {
        Reply::malformed(format!(
            "{PRODUCER_ID} needs a whole number in {PRODUCER_SEQ}"
        ))
    })?;
    Ok(Some(Producer { id: id.into(), seq }))
}

fn parse_shutoff_time(text: &str) -> Result<i64, Reply> {
    // An offset's plus sign that was not escaped arrives as a space.
    let zoned = DateTime::parse_from_rfc3339(&text.replace(' ', "+")).map(|time| time.naive_utc());
    let time = zoned.or_else(|_| text.parse::<NaiveDateTime>());
    let time = time.map_err(|_| {
        Reply::malformed(format!(
            "shutoffTime \"{text}\" is not like 2024-05-06T07:08:09Z"
        ))
    })?;
    Ok(time.and_utc().timestamp_millis())
}
