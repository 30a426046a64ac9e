//! The type `frozen`, written straight on ABI 1, which every later host must load and run. Never edit it.
//!
//! It counts to `"count"`, passes each number through the spool, and uses every field of a batch and every call.

use abi_stable::export_root_module;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec, Tuple2};
use hydrant_abi::message::{Connect, MODE_RUN};
use hydrant_abi::{
    Batch, Failure, Firehose, FirehoseBox, HostBox, Log, Outcome, Plugin, PluginRef, SideColumn, Unreadable, flag,
    framing, level, metric, remedy, state,
};
use serde_json::{Value, json};

const TIME: i64 = 1_714_979_289_000;

#[export_root_module]
fn root() -> PluginRef {
    Plugin { start, call, connect }.leak_into_prefix()
}

extern "C" fn start(log: Log, _: u32) -> Outcome<RVec<u8>> {
    (log.line)(level::INFO, "frozen".into(), "built on ABI 1".into());
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
    let types = json!([{"name": "frozen", "kind": "firehose", "schema": schema, "requires": ["spool"]}]);
    reply(json!({"abi": 1, "name": "frozen", "version": "1.0.0", "types": types}))
}

extern "C" fn call(name: RStr<'_>, _: RSlice<'_, u8>, _: HostBox) -> Outcome<RVec<u8>> {
    if name == "check" { reply(json!({"identity": "numbers", "finite": true})) } else { unsupported() }
}

extern "C" fn connect(request: RSlice<'_, u8>, host: HostBox) -> Outcome<FirehoseBox> {
    let Some(request) = serde_json::from_slice::<Connect>(&request).ok().filter(|it| it.mode == MODE_RUN) else {
        return Err(Failure { remedy: remedy::STOP, message: "the request cannot be read".into() }).into();
    };
    let next = request.checkpoint.get("next").and_then(Value::as_u64).unwrap_or(0);
    let counter =
        Counter { host, next, end: request.config["count"].as_u64().unwrap_or(0), floor: request.spool_floor };
    Ok(FirehoseBox::from_value(counter, TD_Opaque)).into()
}

fn reply(json: Value) -> Outcome<RVec<u8>> {
    Ok(json.to_string().into_bytes().into()).into()
}

fn unsupported() -> Outcome<RVec<u8>> {
    Err(Failure { remedy: remedy::UNSUPPORTED, message: "unknown".into() }).into()
}

struct Counter {
    host: HostBox,
    next: u64,
    end: u64,
    floor: u64,
}

impl Counter {
    fn give(&mut self, batch: &mut Batch) -> Result<u32, Failure> {
        batch.flags = flag::BOUNDARY;
        if self.next >= self.end {
            return Ok(state::ENDED);
        }
        let record = json!({"time": TIME, "id": self.next}).to_string();
        let position = self.host.spool_append([record.as_bytes().into()][..].into()).into_result()?;
        for entry in self.host.spool_read(position).into_result()? {
            batch.data.extend_from_copy_slice(&entry.bytes);
            batch.ends.push(batch.data.len() as u32);
        }
        batch.framing = framing::RECORDS;
        batch.origin.push_str("numbers");
        batch.positions.push(self.next);
        batch.times.push(TIME);
        batch.side.push(SideColumn {
            name: "n".into(),
            records: vec![0].into(),
            ends: vec![1].into(),
            text: "7".into(),
        });
        batch.unreadable.extend((self.next == 2).then(|| Unreadable { record: 0, reason: "it is two".into() }));
        (self.next, self.floor) = (self.next + 1, position + 1);
        Ok(state::READY)
    }
}

impl Firehose for Counter {
    fn fill(&mut self, batch: &mut Batch, _: u32) -> Outcome<u32> {
        self.give(batch).into()
    }

    fn commit(&mut self, _: u64) -> Outcome<RVec<u8>> {
        reply(json!({"changes": {"next": self.next}, "spoolFloor": self.floor}))
    }

    fn committed(&mut self, _: u64) -> Outcome<()> {
        self.host.metric(
            metric::GAUGE,
            "reached".into(),
            [Tuple2("of".into(), "abi".into())][..].into(),
            self.next as f64,
        );
        Ok(()).into()
    }

    fn deactivate(&mut self) -> Outcome<()> {
        self.end = self.next;
        Ok(()).into()
    }

    fn close(&mut self) -> Outcome<()> {
        Ok(()).into()
    }

    fn call(&mut self, _: RStr<'_>, _: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        unsupported()
    }
}
