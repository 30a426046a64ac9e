//! Rejects, counted by source and kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_base::reject::{Reject, Stored};
use serde::Serialize;

#[derive(Default)]
pub struct Summary(BTreeMap<(Option<Arc<str>>, String), Group>);

/// The rejects of one source and kind.
#[derive(Serialize)]
pub struct Group {
    pub source: Option<String>,
    pub kind: String,
    pub count: u64,
    pub partial: u64,
    pub first: String,
    pub last: String,
    pub example: String,
}

impl Summary {
    /// Returns how many of its source and kind there are so far.
    pub fn add(&mut self, reject: &Reject) -> u64 {
        let key = (reject.source.clone(), reject.kind.to_string());
        let group = self.0.entry(key).or_insert_with(|| Group {
            source: reject.source.as_deref().map(String::from),
            kind: reject.kind.to_string(),
            count: 0,
            partial: 0,
            first: reject.time.clone(),
            last: String::new(),
            example: reject.reason.clone(),
        });
        group.count += 1;
        group.partial += u64::from(reject.stored == Stored::Partial);
        if reject.time < group.first {
            group.first.clone_from(&reject.time);
        }
        if reject.time > group.last {
            group.last.clone_from(&reject.time);
        }
        group.count
    }

    /// The largest first.
    pub fn into_groups(self) -> Vec<Group> {
        let mut groups = Vec::from_iter(self.0.into_values());
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}
