//! Compares what a trial has stored with what its source held, and says how they differ.

use std::collections::{BTreeMap, HashMap};

use hydrant_abi::message::Checkpoint;
use hydrant_base::text::{counted, excerpt};
use serde_json::Value;

use super::Trial;
use crate::conformance::wire::RecordBytes;
use crate::conformance::{CheckResult, require};

impl Trial<'_> {
    /// Each record is stored once.
    pub fn verify(&self) -> CheckResult {
        let compared = if self.expected.is_prefix {
            self.expected.records.len()
        } else {
            usize::MAX
        };
        let mut surplus = BTreeMap::<&RecordBytes, i64>::new();
        self.stored
            .iter()
            .take(compared)
            .for_each(|(_, record)| *surplus.entry(record).or_default() += 1);
        self.expected
            .records
            .iter()
            .for_each(|record| *surplus.entry(record).or_default() -= 1);
        let describe = |sign: i64, what: &str| {
            let count: i64 = surplus.values().map(|count| (sign * count).max(0)).sum();
            let in_order = self
                .expected
                .records
                .iter()
                .chain(self.stored.iter().map(|(_, record)| record));
            let first = in_order
                .into_iter()
                .find(|record| surplus.get(record).is_some_and(|count| sign * count > 0))?;
            Some(format!(
                "{} {what}, the first: {}",
                counted(count.unsigned_abs(), "record"),
                excerpt(first.bytes())
            ))
        };
        let mut problems: Vec<_> = [describe(-1, "lost"), describe(1, "repeated or unknown")]
            .into_iter()
            .flatten()
            .collect();
        if surplus.values().any(|&count| count > 0) {
            problems.splice(..0, self.step_back.clone());
        }
        if !problems.is_empty() && !self.is_fed {
            problems.push("(with no feed, the source must make the same records each time)".into());
        }
        require(problems.is_empty(), || problems.join("\n"))
    }

    /// The records of each origin are stored in the order in which they were fed.
    pub fn verify_order(&self) -> CheckResult {
        if !self.is_fed {
            return Ok(());
        }
        let indexes: BTreeMap<_, _> = self.expected.records.iter().zip(0..).collect();
        let mut last_indexes = HashMap::new();
        for (origin, record) in &self.stored {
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
    }
}

/// Describes the first change that looks like a step back. Positions are opaque, so it can explain repeated records,
/// and is no fault by itself.
pub fn step_back(stored: &Checkpoint, changes: &Checkpoint) -> Option<String> {
    changes.iter().find_map(|(key, new)| {
        let old = stored.get(key)?;
        (numbers_in(new) < numbers_in(old))
            .then(|| format!("the position \"{key}\" went backwards, from {old} to {new}"))
    })
}

fn numbers_in(position: &Value) -> Vec<u128> {
    let text = position.to_string();
    let runs = text.split(|character: char| !character.is_ascii_digit());
    runs.flat_map(str::parse).collect()
}

#[cfg(test)]
#[test]
fn positions_are_compared_by_the_numbers_in_them() {
    let at = |id: &str| Checkpoint::from([("last".into(), id.into())]);
    assert_eq!(step_back(&at("17-9"), &at("17-10")), None);
    assert_eq!(
        step_back(&at("17-10"), &at("17-9")).unwrap(),
        r#"the position "last" went backwards, from "17-10" to "17-9""#
    );
}
