//! Where everything lies under a table's root.

use hydrant_values::time::{self, Millis};

pub const LOG: &str = "_delta_log";
pub const LAST_LOG_CHECKPOINT: &str = "_delta_log/_last_checkpoint";
pub const REJECTS: &str = "_hydrant/rejects";
pub const PENDING_REJECTS: &str = "_hydrant/rejects/pending";

pub const SPECS: &str = "_hydrant/specs";

pub fn commit(version: u64) -> String {
    format!("{LOG}/{version:020}.json")
}

/// The version of a file in the log.
pub fn version_of(name: &str) -> Option<u64> {
    name.split_once('.')
        .filter(|(digits, _)| digits.len() == 20)?
        .0
        .parse()
        .ok()
}

pub fn pending_rejects(name: &str) -> String {
    format!("{PENDING_REJECTS}/{name}")
}

pub fn final_rejects(name: &str) -> String {
    format!("{REJECTS}/{name}")
}

pub fn source_folder(id: &str) -> String {
    format!("_hydrant/sources/{id}")
}

/// A file or a folder that belongs to one source.
pub fn of_source(id: &str, name: &str) -> String {
    format!("{}/{name}", source_folder(id))
}

pub fn spool(id: &str) -> String {
    of_source(id, "spool")
}

/// The folder of what is left of a source's old checkpoint bases.
pub fn old_bases(id: &str) -> String {
    of_source(id, "old")
}

pub fn spec(hash: &str) -> String {
    format!("{SPECS}/{hash}.json")
}

/// A name that nobody else uses. It says when the file was begun, so that vacuum can tell an orphan from work in progress.
pub fn unique(kind: &str, extension: &str) -> String {
    format!(
        "{kind}-{:013}-{}.{extension}",
        time::now(),
        uuid::Uuid::new_v4()
    )
}

/// When a file with a unique name was begun.
pub fn begun(name: &str) -> Option<Millis> {
    // Other engines' files have a shorter number here.
    name.split('-')
        .nth(1)
        .filter(|digits| digits.len() == 13)?
        .parse()
        .ok()
}
