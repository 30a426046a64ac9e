//! Presents an author's firehose as the ABI's. After a panic the instance answers only with that error.

use std::collections::VecDeque;
use std::time::Duration;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec};
use hydrant_abi::message::Connect;
use hydrant_abi::{self as abi, FirehoseBox, HostBox, Outcome, state};
use serde_json::Value;

use crate::commit::Committer;
use crate::gather::Gatherer;
use crate::{Context, Drain, Error, Firehose, FirehoseFactory, Poll, Result, guard};

/// Reads and checks a config. An error starts with the path of the key at fault.
pub(crate) fn checked_config<F: FirehoseFactory>(config: &Value) -> Result<F::Config> {
    let config = serde_path_to_error::deserialize(config).map_err(Error::config)?;
    F::check(&config)?;
    Ok(config)
}

pub(crate) fn connect<F: FirehoseFactory>(request: Connect, host: HostBox) -> Result<FirehoseBox> {
    let config = checked_config::<F>(&request.config)?;
    let gatherer = Gatherer::new(&request);
    let firehose = F::connect(config, Context::new(request, host))?;
    let live = Live {
        firehose,
        gatherer,
        committers: VecDeque::new(),
    };
    Ok(FirehoseBox::from_value(
        Adapter {
            live: Some(live),
            panic: None,
        },
        TD_Opaque,
    ))
}

struct Adapter<F: Firehose> {
    /// `None` once closed.
    live: Option<Live<F>>,
    panic: Option<Error>,
}

struct Live<F> {
    firehose: F,
    gatherer: Gatherer,
    committers: VecDeque<(u64, Committer<F>)>,
}

impl<F: Firehose> Adapter<F> {
    fn guarded<T>(&mut self, call: impl FnOnce(&mut Live<F>) -> Result<T>) -> Outcome<T> {
        let result = match (&self.panic, &mut self.live) {
            (Some(panic), _) => Err(panic.clone()),
            (None, None) => Err(Error::stop("the firehose is closed")),
            (None, Some(live)) => guard::catch(|| call(live))
                .inspect_err(|panic| self.panic = Some(panic.clone()))
                .flatten(),
        };
        result.map_err(Error::into_abi).into()
    }
}

impl<F: Firehose> abi::Firehose for Adapter<F> {
    fn fill(&mut self, batch: &mut abi::Batch, timeout_millis: u32) -> Outcome<u32> {
        self.guarded(|live| {
            let timeout = Duration::from_millis(timeout_millis.into());
            Ok(
                match live.gatherer.fill(&mut live.firehose, batch, timeout)? {
                    Poll::Ready => state::READY,
                    Poll::Idle => state::IDLE,
                    Poll::Ended => state::ENDED,
                },
            )
        })
    }

    fn commit(&mut self, sequence: u64) -> Outcome<RVec<u8>> {
        self.guarded(|live| {
            let commit = live.firehose.commit()?;
            live.committers
                .extend(commit.committer.map(|committer| (sequence, committer)));
            Ok(serde_json::to_vec(&commit.advance)?.into())
        })
    }

    fn committed(&mut self, sequence: u64) -> Outcome<()> {
        self.guarded(|live| {
            while let Some((_, committer)) = live
                .committers
                .pop_front_if(|(waiting, _)| *waiting <= sequence)
            {
                if let Err(error) = committer(&mut live.firehose) {
                    tracing::warn!("the rows are stored, but telling the source failed: {error}");
                }
            }
            Ok(())
        })
    }

    fn deactivate(&mut self) -> Outcome<()> {
        self.guarded(|live| {
            if live.firehose.deactivate()? == Drain::Nothing {
                live.gatherer.end_at_next_boundary();
            }
            Ok(())
        })
    }

    fn close(&mut self) -> Outcome<()> {
        let Some(mut live) = self.live.take() else {
            return Ok(()).into();
        };
        // Guarded apart: a drop that panicked while `close` unwinds would abort.
        let closed = guard::catch(|| live.firehose.close()).flatten();
        let dropped = guard::catch(|| drop(live));
        closed.and(dropped).map_err(Error::into_abi).into()
    }

    fn call(&mut self, name: RStr<'_>, payload: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        self.guarded(|live| Ok(live.firehose.call(&name, &payload)?.into()))
    }
}

impl<F: Firehose> Drop for Adapter<F> {
    fn drop(&mut self) {
        // A host that wanted the error has called `close` itself.
        let _ = abi::Firehose::close(self);
    }
}
