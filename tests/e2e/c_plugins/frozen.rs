//! A plugin on version 1 of the header keeps working.

use std::process::Command;

use serde_json::{Value, json};

use super::{has_passed, reading_files};
use crate::support::{Finished, Host, Sandbox, numbered, repository, spec};

const LIBRARY: &str = "share/hydrant/plugins/libfrozen.so";

fn with_the_plugin() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(LIBRARY, "");
    let mut build = Command::new("sh");
    build.arg("build.sh").arg(sandbox.path(LIBRARY));
    Finished::of(build.current_dir(repository().join("tests/frozen/c-1"))).succeeds();
    sandbox
}

fn spooled(mut config: Value) -> Value {
    config["type"] = "spooled".into();
    config["tags"] = json!({"east": 1});
    let mut job = spec(config);
    let metrics = job["dataSchema"]["metricsSpec"].as_array_mut().unwrap();
    metrics.push(json!({"type": "longMax", "name": "arrived", "fieldName": "source.time"}));
    job
}

#[test]
fn input_in_the_spool_outlives_a_failure_and_lands_once() {
    let sandbox = with_the_plugin();
    let crashing = spooled(json!({"ids": [0, 1, 2], "crash": true}));
    sandbox
        .run(&crashing)
        .exits(1, &["spooled: crashed with 3 ids in the spool"]);

    let second = sandbox.run(&spooled(json!({"ids": [3]})));
    second.exits(
        0,
        &[
            "frozen-c: built on version 1",
            r#"stored {"a/b":{"sign":-1}}"#,
        ],
    );
    assert_eq!(
        second.json()["metrics"],
        json!({"pushed_total": 4.0, "reached{of=\"c\"}": 3.0})
    );
    let row = &sandbox.rows()[0];
    assert_eq!([&row["n"], &row["arrived"]], [15, 1_714_996_800_001_i64]);
    let reject = sandbox.rejects()[0].to_string();
    assert!(
        reject.contains("it is two") && reject.contains("the spool"),
        "{reject}"
    );
    let status = sandbox.hydrant(&["status", "hydrant-data/t", "--json"]);
    assert!(status.succeeds().contains("east"), "{}", status.stdout);

    let reset =
        |to: &[&str]| sandbox.hydrant(&[&["reset", "hydrant-data/t", "--yes"], to].concat());
    reset(&[]).exits(2, &["give an id with --to"]);
    assert!(reset(&["--to", "9"]).succeeds().contains("Add an id."));
    sandbox.run(&spooled(json!({}))).succeeds();
    assert_eq!(sandbox.ids(), [0, 1, 3, 9]);
}

#[test]
fn a_firehose_that_holds_input_drains_it_when_the_host_stops() {
    let sandbox = with_the_plugin();
    sandbox.write(
        "spec.json",
        spooled(json!({"ids": [4, 5], "hold": true})).to_string(),
    );
    let mut host = Host::start(&sandbox);
    host.wait_for_log("built on version 1");
    host.stop();
    assert_eq!(sandbox.ids(), [4, 5]);
}

#[test]
fn a_firehose_of_lines_resumes_and_is_fed_and_trimmed_by_the_kit() {
    let sandbox = with_the_plugin();
    for count in [3, 5] {
        sandbox.write("lines", numbered(0..count));
        sandbox
            .run(&spec(json!({"type": "lines", "path": "lines"})))
            .succeeds();
    }
    assert_eq!(sandbox.ids(), [0, 1, 2, 3, 4]);
    sandbox
        .run(&spec(json!({"type": "lines"})))
        .exits(2, &["path: it is required"]);

    let kit = sandbox.hydrant(&[
        "plugins",
        "test",
        LIBRARY,
        "--type=lines",
        "--only=trimmed-position",
    ]);
    assert!(has_passed(&kit, "trimmed-position"), "{}", kit.stdout);
}

#[test]
fn a_format_splits_decodes_and_rejects() {
    let (sandbox, job) = (with_the_plugin(), reading_files(json!({"type": "blocks"})));
    sandbox.write("in/a", [100, 2, 0, 1, 1, 255, 0, 1, 2]);
    sandbox.run(&job).succeeds();
    assert_eq!(sandbox.ids(), [100, 101, 102]);
    assert!(sandbox.rejects()[0].to_string().contains("it holds 255"));

    let kit = sandbox.hydrant(&[
        "plugins",
        "test",
        LIBRARY,
        "--type=blocks",
        "--only=examples",
    ]);
    assert!(has_passed(&kit, "examples"), "{}", kit.stdout);

    sandbox.write("in/b", [0, 3, 7]);
    sandbox.run(&job).exits(1, &["its 3 bytes end in a block"]);
}
