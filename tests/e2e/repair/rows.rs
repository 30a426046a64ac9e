//! `delete`, `delete --purge` and `rewrite`.

use serde_json::json;

use super::{LINES, loaded, order, orders};
use crate::support::{Host, Sandbox};

#[test]
fn a_plan_counts_records_and_changes_nothing() {
    let sandbox = loaded(
        &orders(),
        &[
            order("01:00", "ann", 1),
            order("01:00", "ann", 2),
            order("01:00", "bob", 4),
        ],
    );
    let version = sandbox.version();
    let plan = sandbox.on_table("delete", &["--where", "user=ann"]);
    plan.exits(2, &["--yes"]);
    assert!(
        plan.stdout.contains("Before: 3 records. After: 1 record."),
        "{}",
        plan.stdout
    );
    sandbox
        .on_table("delete", &["--yes"])
        .exits(2, &["--where"]);
    sandbox
        .on_table("delete", &["--where", "usr=ann", "--yes"])
        .exits(2, &["user"]);
    sandbox
        .on_table(
            "delete",
            &["--interval", "2024-05-06T01:00:30Z/PT1H", "--yes"],
        )
        .exits(2, &["cuts through"]);
    assert_eq!(sandbox.version(), version);
}

#[test]
fn a_delete_writes_only_the_files_that_match_and_can_be_rolled_back() {
    let days = [
        order("01:00", "ann", 1),
        order("01:00", "bob", 2),
        order("2024-05-07", "al", 4),
        order("2024-05-07", "cy", 8),
    ];
    let sandbox = loaded(&orders(), &days);
    let (version, before) = (sandbox.version(), sandbox.orders());
    sandbox
        .on_table("delete", &["--where", "user=ann", "--yes"])
        .succeeds();
    assert_eq!(
        sandbox.orders(),
        json!([["al", 1, 4], ["bob", 1, 2], ["cy", 1, 8]])
    );
    let commit = &sandbox.on_table("history", &["--json"]).json_lines()[0];
    assert_eq!(
        json!([
            commit["operation"],
            commit["records"],
            commit["filesRemoved"]
        ]),
        json!(["delete", 1, 1])
    );
    sandbox
        .on_table("rollback", &["--to", &version, "--yes"])
        .succeeds();
    assert_eq!(sandbox.orders(), before);
}

#[test]
fn a_rewrite_rolls_up_again_and_each_expression_sees_the_old_row() {
    let sandbox = loaded(
        &orders(),
        &[
            order("01:00", "Ann", 100),
            order("01:00", "ANN", 200),
            order("02:00", "Bob", 7),
        ],
    );
    let options = [
        "--interval=2024-05-06T01:00Z/PT1H",
        "--set=user=lower(user)",
        "--set=n=if(user == 'ANN', n / 100, n)",
        "--yes",
    ];
    sandbox.on_table("rewrite", &options).succeeds();
    assert_eq!(sandbox.orders(), json!([["Bob", 1, 7], ["ann", 2, 102]]));
}

#[test]
fn a_rewrite_refuses_what_a_column_cannot_hold() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 250)]);
    for (assignment, cause) in [
        ("n=n/100", "make 2 of 2.5"),
        ("n=n*0.003", "0.75"),
        ("n=user", "\"ann\""),
        ("user=array('a','b')", "cannot hold"),
        ("__time=0", "cannot move in time"),
        ("n=m", "no column \"m\""),
    ] {
        for confirmed in [&[][..], &["--yes"]] {
            sandbox
                .on_table("rewrite", &[&["--set", assignment], confirmed].concat())
                .exits(2, &[cause]);
        }
    }
    sandbox
        .on_table("rewrite", &["--set", "n=div(n, 100)", "--yes"])
        .succeeds();
    assert_eq!(sandbox.orders(), json!([["ann", 1, 2]]));
}

#[test]
fn a_purge_beside_a_live_source_leaves_no_trace_even_in_packed_files() {
    let (sandbox, mut job) = (Sandbox::new(), orders());
    job["ioConfig"]["firehose"] = json!({"type": "receiver", "listen": "127.0.0.1:0"});
    job["tuningConfig"]["spoolRetention"] = "P1D".into();
    sandbox.write("spec.json", job.to_string());
    let mut host = Host::listening(&sandbox);
    let post = |body: String| assert_eq!(host.request_with("POST /v1/post/t", LINES, body).0, 200);
    post(
        order("01:00", "zz-gone", 1)
            + &order("01:00", "ann", 1)
            + &order("never", "zz-gone", 1)
            + &order("never", "bob", 1),
    );
    crate::support::wait_until("they are stored", || sandbox.rejects().len() == 2);
    let version = sandbox.version();
    let purge = sandbox.on_table("delete", &["--where", "user=zz-gone", "--purge", "--yes"]);
    assert!(
        purge
            .succeeds()
            .contains("Remove 1 reject and 1 stored request"),
        "{}",
        purge.stdout
    );
    post(order("02:00", "cy", 1));
    host.stop();

    assert_eq!(
        (sandbox.orders(), sandbox.rejects().len()),
        (json!([["ann", 1, 1], ["cy", 1, 1]]), 1)
    );
    for file in walkdir::WalkDir::new(sandbox.path(super::TABLE))
        .into_iter()
        .flatten()
    {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        let bytes = zstd::decode_all(&*bytes).unwrap_or(bytes);
        assert!(
            !String::from_utf8_lossy(&bytes).contains("zz-go"),
            "{file:?}"
        );
    }
    sandbox
        .on_table("rollback", &["--to", &version, "--yes"])
        .exits(2, &["purged"]);
}
