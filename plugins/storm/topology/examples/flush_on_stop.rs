//! A bolt that buffers an endless stream of ticks, and emits them when the host is stopped.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hydrant_plugin::Result;
use hydrant_topology::{
    Attempt, BatchBolt, Coordinator, Embedded, Emitter, Grouping, Output, Topology,
    TopologyFactory, Tuple,
};

/// Buffers numbered ticks until the host is stopped.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct FlushOnStop {}

impl TopologyFactory for FlushOnStop {
    const TYPE: &str = "flush-on-stop";

    fn build(&self) -> Result<Topology> {
        let mut topology = Topology::endless();
        topology.spout(
            "ticks",
            ["id"],
            |_| {
                Ok(Clock {
                    due: Instant::now(),
                })
            },
            |_| Ok(Ticks),
        );
        topology
            .bolt("buffer", ["id"], |_| Ok(Buffer::default()))
            .parallelism(2)
            .input("ticks", Grouping::Shuffle);
        Ok(topology)
    }
}

struct Clock {
    due: Instant,
}

impl Coordinator for Clock {
    fn num_partitions(&self) -> usize {
        1
    }

    fn is_ready(&mut self, _: u64) -> Result<bool> {
        let is_due = Instant::now() >= self.due;
        if is_due {
            self.due += Duration::from_millis(20);
        }
        Ok(is_due)
    }
}

struct Ticks;

impl Emitter for Ticks {
    /// The one tick of a batch.
    type Meta = i64;

    fn emit_partition_batch_new(
        &mut self,
        attempt: Attempt,
        partition: usize,
        last: Option<&i64>,
        out: &mut Output,
    ) -> Result<i64> {
        let tick = last.map_or(0, |last| last + 1);
        self.emit_partition_batch(attempt, partition, &tick, out)?;
        Ok(tick)
    }

    fn emit_partition_batch(
        &mut self,
        _: Attempt,
        _: usize,
        tick: &i64,
        out: &mut Output,
    ) -> Result<()> {
        out.emit(&[(*tick).into()])
    }
}

#[derive(Default)]
struct Buffer {
    /// By txid, so that a replay can take back what its failed attempt left.
    ticks: BTreeMap<u64, Vec<i64>>,
    txid: u64,
}

impl BatchBolt for Buffer {
    fn prepare(&mut self, attempt: Attempt) -> Result<()> {
        self.txid = attempt.txid;
        self.ticks.split_off(&attempt.txid);
        Ok(())
    }

    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output) -> Result<()> {
        tracing::info!("buffering tick {}", tuple.long("id")?);
        self.ticks
            .entry(self.txid)
            .or_default()
            .push(tuple.long("id")?);
        Ok(())
    }

    fn holds_tuples(&self) -> bool {
        !self.ticks.is_empty()
    }

    fn flush(&mut self, out: &mut Output) -> Result<()> {
        self.ticks
            .values()
            .flatten()
            .try_for_each(|&tick| out.emit(&[tick.into()]))
    }
}

hydrant_plugin::export!(Embedded<FlushOnStop>);
