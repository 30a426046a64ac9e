//! The source `druid`, which reads a table of the data folder, as Druid's reindexing reads a data source.
//!
//! It reads one version, as one transaction. The checkpoint then has the interval and its number of records, so
//! appending never takes a time twice, and notices records that have come into it since.

mod records;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};
use hydrant_abi::message::{Advance, Connect};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::catch_panic;
use hydrant_base::text::{counted, sha256};
use hydrant_config::Node;
use hydrant_formats::Chunk;
use hydrant_spec::parts::read_filter;
use hydrant_spec::{Job, WriteMode};
use hydrant_storage::Store;
use hydrant_table::{RecordCounter, Table};
use hydrant_values::time::{self, Millis, STORABLE, TimeFormat};
use records::Selection;
use serde_json::{Value, json};

use super::{Connector, Services, Source, SourceInfo, SourceType, State};

pub struct Druid;

struct TableConnector {
    store: Arc<Store>,
    selection: Selection,
    is_replace: bool,
    /// What the keys of this table and this filter start with.
    prefix: String,
    info: SourceInfo,
}

struct Connection {
    /// `None` follows the last chunk.
    chunks: Receiver<Result<Option<Chunk>>>,
    /// Until the last chunk has been handed over.
    at_end: Option<Advance>,
    advance: Advance,
}

impl SourceType for Druid {
    fn name(&self) -> &str {
        "druid"
    }

    fn yields_to_plugin(&self) -> bool {
        true
    }

    fn configure(&self, config: &Node<'_>, job: &Job) -> Result<Option<Box<dyn Connector>>> {
        let Some((name, selection)) = read_config(config, job) else {
            return Ok(None);
        };
        let filter = config.value.get("filter").filter(|it| !it.is_null());
        let filter = filter.map(|it| format!("filter {} ", &sha256(it.to_string())[..8]));
        Ok(Some(Box::new(TableConnector {
            store: Arc::new(Store::open(&job.source.data_dir.join(&name))?),
            prefix: format!("{name} {}", filter.unwrap_or_default()),
            selection,
            is_replace: job.mode == WriteMode::Replace,
            info: SourceInfo {
                type_name: self.name().into(),
                is_finite: true,
                has_ledger: true,
                ..SourceInfo::default()
            },
        })))
    }
}

fn read_config(node: &Node<'_>, job: &Job) -> Option<(String, Selection)> {
    let config = node.object()?;
    config.refuse(&["segments"]);
    // As in Druid, the spec's own columns say what is read.
    config.ignore(&["dimensions", "metrics"]);
    let name = config.require("dataSource").and_then(|node| match node.name()? {
        name if name.contains(['/', '\\']) || name.starts_with('.') => node.expected("the name of a table in the data folder"),
        name if name == job.schema.data_source && job.mode == WriteMode::Append => {
            node.error("appending a table to itself would count its rows twice; set appendToExisting to false")
        }
        name => Some(name.to_owned()),
    });
    let interval = config.or("interval", STORABLE, Node::interval);
    let filter = config.or("filter", None, |it| {
        read_filter(it, &job.lookups).map(|it| Some(Arc::new(it)))
    });
    let has_numeric_time = match job.schema.time.format {
        _ if job.schema.time.field != hydrant_engine::TIME_COLUMN => Some(true),
        TimeFormat::Millis => Some(true),
        TimeFormat::Auto | TimeFormat::Iso => Some(false),
        _ => {
            node.error("a table's __time is read with the timestampSpec.format millis, iso or auto")
        }
    };
    let interval = interval?;
    let selection = Selection {
        interval: interval.start.max(STORABLE.start)..interval.end.min(STORABLE.end - 1),
        taken: Vec::new(),
        filter: filter?,
        has_numeric_time: has_numeric_time?,
    };
    Some((name?, selection))
}

impl Connector for TableConnector {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, _: Services) -> Result<Box<dyn Source>> {
        let table = Table::new(self.store.clone());
        let snapshot = table.snapshot_with_retries()?;
        let (counter, files) = (
            RecordCounter::new(&table, &snapshot)?,
            table.live_files(&snapshot)?,
        );
        let records_in = |interval: &Range<Millis>| {
            counter
                .within(&files, interval.clone())
                .map(|it| it.records)
        };
        let (wanted, mut selection) = (&self.selection.interval, self.selection.clone());
        let mut at_end = Advance::default();
        for (key, position) in &request.checkpoint {
            let taken = key
                .strip_prefix(&self.prefix)
                .and_then(time::parse_interval);
            let Some(taken) = taken.filter(|it| it.start < wanted.end && wanted.start < it.end)
            else {
                continue;
            };
            if self.is_replace {
                if wanted.start <= taken.start && taken.end <= wanted.end {
                    at_end.changes.insert(key.clone(), Value::Null);
                }
                continue;
            }
            let (path, interval) = (table.location(), shown(&taken));
            if let Some(then) = position["records"].as_u64()
                && let Some(added @ 1..) = records_in(&taken)?.checked_sub(then)
            {
                return Err(Error::usage(format!(
                    "{path}: {interval} has gained {} since it was appended; to take them, run that interval once with appendToExisting false",
                    counted(added, "record")
                )));
            }
            tracing::info!("{path}: {interval} was appended before, and is passed over");
            selection.taken.push(taken);
        }
        let key = format!("{}{}", self.prefix, shown(wanted));
        if self.is_replace || !request.checkpoint.contains_key(&key) {
            let position = json!({"version": snapshot.version, "records": records_in(wanted)?});
            at_end.changes.insert(key, position);
        }
        let (sender, chunks) = bounded(2);
        let read = move || {
            let send = &mut |chunk| sender.send(Ok(Some(chunk))).map_err(|_| stopped());
            let outcome = catch_panic(|| selection.read(&table, &snapshot, send));
            let _ = sender.send(outcome.map(|()| None));
        };
        let thread = std::thread::Builder::new().name("table reader".into());
        thread.spawn(read).failed_at("cannot start a thread")?;
        Ok(Box::new(Connection {
            chunks,
            at_end: Some(at_end),
            advance: Advance::default(),
        }))
    }
}

impl Source for Connection {
    fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        if self.at_end.is_some() {
            match self.chunks.recv_timeout(timeout) {
                Ok(next) => match next? {
                    Some(next) => {
                        *chunk = next;
                        return Ok(State::Ready);
                    }
                    None => self.advance = self.at_end.take().unwrap_or_default(),
                },
                Err(RecvTimeoutError::Timeout) => return Ok(State::Idle),
                Err(RecvTimeoutError::Disconnected) => return Err(stopped()),
            }
        }
        chunk.is_boundary = true;
        Ok(State::Ended)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(std::mem::take(&mut self.advance))
    }

    fn deactivate(&mut self) -> Result<()> {
        self.at_end.as_ref().map_or(Ok(()), |_| Err(stopped()))
    }
}

fn shown(interval: &Range<Millis>) -> String {
    [interval.start, interval.end].map(time::to_iso).join("/")
}

fn stopped() -> Error {
    Error::failed("stopped before the table was read to its end, so nothing of it was stored")
}
