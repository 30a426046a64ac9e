//! Presents an author's firehose as the ABI's. After a panic the instance answers only with that error.

use std::collections::VecDeque;
use std::time::Duration;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec};
use hydrant_abi::message::Connect;
use hydrant_abi::{self as abi, FirehoseBox, HostBox, Outcome, state};
use serde_json::Value;

use crate::commit::Committer;
use crate::filler::BatchFiller;
use crate::{Context, Drain, Error, Firehose, FirehoseFactory, Poll, Result, guard};

/// Reads and checks a config. An error starts with the path of the key at fault.
pub(crate) fn checked_config<F: FirehoseFactory>(config: &Value) -> Result<F::Config> {
    let config = serde_path_to_error::deserialize(config).map_err(Error::config)?;
    F::check(&config)?;
    Ok(config)
}

pub(crate) fn connect<F: FirehoseFactory>(request: Connect, host: HostBox) -> Result<FirehoseBox> {
    let config = checked_config::<F>(&request.config)?;
    let filler = BatchFiller::new(&request);
    let firehose = F::connect(config, Context::new(request, host))?;
    let open = OpenFirehose {
        firehose,
        filler,
        committers: VecDeque::new(),
    };
    Ok(FirehoseBox::from_value(
        Adapter {
            open: Some(open),
            panic: None,
        },
        TD_Opaque,
    ))
}

struct Adapter<F: Firehose> {
    /// `None` once closed.
    open: Option<OpenFirehose<F>>,
    panic: Option<Error>,
}

struct OpenFirehose<F> {
    firehose: F,
    filler: BatchFiller,
    committers: VecDeque<(u64, Committer<F>)>,
}

impl<F: Firehose> Adapter<F> {
    fn guarded<T>(&mut self, call: impl FnOnce(&mut OpenFirehose<F>) -> Result<T>) -> Outcome<T> {
        let result = match (&self.panic, &mut self.open) {
            (Some(panic), _) => Err(panic.clone()),
            (None, None) => Err(Error::stop("the firehose is closed")),
            (None, Some(open)) => guard::catch(|| call(open))
                .inspect_err(|panic| self.panic = Some(panic.clone()))
                .flatten(),
        };
        result.map_err(Error::into_abi).into()
    }
}

impl<F: Firehose> abi::Firehose for Adapter<F> {
    fn fill(&mut self, batch: &mut abi::Batch, timeout_millis: u32) -> Outcome<u32> {
        self.guarded(|open| {
            let timeout = Duration::from_millis(timeout_millis.into());
            Ok(
                match open.filler.fill(&mut open.firehose, batch, timeout)? {
                    Poll::Ready => state::READY,
                    Poll::Idle => state::IDLE,
                    Poll::Ended => state::ENDED,
                },
            )
        })
    }

    fn commit(&mut self, sequence: u64) -> Outcome<RVec<u8>> {
        self.guarded(|open| {
            let commit = open.firehose.commit()?;
            open.committers
                .extend(commit.committer.map(|committer| (sequence, committer)));
            Ok(serde_json::to_vec(&commit.advance)?.into())
        })
    }

    fn committed(&mut self, sequence: u64) -> Outcome<()> {
        self.guarded(|open| {
            while let Some((_, committer)) = open
                .committers
                .pop_front_if(|(waiting, _)| *waiting <= sequence)
            {
                if let Err(error) = committer(&mut open.firehose) {
                    tracing::warn!("the rows are stored, but telling the source failed: {error}");
                }
            }
            Ok(())
        })
    }

    fn deactivate(&mut self) -> Outcome<()> {
        self.guarded(|open| {
            if open.firehose.deactivate()? == Drain::Nothing {
                open.filler.end_at_next_boundary();
            }
            Ok(())
        })
    }

    fn close(&mut self) -> Outcome<()> {
        let Some(mut open) = self.open.take() else {
            return Ok(()).into();
        };
        // Guarded apart: a drop that panicked while `close` unwinds would abort.
        let closed = guard::catch(|| open.firehose.close()).flatten();
        let dropped = guard::catch(|| drop(open));
        closed.and(dropped).map_err(Error::into_abi).into()
    }

    fn call(&mut self, name: RStr<'_>, payload: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        self.guarded(|open| Ok(open.firehose.call(&name, &payload)?.into()))
    }
}

impl<F: Firehose> Drop for Adapter<F> {
    fn drop(&mut self) {
        // A host that wanted the error has called `close` itself.
        let _ = abi::Firehose::close(self);
    }
}
