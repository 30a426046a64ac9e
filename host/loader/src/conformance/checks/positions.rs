//! The stored position is the only truth.

use super::Check;
use crate::conformance::process::ChildProcess;
use crate::conformance::skip;
use crate::conformance::trial::Trial;
use crate::conformance::wire::Call;

pub const RESUME: Check = Check {
    name: "resume",
    claim: "connect goes on from the stored position",
    remedy: "return from `commit` the position after the last record that next_row gave, and start exactly there",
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

pub const FORWARD: Check = Check {
    name: "forward",
    claim: "a position never goes backwards",
    remedy: "when nothing was handed over since the last commit or since connect, return the same position or none",
    run: |kit, random| {
        let mut trial = Trial::new(kit)?;
        // The host also commits when nothing was read: after connect, after a commit, and while the source is idle.
        let share = trial.random_share(random);
        'lives: for amounts in [
            [share, 0, share, 0],
            [0, share, usize::MAX, 0],
            [0, 1, 0, 0],
        ] {
            let mut process = trial.start()?;
            for wanted in amounts {
                // A later commit would cover it up, so the next life starts from here.
                if trial.step_back.is_some() {
                    break 'lives;
                }
                if wanted > 0 {
                    trial.read(&mut process, wanted)?;
                }
                trial.commit(&mut process)?;
            }
        }
        trial.finish_and_verify()?;
        if trial.checkpoint.is_empty() {
            skip("the source stores no position")
        } else {
            Ok(())
        }
    },
};
