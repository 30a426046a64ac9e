//! `history` and `rollback`.

use serde_json::json;

use super::{LINES, loaded, order, orders};
use crate::support::{Host, Sandbox, wait_until};

#[test]
fn history_tells_what_was_read_and_a_time_names_a_version() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    sandbox.append("in/a", &(order("03:00", "bob", 2) + "{\n"));
    sandbox.run(&orders()).succeeds();
    let mut appends = sandbox.on_table("history", &["--json"]).json_lines();
    appends.retain(|it| it["operation"] == "append");
    let newest = json!([
        appends[0]["records"],
        appends[0]["rows"],
        appends[0]["interval"]
    ]);
    assert_eq!(
        newest,
        json!([2, 1, "2024-05-06T03:00:00.000Z/2024-05-06T03:00:00.001Z"])
    );
    assert!(
        appends[0]["read"]
            .as_object()
            .unwrap()
            .keys()
            .any(|it| it.ends_with("in/a")),
        "{}",
        appends[0]
    );

    sandbox
        .on_table("rollback", &["--to=2001-01-01", "--yes"])
        .exits(2, &["before the oldest"]);
    sandbox
        .on_table("rollback", &["--to=99", "--yes"])
        .exits(2, &["no version 99"]);
    sandbox
        .on_table(
            "rollback",
            &["--to", appends[1]["time"].as_str().unwrap(), "--yes"],
        )
        .succeeds();
    assert_eq!(
        (sandbox.orders(), sandbox.rejects().len()),
        (json!([["ann", 1, 1]]), 0)
    );
    sandbox.run(&orders()).succeeds();
    assert_eq!(
        (sandbox.orders(), sandbox.rejects().len()),
        (json!([["ann", 1, 1], ["bob", 1, 2]]), 1)
    );
}

#[test]
fn a_commit_without_records_is_no_append() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    sandbox.write("in/copy", order("01:00", "ann", 1));
    sandbox.run(&orders()).succeeds();
    let newest = sandbox.on_table("history", &["--json", "--limit=1"]).json();
    assert_eq!(newest["operation"], "position");
}

#[test]
fn a_version_that_vacuum_has_thinned_is_refused() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    let version = sandbox.version();
    sandbox.write("in/b", order("01:00", "ann", 2));
    sandbox.run(&orders()).succeeds();
    sandbox.on_table("compact", &[]).succeeds();
    sandbox
        .on_table("vacuum", &["--older-than=PT0S", "--force"])
        .succeeds();
    sandbox
        .on_table("rollback", &["--to", &version, "--yes"])
        .exits(2, &["vacuum has deleted"]);
    assert_eq!(sandbox.orders(), json!([["ann", 2, 3]]));
}

#[test]
fn a_stored_spec_has_neither_secrets_nor_inline_records() {
    let (sandbox, mut job) = (Sandbox::new(), orders());
    job["ioConfig"]["firehose"] = json!({"type": "inline", "data": order("01:00", "ann", 1)});
    job["context"] =
        json!({"db.password": "abc", "url": "https://me:sesame@example.com/", "apiKey": "${KEY}"});
    sandbox.run(&job).succeeds();
    let stored = sandbox.on_table("history", &["--spec", &sandbox.version()]);
    let stored: serde_json::Value = serde_json::from_str(stored.succeeds()).unwrap();
    job["ioConfig"]["firehose"]["data"] = "(left out)".into();
    job["context"] =
        json!({"db.password": "***", "url": "https://me:***@example.com/", "apiKey": "${KEY}"});
    assert_eq!(stored, job);
}

/// More than `connect` takes at once.
#[test]
fn a_long_spool_comes_again_whole_and_a_live_owner_is_refused() {
    let (sandbox, mut job) = (Sandbox::new(), orders());
    job["ioConfig"]["firehose"] =
        json!({"type": "receiver", "listen": "127.0.0.1:0", "maxSpoolBytes": 32 << 20});
    job["tuningConfig"]["spoolRetention"] = "P1D".into();
    sandbox.write("spec.json", job.to_string());
    let mut host = Host::listening(&sandbox);
    let version = sandbox.version();
    let body = json!({"time": "2024-05-06", "user": "ann", "n": 1, "unread": "x".repeat(4 << 20)})
        .to_string();
    for _ in 0..22 {
        wait_until("it is taken", || {
            host.request_with("POST /v1/post/t", LINES, &body).0 == 200
        });
    }
    let rollback = || sandbox.on_table("rollback", &["--to", &version, "--yes"]);
    rollback().exits(3, &["stop it first"]);
    host.stop();
    rollback().succeeds();
    assert_eq!(sandbox.orders(), json!([]));

    let mut host = Host::listening(&sandbox);
    wait_until("it is taken", || {
        host.request_with("POST /v1/post/t", LINES, order("01:00", "bob", 1))
            .0
            == 200
    });
    host.stop();
    sandbox.on_table("compact", &[]).succeeds();
    assert_eq!(sandbox.orders(), json!([["ann", 22, 22], ["bob", 1, 1]]));
}
