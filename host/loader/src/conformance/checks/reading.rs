//! Reading, with nothing going wrong.

use std::collections::{BTreeMap, HashMap};

use hydrant_abi::message::Checked;
use hydrant_base::text::excerpt;

use super::Check;
use crate::State;
use crate::conformance::process::ChildProcess;
use crate::conformance::source::numbered;
use crate::conformance::trial::{StopReason, Trial};
use crate::conformance::wire::{Call, FillReply, RecordBytes, Request};
use crate::conformance::{NotPassed, require};

/// Larger than a batch, and within the default limit of common brokers.
const HUGE_BYTES: usize = 900_000;
const IDLE_TIMEOUT_MILLIS: u64 = 50;
/// For a busy machine.
const IDLE_SLACK_MILLIS: u64 = 900;

pub const READS_BACK: Check = Check {
    name: "reads-back",
    claim: "each record comes once, in the order of its origin",
    remedy: "let has_more only look, and next_row hand over the next record's bytes unchanged; --verbose shows the plugin's log",
    is_prerequisite: true,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut process = trial.start()?;
        let last = trial.read_to_end(&mut process)?;
        if trial.stored.is_empty() {
            return Err(NotPassed::FeedFailed("none of the records came".into()));
        }
        trial.verify()?;
        let checked: Checked = process.call(&Request::Check {
            type_name: kit.provider.info.name.clone(),
            config: trial.source.config.clone(),
        })?;
        if checked.finite && !trial.expected.is_prefix && last != StopReason::Ended {
            trial
                .expected
                .records
                .push(RecordBytes::new("so that the end is waited for"));
            require(trial.read(&mut process, 1)? == StopReason::Ended, || {
                "it says that it is finite, and never reports Ended".into()
            })?;
        }
        if !trial.is_fed {
            return Ok(());
        }
        let indexes: BTreeMap<_, _> = trial.expected.records.iter().zip(0..).collect();
        let mut last_indexes = HashMap::new();
        for (origin, record) in &trial.stored {
            let is_in_order =
                last_indexes.insert(origin, indexes.get(record)).flatten() < indexes.get(record);
            require(is_in_order, || {
                format!(
                    "{} came after a later record; give each partition its own origin",
                    excerpt(record.bytes())
                )
            })?;
        }
        Ok(())
    },
};

pub const ODD_RECORDS: Check = Check {
    name: "odd-records",
    claim: "empty, huge and non-UTF-8 records arrive unchanged",
    remedy: "treat a record as bytes: do not decode, trim, cut or skip it; a --feed command must pass these on too",
    is_prerequisite: false,
    run: |kit, _| {
        let odd = [
            RecordBytes::new(""),
            RecordBytes::new(vec![b'x'; HUGE_BYTES]),
            RecordBytes::new(b" caf\xe9 \xff\t"),
        ];
        let mut trial = Trial::with(kit, [&numbered(0..2), &odd[..], &numbered(2..4)].concat())?;
        if trial.is_fed {
            trial.finish_and_verify()
        } else {
            Err(NotPassed::Skip("the source makes its own records".into()))
        }
    },
};

pub const IDLE: Check = Check {
    name: "idle",
    claim: "has_more keeps its timeout when nothing comes, and an end stays an end",
    remedy: "wait no longer than the timeout, which may be zero, and then return Poll::Idle",
    is_prerequisite: false,
    run: |kit, _| {
        let mut trial = Trial::with(kit, numbered(0..3))?;
        let mut process = trial.start()?;
        let last = trial.read_to_end(&mut process)?;
        for timeout_millis in [0, IDLE_TIMEOUT_MILLIS, 0, IDLE_TIMEOUT_MILLIS] {
            let FillReply {
                state,
                millis,
                records,
                ..
            } = trial.call(&mut process, Call::Fill { timeout_millis })?;
            require(millis <= timeout_millis + IDLE_SLACK_MILLIS, || {
                format!("it took {millis} ms with a timeout of {timeout_millis} ms")
            })?;
            require(
                last != StopReason::Ended || (state == State::Ended && records.is_empty()),
                || "it went on after Ended".into(),
            )?;
        }
        Ok(())
    },
};

pub const ISOLATION: Check = Check {
    name: "isolation",
    claim: "two instances in one process keep their records and configs apart",
    remedy: "keep all state in the firehose and none in a static, and put ${dir}, ${port} or ${name} in the test config",
    is_prerequisite: false,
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
