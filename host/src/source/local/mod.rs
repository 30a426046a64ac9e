//! The source `local`: files on this machine. Every chunk's end is a boundary, so a large file commits as it goes.

mod entry;
mod file;
mod ledger;
mod search;
mod selection;

use std::sync::Arc;
use std::time::{Duration, Instant};

use entry::Entry;
use file::Manner;
use hydrant_abi::message::{Advance, Checkpoint, Connect};
use hydrant_abi::{Batch, flag};
use ledger::Ledger;
use selection::Selection;

use super::lanes::{Lanes, Taken};
use super::{Connector, Source, Traits};
use crate::error::Result;
use crate::frame::{Coding, Header, Rules, decoded};
use crate::plugin::{Services, State};
use crate::spec::{Job, Node, WriteMode};

/// Under `watch`, between listings. A large folder gets longer, so that listing it takes a tenth of the time at most.
const WATCH_PERIOD: Duration = Duration::from_millis(250);
/// Under `watch`, a compressed file is read once it has not changed for this long.
const SETTLING_TIME: Duration = Duration::from_secs(2);
const MAX_LANES: usize = 8;

#[derive(Clone)]
struct Local {
    selection: Selection,
    rules: Arc<Rules>,
    manner: Manner,
    may_interleave: bool,
    traits: Traits,
}

struct Reading {
    local: Local,
    ledger: Ledger,
    /// `None` between listings.
    lanes: Option<Lanes<Entry>>,
    /// `None` if there will be none.
    next_listing: Option<Instant>,
    header: Option<Arc<Header>>,
    read_bytes: u64,
    total_bytes: u64,
}

pub fn prepare(config: &Node<'_>, job: &Job) -> Option<Box<dyn Connector>> {
    let config = config.object()?;
    let is_watching = config.or("watch", false, Node::flag);
    let (selection, is_watching) = (Selection::read(&config)?, is_watching?);
    let traits = Traits { type_name: "local".into(), is_finite: !is_watching, is_decoded: true, ..Traits::default() };
    let manner = Manner { is_watching, keeps_ledger: job.mode == WriteMode::Append };
    Some(Box::new(Local { selection, rules: Rules::of(job), manner, may_interleave: !job.depends_on_order(), traits }))
}

/// Fails unless a run could go on from these.
pub fn check_positions(positions: Checkpoint) -> Result<()> {
    Ledger::of(positions).map(drop)
}

impl Connector for Local {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn connect(&self, request: Connect, _: Services) -> Result<Box<dyn Source>> {
        let ledger = Ledger::of(request.checkpoint)?;
        let mut reading = Reading {
            local: self.clone(),
            ledger,
            lanes: None,
            next_listing: None,
            header: None,
            read_bytes: 0,
            total_bytes: 0,
        };
        reading.list()?;
        Ok(Box::new(reading))
    }
}

impl Reading {
    fn list(&mut self) -> Result<()> {
        let Local { selection, rules, manner, may_interleave, .. } = self.local.clone();
        let started = Instant::now();
        let unread = self.ledger.unread(selection.files(manner.is_watching)?, manner.is_watching, rules.encoding)?;
        self.next_listing = manner.is_watching.then(|| Instant::now() + WATCH_PERIOD.max(10 * started.elapsed()));
        self.total_bytes += unread.iter().map(|file| file.metadata.len()).sum::<u64>();
        let Some(first) = unread.first() else { return Ok(()) };
        // Decompression is slower than the workers, so such files are read side by side.
        let coding = || std::fs::File::open(&first.path).and_then(|file| decoded(file, None)).map(|(_, coding)| coding);
        let is_slow =
            may_interleave && first.metadata.is_file() && coding().is_ok_and(|coding| coding == Coding::Compressed);
        let count =
            if is_slow { std::thread::available_parallelism().map_or(1, usize::from).min(MAX_LANES) } else { 1 };
        let inputs = unread.into_iter().map(|file| (file.path.clone(), file)).collect();
        self.lanes = Some(Lanes::start(inputs, count, move |unread, lane| file::read(unread, &rules, manner, lane))?);
        Ok(())
    }
}

impl Source for Reading {
    fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<State> {
        batch.flags = flag::BOUNDARY;
        let Some(lanes) = &self.lanes else {
            let Some(due) = self.next_listing else { return Ok(State::Ended) };
            std::thread::sleep(timeout.min(due.saturating_duration_since(Instant::now())));
            return if Instant::now() < due { Ok(State::Idle) } else { self.list().map(|()| State::Idle) };
        };
        match lanes.fill(batch, timeout)? {
            Taken::NothingYet => return Ok(State::Idle),
            Taken::End => self.lanes = None,
            Taken::Piece(piece) => {
                (self.header, self.read_bytes) = (piece.header, self.read_bytes + piece.bytes);
                piece.mark.into_iter().for_each(|entry| self.ledger.record(&piece.origin, Some(entry)));
            }
        }
        Ok(State::Ready)
    }

    fn header(&self) -> Option<Arc<Header>> {
        self.header.clone()
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(Advance { changes: self.ledger.take_changes(), ..Advance::default() })
    }

    fn deactivate(&mut self) -> Result<()> {
        (self.lanes, self.next_listing) = (None, None);
        Ok(())
    }

    fn extent(&self) -> Option<(u64, u64)> {
        (!self.local.manner.is_watching).then_some((self.read_bytes, self.total_bytes))
    }
}
