//! Reads HTTP requests into commands for the sequencer. Only a status is answered here.

use hydrant_listener::{Framing, LENGTH_PREFIXED, Method, Reply, Request, StatusCode};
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

/// Returns the command, or the reply to a request that needs none.
pub(crate) fn route(request: Request, board: &StatusBoard) -> Result<Command, Reply> {
    let path = request.head.uri.path();
    match path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["v1", "sessions"] => request
            .require(Method::POST)
            .and_then(|()| json_body(&request))
            .map(Command::Open),
        ["v1", "sessions", session, "batches", txid] => {
            request.require(Method::PUT)?;
            Ok(Command::Put {
                session: session.into(),
                part: part(&request, parse_txid(txid)?)?,
            })
        }
        ["v1", "sessions", session, "seal"] => {
            request.require(Method::POST)?;
            Ok(Command::Seal {
                session: session.into(),
                txid: json_body::<SealBody>(&request)?.txid,
            })
        }
        ["v1", "batches", txid] => {
            request.require(Method::GET)?;
            Err(status(parse_txid(txid)?, board))
        }
        _ => Err(Reply::error(
            StatusCode::NOT_FOUND,
            "route",
            format!("no route {path}; start at POST /v1/sessions"),
        )),
    }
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
        Framing::LengthPrefixed
    } else {
        Framing::Lines
    };
    if is_prefixed {
        framing.count(&request.body)?;
    }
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
