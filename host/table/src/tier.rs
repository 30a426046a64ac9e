//! Old rows keep less detail. A [`Tier`] says from what age, and a file's tag says what its rows have lost.

use std::collections::BTreeSet;
use std::ops::Range;

use hydrant_values::time::{Granularity, Millis};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Add, Definition};

const TAG: &str = "hydrant.detail";

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct Tier {
    /// From a segment's end.
    pub after: Millis,
    #[serde(flatten)]
    pub detail: Detail,
}

/// How rows differ from what the table's definition says. By default, they do not.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Detail {
    pub query_granularity: Option<Granularity>,
    /// They are null.
    pub drop_dimensions: BTreeSet<String>,
}

impl Detail {
    /// The times that a row of this time stands for.
    pub fn bucket(&self, definition: &Definition, time: Millis) -> Range<Millis> {
        let mut coarser = definition.clone();
        coarser.query_granularity = self
            .query_granularity
            .unwrap_or(definition.query_granularity);
        longer(definition.bucket(time), coarser.bucket(time))
    }

    /// What is left after both, in the segment that starts at this time.
    pub(crate) fn and(mut self, other: &Self, definition: &Definition, segment: Millis) -> Self {
        let own = self.bucket(definition, segment);
        if longer(own.clone(), other.bucket(definition, segment)) != own {
            self.query_granularity = other.query_granularity;
        }
        self.drop_dimensions
            .extend(other.drop_dimensions.iter().cloned());
        self
    }
}

/// The first, if they are equally long.
fn longer(a: Range<Millis>, b: Range<Millis>) -> Range<Millis> {
    if b.end.abs_diff(b.start) > a.end.abs_diff(a.start) {
        b
    } else {
        a
    }
}

impl Add {
    pub fn detail(&self) -> Detail {
        self.detail_tag()
            .and_then(|tag| serde_json::from_str(tag).ok())
            .unwrap_or_default()
    }

    /// Only files with the same one are merged.
    pub(crate) fn detail_tag(&self) -> Option<&str> {
        self.tag(TAG)
    }

    pub(crate) fn set_detail(&mut self, detail: &Detail) {
        if *detail != Detail::default() {
            self.set_tag(TAG, json!(detail).to_string());
        }
    }
}
