//! The thread of one bolt instance. It works through batches in txid order, and sets aside what comes early.

use std::collections::BTreeMap;

use crossbeam::channel::{Receiver, Sender, select};
use hydrant_plugin::Result;

use crate::message::{BatchResult, Body, Message, Report, catch_panic};
use crate::tuple::{Anchor, Chunk};
use crate::{Attempt, BatchBolt, Output, Tuple};

pub(crate) struct BoltTask {
    pub(crate) name: String,
    pub(crate) bolt: Box<dyn BatchBolt>,
    pub(crate) out: Output,
    /// How many tasks feed this one.
    pub(crate) senders: usize,
    pub(crate) is_committer: bool,
    pub(crate) is_ordered: bool,
}

#[derive(Default)]
struct BatchInput {
    chunks: Vec<Chunk>,
    ends: usize,
    is_stop: bool,
    is_prepared: bool,
}

/// The batches of one attempt. A replay starts a new round, from the txid that failed.
struct Round {
    current: Attempt,
    /// Bounded by the number of batches that the master lets be in flight.
    input: BTreeMap<u64, BatchInput>,
    has_failed: bool,
}

impl BoltTask {
    /// `commit_permits` tells a committer each time that all batches before an attempt are final.
    pub(crate) fn run(
        mut self,
        inbox: Receiver<Message>,
        commit_permits: Receiver<Attempt>,
        reports: Sender<Report>,
    ) {
        let name = self.name.clone();
        let mut round: Option<Round> = None;
        let mut commit_permit = None;
        loop {
            select! {
                recv(inbox) -> message => match message {
                    Ok(message) => receive(&mut round, message),
                    Err(_) => return,
                },
                recv(commit_permits) -> attempt => match attempt {
                    Ok(attempt) => commit_permit = Some(attempt),
                    Err(_) => return,
                },
            }
            while let Some(round) = round.as_mut().filter(|round| !round.has_failed) {
                let Some(result) =
                    catch_panic(&name, || self.advance(round, commit_permit)).transpose()
                else {
                    break;
                };
                round.has_failed = result.is_err();
                let attempt = round.current;
                if reports.send(Report { attempt, result }).is_err() {
                    return;
                }
                round.input.remove(&round.current.txid);
                round.current.txid += 1;
            }
        }
    }

    /// Works on the current batch, and returns this task's result if that finishes it.
    fn advance(
        &mut self,
        round: &mut Round,
        commit_permit: Option<Attempt>,
    ) -> Result<Option<BatchResult>> {
        let Some(input) = round.input.get_mut(&round.current.txid) else {
            return Ok(None);
        };
        if !std::mem::replace(&mut input.is_prepared, true) {
            self.out.begin(round.current);
            self.bolt.prepare(round.current)?;
        }
        if self.is_ordered && input.ends < self.senders {
            return Ok(None);
        }
        self.execute(&std::mem::take(&mut input.chunks))?;
        if input.ends < self.senders || (self.is_committer && commit_permit != Some(round.current))
        {
            return Ok(None);
        }
        self.out.anchor = Anchor::default();
        self.bolt.finish_batch(&mut self.out)?;
        if input.is_stop {
            self.bolt.flush(&mut self.out)?;
        }
        Ok(Some(BatchResult {
            holds_tuples: !input.is_stop && self.bolt.holds_tuples(),
            ..self.out.end(input.is_stop)
        }))
    }

    fn execute(&mut self, chunks: &[Chunk]) -> Result<()> {
        let mut tuples = chunks
            .iter()
            .flat_map(|chunk| (0..chunk.len()).map(|index| chunk.tuple(index)));
        let execute = |tuple: Tuple<'_>| {
            self.out.anchor = tuple.anchor;
            self.bolt.execute(tuple, &mut self.out)
        };
        if !self.is_ordered {
            return tuples.try_for_each(execute);
        }
        let mut tuples: Vec<_> = tuples.collect();
        tuples.sort_by_key(|tuple| (tuple.anchor.partition, tuple.anchor.position));
        tuples.into_iter().try_for_each(execute)
    }
}

fn receive(round: &mut Option<Round>, Message { attempt, body }: Message) {
    round.take_if(|round| round.current.attempt < attempt.attempt);
    // Each sender goes in txid order, so the first message of a round is of its first batch.
    let round = round.get_or_insert_with(|| Round {
        current: attempt,
        input: BTreeMap::new(),
        has_failed: false,
    });
    if round.current.attempt == attempt.attempt && !round.has_failed {
        let input = round.input.entry(attempt.txid).or_default();
        match body {
            Body::Tuples(chunk) => input.chunks.push(chunk),
            Body::End { is_stop } => {
                input.ends += 1;
                input.is_stop = is_stop;
            }
        }
    }
}
