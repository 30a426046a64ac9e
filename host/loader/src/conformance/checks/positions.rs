//! The stored position is the only truth.

use std::time::Duration;

use hydrant_abi::message::MODE_SAMPLE;
use hydrant_base::error::{Error, Kind, Result};
use serde_json::{Value, json};

use super::Check;
use crate::conformance::process::ChildProcess;
use crate::conformance::source::{numbered, replaced};
use crate::conformance::trial::Trial;
use crate::conformance::wire::{Call, FillReply};
use crate::conformance::{CheckResult, Kit, NotPassed, require};

/// How long a source that should refuse its position is watched for a record.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);

const NEVER_EXPIRES: &str = "its positions are in the spool, which never expires";

pub const RESUME: Check = Check {
    name: "resume",
    claim: "connect goes on from the stored position",
    remedy: "return from `commit` the position after the last record that next_row gave, and start exactly there",
    is_prerequisite: true,
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        let mut process = ChildProcess::start(kit)?;
        for _ in 0..4 {
            trial.connect(&mut process)?;
            trial.read(&mut process, trial.random_share(random))?;
            trial.commit(&mut process)?;
            trial.call::<()>(&mut process, Call::Close)?;
        }
        drop(process);
        trial.finish_and_verify()?;
        // At its very end too.
        trial.finish_and_verify()
    },
};

pub const READING_ALONE: Check = Check {
    name: "reading-alone",
    claim: "records that were read and not stored come again",
    remedy: "acknowledge or delete only in Commit::then: never in next_row, commit or close",
    is_prerequisite: false,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut process = trial.start()?;
        trial.read(&mut process, trial.expected.records.len() / 2)?;
        trial.flush(&mut process)?;
        trial.call::<()>(&mut process, Call::Close)?;
        drop(process);
        trial.finish_and_verify()
    },
};

pub const SAMPLE: Check = Check {
    name: "sample",
    claim: "a sample takes nothing away from the source",
    remedy: "under Mode::Sample, acknowledge, create and announce nothing",
    is_prerequisite: false,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut process = ChildProcess::start(kit)?;
        process.call::<()>(&trial.connection(MODE_SAMPLE))?;
        if kit.is_pushed() {
            trial.call::<FillReply>(
                &mut process,
                Call::Fill {
                    timeout_millis: 100,
                },
            )?;
        } else {
            trial.read(&mut process, trial.expected.records.len() / 2)?;
        }
        trial.call::<()>(&mut process, Call::Close)?;
        drop(process);
        trial.finish_and_verify()
    },
};

pub const CORRUPT: Check = Check {
    name: "corrupt-position",
    claim: "a position that cannot be read is an error, never a fresh start",
    remedy: "pass the error of Context::position on with `?`",
    is_prerequisite: false,
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        let mut process = trial.start()?;
        trial.read(&mut process, trial.random_share(random))?;
        trial.commit(&mut process)?;
        drop(process);
        if trial.checkpoint.is_empty() {
            return Err(NotPassed::Skip("the source stores no position".into()));
        }
        for position in trial.checkpoint.values_mut() {
            *position = if position.is_boolean() {
                json!([[]])
            } else {
                json!(true)
            };
        }
        match read_from(kit, &mut trial)? {
            Ok(_) => require(false, || {
                format!("it connected with {}", json!(trial.checkpoint))
            }),
            Err(error) => is_final(&error),
        }
    },
};

pub const EXPIRED: Check = Check {
    name: "expired-position",
    claim: "a position past the source's end is never a fresh start",
    remedy: "return Error::stop if the source ends before the stored position",
    is_prerequisite: false,
    run: |kit, _| {
        if kit.is_pushed() {
            return Err(NotPassed::Skip(NEVER_EXPIRES.into()));
        }
        // The short source is made first, so that its records are also the earlier ones by the clock.
        let (mut short, mut long) = (Trial::with(kit, numbered(0..5))?, Trial::new(kit)?);
        if !long.is_fed {
            return Err(NotPassed::Skip("the source makes its own records".into()));
        }
        long.finish_and_verify()?;
        if long.checkpoint.is_empty() {
            return Err(NotPassed::Skip("the source stores no position".into()));
        }
        let renames = long
            .source
            .values
            .iter()
            .zip(&short.source.values)
            .filter(|((name, _), _)| *name != "port");
        let checkpoint: Value = renames.fold(json!(long.checkpoint), |it, ((_, from), (_, to))| {
            replaced(it, from, to)
        });
        short.checkpoint = serde_json::from_value(checkpoint.clone()).map_err(Error::failed)?;
        match read_from(kit, &mut short)? {
            Ok(count) => require(count == 0, || {
                format!("a source of 5 records started afresh from the position {checkpoint}")
            }),
            Err(error) => is_final(&error),
        }
    },
};

pub const TRIMMED: Check = Check {
    name: "trimmed-position",
    claim: "records that the source dropped before they were read are an error, never skipped",
    remedy: "return Error::stop if the source's oldest record is past the stored position",
    is_prerequisite: false,
    run: |kit, random| {
        if kit.is_pushed() {
            return Err(NotPassed::Skip(NEVER_EXPIRES.into()));
        }
        let mut trial = Trial::new(kit)?;
        let mut process = trial.start()?;
        trial.read(&mut process, trial.random_share(random))?;
        trial.commit(&mut process)?;
        drop(process);
        if !trial.source.trim(kit)? {
            return Err(NotPassed::Skip(
                "if the source can drop old records, implement `trim` or pass --trim".into(),
            ));
        }
        match read_from(kit, &mut trial)? {
            Ok(_) => require(false, || {
                format!("it went on from {} with no error", json!(trial.checkpoint))
            }),
            Err(error) => is_final(&error),
        }
    },
};

/// How many records come from the trial's position, or the plugin's own error.
fn read_from(kit: &Kit<'_>, trial: &mut Trial<'_>) -> CheckResult<Result<usize>> {
    let mut process = ChildProcess::start(kit)?;
    if let Err(error) = process.try_call::<()>(&trial.connection(hydrant_abi::message::MODE_RUN))? {
        return Ok(Err(error));
    }
    let started = std::time::Instant::now();
    while started.elapsed() < REFUSAL_WAIT {
        match process.try_call::<FillReply>(&trial.request(Call::Fill { timeout_millis: 50 }))? {
            Ok(filled) if filled.records.is_empty() && filled.state != crate::State::Ended => {}
            other => return Ok(other.map(|filled| filled.records.len())),
        }
    }
    Ok(Ok(0))
}

fn is_final(error: &Error) -> CheckResult {
    require(error.kind != Kind::Retry, || {
        format!("the host would try again for ever: {error}")
    })
}
