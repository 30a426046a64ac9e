//! The two APIs' paths and headers.
//!
//! Each handler works in the listener's pool, since it decompresses and checks bodies, and may wait for a job to start.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::any;
use chrono::{DateTime, NaiveDateTime};
use hydrant_listener::{Method, Reply, Request, reply_from_pool};
use serde::Deserialize;
use serde_json::json;

use crate::directory::Directory;
use crate::entry::Producer;
use crate::events::{CountedEntry, Events};
use crate::inbox::{InboxHandle, Submission};
use crate::pending_reply::{Api, PendingReply};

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

/// A request that was read and checked: what to store, and where.
struct Accepted {
    api: Api,
    parts: Vec<(InboxHandle, CountedEntry)>,
}

pub(crate) fn router(directory: Arc<Directory>) -> Router {
    Router::new()
        .route("/v1/post", any(post_to_many))
        .route("/v1/post/{data_source}", any(post_to_one))
        .route(
            "/druid/worker/v1/chat/{service}/push-events",
            any(push_events),
        )
        .route("/druid/worker/v1/chat/{service}/shutdown", any(shutdown))
        .fallback(async |request: Request| request.no_route("post events to /v1/post/DATASOURCE"))
        .with_state(directory)
}

/// Each event names its own data source.
async fn post_to_many(State(directory): State<Arc<Directory>>, request: Request) -> Reply {
    store(move || {
        let api = tranquility(&request)?;
        let parts = events(&request, &directory)?
            .entry_per_data_source(|name| directory.find_data_source(name))?;
        Ok(Accepted { api, parts })
    })
    .await
}

async fn post_to_one(
    State(directory): State<Arc<Directory>>,
    Path(name): Path<String>,
    request: Request,
) -> Reply {
    store(move || {
        let api = tranquility(&request)?;
        let handle = directory.find_data_source(&name)?;
        let parts = vec![(handle, events(&request, &directory)?.single_entry()?)];
        Ok(Accepted { api, parts })
    })
    .await
}

async fn push_events(
    State(directory): State<Arc<Directory>>,
    Path(name): Path<String>,
    request: Request,
) -> Reply {
    store(move || {
        query(&request)?;
        let handle = directory.find_service(&name)?;
        let parts = vec![(handle, events(&request, &directory)?.single_entry()?)];
        Ok(Accepted {
            api: Api::EventReceiver,
            parts,
        })
    })
    .await
}

async fn shutdown(
    State(directory): State<Arc<Directory>>,
    Path(name): Path<String>,
    request: Request,
) -> Reply {
    let set_shutoff = move || {
        let query = query(&request)?;
        request.require(Method::POST)?;
        let shutoff = match &query.shutoff_time {
            Some(text) => parse_shutoff_time(text)?,
            None => request.received,
        };
        let inbox = directory.find_service(&name)?.inbox;
        inbox.shutoff.store(shutoff, Ordering::Relaxed);
        Ok(Reply::ok(json!({})))
    };
    reply_from_pool(move |responder| {
        responder.send(set_shutoff().unwrap_or_else(|refusal| refusal))
    })
    .await
}

/// Submits what `read` accepts, and answers once all of it is spooled.
async fn store(read: impl FnOnce() -> Result<Accepted, Reply> + Send + 'static) -> Reply {
    reply_from_pool(|responder| {
        let Accepted { api, parts } = match read().and_then(require_room) {
            Ok(accepted) => accepted,
            Err(refusal) => return responder.send(refusal),
        };
        let received = parts.iter().map(|(_, (_, events))| events).sum();
        let pending_reply = Arc::new(PendingReply::new(responder, api, received, parts.len()));
        for (handle, (entry, events)) in parts {
            handle.submit(Submission {
                entry,
                events,
                pending_reply: pending_reply.clone(),
            });
        }
    })
    .await
}

fn require_room(accepted: Accepted) -> Result<Accepted, Reply> {
    for (InboxHandle { inbox, .. }, _) in &accepted.parts {
        if inbox.backlog.bytes() >= inbox.backlog.limit() {
            let message = format!("\"{}\" has maxSpoolBytes waiting", inbox.data_source);
            return Err(Reply::try_later("full", message));
        }
    }
    Ok(accepted)
}

fn query(request: &Request) -> Result<Query, Reply> {
    serde_urlencoded::from_str(request.head.uri.query().unwrap_or_default())
        .map_err(|error| Reply::malformed(format!("the query: {error}")))
}

fn events(request: &Request, directory: &Directory) -> Result<Events, Reply> {
    request.require(Method::POST)?;
    Events::of(request, producer(request)?, &directory.settings)
}

fn tranquility(request: &Request) -> Result<Api, Reply> {
    let is_async = is_async(query(request)?.is_async.as_deref())?;
    Ok(Api::Tranquility { is_async })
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
