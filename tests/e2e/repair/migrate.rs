//! `migrate` and tiers.

use serde_json::json;

use super::{loaded, order, orders};

#[test]
fn a_dimension_is_dropped_and_segments_grow_until_a_rollback() {
    let sandbox = loaded(
        &orders(),
        &[
            order("01:00", "ann", 1),
            order("01:00", "bob", 2),
            order("2024-05-07", "cy", 4),
        ],
    );
    let (version, before, mut job) = (sandbox.version(), sandbox.orders(), orders());
    sandbox.on_spec("migrate", &job, &[]).succeeds();
    job["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["shop"]);
    job["dataSchema"]["granularitySpec"]["segmentGranularity"] = "month".into();
    let plan = sandbox.on_spec("migrate", &job, &[]);
    plan.exits(2, &["--yes"]);
    assert!(
        plan.stdout.contains("Drop \"user\"") && sandbox.version() == version,
        "{}",
        plan.stdout
    );
    sandbox.on_spec("migrate", &job, &["--yes"]).succeeds();
    assert_eq!(sandbox.run(&job).json()["processed"], 0);
    assert_eq!(sandbox.orders(), json!([[null, 1, 4], [null, 2, 3]]));
    assert_eq!(sandbox.status()["segments"].as_array().unwrap().len(), 1);

    sandbox
        .on_table("rollback", &["--to", &version, "--yes"])
        .succeeds();
    sandbox.run(&orders()).succeeds();
    assert_eq!(sandbox.orders(), before);
}

#[test]
fn a_migration_refuses_detail_that_the_rows_lack() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    for (pointer, value, cause) in [
        (
            "/granularitySpec/queryGranularity",
            json!("second"),
            "would divide",
        ),
        (
            "/granularitySpec",
            json!({"queryGranularity": "minute", "rollup": false}),
            "taken apart",
        ),
        (
            "/dimensionsSpec/dimensions/0",
            json!({"name": "user", "type": "long"}),
            "cannot give",
        ),
    ] {
        let mut job = orders();
        *job["dataSchema"].pointer_mut(pointer).unwrap() = value;
        sandbox
            .on_spec("migrate", &job, &["--yes"])
            .exits(2, &[cause]);
    }
    assert_eq!(sandbox.orders(), json!([["ann", 1, 1]]));
}

#[test]
fn a_tier_thins_late_rows_too_and_a_query_says_what_it_lacks() {
    let mut job = orders();
    job["tuningConfig"]["tiers"] =
        json!([{"after": "P30D", "queryGranularity": "hour", "dropDimensions": ["user"]}]);
    let sandbox = loaded(
        &job,
        &[
            order("01:10", "ann", 1),
            order("01:20", "bob", 2),
            order("2999-01-01", "cy", 4),
        ],
    );
    sandbox.on_table("compact", &[]).succeeds();
    sandbox.write("in/late", order("01:30", "di", 8));
    sandbox.run(&job).succeeds();
    sandbox.on_table("compact", &[]).succeeds();
    assert_eq!(sandbox.orders(), json!([["cy", 1, 4], [null, 3, 11]]));

    let warning = |options: &[&str]| sandbox.on_table("query", options).stderr;
    assert!(warning(&["--group-by=", "--where=user=ann"]).contains("\"user\" is null"));
    assert!(warning(&["--group-by=", "--granularity=minute"]).contains("times are by"));
    assert_eq!(
        warning(&["--group-by=", "--granularity=day"]) + &warning(&["--interval=2999-01-01/P1D"]),
        ""
    );
}

#[test]
fn a_tier_that_cannot_be_made_is_refused() {
    let (sandbox, mut job) = (crate::support::Sandbox::new(), orders());
    sandbox.write("in/a", "");
    for (tiers, cause) in [
        (
            json!([{"after": "P1D", "queryGranularity": "second"}]),
            "whole ones",
        ),
        (
            json!([{"after": "P1Y", "queryGranularity": "month"}, {"after": "P1D", "queryGranularity": "week"}]),
            "whole ones",
        ),
        (
            json!([{"after": "P1D", "dropDimensions": ["usr"]}]),
            "no dimension",
        ),
        (json!([{"after": "P1D"}]), "or both"),
    ] {
        job["tuningConfig"]["tiers"] = tiers;
        sandbox.on_spec("check", &job, &[]).exits(2, &[cause]);
    }
}

#[test]
fn a_spec_may_not_add_to_the_sums_without_the_count_until_that_is_dropped() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    sandbox.append("in/a", &order("02:00", "ann", 2));
    let mut job = orders();
    job["dataSchema"]["metricsSpec"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    let mut other = job.clone();
    other["ioConfig"]["id"] = "other".into();
    for job in [&job, &other] {
        sandbox
            .run(job)
            .exits(2, &["lacks the count \"count\"", "migrate"]);
    }
    sandbox.on_spec("migrate", &job, &["--yes"]).succeeds();
    assert_eq!(sandbox.run(&job).json()["processed"], 1);
}
