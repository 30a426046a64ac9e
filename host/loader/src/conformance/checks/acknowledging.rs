//! The source keeps whatever the table does not have yet.

use hydrant_abi::message::MODE_SAMPLE;

use super::Check;
use crate::conformance::process::ChildProcess;
use crate::conformance::trial::Trial;
use crate::conformance::wire::Call;
use crate::conformance::{CheckResult, Explain, Kit, skip};

pub const READING_ALONE: Check = Check {
    name: "reading-alone",
    claim: "records that were read and not stored come again",
    remedy: "acknowledge or delete only in the committer: never when you fetch, or in next_row, commit or close",
    run: |kit, _| {
        let found = come_again(kit, |trial, process| {
            trial.flush(process)?;
            trial.call(process, Call::Close)
        });
        // The rest only names the call at fault.
        if found.is_ok() || Trial::new(kit)?.finish_and_verify().is_err() {
            return found;
        }
        come_again(kit, |_, _| Ok(()))
            .explain("it acknowledges on fetch or in next_row, since reading with no commit took records from the source")?;
        found.explain("it acknowledges in commit or close, before the rows are stored")
    },
};

/// Reads half of the records, stores none, and starts again.
fn come_again(
    kit: &Kit<'_>,
    after_reading: impl Fn(&mut Trial<'_>, &mut ChildProcess) -> CheckResult,
) -> CheckResult {
    let mut trial = Trial::new(kit)?;
    let mut process = trial.start()?;
    trial.read(&mut process, trial.expected.records.len().div_ceil(2))?;
    after_reading(&mut trial, &mut process)?;
    drop(process);
    trial.finish_and_verify()
}

pub const SAMPLE: Check = Check {
    name: "sample",
    claim: "a sample takes nothing away from the source",
    remedy: "in the mode `sample`, acknowledge, create and announce nothing",
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut process = ChildProcess::start(kit)?;
        process.call::<()>(&trial.connection(MODE_SAMPLE))?;
        if kit.is_pushed() {
            trial.fill(&mut process, 100)?;
        } else {
            trial.read(&mut process, trial.expected.records.len().div_ceil(2))?;
            if trial.unstored.is_empty() {
                return skip("a sample gave no record");
            }
        }
        trial.call::<()>(&mut process, Call::Close)?;
        drop(process);
        trial.finish_and_verify()
    },
};
