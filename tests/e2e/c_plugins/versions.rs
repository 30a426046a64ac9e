//! Upgrading, pinning and removing a plugin, and where its version shows.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, numbered, repository, spec};

/// Builds the frozen plugin under another version, as `VERSION.so` in the sandbox.
fn build(sandbox: &Sandbox, version: &str) -> String {
    let script = r#"cp -r "$1" "$2" && cd "$2" && sed -i "s/1\.0\.0/$2/" plugin.c && sh build.sh "../$2.so""#;
    let mut command = Command::new("sh");
    command
        .args(["-c", script, "sh"])
        .arg(repository().join("tests/frozen/c-1"))
        .arg(version)
        .current_dir(sandbox.path(""));
    Finished::of(&mut command).succeeds();
    format!("{version}.so")
}

fn with_version(version: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    let library = build(&sandbox, version);
    sandbox.hydrant(&["plugins", "add", &library]).succeeds();
    sandbox.write("lines", numbered(0..3));
    (sandbox, spec(json!({"type": "lines", "path": "lines"})))
}

#[test]
fn add_names_both_versions_and_asks_before_a_downgrade() {
    let (sandbox, _) = with_version("1.9.0");
    let installed = || sandbox.hydrant(&["plugins", "list"]).succeeds().to_owned();
    let upgrade = sandbox.hydrant(&["plugins", "add", &build(&sandbox, "1.10.0")]);
    assert!(upgrade.succeeds().contains("1.10.0 in place of 1.9.0"));

    let downgrade = ["plugins", "add", "1.9.0.so", "--yes"];
    sandbox
        .hydrant(&downgrade[..3])
        .exits(2, &["1.9.0", "1.10.0", "--yes"]);
    assert!(installed().contains("1.10.0"));
    sandbox.hydrant(&downgrade).succeeds();
    assert!(installed().contains("1.9.0") && !installed().contains("1.10.0"));
}

#[test]
fn remove_takes_only_what_add_installed() {
    let (sandbox, job) = with_version("1.0.0");
    let remove = |name| sandbox.hydrant(&["plugins", "remove", name]);
    remove("storm").exits(2, &["not installed by `plugins add`"]);
    assert!(remove("lines").succeeds().contains("frozen-c 1.0.0"));
    sandbox.run(&job).exits(2, &["lines"]);
    remove("lines").exits(2, &["no installed plugin"]);
}

#[test]
fn the_registry_refuses_a_version_that_it_does_not_ask_for() {
    let (sandbox, job) = with_version("1.4.2");
    let run_with = |requirement| {
        let entry = json!({"library": "./1.4.2.so", "version": requirement});
        sandbox.write("pins.json", json!({"types": {"lines": entry}}).to_string());
        sandbox.write("spec.json", job.to_string());
        sandbox.hydrant(&["run", "spec.json", "--registry", "pins.json"])
    };
    run_with(">=1.5").exits(2, &["1.4.2", ">=1.5"]);
    assert!(!sandbox.path("hydrant-data").exists());
    run_with("1.2").succeeds();
}

#[test]
fn the_version_is_in_the_log_the_metrics_the_status_and_the_commit() {
    let (sandbox, _) = with_version("1.4.2");
    let job = spec(json!({"type": "spooled", "ids": [4], "hold": true}));
    sandbox.write("spec.json", job.to_string());
    let mut host = Host::start_with(&sandbox, &["--metrics", "127.0.0.1:0"]);
    host.wait_for_log("serving http://");
    host.wait_for_log("frozen-c 1.4.2");
    // Only now has it connected. A host that is stopped earlier stores nothing.
    host.wait_for_log("built on version 1");
    let (_, metrics) = host.monitor("/metrics");
    assert!(
        metrics.contains(r#"plugin="frozen-c",version="1.4.2""#),
        "{metrics}"
    );
    host.stop();

    let status = sandbox.hydrant(&["status", "hydrant-data/t"]);
    assert!(status.succeeds().contains("frozen-c 1.4.2"));
    let log = std::fs::read_dir(sandbox.path("hydrant-data/t/_delta_log")).unwrap();
    let commits = log.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
    let with_rows = Vec::from_iter(commits.filter(|commit| commit.contains(r#"{"add":"#)));
    assert_eq!(with_rows.len(), 1);
    let info = with_rows[0].lines().next().unwrap();
    assert!(info.contains(r#""frozen-c":"1.4.2""#), "{info}");
}
