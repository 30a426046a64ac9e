//! What `plugins new` writes works as it is.

use serde_json::{Value, json};

use super::has_passed;
use crate::support::{Finished, Sandbox, repository};

const PROJECT: &str = "My Plugin";

fn new_project(options: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .hydrant(&[&["plugins", "new", PROJECT], options].concat())
        .succeeds();
    sandbox
}

fn in_project(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    let mut command = sandbox.command(arguments);
    // Shared with the other test of a new crate, so that the SDK is built once.
    command.env(
        "CARGO_TARGET_DIR",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/new-crate"),
    );
    Finished::of(command.current_dir(sandbox.path(PROJECT)))
}

fn processed(sandbox: &Sandbox) -> Value {
    in_project(sandbox, &["run", "spec.json", "--json"]).json()["processed"].take()
}

#[test]
fn a_new_firehose_in_c_runs_passes_the_kit_and_installs() {
    let sandbox = new_project(&["--language=c"]);
    assert_eq!([processed(&sandbox), processed(&sandbox)], [3, 0]);
    let kit = in_project(&sandbox, &["plugins", "test", "."]);
    for check in ["exports", "kills", "trimmed-position", "wrong-password"] {
        assert!(has_passed(&kit, check), "{check}: {}", kit.stdout);
    }
    let added = in_project(&sandbox, &["plugins", "add", ".", "--json"]);
    assert_eq!(added.json()["types"], json!(["my-plugin"]));
    sandbox
        .hydrant(&["plugins", "describe", "my-plugin"])
        .succeeds();
}

fn assert_is_a_working_format(sandbox: &Sandbox) {
    // More lines than the C template hands over at once.
    let more = "1767225600000|roof|-4\n".repeat(1500) + "1767225600000|roof\n";
    sandbox.write(&format!("{PROJECT}/data/more.txt"), more);
    assert_eq!(processed(sandbox), 1503);
    let query = [
        "query",
        "hydrant-data/readings",
        "--group-by=sensor",
        "--json",
    ];
    let mut rows = in_project(sandbox, &query).json_lines();
    rows.sort_by_key(Value::to_string);
    let row = |sensor, readings, highest| json!({"sensor": sensor, "readings": readings, "highest": highest});
    assert_eq!(
        rows,
        [
            row("cellar", 1, 9),
            row("hall", 2, 23),
            row("roof", 1500, -4)
        ]
    );
    let rejects = in_project(sandbox, &["rejects", "hydrant-data/readings"]);
    assert!(rejects.succeeds().contains("it does not have three parts"));
    assert!(has_passed(
        &in_project(sandbox, &["plugins", "test", "."]),
        "damaged"
    ));
}

#[test]
fn a_new_format_in_c_runs_and_passes_the_kit_with_the_sdk_of_a_checkout() {
    let sdk = format!("--sdk={}", repository().display());
    let sandbox = new_project(&["--language=c", "--format", &sdk]);
    assert!(!sandbox.path(PROJECT).join("hydrant-sdk").exists());
    assert_is_a_working_format(&sandbox);
}

#[test]
#[ignore = "builds the SDK and Arrow once more; .ci/run runs it"]
fn a_new_format_in_rust_runs_and_passes_the_kit() {
    assert_is_a_working_format(&new_project(&["--format"]));
}

#[test]
fn what_cannot_be_made_or_built_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let new = |arguments: &[&str]| sandbox.hydrant(&[&["plugins", "new"], arguments].concat());
    new(&["it", "--language=go", "--format"]).exits(2, &["the Go SDK has no formats"]);
    new(&["csv", "--format"]).exits(2, &["built-in"]);
    assert!(!sandbox.path("it").exists());

    let add = |script| {
        sandbox.write("it/build.sh", script);
        sandbox.hydrant(&["plugins", "add", "it"])
    };
    let failed = add("echo no compiler; exit 1");
    failed.exits(1, &["no compiler", "it does not build"]);
    assert_eq!(failed.stdout, "");
    add("true").exits(1, &["build.sh wrote no library"]);
}

#[test]
fn the_code_in_the_guide_builds_and_passes_the_kit() {
    let guide = include_str!("../../../docs/c-plugins.md");
    let blocks = guide.split("```c\n").skip(1);
    let code = String::from_iter(blocks.filter_map(|block| block.split("```").next()));
    let sandbox = new_project(&["--language=c"]);
    sandbox.write(&format!("{PROJECT}/plugin.c"), code);
    assert!(has_passed(
        &in_project(&sandbox, &["plugins", "test", "."]),
        "kills"
    ));
}
