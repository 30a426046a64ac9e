//! Counts the rows of two partitions, in batches of seven. With `failures`, the totals are still 100 and 100.

use std::collections::BTreeMap;
use std::ops::Range;

use hydrant_plugin::{Error, Result};
use hydrant_topology::{
    Attempt, BatchBolt, Embedded, Emitter, Grouping, Output, Partitions, Topology, TopologyFactory,
    Tuple,
};

const ROWS: i64 = 100;
const BATCH_ROWS: i64 = 7;

/// Counts the rows of two partitions.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct PartitionCounts {
    /// How many times every fifth batch fails in the committer.
    #[serde(default)]
    failures: u32,
}

impl TopologyFactory for PartitionCounts {
    const TYPE: &str = "partition-counts";

    fn build(&self) -> Result<Topology> {
        let failures = self.failures;
        let mut topology = Topology::finite();
        topology
            .spout(
                "rows",
                ["partition", "rows"],
                |_| Ok(Partitions(2)),
                |_| Ok(Rows),
            )
            .parallelism(2);
        topology
            .bolt("count", ["partition", "rows"], |_| Ok(Count::default()))
            .parallelism(2)
            .input("rows", Grouping::Shuffle);
        topology
            .bolt("total", ["partition", "rows"], move |_| {
                Ok(Count {
                    failures,
                    ..Count::default()
                })
            })
            .committer()
            .input("count", Grouping::Global);
        Ok(topology)
    }
}

struct Rows;

impl Emitter for Rows {
    type Meta = Range<i64>;

    fn emit_partition_batch_new(
        &mut self,
        attempt: Attempt,
        partition: usize,
        last: Option<&Range<i64>>,
        out: &mut Output,
    ) -> Result<Range<i64>> {
        let start = last.map_or(0, |last| last.end);
        let rows = start..ROWS.min(start + BATCH_ROWS);
        self.emit_partition_batch(attempt, partition, &rows, out)?;
        Ok(rows)
    }

    fn emit_partition_batch(
        &mut self,
        _: Attempt,
        partition: usize,
        rows: &Range<i64>,
        out: &mut Output,
    ) -> Result<()> {
        rows.clone()
            .try_for_each(|_| out.emit(&[(partition as i64).into(), 1.into()]))
    }
}

/// Adds up one batch's rows by partition.
#[derive(Default)]
struct Count {
    rows: BTreeMap<i64, i64>,
    txid: u64,
    failures: u32,
    failed: u32,
}

impl BatchBolt for Count {
    fn prepare(&mut self, attempt: Attempt) -> Result<()> {
        self.rows.clear();
        self.txid = attempt.txid;
        Ok(())
    }

    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output) -> Result<()> {
        *self.rows.entry(tuple.long("partition")?).or_default() += tuple.long("rows")?;
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output) -> Result<()> {
        self.rows
            .iter()
            .try_for_each(|(&partition, &rows)| out.emit(&[partition.into(), rows.into()]))?;
        if self.txid.is_multiple_of(5) && self.failed < self.failures {
            self.failed += 1;
            return Err(Error::stop("an injected failure"));
        }
        self.failed = 0;
        Ok(())
    }
}

hydrant_plugin::export!(Embedded<PartitionCounts>);
