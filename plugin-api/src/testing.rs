//! Test a firehose: in memory for unit tests, and as a built library with the conformance kit.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec, Tuple2};
use hydrant_abi::message::{self, Advance, Checkpoint, Connect};
use hydrant_abi::{self as abi, FirehoseBox, HostBox, Outcome, flag, framing, metric, state};
use serde_json::Value;

use crate::{Error, FirehoseFactory, Result, adapter};

/// How long [`MemoryHost::read`] waits for a source before it counts as idle.
const IDLE_AFTER_MILLIS: u32 = Duration::from_millis(200).as_millis() as u32;

/// A host that keeps the checkpoint, the spool and the metrics in memory. It calls a firehose as
/// the real one does. The crate's first example uses it.
pub struct MemoryHost<F> {
    config: Value,
    fields: Vec<String>,
    checkpoint: Checkpoint,
    spool_floor: u64,
    services: MemoryServices,
    firehose: Option<FirehoseBox>,
    epoch: u64,
    sequence: u64,
    factory: PhantomData<F>,
}

impl<F: FirehoseFactory> MemoryHost<F> {
    /// A host with an empty table.
    pub fn new(config: Value) -> Self {
        Self {
            config,
            fields: Vec::new(),
            checkpoint: Checkpoint::new(),
            spool_floor: 0,
            services: MemoryServices::default(),
            firehose: None,
            epoch: 0,
            sequence: 0,
            factory: PhantomData,
        }
    }

    /// Names the fields that the spec reads, which [`Context::reads_field`](crate::Context::reads_field) reports.
    /// Side fields of other names are left out of the records, as the real host leaves them out.
    #[must_use]
    pub fn reading_fields(self, fields: &[&str]) -> Self {
        Self {
            fields: fields.iter().map(|&field| field.into()).collect(),
            ..self
        }
    }

    /// Connects from the stored checkpoint and commits the starting position. An earlier connection
    /// is dropped as in a crash: what it handed over since its last commit is forgotten.
    pub fn connect(&mut self) -> Result<()> {
        self.firehose = None;
        self.epoch += 1;
        let request = Connect {
            type_name: F::TYPE.into(),
            config: self.config.clone(),
            mode: message::MODE_RUN.into(),
            table: "test".into(),
            source: F::TYPE.into(),
            epoch: self.epoch,
            commit_period_millis: 1000,
            checkpoint: self.checkpoint.clone(),
            spool_floor: self.spool_floor,
            fields: self.fields.clone(),
            strict: true,
            ..Connect::default()
        };
        self.firehose = Some(adapter::connect::<F>(
            request,
            HostBox::from_value(self.services.clone(), TD_Opaque),
        )?);
        self.commit()
    }

    /// Reads up to the first boundary with at least `wanted` records before it, or until the source
    /// is idle or has ended. Records come in batches, so there may be more than `wanted`.
    pub fn read(&mut self, wanted: usize) -> Result<Vec<Vec<u8>>> {
        let mut records = Vec::new();
        loop {
            let mut batch = abi::Batch::default();
            let state = result(self.connected()?.fill(&mut batch, IDLE_AFTER_MILLIS))?;
            if batch.framing == framing::LINES {
                let lines = batch.data.split_inclusive(|&byte| byte == b'\n');
                records.extend(lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec()));
            } else {
                records.extend((0..batch.len()).map(|index| batch.record(index).to_vec()));
            }
            let has_enough = records.len() >= wanted && batch.flags & flag::BOUNDARY != 0;
            if has_enough || state == state::ENDED || (state == state::IDLE && batch.is_empty()) {
                return Ok(records);
            }
        }
    }

    /// Stores the firehose's position and runs its committer.
    pub fn commit(&mut self) -> Result<()> {
        self.store_position()?;
        let sequence = self.sequence;
        result(self.connected()?.committed(sequence))
    }

    /// Stores the firehose's position and leaves its committer waiting, as a host does just before it is killed.
    pub fn store_position(&mut self) -> Result<()> {
        self.sequence += 1;
        let sequence = self.sequence;
        let advance: Advance =
            serde_json::from_slice(&result(self.connected()?.commit(sequence))?)?;
        self.checkpoint.extend(advance.changes);
        self.checkpoint.retain(|_, position| !position.is_null());
        self.spool_floor = advance.spool_floor.unwrap_or(self.spool_floor);
        Ok(())
    }

    /// Stops gracefully: deactivates, drains, commits and closes. Returns the drained records.
    pub fn stop(&mut self) -> Result<Vec<Vec<u8>>> {
        result(self.connected()?.deactivate())?;
        let drained = self.read(usize::MAX)?;
        self.commit()?;
        result(self.connected()?.close())?;
        self.firehose = None;
        Ok(drained)
    }

    /// A whole run: connects, reads until the source is idle or has ended, and stops.
    pub fn run(&mut self) -> Result<Vec<Vec<u8>>> {
        self.connect()?;
        let mut records = self.read(usize::MAX)?;
        records.extend(self.stop()?);
        Ok(records)
    }

    /// The stored checkpoint. Change it to see what `connect` makes of a damaged one.
    pub fn checkpoint(&mut self) -> &mut BTreeMap<String, Value> {
        &mut self.checkpoint
    }

    /// The value of a gauge or counter, summed over its labels.
    pub fn metric(&self, name: &str) -> f64 {
        self.services
            .lock()
            .metrics
            .iter()
            .filter(|((known, _), _)| known == name)
            .map(|(_, value)| value)
            .sum()
    }

    fn connected(&mut self) -> Result<&mut FirehoseBox> {
        self.firehose
            .as_mut()
            .ok_or_else(|| Error::stop("call MemoryHost::connect first"))
    }
}

fn result<T>(outcome: Outcome<T>) -> Result<T> {
    outcome.into_result().map_err(Error::from_abi)
}

#[derive(Clone, Default)]
struct MemoryServices(Arc<Mutex<Stored>>);

#[derive(Default)]
struct Stored {
    spool: Vec<Vec<u8>>,
    metrics: BTreeMap<(String, String), f64>,
}

impl MemoryServices {
    fn lock(&self) -> MutexGuard<'_, Stored> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl abi::Host for MemoryServices {
    fn metric(
        &self,
        kind: u32,
        name: RStr<'_>,
        labels: RSlice<'_, Tuple2<RStr<'_>, RStr<'_>>>,
        value: f64,
    ) {
        let mut stored = self.lock();
        let total = stored
            .metrics
            .entry((name.into(), format!("{labels:?}")))
            .or_default();
        *total = if kind == metric::COUNTER {
            *total + value
        } else {
            value
        };
    }

    fn spool_append(&self, entries: RSlice<'_, RSlice<'_, u8>>) -> Outcome<u64> {
        let mut stored = self.lock();
        let first = stored.spool.len() as u64;
        stored
            .spool
            .extend(entries.iter().map(|entry| entry.to_vec()));
        Ok(first).into()
    }

    fn spool_read(&self, position: u64) -> Outcome<RVec<abi::SpoolEntry>> {
        let bytes = self.lock().spool.get(position as usize).cloned();
        Ok(bytes
            .map(|bytes| abi::SpoolEntry {
                position,
                bytes: bytes.into(),
            })
            .into_iter()
            .collect())
        .into()
    }

    fn call(&self, name: RStr<'_>, _: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        Err(Error::unsupported(&name).into_abi()).into()
    }
}

/// Builds the crate under test and runs `hydrant plugins test` on it, with any further arguments.
///
/// It runs the program that `HYDRANT` names, or else the `hydrant` on the `PATH`.
///
/// ```no_run
/// hydrant_plugin::testing::conformance(&["--seed", "7"]).unwrap();
/// ```
pub fn conformance(arguments: &[&str]) -> Result<()> {
    let hydrant = std::env::var_os("HYDRANT").unwrap_or_else(|| "hydrant".into());
    // Cargo runs a test in its crate's folder.
    let run = Command::new(&hydrant)
        .args(["plugins", "test", "."])
        .args(arguments)
        .output()
        .map_err(|error| {
            Error::stop(format!(
                "cannot run {}: {error}; put hydrant on the PATH, or name it in HYDRANT",
                hydrant.display()
            ))
        })?;
    // Printed here, so that the test harness captures it and shows it on failure.
    print!(
        "{}{}",
        String::from_utf8_lossy(&run.stderr),
        String::from_utf8_lossy(&run.stdout)
    );
    if run.status.success() {
        Ok(())
    } else {
        Err(Error::stop("the conformance kit failed: see its report"))
    }
}
