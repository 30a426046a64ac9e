//! Gives a trial's source its records, or learns which ones it makes by itself.

use std::time::Duration;

use super::Trial;
use crate::conformance::feed::RunningFeed;
use crate::conformance::source::{Expected, numbered};
use crate::conformance::wire::RecordBytes;
use crate::conformance::{CheckResult, Kit, NotPassed, skip};

const FED_RECORDS: u32 = 400;
/// Several pages of any usual size. It is a prime, so the last page is never full.
pub const BACKLOG_RECORDS: u32 = 3217;
/// Where the kit stops reading a source that makes its own records.
const MAX_OWN_RECORDS: usize = 20_000;
/// Batches are kept small, so that there are many places to commit and to crash.
const BATCHES: usize = 80;
/// How long the next record is waited for, when it is not known whether there is one.
const UNKNOWN_RECORD_WAIT: Duration = Duration::from_secs(2);

impl<'k> Trial<'k> {
    pub fn new(kit: &'k Kit<'k>) -> CheckResult<Self> {
        Self::with(kit, numbered(0..FED_RECORDS))
    }

    /// A source that holds these records or, if it cannot be fed, its own.
    pub fn with(kit: &'k Kit<'k>, records: Vec<RecordBytes>) -> CheckResult<Self> {
        let mut trial = Self::unfed(kit)?;
        trial.expect(Expected {
            records,
            is_prefix: false,
        });
        let feeding = trial.source.feed(kit, &trial.expected.records)?;
        if kit.is_pushed() {
            trial.feeding = Some(feeding);
        } else if !feeding.finish()? {
            trial.is_fed = false;
            let own = kit.own_records.get_or_init(|| Self::read_own_records(kit));
            trial.expect(own.clone()?);
        }
        Ok(trial)
    }

    /// A source that holds these records. The check is skipped if it cannot be fed.
    pub fn fed(kit: &'k Kit<'k>, records: Vec<RecordBytes>) -> CheckResult<Self> {
        let trial = Self::with(kit, records)?;
        if trial.is_fed {
            Ok(trial)
        } else {
            skip("the source makes its own records")
        }
    }

    fn expect(&mut self, expected: Expected) {
        self.batch_records = Some(expected.records.len().div_ceil(BATCHES));
        self.expected = expected;
    }

    /// Starts to put more records into the source.
    pub fn start_feed(&mut self, records: Vec<RecordBytes>) -> CheckResult {
        self.finish_feed()?;
        self.feeding = Some(self.source.feed(self.kit, &records)?);
        self.expected.records.extend(records);
        Ok(())
    }

    pub fn finish_feed(&mut self) -> CheckResult {
        match self.feeding.take().map(RunningFeed::finish).transpose()? {
            Some(false) => Err(NotPassed::FeedFailed(
                "nothing pushes records to it, since it has no feed".into(),
            )),
            _ => Ok(()),
        }
    }

    /// Skips the check unless a source can be fed twice, and then holds both feeds' records.
    pub fn require_appending_feed(kit: &'k Kit<'k>) -> CheckResult {
        let probe = || {
            let mut trial = Self::fed(kit, numbered(0..4))?;
            let mut feed_again_and_read = || {
                trial.start_feed(numbered(4..10))?;
                trial.finish_feed()?;
                trial.read_all_there_is()?;
                trial.verify()
            };
            feed_again_and_read().or_else(|_| {
                skip("it needs a `feed` or --feed that adds to the source when it is called again")
            })
        };
        kit.feed_appends.get_or_init(probe).clone()
    }

    fn read_all_there_is(&mut self) -> CheckResult {
        let mut process = self.start()?;
        if !self.read(&mut process, 1)?.is_last() {
            self.timeout = self.timeout.min(UNKNOWN_RECORD_WAIT);
            self.read_to_end(&mut process)?;
        }
        self.stored.append(&mut self.unstored);
        Ok(())
    }

    fn read_own_records(kit: &'k Kit<'k>) -> CheckResult<Expected> {
        let unknown = Expected {
            records: vec![RecordBytes::new(""); MAX_OWN_RECORDS],
            is_prefix: true,
        };
        let mut trial = Self::unfed(kit)?;
        trial.expect(unknown);
        trial.read_all_there_is()?;
        let records: Vec<_> = trial.stored.into_iter().map(|(_, record)| record).collect();
        if records.is_empty() {
            return Err(NotPassed::FeedFailed(
                "it gave no record, and has no feed".into(),
            ));
        }
        Ok(Expected {
            is_prefix: records.len() >= MAX_OWN_RECORDS,
            records,
        })
    }
}
