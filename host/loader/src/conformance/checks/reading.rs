//! Reading, with nothing going wrong.

use std::ops::Range;
use std::time::Instant;

use super::Check;
use crate::State;
use crate::conformance::process::ChildProcess;
use crate::conformance::source::numbered;
use crate::conformance::trial::{BACKLOG_RECORDS, Trial};
use crate::conformance::wire::{Call, RecordBytes};
use crate::conformance::{Explain, NotPassed, require, skip};

/// Larger than a batch, and within the default limit of common brokers.
const HUGE_BYTES: usize = 900_000;
/// A multiple of the usual page sizes.
const ROUND_RECORDS: usize = 1000;
/// From 1973 to 5138. The present lies far outside it in any other unit.
const PLAUSIBLE_MILLIS: Range<i64> = 100_000_000_000..100_000_000_000_000;

pub const READS_BACK: Check = Check {
    name: "reads-back",
    claim: "each record comes once, in the order of its origin",
    remedy: "give the kit a way to feed the source (feed, or --feed); then let has_more only look, and next_row hand over the next record's bytes unchanged; --verbose shows the plugin's log",
    run: |kit, _| {
        let read = || {
            let mut trial = Trial::new(kit)?;
            let mut process = trial.start()?;
            trial.read_to_end(&mut process)?;
            if trial.stored.is_empty() {
                return Err(NotPassed::FeedFailed("none of the records came".into()));
            }
            trial.verify()?;
            trial.verify_order()
        };
        read().inspect_err(|reason| {
            if matches!(reason, NotPassed::FeedFailed(_)) {
                let _ = kit.obstacle.set("it needs a source that gives records");
            }
        })
    },
};

pub const BACKLOG: Check = Check {
    name: "backlog",
    claim: "thousands of records come whole, whether or not the last page is full",
    remedy: "ask for each page from exactly where the last one ended, and hand over a short page as you do a full one",
    run: |kit, _| {
        let mut trial = Trial::fed(kit, numbered(0..BACKLOG_RECORDS))?;
        // Batches as large as a real host takes.
        trial.batch_records = None;
        trial
            .finish_and_verify()
            .and_then(|()| trial.verify_order())
            .explain(format!("of {BACKLOG_RECORDS} records"))?;

        let mut trial = Trial::fed(kit, numbered(0..2 * ROUND_RECORDS as u32))?;
        let mut process = trial.start()?;
        trial.read(&mut process, ROUND_RECORDS)?;
        trial.commit(&mut process)?;
        trial.call::<()>(&mut process, Call::Close)?;
        drop(process);
        let circumstances = format!(
            "of {} records, with a restart after {}",
            trial.expected.records.len(),
            trial.stored.len()
        );
        trial.finish_and_verify().explain(circumstances)
    },
};

pub const ODD_RECORDS: Check = Check {
    name: "odd-records",
    claim: "empty, huge and non-UTF-8 records arrive unchanged",
    remedy: "treat a record as bytes: do not decode, trim, cut or skip it; a --feed command must pass these on too",
    run: |kit, _| {
        let odd = [
            RecordBytes::new(""),
            RecordBytes::new(vec![b'x'; HUGE_BYTES]),
            RecordBytes::new(b" caf\xe9 \xff\t"),
        ];
        Trial::fed(kit, [&numbered(0..2), &odd[..], &numbered(2..4)].concat())?.finish_and_verify()
    },
};

pub const TIMES: Check = Check {
    name: "times",
    claim: "the time at which a record was received is in milliseconds",
    remedy: "give received_at in milliseconds since 1970, or leave it out",
    run: |kit, _| {
        let mut trial = Trial::with(kit, numbered(0..20))?;
        let mut process = trial.start()?;
        let (mut times, started) = (Vec::new(), Instant::now());
        while trial.unstored.is_empty() && started.elapsed() < trial.timeout {
            let reply = trial.fill(&mut process, 20)?;
            times.extend(reply.times);
            if reply.state == State::Ended {
                break;
            }
        }
        if times.is_empty() {
            return skip("its records do not say when they were received");
        }
        times.iter().try_for_each(|time| {
            require(PLAUSIBLE_MILLIS.contains(time), || {
                let unit = if *time < PLAUSIBLE_MILLIS.start {
                    "seconds"
                } else {
                    "microseconds or nanoseconds"
                };
                format!("a record was received at {time}, which looks like {unit}")
            })
        })
    },
};

pub const ISOLATION: Check = Check {
    name: "isolation",
    claim: "two instances in one process keep their records and configs apart",
    remedy: "keep all state in the firehose and none in a static, and put ${dir}, ${port} or ${name} in the test config",
    run: |kit, random| {
        let mut trials = [
            Trial::with(kit, numbered(0..100))?,
            Trial::with(kit, numbered(1000..1100))?,
        ];
        let mut process = ChildProcess::start(kit)?;
        trials
            .iter_mut()
            .try_for_each(|trial| trial.connect(&mut process))?;
        let mut reading: Vec<_> = trials.iter_mut().collect();
        while let Some(trial) = reading.pop() {
            let stop_reason = trial.read(&mut process, trial.random_share(random))?;
            trial.commit(&mut process)?;
            if !stop_reason.is_last() {
                reading.insert(0, trial);
            }
        }
        trials.iter().try_for_each(Trial::verify)
    },
};
