//! Presents a C firehose as the ABI's, and does for it what the SDK does for a Rust one.

use std::collections::VecDeque;
use std::sync::Arc;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec};
use hydrant_abi::message::{Connect, call};
use hydrant_abi::{self as abi, Batch, FirehoseBox, Outcome, flag, level, state};
use serde::Deserialize;
use serde_json::{Value, json};

use super::batches::Batches;
use super::call::{Call, Result, Target, stop, unsupported};
use super::header::{Firehose, Instance, Method, progress, status};
use super::host::services::SharedServices;
use super::pointers::Bytes;
use crate::Services;

fn check(table: &Firehose, request: &Value) -> Result<Value> {
    let call = Call::new("check", request);
    table
        .check
        .map_or(Ok(json!({})), |check| call.answered(|call| check(call)))
}

/// Answers a request that needs no connection.
pub fn answer(
    table: &Firehose,
    name: &str,
    mut request: Value,
    services: Services,
) -> Result<Value> {
    match (name, table.feed, table.trim, table.reset) {
        (call::CHECK, ..) => check(table, &request),
        (call::FEED, Some(feed), ..) => {
            let records = Vec::<Vec<u8>>::deserialize(request["argument"].take()).map_err(stop)?;
            let records = Vec::from_iter(records.iter().map(|record| Bytes::new(record)));
            check(table, &request)?;
            // SAFETY: the pointer and the count are of one slice.
            Call::new("feed", &request)
                .answered(|call| unsafe { feed(call, records.as_ptr(), records.len()) })
        }
        (call::TRIM, _, Some(trim), _) => {
            check(table, &request)?;
            Call::new("trim", &request).answered(|call| trim(call))
        }
        (call::RESET, .., Some(reset)) => {
            let services = SharedServices::new(services);
            services.overrule(Call::new("reset", &request).answered(|call| reset(call, &services)))
        }
        _ => Err(unsupported(name)),
    }
}

pub fn connect(table: &Firehose, request: &Value, services: Services) -> Result<FirehoseBox> {
    let connect = table.connect.ok_or_else(|| unsupported("connect"))?;
    let parsed = Connect::deserialize(request).map_err(stop)?;
    check(table, request)?;
    let services = Arc::new(SharedServices::new(services));
    let (mut call, mut instance) = (Call::new("connect", request), Instance::NULL);
    // SAFETY: the connection keeps the services until the instance is closed.
    let returned = unsafe { connect(&mut call, Arc::as_ptr(&services), &mut instance) };
    // Made before the call is judged, so that an instance whose plugin overlooked a failure is closed.
    let connection = Connection {
        table: *table,
        instance: (returned == status::OK).then_some(instance),
        services,
        batches: Batches::new(&parsed),
        type_name: parsed.type_name,
        last_state: state::READY,
        last_flags: flag::BOUNDARY,
        ends_at_boundary: false,
        unconfirmed: VecDeque::new(),
    };
    connection.services.overrule(call.finish(returned, &[]))?;
    Ok(FirehoseBox::from_value(connection, TD_Opaque))
}

struct Connection {
    table: Firehose,
    /// `None` once closed.
    instance: Option<Instance>,
    services: Arc<SharedServices>,
    type_name: String,
    batches: Batches,
    /// What the plugin's last `fill` said, which holds only after the last of its batches.
    last_state: u32,
    last_flags: u32,
    ends_at_boundary: bool,
    /// The sequence and the answer of each commit that the plugin has yet to hear of.
    unconfirmed: VecDeque<(u64, Value)>,
}

impl Connection {
    fn instance(&self) -> Result<Instance> {
        self.services
            .overrule(self.instance.ok_or_else(|| stop("the firehose is closed")))
    }

    /// A method that the plugin left out does nothing.
    fn call_method(&self, method: Option<Method>, call: Call<'_>) -> Result<Value> {
        let instance = self.instance()?;
        // SAFETY: the instance is this table's, and is open.
        let answer = call
            .answered(|call| method.map_or(status::OK, |method| unsafe { method(call, instance) }));
        self.services.overrule(answer)
    }

    fn next_batch(&mut self, batch: &mut Batch, timeout_millis: u32) -> Result<u32> {
        if self.batches.is_empty() {
            if self.ends_at_boundary && self.last_flags & flag::BOUNDARY != 0 {
                self.last_state = state::ENDED;
            }
            if self.last_state != state::ENDED {
                self.batches.start(batch);
                self.call_fill(timeout_millis)?;
            }
        }
        if let Some(next) = self.batches.pop() {
            *batch = next;
        }
        if !self.batches.is_empty() {
            return Ok(state::READY);
        }
        batch.flags |= self.last_flags;
        Ok(self.last_state)
    }

    fn call_fill(&mut self, timeout_millis: u32) -> Result<()> {
        let instance = self.instance()?;
        let fill = self.table.fill.ok_or_else(|| unsupported("fill"))?;
        let mut call = Call::with_target("fill", Target::Fill(&mut self.batches));
        // SAFETY: the instance is this table's, and is open.
        let returned = unsafe { fill(&mut call, instance, timeout_millis) };
        let judged = call.finish(returned, &[status::FULL, status::IDLE, status::ENDED]);
        self.last_state = match self.services.overrule(judged)? {
            status::IDLE => state::IDLE,
            status::ENDED => state::ENDED,
            _ => state::READY,
        };
        // SAFETY: as above.
        self.last_flags = match self
            .table
            .progress
            .map(|progress| unsafe { progress(instance) })
        {
            None | Some(progress::BOUNDARY) => flag::BOUNDARY,
            Some(progress::COMMIT_NOW) => flag::BOUNDARY | flag::COMMIT_NOW,
            Some(progress::MID_TRANSACTION) => 0,
            Some(other) => {
                return Err(stop(format!("progress returned the unknown value {other}")));
            }
        };
        Ok(())
    }

    fn call_commit(&mut self, sequence: u64) -> Result<RVec<u8>> {
        if !self.batches.is_empty() {
            return Err(stop("a commit was asked for between boundaries"));
        }
        let advance = self.call_method(self.table.commit, Call::new("commit", &Value::Null))?;
        let text = advance.to_string().into_bytes();
        if self.table.committed.is_some() {
            self.unconfirmed.push_back((sequence, advance));
        }
        Ok(text.into())
    }

    fn call_deactivate(&mut self) -> Result<()> {
        let (instance, mut call) = (self.instance()?, Call::new("deactivate", &Value::Null));
        let deactivate = self.table.deactivate;
        // SAFETY: the instance is this table's, and is open.
        let returned = deactivate.map_or(status::OK, |deactivate| unsafe {
            deactivate(&mut call, instance)
        });
        self.ends_at_boundary = call.finish(returned, &[status::DRAIN])? == status::OK;
        Ok(())
    }
}

impl abi::Firehose for Connection {
    fn fill(&mut self, batch: &mut Batch, timeout_millis: u32) -> Outcome<u32> {
        self.next_batch(batch, timeout_millis).into()
    }

    fn commit(&mut self, sequence: u64) -> Outcome<RVec<u8>> {
        self.call_commit(sequence).into()
    }

    fn committed(&mut self, sequence: u64) -> Outcome<()> {
        while let Some((_, advance)) = self
            .unconfirmed
            .pop_front_if(|(waiting, _)| *waiting <= sequence)
        {
            let call = Call::new("committed", &advance);
            if let Err(failure) = self.call_method(self.table.committed, call) {
                let line = format!(
                    "the rows are stored, but telling the source failed: {}",
                    failure.message
                );
                crate::interface::log(level::WARN, &self.type_name, &line);
            }
        }
        Ok(()).into()
    }

    fn deactivate(&mut self) -> Outcome<()> {
        self.call_deactivate().into()
    }

    fn close(&mut self) -> Outcome<()> {
        let (Some(instance), Some(close)) = (self.instance.take(), self.table.close) else {
            return Ok(()).into();
        };
        // SAFETY: the instance is this table's, and has just been taken, so this is its last call.
        let closed =
            Call::new("close", &Value::Null).answered(|call| unsafe { close(call, instance) });
        closed.map(drop).into()
    }

    fn call(&mut self, name: RStr<'_>, _: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        Err(unsupported(&name)).into()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A host that wanted the error has called `close` itself.
        let _ = abi::Firehose::close(self);
    }
}
