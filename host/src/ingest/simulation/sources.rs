//! The sources that simulated hosts read. They wait for each commit, so that a host's threads never call the store at
//! once and the seed alone decides a history. Now and then they fail with records under way.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_base::error::{Error, Kind, Result};
use hydrant_formats::{Chunk, Framing};
use hydrant_storage::spool::Spool;
use hydrant_table::SourceInfo;
use hydrant_values::time;
use serde_json::json;

use super::records::{Guarantees, line_of};
use crate::source::{Connector, Services, Source, State};

/// Records in a chunk of a partition.
const CHUNK_RECORDS: usize = 3;

#[derive(Clone)]
pub enum Input {
    /// Stores what is in its spool, and takes these records too.
    Pushed(Range<i64>),
    /// Reads at most this many chunks of a partition, and gives it up.
    Partition(Range<i64>, usize),
    /// Two records from this id, for a replace.
    Whole(i64),
}

#[derive(Clone)]
pub struct Simulated {
    pub info: SourceInfo,
    pub guarantees: Arc<Mutex<Guarantees>>,
    /// What is left of it, over all connections.
    pub input: Arc<Mutex<Input>>,
    /// Decides when it fails. `None` if it never does.
    pub random: Option<Arc<Mutex<fastrand::Rng>>>,
}

struct Connection {
    source: Simulated,
    spool: Option<Arc<Spool>>,
    /// The next offset or spool position.
    position: u64,
    has_read: bool,
    uncommitted_chunks: usize,
    is_waiting: bool,
    has_ended: bool,
}

impl Connector for Simulated {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>> {
        if let Input::Whole(first) = *self.input.lock().unwrap() {
            self.guarantees
                .lock()
                .unwrap()
                .replace_began
                .insert(first, time::now());
        }
        let position = request
            .checkpoint
            .get("p")
            .map_or(request.spool_floor, |offset| offset.as_u64().unwrap());
        let (source, spool) = (self.clone(), services.spool);
        Ok(Box::new(Connection {
            source,
            spool,
            position,
            has_read: false,
            uncommitted_chunks: 0,
            is_waiting: false,
            has_ended: false,
        }))
    }
}

impl Connection {
    fn one_in(&self, count: u8) -> bool {
        self.source
            .random
            .as_ref()
            .is_some_and(|random| random.lock().unwrap().u8(..count) == 0)
    }

    /// With whether it then waits for a commit. No ids are the end.
    fn next_ids(&mut self) -> Result<(Vec<i64>, bool)> {
        let may_go_on =
            self.source.random.is_none() || (self.uncommitted_chunks == 0 && self.one_in(2));
        Ok(match &mut *self.source.input.lock().unwrap() {
            Input::Pushed(ids) => {
                let spool = self.spool.as_ref().unwrap();
                if let Some(pair @ [first, second]) =
                    ids.next().zip(ids.next()).map(<[i64; 2]>::from)
                {
                    spool.append(&[&first.to_le_bytes(), &second.to_le_bytes()])?;
                    self.source
                        .guarantees
                        .lock()
                        .unwrap()
                        .acknowledged
                        .extend(pair);
                }
                let entries = spool.read(self.position)?;
                self.position = entries.last().map_or(self.position, |(last, _)| last + 1);
                (
                    entries
                        .iter()
                        .map(|(_, id)| i64::from_le_bytes(id[..].try_into().unwrap()))
                        .collect(),
                    true,
                )
            }
            Input::Partition(_, 0) => (Vec::new(), false),
            Input::Partition(ids, chunks) => {
                let ids: Vec<_> = ids
                    .clone()
                    .skip(self.position as usize)
                    .take(CHUNK_RECORDS)
                    .collect();
                (self.position, *chunks) = (self.position + ids.len() as u64, *chunks - 1);
                (ids, !may_go_on)
            }
            Input::Whole(_) if self.has_read => (Vec::new(), false),
            Input::Whole(first) => (vec![*first, *first + 1], false),
        })
    }
}

impl Source for Connection {
    fn fill(&mut self, chunk: &mut Chunk, _: Duration) -> Result<State> {
        chunk.is_boundary = true;
        if self.is_waiting {
            chunk.wants_commit = true;
            return Ok(State::Idle);
        }
        if self.uncommitted_chunks > 0 && self.one_in(3) {
            return Err(Error::new(Kind::Retry, "the connection was lost"));
        }
        let (ids, waits) = self.next_ids()?;
        if ids.is_empty()
            && self.uncommitted_chunks > 0
            && matches!(*self.source.input.lock().unwrap(), Input::Partition(..))
        {
            // Its last records are committed while it still holds the key.
            (self.is_waiting, chunk.wants_commit) = (true, true);
            return Ok(State::Idle);
        }
        if ids.is_empty() {
            self.has_ended = true;
            return Ok(State::Ended);
        }
        let mut guarantees = self.source.guarantees.lock().unwrap();
        ids.iter()
            .for_each(|&id| _ = guarantees.first_published.entry(id).or_insert(time::now()));
        chunk.framing = Framing::Lines;
        chunk.data = ids
            .into_iter()
            .map(line_of)
            .collect::<String>()
            .into_bytes();
        chunk.wants_commit = waits;
        (self.has_read, self.is_waiting) = (true, waits);
        self.uncommitted_chunks += 1;
        Ok(State::Ready)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        if self.uncommitted_chunks > 0 && self.one_in(10) {
            return Err(Error::new(Kind::Retry, "the connection was lost"));
        }
        let mut advance = Advance::default();
        match *self.source.input.lock().unwrap() {
            Input::Pushed(_) => advance.spool_floor = Some(self.position),
            Input::Partition(..) => {
                advance
                    .changes
                    .extend(self.has_read.then(|| ("p".into(), json!(self.position))));
                let holds = self.has_read && !self.has_ended;
                advance.holds = (holds || self.has_ended)
                    .then(|| BTreeSet::from_iter(holds.then(|| "p".into())));
            }
            Input::Whole(_) => {}
        }
        self.uncommitted_chunks = 0;
        Ok(advance)
    }

    fn committed(&mut self, _: u64) -> Result<()> {
        self.is_waiting = false;
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }
}
