//! The threads that parse and roll up, each into a fold of its own, and the batches that go round between them and the reader.

use std::sync::{Arc, Mutex};
use std::thread::Scope;

use crossbeam::channel::{Receiver, Sender, bounded};
use hydrant_abi::Batch;

use super::fold::Fold;
use super::target::Target;
use super::turns::Turns;
use super::worker::{Content, Dispatch, Intake, Worker, emptied};
use hydrant_base::error::{Error, Result};
use hydrant_base::reject::Counters;
use hydrant_base::reject::Tally;
use hydrant_base::sync::{locked, spawn};

pub struct Workers<'a> {
    target: &'a Target<'a>,
    folds: Vec<Arc<Mutex<Fold>>>,
    to_fold: Sender<Dispatch>,
    turns: Arc<Turns>,
    /// Each batch comes back with its counters.
    folded: Receiver<Result<(Batch, Counters)>>,
    spare: Vec<Batch>,
    dispatched: u64,
    /// How many had been dispatched at the last cut.
    cut: u64,
    in_flight: usize,
    /// Of all batches that have come back.
    pub counters: Counters,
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
        let folds: Vec<_> = (0..target.threads)
            .map(|_| Arc::new(Mutex::new(Fold::new(target))))
            .collect();
        let turns = Arc::new(Turns::default());
        let intake = Arc::new(Mutex::new(Intake { unfolded, place }));
        for fold in &folds {
            let worker = Worker {
                target,
                fold: fold.clone(),
                intake: intake.clone(),
                turns: turns.clone(),
                is_decoded,
            };
            let done = done.clone();
            spawn(scope, "worker", move || worker.serve(&done))?;
        }
        let spare = std::iter::repeat_with(Batch::default)
            .take(batches)
            .collect();
        Ok(Self {
            target,
            folds,
            to_fold,
            turns,
            folded,
            spare,
            dispatched: 0,
            cut: 0,
            in_flight: 0,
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

    pub fn dispatch(&mut self, batch: Batch, content: Content) -> Result<()> {
        if batch.is_empty() && matches!(content, Content::InBatch(_)) {
            self.spare.push(emptied(batch));
            return Ok(());
        }
        self.dispatched += 1;
        self.in_flight += 1;
        self.turns.begin(self.dispatched);
        self.to_fold
            .send(Dispatch {
                number: self.dispatched,
                batch,
                content,
            })
            .map_err(|_| gone())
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

    pub fn has_uncut_batches(&self) -> bool {
        self.dispatched > self.cut
    }

    /// Everything that was dispatched since the last time.
    pub fn take_folds(&mut self) -> Result<Vec<Fold>> {
        self.settle()?;
        self.cut = self.dispatched;
        Ok(self
            .folds
            .iter()
            .map(|fold| std::mem::replace(&mut *locked(fold), Fold::new(self.target)))
            .collect())
    }

    fn take_back(&mut self) -> Result<()> {
        let (batch, counters) = self.folded.recv().map_err(|_| gone())??;
        self.in_flight -= 1;
        self.counters += counters;
        self.spare.push(emptied(batch));
        Ok(())
    }
}

fn gone() -> Error {
    Error::failed("the workers have stopped")
}
