//! Kills and stops at every step of a commit.

use std::time::{Duration, Instant};

use hydrant_abi::message::MODE_RUN;

use super::Check;
use crate::conformance::process::ChildProcess;
use crate::conformance::trial::{StopReason, Trial};
use crate::conformance::wire::{Call, Request};
use crate::conformance::{CheckResult, Explain, Kit, NotPassed, require, skip};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    DuringConnect,
    AfterConnect,
    AfterReading,
    DuringCommit,
    AfterCommit,
    AfterStoring,
    DuringCommitter,
    AfterCommitter,
}

const STEPS: [(Step, &str); 8] = [
    (Step::DuringConnect, "during connect"),
    (Step::AfterConnect, "straight after connect"),
    (Step::AfterReading, "after reading"),
    (Step::DuringCommit, "during commit"),
    (Step::AfterCommit, "after commit, before the table's commit"),
    (
        Step::AfterStoring,
        "after the table's commit, before the committer",
    ),
    (Step::DuringCommitter, "during the committer"),
    (Step::AfterCommitter, "after the committer"),
];

pub const KILLS: Check = Check {
    name: "kills",
    claim: "SIGKILL at each step of a commit, and during recovery, loses and repeats nothing",
    remedy: "resume from the checkpoint alone, and let nothing depend on a committer or on close having run",
    run: |kit, random| {
        let mut steps = STEPS;
        random.shuffle(&mut steps);
        let found = survives(kit, &steps, random);
        if !matches!(found, Err(NotPassed::Fail(_) | NotPassed::PluginError(_))) {
            return found;
        }
        // One step at a time takes eight times as long, so it is done only to name the one at fault.
        let at_fault = steps
            .iter()
            .find(|step| survives(kit, &[**step], random).is_err());
        let when = at_fault.map_or("at each step in turn", |(_, when)| when);
        found.explain(format!("killed {when}"))
    },
};

fn survives(kit: &Kit<'_>, steps: &[(Step, &str)], random: &mut fastrand::Rng) -> CheckResult {
    let mut trial = Trial::new(kit)?;
    // The first life leaves a position to recover from.
    for (step, _) in [(Step::AfterCommitter, "")].iter().chain(steps) {
        run_until(*step, kit, &mut trial, random)?;
    }
    trial.finish_and_verify()
}

fn run_until(
    kill_at: Step,
    kit: &Kit<'_>,
    trial: &mut Trial<'_>,
    random: &mut fastrand::Rng,
) -> CheckResult {
    let mut process = ChildProcess::start(kit)?;
    let a_moment = Duration::from_micros(random.u64(..2000));
    // Whatever it answers, the library is loaded once it has.
    drop(process.try_call::<()>(&trial.request(Call::Deactivate))?);
    let perform = |process: &mut ChildProcess, request: Request, during| {
        process.send(&request);
        if kill_at == during {
            std::thread::sleep(a_moment);
            return Ok(false);
        }
        process
            .receive::<serde_json::Value>(request.name())?
            .map(|_| true)
    };
    if !perform(
        &mut process,
        trial.connection(MODE_RUN),
        Step::DuringConnect,
    )? || kill_at == Step::AfterConnect
    {
        return Ok(());
    }
    trial.commit(&mut process)?;
    trial.read(&mut process, trial.random_share(random))?;
    if kill_at == Step::DuringCommit {
        perform(
            &mut process,
            trial.request(Call::Commit {
                sequence: trial.next_sequence(),
            }),
            kill_at,
        )?;
    }
    if kill_at < Step::AfterCommit {
        return Ok(());
    }
    let flush = trial.flush(&mut process)?;
    if kill_at < Step::AfterStoring {
        return Ok(());
    }
    let committed = trial.store(flush);
    if kill_at >= Step::DuringCommitter {
        perform(&mut process, committed, Step::DuringCommitter)?;
    }
    Ok(())
}

pub const COMMITTERS: Check = Check {
    name: "committers",
    claim: "a committer may run late, twice or never",
    remedy: "in the committer, acknowledge only what its own commit covered: keep that position with it",
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        let mut has_read_on = false;
        for (runs, when) in [(1, "late"), (2, "twice"), (0, "never")] {
            let mut round = || {
                let mut process = trial.start()?;
                trial.read(&mut process, trial.random_share(random))?;
                let flush = trial.flush(&mut process)?;
                let committed = trial.store(flush);
                // These are handed over before the committer runs, and never stored.
                trial.read(&mut process, trial.random_share(random))?;
                has_read_on |= !trial.unstored.is_empty();
                (0..runs).try_for_each(|_| process.call::<()>(&committed))
            };
            round().explain(format!("when a committer ran {when}, or just before"))?;
        }
        trial.finish_and_verify()?;
        if has_read_on {
            Ok(())
        } else {
            skip("it hands nothing over between a commit and its committer")
        }
    },
};

pub const STOP: Check = Check {
    name: "stop",
    claim: "after deactivate it drains and ends, and the next run gets the rest",
    remedy: "after deactivate, report Ended once all that is held has been handed over; the SDK does that for Drain::Nothing",
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        let mut process = trial.start()?;
        trial.read(&mut process, trial.random_share(random))?;
        trial.call::<()>(&mut process, Call::Deactivate)?;
        let deadline = Instant::now() + trial.timeout;
        while trial.read(&mut process, usize::MAX)? != StopReason::Ended {
            require(Instant::now() < deadline, || {
                "it did not report Ended after deactivate".into()
            })?;
            trial.commit(&mut process)?;
        }
        trial.commit(&mut process)?;
        trial.call::<()>(&mut process, Call::Close)?;
        drop(process);
        trial.finish_and_verify()
    },
};
