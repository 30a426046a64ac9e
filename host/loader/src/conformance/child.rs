//! The child's side: it loads the library and makes the calls that the kit asks for.
//!
//! It registers no secrets, so its log shows whatever the plugin really said.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hydrant_abi::message::{MODE_RUN, TypeCall, call};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_formats::{Chunk, Framing};
use hydrant_storage::Store;
use hydrant_storage::spool::Spool;
use serde_json::{Value, json};

use super::formats;
use super::wire::{Call, FillReply, RecordBytes, Request};
use crate::{Firehose, Image, Library, Services};

/// Standard input is a socket to the kit. Standard output is left to the plugin, and the kit sees what it prints.
pub fn serve(library: &Path) -> Result<()> {
    let library = Library::load(&Image::read(library)?)?;
    let mut replies = UnixStream::from(
        std::io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .map_err(Error::failed)?,
    );
    let mut firehoses = HashMap::new();
    for line in std::io::stdin().lock().lines() {
        let request = serde_json::from_str(&line.map_err(Error::failed)?)
            .failed_at("not a request of the kit")?;
        let reply = json!(answer(request, &library, &mut firehoses)).to_string() + "\n";
        replies.write_all(reply.as_bytes()).map_err(Error::failed)?;
    }
    Ok(())
}

fn answer(
    request: Request,
    library: &Arc<Library>,
    firehoses: &mut HashMap<String, Firehose>,
) -> Result<Value> {
    let call_type = |name, type_name, config, argument| {
        library.call(
            name,
            &TypeCall {
                type_name,
                config,
                argument,
            },
        )
    };
    match request {
        Request::Check { type_name, config } => {
            match call_type(call::CHECK, type_name, config, Value::Null)? {
                Some(reply) => serde_json::from_slice(&reply).map_err(Error::failed),
                None => Ok(json!({})),
            }
        }
        Request::Feed {
            type_name,
            config,
            records,
        } => {
            let records: Vec<_> = records.iter().map(RecordBytes::bytes).collect();
            let reply = call_type(call::FEED, type_name, config, json!(records))?;
            Ok(reply.is_some().into())
        }
        Request::Trim { type_name, config } => {
            let reply = call_type(call::TRIM, type_name, config, Value::Null)?;
            Ok(reply.is_some().into())
        }
        Request::Examples { type_name, config } => {
            let reply = call_type(call::EXAMPLES, type_name, config, Value::Null)?;
            let examples: Vec<Vec<u8>> = reply
                .map_or(Ok(Vec::new()), |reply| serde_json::from_slice(&reply))
                .failed_at("its examples are no list of byte lists")?;
            Ok(json!(Vec::from_iter(examples.iter().map(RecordBytes::new))))
        }
        Request::Split {
            opening,
            file,
            from,
        } => Ok(json!(formats::split(library, &opening, &file, from)?)),
        Request::Decode { instances } => Ok(json!(formats::decode(library, &instances)?)),
        Request::Connect { request, spool } => {
            let is_read_only = request.mode != MODE_RUN;
            let start = |folder: &Path| {
                Spool::start(
                    Arc::new(Store::open(folder)?),
                    "spool".into(),
                    request.spool_floor,
                    || Ok(()),
                )
            };
            let spool = match spool {
                Some(folder) if !is_read_only => Some(Arc::new(start(&folder)?)),
                _ => None,
            };
            let firehose = Firehose::connect(
                library,
                &request,
                Services {
                    spool,
                    is_read_only,
                    ..Services::default()
                },
            )?;
            firehoses.insert(request.source, firehose);
            Ok(Value::Null)
        }
        Request::Call { source, call } => {
            let firehose = firehoses
                .get_mut(&source)
                .ok_or_else(|| Error::failed("nothing is connected"))?;
            match call {
                Call::Fill { timeout_millis } => {
                    fill(firehose, Duration::from_millis(timeout_millis))
                        .map(|filled| json!(filled))
                }
                Call::Commit { sequence } => {
                    firehose.commit(sequence).map(|advance| json!(advance))
                }
                Call::Committed { sequence } => firehose.committed(sequence).map(Value::from),
                Call::Deactivate => firehose.deactivate().map(Value::from),
                Call::Close => firehoses
                    .remove(&source)
                    .map_or(Ok(()), |mut firehose| firehose.close())
                    .map(Value::from),
            }
        }
    }
}

fn fill(firehose: &mut Firehose, timeout: Duration) -> Result<FillReply> {
    let (mut chunk, started) = (Chunk::default(), Instant::now());
    let state = firehose.fill(&mut chunk, timeout)?;
    let took = started.elapsed();
    let records = if chunk.framing == Framing::Lines {
        chunk
            .data
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| RecordBytes::new(line.strip_suffix(b"\n").unwrap_or(line)))
            .collect()
    } else {
        (0..chunk.entry_count())
            .map(|index| RecordBytes::new(chunk.entry(index)))
            .collect()
    };
    Ok(FillReply {
        state,
        is_boundary: chunk.is_boundary,
        wants_commit: chunk.wants_commit,
        origin: chunk.origin,
        records,
        times: chunk.times,
        took,
    })
}
