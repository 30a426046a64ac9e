//! The source `local`: files on this machine. Every chunk's end is a boundary, so a large file commits as it goes.
//!
//! A file is known by its content. The [ledger] holds a checksum of all that was read of each, and a [survey] of the
//! folder pairs those entries with the files as they are now. Paths, inodes and times only say where to look.

mod entry;
mod file;
mod flow;
mod format1;
mod handles;
mod ledger;
#[cfg(test)]
mod model;
mod names;
mod pairing;
mod recognise;
mod samples;
mod search;
mod selection;
mod stamp;
mod state;
mod successor;
mod survey;
mod text;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow::Flow;
use hydrant_abi::message::{Advance, Checkpoint, Connect, Sibling};
use hydrant_abi::{Host, metric};
use hydrant_formats::Chunk;
use ledger::Ledger;
use selection::Selection;
use state::SourceState;
use survey::Unread;

use super::lanes::Taken;
use super::{Connector, Source, SourceInfo, Tap, pipe};
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;
use hydrant_config::Node;
use hydrant_formats::frame::Rules;
use hydrant_loader::{Services, State};
use hydrant_spec::{Job, WriteMode};
use hydrant_values::time::{self, Millis};

/// Under `watch`, between listings. A large folder gets longer, so that listing it takes a tenth of the time at most.
const WATCH_PERIOD: Millis = 250;
/// A listing that had to compare large files says little of the next one.
const MAX_WATCH_PERIOD: Millis = 30_000;
/// How often a run that does not watch lists its files, if they keep being rotated under it.
const MAX_LISTINGS: u64 = 10;

pub struct Local {
    selection: Selection,
    rules: Arc<Rules>,
    is_watching: bool,
    is_replace: bool,
    may_interleave: bool,
    has_read_a_pipe: AtomicBool,
    info: SourceInfo,
}

struct Reading {
    local: Arc<Local>,
    state: Arc<Mutex<SourceState>>,
    services: Services,
    /// `None` between listings.
    flow: Option<Flow>,
    listings: u64,
    next_listing: Millis,
    stop: Stop,
    total_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    No,
    Asked,
    /// All that is left are deleted files, which no later run could read.
    Finishing,
}

pub fn prepare(config: &Node<'_>, job: &Job) -> Option<Box<dyn Connector>> {
    Some(Box::new(read_config(config, job)?))
}

fn read_config(config: &Node<'_>, job: &Job) -> Option<Arc<Local>> {
    let config = config.object()?;
    let is_watching = config.or("watch", false, Node::flag);
    let (selection, is_watching) = (Selection::read(&config)?, is_watching?);
    let info = SourceInfo {
        type_name: "local".into(),
        is_finite: !is_watching,
        has_ledger: true,
        ..SourceInfo::default()
    };
    Some(Arc::new(Local {
        selection,
        rules: Rules::of(job),
        is_watching,
        is_replace: job.mode == WriteMode::Replace,
        may_interleave: !job.depends_on_order(),
        has_read_a_pipe: false.into(),
        info,
    }))
}

/// Fails unless a run could go on from these.
pub fn check_positions(positions: Checkpoint) -> Result<()> {
    Ledger::of(positions).map(drop)
}

/// Why each file that is set aside is.
pub fn set_aside(positions: &Checkpoint) -> BTreeMap<String, String> {
    positions
        .iter()
        .filter_map(|(path, entry)| Some((path.clone(), entry.get("setAside")?.as_str()?.into())))
        .collect()
}

impl Local {
    /// With the files of this source that a replace has read since, under whatever `ioConfig.id`.
    fn ledger(&self, checkpoint: Checkpoint, siblings: Vec<Sibling>) -> Result<Ledger> {
        let (mut ledger, scope) = (Ledger::of(checkpoint)?, self.selection.scope());
        let others = siblings
            .into_iter()
            .flat_map(|sibling| ledger::entries_of(sibling.checkpoint))
            .flatten();
        for (path, entry) in
            others.filter(|(path, entry)| entry.by_replace && scope.names(entry.name(path)))
        {
            if ledger.get(&path).is_none_or(|own| own.seen < entry.seen) {
                ledger.insert(
                    &path,
                    entry::Entry {
                        by_replace: false,
                        ..entry
                    },
                );
            }
        }
        Ok(ledger)
    }
}

impl Connector for Arc<Local> {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>> {
        Ok(Box::new(Reading::start(self, request, services)?))
    }
}

impl Reading {
    fn start(local: &Arc<Local>, request: Connect, services: Services) -> Result<Self> {
        if local.has_read_a_pipe.load(Ordering::Relaxed) {
            return Err(pipe::spent("a pipe"));
        }
        // A replace reads everything, and its entries take the places of the stored ones.
        let ledger = if local.is_replace {
            Ledger::default()
        } else {
            local.ledger(request.checkpoint, request.siblings)?
        };
        let mut reading = Self {
            local: local.clone(),
            state: Arc::new(Mutex::new(SourceState {
                ledger,
                ..SourceState::default()
            })),
            services,
            flow: None,
            listings: 0,
            next_listing: 0,
            stop: Stop::No,
            total_bytes: 0,
        };
        reading.list().map(|()| reading)
    }

    fn list(&mut self) -> Result<()> {
        let started = time::now();
        let mut unread = survey::survey(&self.local, &mut locked(&self.state), self.listings == 0)?;
        self.listings += 1;
        self.next_listing =
            time::now() + (10 * (time::now() - started)).clamp(WATCH_PERIOD, MAX_WATCH_PERIOD);
        if self.stop == Stop::Finishing {
            unread.retain(|it| matches!(it, Unread::File(_)) && !it.path().exists());
        }
        self.total_bytes += unread
            .iter()
            .map(|it| {
                if let Unread::File(it) = it {
                    it.file.stamp.size
                } else {
                    0
                }
            })
            .sum::<u64>();
        if !unread.is_empty() {
            self.flow = Some(Flow::start(unread, self.local.clone(), self.state.clone())?);
        }
        Ok(())
    }

    /// Between flows: lists the files again if it is time to.
    fn pause(&mut self, timeout: Duration) -> Result<State> {
        self.report_metrics();
        let is_stale = locked(&self.state).is_stale;
        match (self.stop, self.local.is_watching) {
            (Stop::Asked, true) => self.stop = Stop::Finishing,
            (Stop::No, true) => {
                // The clock may have been set back.
                let wait = Some(self.next_listing - time::now())
                    .filter(|wait| (1..=MAX_WATCH_PERIOD).contains(wait));
                if let Some(wait) = wait {
                    std::thread::sleep(timeout.min(Duration::from_millis(wait.unsigned_abs())));
                    return Ok(State::Idle);
                }
            }
            // A replace has one chance to read each file whole.
            (Stop::No, false)
                if is_stale && (self.listings == MAX_LISTINGS || self.local.is_replace) =>
            {
                return Err(Error::failed(
                    "a file was replaced or truncated while the job read it; run the job again",
                ));
            }
            (Stop::No, false) if is_stale => {}
            _ => return Ok(State::Ended),
        }
        self.list().map(|()| State::Idle)
    }

    fn report_metrics(&self) {
        let mut state = locked(&self.state);
        let report = |kind, name: &str, value: u64| {
            self.services
                .metric(kind, name.into(), [][..].into(), value as f64)
        };
        if state.copies > 0 || self.local.is_watching {
            report(
                metric::COUNTER,
                "copies_passed_over_total",
                std::mem::take(&mut state.copies),
            );
        }
        if self.local.is_watching {
            report(
                metric::GAUGE,
                "files_set_aside",
                state.ledger.set_aside as u64,
            );
        }
    }
}

impl Source for Reading {
    fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        let wants_commit =
            self.local.is_watching && std::mem::take(&mut locked(&self.state).wants_commit);
        let mut state = State::Ready;
        match &self.flow {
            Some(Flow::Drawn(tap)) if tap.is_dry() => self.flow = None,
            Some(Flow::Drawn(tap)) => tap.draw(chunk)?,
            Some(Flow::Ahead(lanes)) => match lanes.fill(chunk, timeout)? {
                Taken::NothingYet => state = State::Idle,
                Taken::End => self.flow = None,
                Taken::Piece(piece) => locked(&self.state).enter(piece),
            },
            None => state = self.pause(timeout)?,
        }
        (chunk.is_boundary, chunk.wants_commit) = (true, wants_commit);
        Ok(state)
    }

    fn tap(&self) -> Option<Arc<dyn Tap>> {
        match &self.flow {
            Some(Flow::Drawn(tap)) if !tap.is_dry() => Some(tap.clone()),
            _ => None,
        }
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(Advance {
            changes: locked(&self.state).ledger.take_changes(),
            ..Advance::default()
        })
    }

    fn deactivate(&mut self) -> Result<()> {
        self.stop = Stop::Asked;
        match &self.flow {
            Some(Flow::Drawn(tap)) => tap.stop(),
            Some(Flow::Ahead(lanes)) => lanes.stop.ask(),
            None => {}
        }
        Ok(())
    }

    fn extent(&self) -> Option<(u64, u64)> {
        (!self.local.is_watching).then(|| (locked(&self.state).read_bytes, self.total_bytes))
    }
}
