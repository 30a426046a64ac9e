//! What a table is: its granularities and whether it rolls up. It is stored once, and every job must agree with it.

use std::ops::Range;

use hydrant_base::error::{Error, Result};
use hydrant_values::time::{Granularity, Millis, Zone};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::log::features;
use crate::log::format::{FORMAT_VERSION, parse_versioned, too_new};
use crate::{Schema, Snapshot};

const FORMAT_PROPERTY: &str = "hydrant.formatVersion";
const DEFINITION_PROPERTY: &str = "hydrant.definition";

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    version: u32,
    pub query_granularity: Granularity,
    pub segment_granularity: Granularity,
    pub rollup: bool,
}

impl Definition {
    /// For whoever changes a table's zone, perhaps because its input was read in the wrong one.
    pub const ON_ZONES: &str = "A migration moves no stored time: if the input was read in the wrong zone, read it again into a new table.";

    pub fn new(
        query_granularity: Granularity,
        segment_granularity: Granularity,
        rollup: bool,
    ) -> Self {
        Self {
            version: FORMAT_VERSION,
            query_granularity,
            segment_granularity,
            rollup,
        }
    }

    /// The times that a stored row of this time stands for.
    pub fn bucket(&self, time: Millis) -> Range<Millis> {
        let (query, segment) = (
            self.query_granularity.bucket(time),
            self.segment_granularity.bucket(time),
        );
        query.start.max(segment.start)..query.end.min(segment.end)
    }

    /// What is stored, whatever has become of the columns.
    pub(crate) fn of(snapshot: &Snapshot) -> Result<Self> {
        let property = |name| snapshot.metadata.configuration.get(name);
        let Some((format, json)) = property(FORMAT_PROPERTY).zip(property(DEFINITION_PROPERTY))
        else {
            return Err(Error::usage(
                "this Delta table was not made by Hydrant; use another dataSource or data directory",
            ));
        };
        if !format
            .parse()
            .is_ok_and(|format: u32| format <= FORMAT_VERSION)
        {
            return Err(too_new(format));
        }
        features::check_readable(snapshot)?;
        parse_versioned(json.as_bytes()).map_err(|error| error.at(DEFINITION_PROPERTY))
    }

    /// The same, but it fails unless the columns still say how rows merge.
    pub(crate) fn of_readable(snapshot: &Snapshot) -> Result<Self> {
        let definition = Self::of(snapshot)?;
        if !Schema::of(snapshot)?.has_time() {
            return Err(Error::failed(
                "another program rewrote the table's schema, and dropped what says how its columns merge; \
                 run the table's jobs again, whose specs bring that back",
            ));
        }
        Ok(definition)
    }

    pub(crate) fn to_properties(&self) -> [(String, String); 2] {
        [
            (FORMAT_PROPERTY.into(), FORMAT_VERSION.to_string()),
            (DEFINITION_PROPERTY.into(), json!(self).to_string()),
        ]
    }

    /// Each key of `granularitySpec` that differs, with its value here and there in words.
    pub fn changes_to(&self, wanted: &Self) -> Vec<(&'static str, [String; 2])> {
        let sizes = [
            (
                "queryGranularity",
                [self, wanted].map(|it| it.query_granularity),
            ),
            (
                "segmentGranularity",
                [self, wanted].map(|it| it.segment_granularity),
            ),
        ];
        let sizes = sizes.into_iter().filter(|(_, [own, other])| own != other);
        let rollup = (self.rollup != wanted.rollup)
            .then(|| ("rollup", [self, wanted].map(|it| it.rollup.to_string())));
        sizes
            .map(|(key, both)| (key, both.map(|it| it.to_string())))
            .chain(rollup)
            .collect()
    }

    /// The zone whose days it follows.
    pub fn zone(&self) -> Zone {
        (self.query_granularity.zone())
            .or(self.segment_granularity.zone())
            .unwrap_or(Zone::UTC)
    }

    pub(crate) fn check_matches(&self, wanted: &Self) -> Result<()> {
        let Some((key, [stored, asked])) = self.changes_to(wanted).into_iter().next() else {
            return Ok(());
        };
        let on_zones = if self.zone() == wanted.zone() {
            String::new()
        } else {
            format!(". {}", Self::ON_ZONES)
        };
        Err(Error::usage(format!(
            "granularitySpec.{key} is \"{asked}\" in the spec and \"{stored}\" in the table; match it, or bring the table to it with `hydrant migrate SPEC`{on_zones}"
        )))
    }
}
