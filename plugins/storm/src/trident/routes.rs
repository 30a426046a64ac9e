//! Reads HTTP requests into commands for the sequencer. Only a status is answered here.

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::any;
use crossbeam::channel::Sender;
use hydrant_listener::{
    Framing, LENGTH_PREFIXED, Method, Reply, Request, Responder, StatusCode, reply_from,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, json};

use super::event::Hello;
use super::part::{Part, PartHeader};
use crate::status::{StatusBoard, Txid};

pub(crate) enum Command {
    Open(Hello),
    Put { session: String, part: Part },
    Seal { session: String, txid: Txid },
}

#[derive(Deserialize)]
struct PartQuery {
    seq: u64,
    attempt: u64,
}

#[derive(Deserialize)]
struct SealBody {
    txid: Txid,
}

#[derive(Clone)]
struct Backend {
    sequencer: Sender<(Command, Responder)>,
    board: StatusBoard,
}

impl Backend {
    async fn execute(&self, command: Command) -> Reply {
        // If the sequencer has failed, the dropped responder answers 503.
        reply_from(|responder| drop(self.sequencer.send((command, responder)))).await
    }
}

pub(crate) fn router(sequencer: Sender<(Command, Responder)>, board: StatusBoard) -> Router {
    Router::new()
        .route("/v1/sessions", any(open_session))
        .route("/v1/sessions/{session}/batches/{txid}", any(put_part))
        .route("/v1/sessions/{session}/seal", any(seal))
        .route("/v1/batches/{txid}", any(batch_status))
        .fallback(async |request: Request| request.no_route("start at POST /v1/sessions"))
        .with_state(Backend { sequencer, board })
}

async fn open_session(State(backend): State<Backend>, request: Request) -> Result<Reply, Reply> {
    request.require(Method::POST)?;
    let hello = json_body(&request)?;
    Ok(backend.execute(Command::Open(hello)).await)
}

async fn put_part(
    State(backend): State<Backend>,
    Path((session, txid)): Path<(String, String)>,
    request: Request,
) -> Result<Reply, Reply> {
    request.require(Method::PUT)?;
    let part = part(&request, parse_txid(&txid)?)?;
    Ok(backend.execute(Command::Put { session, part }).await)
}

async fn seal(
    State(backend): State<Backend>,
    Path(session): Path<String>,
    request: Request,
) -> Result<Reply, Reply> {
    request.require(Method::POST)?;
    let SealBody { txid } = json_body(&request)?;
    Ok(backend.execute(Command::Seal { session, txid }).await)
}

async fn batch_status(
    State(backend): State<Backend>,
    Path(txid): Path<String>,
    request: Request,
) -> Result<Reply, Reply> {
    request.require(Method::GET)?;
    Ok(status(parse_txid(&txid)?, &backend.board))
}

fn json_body<T: DeserializeOwned>(request: &Request) -> Result<T, Reply> {
    let mut reader = serde_json::Deserializer::from_slice(&request.body);
    let body = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| Reply::malformed(format!("the body: {error}")))?;
    reader
        .end()
        .map_err(|error| Reply::malformed(format!("the body: {error}")))?;
    Ok(body)
}

fn parse_txid(text: &str) -> Result<Txid, Reply> {
    text.parse()
        .map(Txid)
        .map_err(|_| Reply::malformed(format!("the txid \"{text}\" is not a whole number")))
}

fn part(request: &Request, txid: Txid) -> Result<Part, Reply> {
    let PartQuery { seq, attempt } =
        serde_urlencoded::from_str(request.head.uri.query().unwrap_or("")).map_err(|error| {
            Reply::malformed(format!(
                "the query needs seq and attempt as whole numbers: {error}"
            ))
        })?;
    if let Some(encoding) = request
        .header("content-encoding")
        .filter(|name| !name.eq_ignore_ascii_case("identity"))
    {
        let message = format!(
            "the Content-Encoding \"{encoding}\" is not supported; send the records as they are"
        );
        return Err(Reply::error(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "encoding",
            message,
        ));
    }
    let is_prefixed = request
        .content_type()
        .is_some_and(|kind| kind == LENGTH_PREFIXED);
    let framing = if is_prefixed {
        // Counting checks every length.
        Framing::LengthPrefixed.count(&request.body)?;
        Framing::LengthPrefixed
    } else {
        Framing::Lines
    };
    let header = PartHeader {
        seq,
        txid,
        attempt,
        checksum: crc32fast::hash(&request.body),
    };
    Ok(Part {
        header,
        framing,
        received: request.received,
        body: request.body.clone(),
    })
}

fn status(txid: Txid, board: &StatusBoard) -> Reply {
    let Some(batch) = board.batch(txid) else {
        return Reply::error(
            StatusCode::NOT_FOUND,
            "txid",
            format!("txid {txid} is not among the recent ones"),
        );
    };
    let partitions = batch
        .partitions
        .iter()
        .map(|partition| (partition.0.to_string(), batch.status.name().into()));
    Reply::ok(json!({"partitions": partitions.collect::<Map<_, _>>()}))
}
