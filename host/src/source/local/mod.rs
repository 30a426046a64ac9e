//! The source `local`: files on this machine. Every chunk's end is a boundary, so a large file commits as it goes.

mod entry;
mod file;
mod flow;
mod ledger;
mod search;
mod selection;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use file::Manner;
use flow::{Books, Flow};
use hydrant_abi::message::{Advance, Checkpoint, Connect};
use hydrant_abi::{Batch, flag};
use ledger::Ledger;
use selection::Selection;

use super::lanes::Taken;
use super::{Connector, Source, Tap, Traits};
use crate::error::Result;
use crate::frame::{Header, Rules};
use crate::plugin::{Services, State};
use crate::spec::{Job, Node, WriteMode};
use crate::sync::locked;

/// Under `watch`, between listings. A large folder gets longer, so that listing it takes a tenth of the time at most.
const WATCH_PERIOD: Duration = Duration::from_millis(250);
/// Under `watch`, a compressed file is read once it has not changed for this long.
const SETTLING_TIME: Duration = Duration::from_secs(2);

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
    books: Arc<Mutex<Books>>,
    /// `None` between listings.
    flow: Option<Flow>,
    /// `None` if there will be none.
    next_listing: Option<Instant>,
    header: Option<Arc<Header>>,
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
        let books = Arc::new(Mutex::new(Books { ledger: Ledger::of(request.checkpoint)?, read_bytes: 0 }));
        let mut reading =
            Reading { local: self.clone(), books, flow: None, next_listing: None, header: None, total_bytes: 0 };
        reading.list()?;
        Ok(Box::new(reading))
    }
}

impl Reading {
    fn list(&mut self) -> Result<()> {
        let (Local { selection, rules, manner, .. }, started) = (&self.local, Instant::now());
        let listed = selection.files(manner.is_watching)?;
        let unread = locked(&self.books).ledger.unread(listed, manner.is_watching, rules.encoding)?;
        self.next_listing = manner.is_watching.then(|| Instant::now() + WATCH_PERIOD.max(10 * started.elapsed()));
        self.total_bytes += unread.iter().map(|file| file.metadata.len()).sum::<u64>();
        if !unread.is_empty() {
            self.flow = Some(Flow::start(unread, self.local.clone(), self.books.clone())?);
        }
        Ok(())
    }
}

impl Source for Reading {
    fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<State> {
        batch.flags = flag::BOUNDARY;
        match &self.flow {
            Some(Flow::Drawn(tap)) if tap.is_dry() => self.flow = None,
            Some(Flow::Drawn(tap)) => self.header = tap.draw(batch)?,
            Some(Flow::Ahead(lanes)) => match lanes.fill(batch, timeout)? {
                Taken::NothingYet => return Ok(State::Idle),
                Taken::End => self.flow = None,
                Taken::Piece(piece) => self.header = locked(&self.books).enter(piece),
            },
            None => {
                let Some(due) = self.next_listing else { return Ok(State::Ended) };
                std::thread::sleep(timeout.min(due.saturating_duration_since(Instant::now())));
                return if Instant::now() < due { Ok(State::Idle) } else { self.list().map(|()| State::Idle) };
            }
        }
        Ok(State::Ready)
    }

    fn tap(&self) -> Option<Arc<dyn Tap>> {
        match &self.flow {
            Some(Flow::Drawn(tap)) if !tap.is_dry() => Some(tap.clone()),
            _ => None,
        }
    }

    fn header(&self) -> Option<Arc<Header>> {
        self.header.clone()
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(Advance { changes: locked(&self.books).ledger.take_changes(), ..Advance::default() })
    }

    fn deactivate(&mut self) -> Result<()> {
        (self.flow, self.next_listing) = (None, None);
        Ok(())
    }

    fn extent(&self) -> Option<(u64, u64)> {
        (!self.local.manner.is_watching).then(|| (locked(&self.books).read_bytes, self.total_bytes))
    }
}
