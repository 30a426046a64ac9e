//! Reading, with nothing going wrong.

use std::collections::{BTreeMap, HashMap};

use hydrant_abi::message::Checked;

use super::Check;
use crate::State;
use crate::conformance::driver::Driver;
use crate::conformance::source::numbered;
use crate::conformance::trial::{Pause, Trial};
use crate::conformance::wire::{Call, Filled, Raw, Request};
use crate::conformance::{Finding, require};
use hydrant_base::text::excerpt;

/// Larger than a batch, and within the default limit of common brokers.
const HUGE_BYTES: usize = 900_000;
const IDLE_TIMEOUT_MILLIS: u64 = 50;
/// For a busy machine.
const IDLE_SLACK_MILLIS: u64 = 900;

pub const READS_BACK: Check = Check {
    name: "reads-back",
    claim: "each record comes once, in the order of its origin",
    remedy: "let has_more only look, and next_row hand over the next record's bytes unchanged; --verbose shows the plugin's log",
    is_gate: true,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut driver = trial.start()?;
        let last = trial.read_to_end(&mut driver)?;
        if trial.stored.is_empty() {
            return Err(Finding::Unfed("none of the records came".into()));
        }
        trial.verify()?;
        let checked: Checked = driver.ask(&Request::Check {
            type_name: kit.provider.info.name.clone(),
            config: trial.source.config.clone(),
        })?;
        if checked.finite && !trial.expected.is_prefix && last != Pause::Ended {
            trial
                .expected
                .records
                .push(Raw::new("so that the end is waited for"));
            require(trial.read(&mut driver, 1)? == Pause::Ended, || {
                "it says that it is finite, and never reports Ended".into()
            })?;
        }
        if !trial.is_fed {
            return Ok(());
        }
        let places: BTreeMap<_, _> = trial.expected.records.iter().zip(0..).collect();
        let mut last_places = HashMap::new();
        for (origin, record) in &trial.stored {
            let is_in_order =
                last_places.insert(origin, places.get(record)).flatten() < places.get(record);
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
    is_gate: false,
    run: |kit, _| {
        let odd = [
            Raw::new(""),
            Raw::new(vec![b'x'; HUGE_BYTES]),
            Raw::new(b" caf\xe9 \xff\t"),
        ];
        let mut trial = Trial::with(kit, [&numbered(0..2), &odd[..], &numbered(2..4)].concat())?;
        if trial.is_fed {
            trial.conclude()
        } else {
            Err(Finding::Skip("the source makes its own records".into()))
        }
    },
};

pub const IDLE: Check = Check {
    name: "idle",
    claim: "has_more keeps its timeout when nothing comes, and an end stays an end",
    remedy: "wait no longer than the timeout, which may be zero, and then return Poll::Idle",
    is_gate: false,
    run: |kit, _| {
        let mut trial = Trial::with(kit, numbered(0..3))?;
        let mut driver = trial.start()?;
        let last = trial.read_to_end(&mut driver)?;
        for timeout_millis in [0, IDLE_TIMEOUT_MILLIS, 0, IDLE_TIMEOUT_MILLIS] {
            let Filled {
                state,
                millis,
                records,
                ..
            } = trial.call(&mut driver, Call::Fill { timeout_millis })?;
            require(millis <= timeout_millis + IDLE_SLACK_MILLIS, || {
                format!("it took {millis} ms with a timeout of {timeout_millis} ms")
            })?;
            require(
                last != Pause::Ended || (state == State::Ended && records.is_empty()),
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
    is_gate: false,
    run: |kit, random| {
        let mut trials = [
            Trial::with(kit, numbered(0..100))?,
            Trial::with(kit, numbered(1000..1100))?,
        ];
        let mut driver = Driver::start(kit)?;
        trials
            .iter_mut()
            .try_for_each(|trial| trial.connect(&mut driver))?;
        let mut reading: Vec<_> = trials.iter_mut().collect();
        while let Some(trial) = reading.pop() {
            let pause = trial.read(&mut driver, trial.some(random))?;
            trial.commit(&mut driver)?;
            if !pause.is_last() {
                reading.insert(0, trial);
            }
        }
        trials.iter().try_for_each(Trial::verify)
    },
};
