//! The kit passes sound plugins, and each of its checks fails one that is broken on purpose.

mod firehoses;
mod formats;
mod log_server;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::{Sandbox, library};

/// A run of the kit mostly waits, so several fit on a core.
const RUNS_AT_ONCE: usize = 4;

/// The outcome of each check.
fn kit_with_seed(name: &str, seed: u64, arguments: &[&str]) -> Vec<Value> {
    let (file, seed) = (library(name).to_str().unwrap(), seed.to_string());
    let run = Sandbox::new().hydrant(
        &[
            &["plugins", "test", file, "--json", "--seed", &seed],
            arguments,
        ]
        .concat(),
    );
    let report: Value =
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    let checks = report["checks"].as_array().unwrap().clone();
    let has_failed = checks.iter().any(|check| check["verdict"] == "fail");
    assert_eq!(run.status, Some(has_failed.into()), "{}", run.stderr);
    checks
}

fn kit(name: &str, arguments: &[&str]) -> Vec<Value> {
    kit_with_seed(name, 1, arguments)
}

/// `tests/long` asks for more.
fn seeds() -> Range<u64> {
    0..std::env::var("HYDRANT_SEEDS").map_or(2, |count| count.parse().unwrap())
}

fn for_each_at_once<T: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) + Sync,
) {
    let items = Mutex::new(items.into_iter());
    let next = || items.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..RUNS_AT_ONCE {
            scope.spawn(|| std::iter::from_fn(next).for_each(&work));
        }
    });
}

fn names<'a>(checks: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    checks
        .into_iter()
        .map(|check| check["check"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn passes_all_but_skips(checks: &[Value], skipped: &[&str]) {
    let others: Vec<_> = checks
        .iter()
        .filter(|check| check["verdict"] != "pass")
        .collect();
    let found: BTreeSet<_> = others
        .iter()
        .map(|check| json!([check["check"], check["verdict"]]).to_string())
        .collect();
    let expected = skipped.iter().map(|name| json!([name, "skip"]).to_string());
    assert_eq!(found, expected.collect(), "{others:#?}");
}

#[track_caller]
fn ends_in(verdict: &str, checks: &[Value], name: &str, text: &str) {
    let check = checks.iter().find(|check| check["check"] == name).unwrap();
    assert!(
        check["verdict"] == verdict && check["detail"].as_str().unwrap().contains(text),
        "no {verdict} with {text:?} in {check}"
    );
}

/// Runs one check on a plugin whose config chooses a flaw, and expects a failure that holds the text.
fn catches(name: &str, more: &[&str], mut config: Value, (flaw, check, text): (&str, &str, &str)) {
    config["flaw"] = flaw.into();
    let arguments = [
        "--config",
        &config.to_string(),
        "--only",
        check,
        "--patience",
        "3",
    ];
    ends_in(
        "fail",
        &kit(name, &[&arguments, more].concat()),
        check,
        text,
    );
}
