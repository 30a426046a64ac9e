//! What the file system says of a file. It tells where to look and when, and never what a file is.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use hydrant_formats::frame::Ending;
use hydrant_values::time::{self, Millis};
use serde::{Deserialize, Serialize};

/// A file that has not been written for this long is at rest.
pub const RESTING_TIME: Millis = 2000;
/// The least rest after which a file that still has its name counts as complete.
const COMPLETING_TIME: Millis = 5 * 60_000;
/// A writer that buffers its output leaves a multiple of this, and half a line, for as long as it is idle.
const BLOCK_BYTES: u64 = 4096;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// Times are in nanoseconds since 1970.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(default)]
pub struct Stamp {
    pub inode: u64,
    /// Tells a file from a deleted one whose inode it got. Zero if the file system does not say.
    pub born: i64,
    pub size: u64,
    pub modified: i64,
    /// Unlike `modified`, no program can set it back.
    pub changed: i64,
}

/// Stays the same through renames and writes. A device's number is no part of it, since a reboot may change that.
pub type FileId = (u64, i64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let nanos =
            |seconds: i64, nanos| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        let born = metadata
            .created()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            inode: metadata.ino(),
            born: born.map_or(0, |born| born.as_nanos() as i64),
            size: metadata.len(),
            modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn id(&self) -> FileId {
        (self.inode, self.born)
    }

    /// How long ago it was last written. A time in the future, as another machine's clock gives, counts as long ago.
    pub fn idle_time(&self) -> Millis {
        (time::now() - self.modified_millis()).abs()
    }

    pub fn is_resting(&self) -> bool {
        self.idle_time() >= RESTING_TIME
    }

    pub fn modified_millis(&self) -> Millis {
        self.modified / NANOS_PER_MILLI
    }

    pub fn changed_millis(&self) -> Millis {
        self.changed / NANOS_PER_MILLI
    }

    pub fn is_just_created(&self) -> bool {
        (time::now() - self.born / NANOS_PER_MILLI).abs() < RESTING_TIME
    }

    /// Whether another write could still leave the same stamp, since the file system's clock moves in steps.
    pub fn may_hide_a_write(&self) -> bool {
        (time::now() - self.changed_millis()).abs() < self.clock_step()
    }

    pub fn clock_step(&self) -> Millis {
        if self.changed % 1_000_000_000 == 0 {
            2000
        } else {
            20
        }
    }

    /// Of a watched file. An export is written in one go and a log for hours, so a log must rest far longer.
    pub fn ending(&self, was_rotated: bool) -> Ending {
        let writing_time = if self.born == 0 {
            0
        } else {
            self.modified.saturating_sub(self.born) / NANOS_PER_MILLI
        };
        let is_complete = self.idle_time() >= COMPLETING_TIME.max(10 * writing_time)
            && !self.size.is_multiple_of(BLOCK_BYTES);
        if !self.is_resting() {
            Ending::Growing
        } else if was_rotated || is_complete {
            Ending::Final
        } else {
            Ending::Resting
        }
    }
}
