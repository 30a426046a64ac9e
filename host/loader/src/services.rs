//! What the host does for a firehose: metrics and the spool. Any of the plugin's threads may call.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use abi_stable::std_types::{RSlice, RStr, RVec, Tuple2};
use hydrant_abi::{Failure, Outcome, SpoolEntry, metric, remedy};
use hydrant_base::error::{Error, Kind, Result};
use hydrant_base::secrets::mask;
use hydrant_base::sync::{catch_panic, locked};
use hydrant_storage::spool::Spool;

/// A label that holds an id would otherwise grow without end.
const MAX_SERIES: usize = 10_000;

/// A source's gauges and counters.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<Series, f64>>>);

/// In Prometheus's spelling.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub name: String,
    pub is_counter: bool,
    /// Names and values.
    pub labels: Vec<(String, String)>,
}

impl Metrics {
    pub fn values(&self) -> BTreeMap<Series, f64> {
        locked(&self.0).clone()
    }

    /// Adds to a counter that has no labels.
    pub fn count(&self, name: &str, amount: u64) {
        self.update(name, true, &[], amount as f64);
    }

    /// Sets a gauge that has no labels.
    pub fn set(&self, name: &str, value: u64) {
        self.update(name, false, &[], value as f64);
    }

    fn update(
        &self,
        name: &str,
        is_counter: bool,
        labels: &[Tuple2<RStr<'_>, RStr<'_>>],
        value: f64,
    ) {
        let labels = labels.iter().map(|label| Series::label(&label.0, &label.1));
        let series = Series {
            name: identifier(name),
            is_counter,
            labels: labels.collect(),
        };
        let mut values = locked(&self.0);
        if values.len() < MAX_SERIES || values.contains_key(&series) {
            let total = values.entry(series).or_default();
            *total = if is_counter { *total + value } else { value };
        }
    }
}

impl Series {
    pub fn label(name: &str, value: &str) -> (String, String) {
        (identifier(name), mask(value).to_string())
    }
}

/// Its key in the JSON summary of a run.
impl fmt::Display for Series {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        if self.labels.is_empty() {
            return Ok(());
        }
        let spelled = |(name, value): &(String, String)| {
            let escaped = value
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n");
            format!("{name}=\"{escaped}\"")
        };
        let labels: Vec<_> = self.labels.iter().map(spelled).collect();
        write!(out, "{{{}}}", labels.join(","))
    }
}

#[derive(Clone, Default)]
pub struct Services {
    pub metrics: Metrics,
    pub spool: Option<Arc<Spool>>,
    /// A sample may read the spool, and must not write it.
    pub is_read_only: bool,
}

impl Services {
    fn with_spool<T>(&self, call: impl FnOnce(&Spool) -> Result<T>) -> Outcome<T> {
        let no_spool = || {
            Error::failed(
                "there is no spool: the type must require Capability::Spool, and not be sampled",
            )
        };
        let outcome = catch_panic(|| call(self.spool.as_deref().ok_or_else(no_spool)?));
        let to_failure = |error: Error| Failure {
            remedy: if error.kind == Kind::Fenced {
                remedy::FENCED
            } else {
                remedy::STOP
            },
            message: error.to_string().into(),
        };
        outcome.map_err(to_failure).into()
    }
}

impl hydrant_abi::Host for Services {
    fn metric(
        &self,
        kind: u32,
        name: RStr<'_>,
        labels: RSlice<'_, Tuple2<RStr<'_>, RStr<'_>>>,
        value: f64,
    ) {
        self.metrics
            .update(&name, kind == metric::COUNTER, &labels, value);
    }

    fn spool_append(&self, entries: RSlice<'_, RSlice<'_, u8>>) -> Outcome<u64> {
        let entries: Vec<&[u8]> = entries.iter().map(|entry| entry.as_slice()).collect();
        self.with_spool(|spool| spool.append(&entries))
    }

    fn spool_read(&self, from: u64) -> Outcome<RVec<SpoolEntry>> {
        if self.is_read_only && self.spool.is_none() {
            return Ok(RVec::new()).into();
        }
        let entry = |(position, bytes): (u64, bytes::Bytes)| SpoolEntry {
            position,
            bytes: bytes.to_vec().into(),
        };
        self.with_spool(|spool| Ok(spool.read(from)?.into_iter().map(entry).collect()))
    }

    fn call(&self, name: RStr<'_>, _: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        Err(Failure {
            remedy: remedy::UNSUPPORTED,
            message: format!("this host has no service \"{name}\"").into(),
        })
        .into()
    }
}

fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
