//! Kills and stops at every step of a commit.

use std::time::{Duration, Instant};

use hydrant_abi::message::MODE_RUN;

use super::Check;
use crate::conformance::driver::Driver;
use crate::conformance::trial::{Pause, Trial};
use crate::conformance::wire::{Call, Request};
use crate::conformance::{Finding, Found, Kit, require};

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
    is_gate: false,
    run: |kit, random| {
        let mut steps = STEPS;
        random.shuffle(&mut steps);
        let found = survives(kit, &steps, random);
        let Err(Finding::Fail(problem)) = found else {
            return found;
        };
        // One step at a time takes eight times as long, so it is done only to name the one at fault.
        let at_fault = steps
            .iter()
            .find(|step| survives(kit, &[**step], random).is_err());
        Err(Finding::Fail(format!(
            "killed {}: {problem}",
            at_fault.map_or("at each step in turn", |(_, when)| when)
        )))
    },
};

fn survives(kit: &Kit<'_>, steps: &[(Step, &str)], random: &mut fastrand::Rng) -> Found {
    let mut trial = Trial::new(kit)?;
    // The first life leaves a position to recover from.
    for (step, _) in [(Step::AfterCommitter, "")].iter().chain(steps) {
        live_until(*step, kit, &mut trial, random)?;
    }
    trial.conclude()
}

fn live_until(
    death: Step,
    kit: &Kit<'_>,
    trial: &mut Trial<'_>,
    random: &mut fastrand::Rng,
) -> Found {
    let mut driver = Driver::start(kit)?;
    let a_moment = Duration::from_micros(random.u64(..2000));
    // Whatever it answers, the library is loaded once it has.
    drop(driver.try_ask::<()>(&trial.request(Call::Deactivate))?);
    let perform = |driver: &mut Driver, request: Request, during| {
        driver.tell(&request);
        if death == during {
            std::thread::sleep(a_moment);
            return Ok(false);
        }
        driver
            .hear::<serde_json::Value>(request.name())?
            .map(|_| true)
    };
    if !perform(&mut driver, trial.connection(MODE_RUN), Step::DuringConnect)?
        || death == Step::AfterConnect
    {
        return Ok(());
    }
    trial.commit(&mut driver)?;
    trial.read(&mut driver, trial.some(random))?;
    if death == Step::DuringCommit {
        perform(
            &mut driver,
            trial.request(Call::Commit {
                sequence: trial.next_sequence(),
            }),
            death,
        )?;
    }
    if death < Step::AfterCommit {
        return Ok(());
    }
    let cut = trial.cut(&mut driver)?;
    if death < Step::AfterStoring {
        return Ok(());
    }
    let committed = trial.store(cut);
    if death >= Step::DuringCommitter {
        perform(&mut driver, committed, Step::DuringCommitter)?;
    }
    Ok(())
}

pub const COMMITTERS: Check = Check {
    name: "committers",
    claim: "a committer may run late, twice or never",
    remedy: "acknowledge in Commit::then only what that commit covered: move its position into the closure",
    is_gate: false,
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        for (runs, when) in [(1, "late"), (2, "twice"), (0, "never")] {
            let mut round = || {
                let mut driver = trial.start()?;
                trial.read(&mut driver, trial.some(random))?;
                let cut = trial.cut(&mut driver)?;
                let committed = trial.store(cut);
                // These are handed over before the committer runs, and never stored.
                trial.read(&mut driver, trial.some(random))?;
                Found::Ok((0..runs).try_for_each(|_| driver.ask(&committed))?)
            };
            round().map_err(|finding| match finding {
                Finding::Fail(problem) => Finding::Fail(format!(
                    "when a committer ran {when}, or just before: {problem}"
                )),
                other => other,
            })?;
        }
        trial.conclude()
    },
};

pub const STOP: Check = Check {
    name: "stop",
    claim: "after deactivate it drains and ends, and the next run gets the rest",
    remedy: "return Drain::Nothing from deactivate, or else report Poll::Ended once all that is held has been handed over",
    is_gate: false,
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        let mut driver = trial.start()?;
        trial.read(&mut driver, trial.some(random))?;
        trial.call::<()>(&mut driver, Call::Deactivate)?;
        let deadline = Instant::now() + trial.backoff;
        while trial.read(&mut driver, usize::MAX)? != Pause::Ended {
            require(Instant::now() < deadline, || {
                "it did not report Ended after deactivate".into()
            })?;
            trial.commit(&mut driver)?;
        }
        trial.commit(&mut driver)?;
        trial.call::<()>(&mut driver, Call::Close)?;
        drop(driver);
        trial.conclude()
    },
};
