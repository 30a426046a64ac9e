//! What the ledger knows of one file.

use std::path::{Path, PathBuf};

use hydrant_formats::frame::{Fingerprint, Framer, ReadPosition};
use hydrant_formats::{Chunk, InputPlan};
use hydrant_values::time::Millis;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::format1;
use super::samples::Samples;
use super::stamp::Stamp;

/// The lines that a program writes at the start of each of its logs are shorter than this.
pub const BANNER_BYTES: u64 = 1024;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Of the file as it was last opened.
    #[serde(default)]
    pub stamp: Stamp,
    /// When the file was first seen. What rotation puts beside it from then on may have had its name.
    #[serde(default)]
    pub seen: Millis,
    #[serde(flatten)]
    pub read: Progress,
    /// At that stamp nothing was left to read. While it holds, the file is not even opened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_finished: bool,
    /// What was read has not been compared whole with the file at that stamp.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unchecked: bool,
    /// The name under which the source came by it, if that is a link or its name before a rotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_as: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_moved: bool,
    /// It was found beside a log, and may be a copy that is still being made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
    /// The text that was read is no longer at the entry's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<Absence>,
    /// Why the file at the entry's path is not being read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_aside: Option<String>,
    /// Its text is an edit of one that was read. It is known only so that no copy of it is read either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edit: bool,
    /// A replace read it, which counts for the table's other `local` sources too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_replace: bool,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// How far a text has been read, and all that it is known again by.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    #[serde(rename = "place")]
    pub position: ReadPosition,
    #[serde(default)]
    pub text: Fingerprint,
    /// The CRC of its first record. `None` until that has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<u32>,
    #[serde(default, rename = "records", skip_serializing_if = "Samples::is_empty")]
    pub samples: Samples,
    /// Its records have no time, so another file may well have the same ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_timeless: bool,
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Absence {
    pub since: Millis,
    /// Its text has turned up under another name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_found: bool,
    /// The search for it is over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_settled: bool,
    /// Another file has its path, so its key is no path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retired: bool,
}

impl Entry {
    /// The name that decides whether the source still wants this file.
    pub fn name<'a>(&'a self, key: &'a Path) -> &'a Path {
        self.listed_as.as_deref().unwrap_or(key)
    }

    pub fn has_records(&self) -> bool {
        self.read.first.is_some()
    }

    /// Nothing has been read of its file, by this version or an earlier one.
    pub fn is_empty(&self) -> bool {
        !self.has_records() && !format1::is_old(self)
    }

    /// No copy or successor of its file was made before this time.
    pub fn earliest_copy_time(&self) -> Millis {
        self.seen - self.stamp.clock_step()
    }

    /// So little has been read that the next file of its name may well start with that too.
    pub fn may_be_only_a_banner(&self) -> bool {
        self.read.text.length < BANNER_BYTES
    }
}

impl Progress {
    /// Moves past the chunk that the framer has just given. Lines before the first record are not worth remembering.
    pub fn advance(&mut self, framer: &Framer, chunk: &Chunk, input_plan: &InputPlan) {
        if self.first.is_none() {
            let Some(first) = framer.first_record_crc(chunk) else {
                return;
            };
            self.first = Some(first);
            self.is_timeless = !input_plan.finds_times(framer.header().as_deref(), &chunk.data);
        }
        if !input_plan.format.is_binary() {
            self.samples.add(chunk, self.text.length);
        }
        (self.position, self.text) = (framer.position(), framer.hasher().fingerprint());
    }
}
