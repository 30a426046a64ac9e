//! The records of a history. Each has an id, which also says what should become of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hydrant_values::time::{DAY, HOUR, Millis};
use serde_json::json;

/// The ids of the one partition that the sources `a` and `b` take turns to read.
pub const PARTITION: Range<i64> = 0..18;
/// Those of a source with a window. Each is an hour after the last, so one that is read again is late by its successors.
pub const WINDOWED: Range<i64> = 500..509;
/// What a delete removes, if it is stored by then.
pub const DELETED: [i64; 3] = [1, 7, 101];
/// Each replace writes two ids of its own, from here.
pub const REPLACING: i64 = 10_000;

/// What the hosts have told the world.
#[derive(Default)]
pub struct Guarantees {
    pub acknowledged: BTreeSet<i64>,
    /// When each stream record was first on its way into a commit.
    pub first_published: BTreeMap<i64, Millis>,
    /// When each replace had surely looked at the table.
    pub replace_began: BTreeMap<i64, Millis>,
}

/// It has no time, or is the last of its chunk and two days late.
pub fn is_reject(id: i64) -> bool {
    if WINDOWED.contains(&id) {
        id == WINDOWED.start + 5
    } else {
        id < REPLACING && id % 5 == 4
    }
}

/// Replaces write the second of three days.
pub fn is_on_replaced_day(id: i64) -> bool {
    id >= REPLACING || (id % 3 == 0 && !WINDOWED.contains(&id))
}

/// One of a few columns that no spec declares.
pub fn column_of(id: i64) -> String {
    format!("c{}", id % 4)
}

pub fn line_of(id: i64) -> String {
    let time = match (WINDOWED.contains(&id), is_reject(id)) {
        (true, true) => json!(0),
        (true, false) => json!(2 * DAY + (id - WINDOWED.start) * HOUR),
        (false, true) => json!("never"),
        (false, false) => json!(DAY * i64::from(is_on_replaced_day(id))),
    };
    format!("{}\n", json!({"time": time, "id": id, column_of(id): "x"}))
}
