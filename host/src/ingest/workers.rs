//! The threads that parse and roll up, each into a fold of its own, and the batches that go round between them and the reader.

use std::sync::{Arc, Mutex};
use std::thread::Scope;

use crossbeam::channel::{Receiver, Sender, bounded};
use hydrant_abi::Batch;

use super::fold::Fold;
use super::target::Target;
use super::turns::Turns;
use crate::error::{Error, Result};
use crate::frame::Header;
use crate::row::{BatchReader, Counters, Tally, Work};
use crate::sync::{contained, locked, spawn};

pub struct Workers<'a> {
    target: &'a Target<'a>,
    folds: Vec<Arc<Mutex<Fold>>>,
    to_fold: Sender<Dispatch>,
    turns: Arc<Turns>,
    /// Each batch comes back with its counters.
    folded: Receiver<Result<(Batch, Counters)>>,
    spare: Vec<Batch>,
    dispatched: u64,
    in_flight: usize,
    place: u64,
    /// Of all batches that have come back.
    pub counters: Counters,
}

struct Dispatch {
    number: u64,
    place: u64,
    batch: Batch,
    header: Option<Arc<Header>>,
}

impl<'a> Workers<'a> {
    /// The threads end when this is dropped.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        target: &'a Target<'a>,
        place: u64,
        is_decoded: bool,
    ) -> Result<Self>
    where
        'a: 'scope,
    {
        // One for each worker to read, one waiting for it, and one for the reader to fill.
        let batches = 2 * target.threads + 1;
        let (to_fold, unfolded) = bounded::<Dispatch>(batches);
        let (done, folded) = bounded(batches);
        let folds: Vec<_> = (0..target.threads).map(|_| Arc::new(Mutex::new(Fold::new(target)))).collect();
        let turns = Arc::new(Turns::default());
        for fold in &folds {
            let (fold, unfolded, done, turns) = (fold.clone(), unfolded.clone(), done.clone(), turns.clone());
            spawn(scope, "worker", move || {
                let mut reader = BatchReader::new(target.plan, is_decoded);
                for Dispatch { number, place, batch, header } in unfolded {
                    let work =
                        Work { batch: &batch, header: header.as_ref(), place, await_turn: &|| turns.wait_for(number) };
                    let counters = contained(|| locked(&fold).add(number, &work, &mut reader, target));
                    turns.finish(number);
                    if done.send(counters.map(|counters| (batch, counters))).is_err() {
                        break;
                    }
                }
            })?;
        }
        let spare = std::iter::repeat_with(Batch::default).take(batches).collect();
        Ok(Self {
            target,
            folds,
            to_fold,
            turns,
            folded,
            spare,
            dispatched: 0,
            in_flight: 0,
            place,
            counters: Counters::default(),
        })
    }

    /// An empty batch. It waits while all are in use, which is what slows a source that outruns the workers.
    pub fn spare_batch(&mut self) -> Result<Batch> {
        loop {
            while !self.folded.is_empty() {
                self.take_back()?;
            }
            match self.spare.pop() {
                Some(batch) => return Ok(batch),
                None => self.take_back()?,
            }
        }
    }

    pub fn dispatch(&mut self, batch: Batch, header: Option<Arc<Header>>) -> Result<()> {
        if batch.is_empty() {
            self.recycle(batch);
            return Ok(());
        }
        self.dispatched += 1;
        self.in_flight += 1;
        self.turns.begin(self.dispatched);
        let place = self.place;
        self.place += batch.data.len() as u64;
        self.to_fold.send(Dispatch { number: self.dispatched, place, batch, header }).map_err(|_| gone())
    }

    /// Waits until every batch is folded, and says what the folds hold.
    pub fn settle(&mut self) -> Result<(Counters, Tally)> {
        while self.in_flight > 0 {
            self.take_back()?;
        }
        let (mut counters, mut tally) = <(Counters, Tally)>::default();
        for fold in self.folds.iter().map(|fold| locked(fold)) {
            counters += fold.counters;
            tally.absorb(&fold.tally);
        }
        Ok((counters, tally))
    }

    /// Everything that was dispatched since the last time.
    pub fn take_folds(&mut self) -> Result<Vec<Fold>> {
        self.settle()?;
        Ok(self.folds.iter().map(|fold| std::mem::replace(&mut *locked(fold), Fold::new(self.target))).collect())
    }

    fn take_back(&mut self) -> Result<()> {
        let (batch, counters) = self.folded.recv().map_err(|_| gone())??;
        self.in_flight -= 1;
        self.counters += counters;
        self.recycle(batch);
        Ok(())
    }

    fn recycle(&mut self, mut batch: Batch) {
        batch.clear();
        // One huge record must not keep its memory for the rest of the run.
        self.spare.push(if batch.data.capacity() > 8 * Batch::TARGET_BYTES { Batch::default() } else { batch });
    }
}

fn gone() -> Error {
    Error::failed("the workers have stopped")
}
