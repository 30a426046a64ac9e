//! The kit passes sound plugins, and each of its checks fails one that is broken on purpose.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Sandbox, library};

/// The outcome of each check.
pub fn kit(name: &str, arguments: &[&str]) -> Vec<Value> {
    let file = library(name).to_str().unwrap();
    let run = Sandbox::new().hydrant(
        &[
            &["plugins", "test", file, "--json", "--seed", "1"],
            arguments,
        ]
        .concat(),
    );
    let report: Value =
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    let checks = report["checks"].as_array().unwrap().clone();
    assert_eq!(
        run.status,
        Some(checks.iter().any(|check| check["verdict"] == "fail").into()),
        "{}",
        run.stderr
    );
    checks
}

#[track_caller]
pub fn passes_all_but_skips(checks: &[Value], skipped: &[&str]) {
    let others: Vec<_> = checks
        .iter()
        .filter(|check| check["verdict"] != "pass")
        .collect();
    let expected: Vec<_> = skipped.iter().map(|name| json!([name, "skip"])).collect();
    assert_eq!(
        others
            .iter()
            .map(|check| json!([check["check"], check["verdict"]]))
            .collect::<Vec<_>>(),
        expected,
        "{others:#?}"
    );
}

#[test]
fn storm_passes() {
    passes_all_but_skips(
        &kit("hydrant_storm", &["--type", "storm"]),
        &["expired-position", "trimmed-position"],
    );
}

#[test]
fn storm_local_passes() {
    passes_all_but_skips(
        &kit("hydrant_storm", &["--type", "storm-local"]),
        &["trimmed-position", "secrets-kept"],
    );
}

#[test]
fn a_sound_queue_passes_with_a_feed_command() {
    let config = r#"{"dir": "${dir}", "password": "open-sesame"}"#;
    passes_all_but_skips(
        &kit(
            "broken",
            &["--config", config, "--feed", r#"cat > "$dir/records""#],
        ),
        &[],
    );
}

#[test]
fn every_check_fails_some_broken_plugin() {
    let mut failed = BTreeSet::new();
    let mut fails = |checks: &[Value], name: &'static str, text: &str| {
        let check = checks.iter().find(|check| check["check"] == name).unwrap();
        assert!(
            check["verdict"] == "fail" && check["detail"].as_str().unwrap().contains(text),
            "no {text:?} in {check}"
        );
        failed.insert(name);
    };
    fails(&kit("other_layout", &[]), "manifest", "is not this host's");
    fails(&kit("no_layout", &[]), "manifest", "states no layout");
    let untidy = kit("untidy", &[]);
    fails(&untidy, "exports", "untidy_helper");
    fails(&untidy, "described", "password");
    fails(&untidy, "secrets-marked", "password");
    fails(&untidy, "config", "without \"password\"");
    for (flaw, check, text) in [
        (
            "panics",
            "reads-back",
            "the plugin panicked: record 200 is cursed",
        ),
        ("segfaults", "reads-back", "SIGSEGV"),
        ("hangs", "reads-back", "did not return within 3 s"),
        ("reverses", "reads-back", "came after a later record"),
        ("consumes-in-has-more", "reads-back", "200 records lost"),
        (
            "never-at-a-boundary",
            "reads-back",
            "never came back to a boundary",
        ),
        ("decodes", "odd-records", "1 record lost"),
        ("oversleeps", "idle", "with a timeout of 0 ms"),
        ("shares-a-static", "isolation", "lost"),
        ("skips-on-resume", "resume", "4 records lost"),
        ("acks-on-read", "reading-alone", "200 records lost"),
        ("acks-a-sample", "sample", "200 records lost"),
        ("ignores-corrupt", "corrupt-position", "it connected with"),
        (
            "restarts-when-expired",
            "expired-position",
            "started afresh",
        ),
        (
            "skips-what-was-trimmed",
            "trimmed-position",
            "with no error",
        ),
        ("acks-in-commit", "kills", "commit"),
        ("trusts-its-acks", "kills", "repeated"),
        ("acks-too-much", "committers", "lost"),
        ("never-drains", "stop", "did not report Ended"),
        ("leaks-threads", "leaks", "10 more threads"),
        ("leaks-descriptors", "leaks", "10 more descriptors"),
        ("leaks-a-secret", "secrets-kept", "in its log"),
    ] {
        let config = json!({"dir": "${dir}", "flaw": flaw}).to_string();
        fails(
            &kit(
                "broken",
                &["--config", &config, "--only", check, "--patience", "3"],
            ),
            check,
            text,
        );
    }
    assert_eq!(
        failed,
        untidy
            .iter()
            .map(|check| check["check"].as_str().unwrap())
            .collect()
    );
}
