//! Plugins on the C interface. They need only a C compiler: those in Go, and the examples, are in `tests/services`.

mod frozen;
mod misuse;
mod templates;
mod versions;

use serde_json::{Value, json};

use crate::support::{Finished, spec};

/// A spec that reads the files in the folder `in`.
fn reading_files(format: Value) -> Value {
    let mut job = spec(json!({"type": "local", "baseDir": "in", "filter": "*"}));
    job["ioConfig"]["inputFormat"] = format;
    job
}

/// Whether a run of the kit failed no check, and passed this one.
fn has_passed(kit: &Finished, check: &str) -> bool {
    let mut lines = kit.succeeds().lines();
    lines.any(|line| line.split_whitespace().take(2).eq(["pass", check]))
}
