//! A plugin that breaks the header's rules gets a message that says which, and loses nothing.

use std::process::Command;

use serde_json::{Value, json};

use super::{has_passed, reading_files};
use crate::support::{Finished, Host, Sandbox, repository, spec};

const LIBRARY: &str = "share/hydrant/plugins/libmisuse.so";

/// `at_load` is a C statement for the plugin's entry function.
fn with_the_plugin(at_load: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(LIBRARY, "");
    let mut compiler = Command::new("cc");
    compiler.args([
        "-shared",
        "-fPIC",
        "-Iplugin-api/c",
        "tests/fixtures/c/misuse.c",
    ]);
    compiler
        .arg(format!("-DAT_LOAD={at_load}"))
        .arg("-o")
        .arg(sandbox.path(LIBRARY));
    Finished::of(compiler.current_dir(repository())).succeeds();
    sandbox
}

fn job(fault: &str) -> Value {
    spec(json!({"type": "misuse", "fault": fault}))
}

#[test]
fn a_library_with_broken_tables_is_skipped_with_the_reason() {
    for (at_load, reason) in [
        ("version = 2", "it refuses this host, which has version 1"),
        (
            "plugin.size = 0",
            "hydrant_plugin.size is 0; set it to sizeof(hydrant_plugin)",
        ),
        ("firehose.known.size = 28", "hydrant_firehose.size is 28"),
        (
            "firehose.known.size = offsetof(hydrant_firehose, commit)",
            "\"misuse\" lacks the function commit",
        ),
        (
            "format.split = NULL",
            "\"misformat\" lacks the function split",
        ),
        ("plugin.name = NULL", "hydrant_plugin.name is NULL"),
        (
            r#"plugin.version = "\xff""#,
            "hydrant_plugin.version is not UTF-8",
        ),
        (
            r#"format.info = "{""#,
            "hydrant_format.info is no JSON object",
        ),
        (r#"format.info = "{}""#, "missing field `name`"),
        (
            "format.info = firehose.known.info",
            "two types named \"misuse\"",
        ),
        ("abort()", "it crashes while it loads"),
    ] {
        let listing = with_the_plugin(at_load).hydrant(&["plugins", "list"]);
        assert!(
            listing.succeeds().contains(reason),
            "{at_load}: {}",
            listing.stdout
        );
    }
}

#[test]
fn a_shorter_or_longer_struct_works_with_the_members_that_both_sides_know() {
    let shortened = "firehose.known.size = offsetof(hydrant_firehose, close)";
    for (at_load, has_close) in [("", true), (shortened, false)] {
        let sandbox = with_the_plugin(at_load);
        let run = sandbox.run(&job("short-record"));
        run.succeeds();
        assert_eq!(run.stderr.contains("it is closed"), has_close);
        assert_eq!(sandbox.ids(), [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_mistake_fails_the_job_even_if_the_plugin_overlooks_it() {
    let sandbox = with_the_plugin("");
    for (fault, status, message) in [
        ("config-as-int", 2, "fault: expected an integer"),
        ("null-out", 1, "get_int wrongly: out is NULL"),
        ("bare-pointer", 1, "\"epoch\" does not start with /"),
        ("push-in-connect", 1, "push wrongly: it works only in fill"),
        ("errno", 1, "fill returned 22"),
        (
            "no-message",
            2,
            "fill failed with status -2, and gave no message",
        ),
        ("latin-message", 3, "caf\u{fffd}"),
        ("no-spool", 1, "there is no spool"),
        ("no-size", 1, "hydrant_record.size is 0"),
        ("null-record", 1, "hydrant_record is NULL"),
        ("null-data", 1, "the record's data is NULL"),
        ("negative-length", 1, "the impossible length"),
        ("null-side", 1, "side is NULL"),
        ("unknown-flag", 1, "the unknown flags 0x100"),
        (
            "unknown-progress",
            1,
            "progress returned the unknown value 9",
        ),
        ("bad-json", 1, "/changes/other: the value is not JSON"),
        (
            "latin-position",
            1,
            "/changes/other: the value is not UTF-8",
        ),
        ("inside-a-number", 1, "does not fit what was set before"),
    ] {
        sandbox
            .run(&job(fault))
            .exits(status, &[message, "it is closed"]);
    }
    let warning = "the rows are stored, but telling the source failed: no thanks";
    sandbox.run(&job("failing-committer")).exits(0, &[warning]);
    assert_eq!(sandbox.ids(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn no_commit_falls_between_the_batches_of_one_fill() {
    let kit = with_the_plugin("").hydrant(&[
        "plugins",
        "test",
        LIBRARY,
        "--type=misuse",
        "--only=resume",
    ]);
    assert!(has_passed(&kit, "resume"), "{}", kit.stdout);
}

#[test]
fn a_position_of_another_shape_is_no_fresh_start() {
    let sandbox = with_the_plugin("");
    sandbox.run(&job("")).succeeds();
    for position in [r#"{"place": true}"#, r#"{"place": {"next": "6"}}"#] {
        sandbox
            .hydrant(&["reset", "hydrant-data/t", "--yes", "--to", position])
            .succeeds();
        sandbox
            .run(&job(""))
            .exits(1, &["the stored position \"place/next\" cannot be read"]);
    }
}

#[test]
fn the_host_ends_the_stream_of_a_firehose_that_has_nothing_to_drain() {
    let sandbox = with_the_plugin("");
    sandbox.write("spec.json", job("endless").to_string());
    let mut host = Host::start(&sandbox);
    sandbox.await_ids(0..6);
    host.stop();
}

#[test]
fn a_format_that_gives_broken_columns_or_parts_stops_the_job() {
    let sandbox = with_the_plugin("");
    sandbox.write("in/a", "x");
    for (fault, message) in [
        ("released", "the array's release is NULL"),
        ("null-schema", "the schema is NULL"),
        ("null-messages", "messages is NULL"),
        ("null-format", "the schema's format is NULL"),
        ("null-children", "the schema's list of children is NULL"),
        ("null-buffer", "the buffer is NULL"),
        ("no-part", "split returned without calling part"),
        ("two-parts", "one split gives one part"),
    ] {
        let job = reading_files(json!({"type": "misformat", "fault": fault}));
        sandbox.run(&job).exits(1, &[message]);
    }
}
