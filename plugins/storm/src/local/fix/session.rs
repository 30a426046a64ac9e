//! Which messages of one direction of a FIX session have been counted.
//!
//! Sequence numbers start again at each reset, and files are read side by side. So a message is known by its number and
//! the second in which it was first sent, which a resend gives in tag 122. Consecutive numbers are kept as one run.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

/// A whole log has a run or so for each reset. One that leaves messages out has one for each gap.
const MAX_RUNS: usize = 16_384;
/// How many runs are searched for a message that the log holds twice. To miss it only costs one more run.
const NEARBY_RUNS: usize = 16;

/// Times are `yyyyMMddHHmmss` as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sent {
    /// Not a resend.
    First(i64),
    /// A resend of what was first sent then.
    AgainFrom(i64),
    /// A resend that does not say when its original was sent, at its own time.
    AgainAt(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    New,
    Counted,
    /// It would lie among the runs that had to be dropped.
    Forgotten,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Session {
    originals: Runs,
    /// Those that were counted in place of their originals, which another file may yet bring.
    resends: Runs,
    forgotten_until: Option<i64>,
}

/// In the order of their first times, and then of their arrival.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Runs(Vec<Run>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Run {
    first: i64,
    last: i64,
    from: i64,
    until: i64,
}

impl Run {
    fn has_number(&self, number: i64) -> bool {
        (self.first..=self.last).contains(&number)
    }

    fn has(&self, number: i64, time: i64) -> bool {
        self.has_number(number) && (self.from..=self.until).contains(&time)
    }
}

impl Session {
    /// Judges a message, and remembers it. Only a resend and its original are ever taken for the same message.
    pub(super) fn admit(&mut self, number: i64, sent: Sent) -> Verdict {
        let (time, verdict) = match sent {
            Sent::First(time) => {
                self.originals.add(number, time, 0);
                let was_resent = self
                    .resends
                    .back_from(time)
                    .any(|run| run.has(number, time));
                return if was_resent {
                    Verdict::Counted
                } else {
                    Verdict::New
                };
            }
            Sent::AgainFrom(time) => (time, self.find_at(number, time)),
            Sent::AgainAt(time) => (time, self.find_since_reset(number, time)),
        };
        if verdict == Verdict::New {
            // The numbers may have been reset where a run of originals begins.
            let last_break = self
                .originals
                .back_from(time)
                .next()
                .map_or(0, |run| run.from);
            self.resends.add(number, time, last_break);
        }
        verdict
    }

    /// Drops the oldest runs past the limit.
    pub(super) fn trim(&mut self) {
        for Runs(runs) in [&mut self.originals, &mut self.resends] {
            let dropped = runs.drain(..runs.len().saturating_sub(MAX_RUNS));
            self.forgotten_until = self.forgotten_until.max(dropped.map(|run| run.until).max());
        }
    }

    fn find_at(&self, number: i64, time: i64) -> Verdict {
        if has(self.originals.back_from(time), number, time)
            || self
                .resends
                .back_from(time)
                .any(|run| run.has(number, time))
        {
            Verdict::Counted
        } else if self.forgotten_until.is_some_and(|until| time <= until) {
            Verdict::Forgotten
        } else {
            Verdict::New
        }
    }

    /// The last reset is where the numbers last went down.
    fn find_since_reset(&self, number: i64, now: i64) -> Verdict {
        let (mut later, mut reset) = (None::<&Run>, None);
        for run in self.originals.back_from(now) {
            if let Some(later) = later.filter(|later| run.last >= later.first) {
                reset = Some(later.from);
                break;
            }
            if run.has_number(number) {
                return Verdict::Counted;
            }
            later = Some(run);
        }
        if self
            .resends
            .back_from(now)
            .any(|run| run.has_number(number) && Some(run.until) >= reset)
        {
            Verdict::Counted
        } else if reset.is_none()
            && self.forgotten_until.is_some()
            && later.is_none_or(|oldest| number < oldest.first)
        {
            Verdict::Forgotten
        } else {
            Verdict::New
        }
    }
}

/// Whether one of these runs, latest first, has a message. A reset hides those that ended in its own second.
fn has<'a>(mut runs: impl Iterator<Item = &'a Run>, number: i64, time: i64) -> bool {
    let mut reset = None;
    runs.any(|run| {
        let is_found = run.has(number, time) && Some(run.until) > reset;
        if run.first == 1 {
            reset = reset.or(Some(run.from));
        }
        is_found
    })
}

impl Runs {
    /// Those that had begun by a time, latest first.
    fn back_from(&self, time: i64) -> impl Iterator<Item = &Run> {
        self.0[..self.count_until(time)].iter().rev()
    }

    fn count_until(&self, time: i64) -> usize {
        self.0.partition_point(|run| run.from <= time)
    }

    /// A run that ended before `last_break` is not continued.
    fn add(&mut self, number: i64, time: i64, last_break: i64) {
        let index = self.count_until(time);
        if let Some(run) = self.0[..index]
            .last_mut()
            .filter(|run| run.last == number - 1 && run.until >= last_break)
        {
            (run.last, run.until) = (number, run.until.max(time));
            return;
        }
        let nearby = if number == 1 { 0 } else { NEARBY_RUNS };
        if !has(self.0[..index].iter().rev().take(nearby), number, time) {
            self.0.insert(
                index,
                Run {
                    first: number,
                    last: number,
                    from: time,
                    until: time,
                },
            );
        }
    }
}

/// Each run is four small differences, so that a log with many gaps keeps the checkpoint short.
impl From<Runs> for String {
    fn from(runs: Runs) -> Self {
        let (mut text, mut before) = (String::new(), Run::default());
        for run in runs.0 {
            let Run {
                first,
                last,
                from,
                until,
            } = run;
            let _ = write!(
                text,
                "{},{},{},{} ",
                first - before.last,
                last - first,
                from - before.until,
                until - from
            );
            before = run;
        }
        text
    }
}

impl TryFrom<String> for Runs {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut before = Run::default();
        let mut next = |differences: &str| {
            let mut differences = differences.split(',');
            let mut after = |base: i64| {
                base.checked_add(differences.next()?.parse().ok()?)
                    .filter(|sum| *sum >= 0)
            };
            let first = after(before.last)?;
            let (last, from) = (after(first)?, after(before.until)?);
            before = Run {
                first,
                last,
                from,
                until: after(from)?,
            };
            Some(before)
        };
        let runs = text
            .split_whitespace()
            .map(|run| next(run).ok_or_else(|| format!("\"{run}\" is no run of numbers")));
        runs.collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_message_counts_once_through_gaps_resets_and_restarts() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut session, mut now, has_tag_122) = (Session::default(), 0, random.bool());
            // Since the last reset: when each message was first sent, and whether the log has had it.
            let mut sent = Vec::<(i64, bool)>::new();
            for _ in 0..200 {
                now += random.i64(0..2);
                match random.u8(..20) {
                    0 => (sent, now) = (Vec::new(), now + 1),
                    1 => session = serde_json::from_value(serde_json::json!(session)).unwrap(),
                    2..8 if !sent.is_empty() => {
                        let index = random.usize(..sent.len());
                        let (time, was_seen) = sent[index];
                        let how = if has_tag_122 {
                            Sent::AgainFrom(time)
                        } else {
                            Sent::AgainAt(now)
                        };
                        let expected = if was_seen {
                            Verdict::Counted
                        } else {
                            Verdict::New
                        };
                        assert_eq!(
                            session.admit(index as i64 + 1, how),
                            expected,
                            "seed {seed}"
                        );
                        sent[index].1 = true;
                    }
                    _ => {
                        let is_logged = sent.is_empty() || random.u8(..4) > 0;
                        sent.push((now, is_logged));
                        if is_logged {
                            assert_eq!(
                                session.admit(sent.len() as i64, Sent::First(now)),
                                Verdict::New,
                                "seed {seed}"
                            );
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn a_resend_from_before_the_oldest_run_is_not_guessed_at() {
        let mut session = Session::default();
        for time in 1..=MAX_RUNS as i64 + 5 {
            session.admit(2 * time, Sent::First(time));
        }
        session.trim();
        let verdicts = [
            (10, Sent::AgainFrom(5)),
            (10, Sent::AgainAt(i64::MAX)),
            (12, Sent::AgainFrom(6)),
            (13, Sent::AgainFrom(6)),
        ];
        assert_eq!(
            verdicts.map(|(number, sent)| session.admit(number, sent)),
            [
                Verdict::Forgotten,
                Verdict::Forgotten,
                Verdict::Counted,
                Verdict::New
            ]
        );
    }
}
