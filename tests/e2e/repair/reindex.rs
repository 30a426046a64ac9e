//! The input source `druid`.

use serde_json::{Value, json};

use super::{loaded, order, orders};

fn reindexing(into: &str, config: Value) -> Value {
    let mut job = orders();
    job["ioConfig"] = json!({"inputSource": config});
    job["ioConfig"]["inputSource"]["type"] = "druid".into();
    job["ioConfig"]["inputSource"]["dataSource"] = "t".into();
    job["dataSchema"]["dataSource"] = into.into();
    job["dataSchema"]["timestampSpec"] = json!({"column": "__time"});
    job["dataSchema"]["metricsSpec"][0] =
        json!({"type": "longSum", "name": "count", "fieldName": "count"});
    job
}

#[test]
fn appending_takes_no_time_twice() {
    let sandbox = loaded(
        &orders(),
        &[
            order("01:00", "ann", 1),
            order("02:00", "ann", 2),
            order("02:00", "bob", 4),
            order("03:00", "ann", 8),
        ],
    );
    let filter = json!({"type": "selector", "dimension": "user", "value": "ann"});
    for (hours, records) in [("PT2H", 1), ("PT2H", 0), ("PT3H", 1)] {
        let job = reindexing(
            "copy",
            json!({"interval": format!("2024-05-06/{hours}"), "filter": filter}),
        );
        assert_eq!(sandbox.run(&job).json()["processed"], records);
    }
    assert_eq!(
        Value::from_iter(sandbox.rows_of("copy").iter().map(|it| it["n"].clone())),
        json!([1, 2])
    );
}

#[test]
fn a_table_replaces_itself_and_is_never_appended_to_itself() {
    let sandbox = loaded(
        &orders(),
        &[order("01:00", "ann", 1), order("01:00", "ANN", 2)],
    );
    let mut job = reindexing("t", json!({}));
    sandbox.run(&job).exits(2, &["twice"]);
    job["ioConfig"]["appendToExisting"] = false.into();
    job["dataSchema"]["transformSpec"] = json!({"transforms": [{"type": "expression", "name": "user", "expression": "lower(user)"}]});
    sandbox.on_spec("run", &job, &["--yes"]).succeeds();
    assert_eq!(sandbox.orders(), json!([["ann", 2, 3]]));
}

#[test]
fn sketches_lists_and_last_values_come_through() {
    let mut job = orders();
    job["dataSchema"]["metricsSpec"] = json!([
        {"type": "HLLSketchBuild", "name": "distinct", "fieldName": "n"},
        {"type": "longLast", "name": "last", "fieldName": "n"},
    ]);
    let record = |time, n| json!({"time": time, "user": ["a", "b"], "n": n}).to_string() + "\n";
    let sandbox = loaded(
        &job,
        &[
            record("2024-05-06T02:00Z", 7),
            record("2024-05-06T01:00Z", 7),
            record("2024-05-06T01:00Z", 9),
        ],
    );
    let mut daily = reindexing("daily", json!({}));
    daily["dataSchema"]["granularitySpec"]["queryGranularity"] = "day".into();
    daily["dataSchema"]["metricsSpec"] = json!([
        {"type": "HLLSketchMerge", "name": "distinct", "fieldName": "distinct"},
        {"type": "longLast", "name": "last", "fieldName": "last", "timeColumn": "last__time"},
    ]);
    sandbox.run(&daily).succeeds();
    let row = sandbox
        .hydrant(&["query", "hydrant-data/daily", "--group-by=user", "--json"])
        .json();
    assert_eq!(
        row,
        json!({"user": r#"["a","b"]"#, "distinct": 2, "last": 7})
    );
}

#[test]
fn records_that_come_into_an_appended_interval_are_not_passed_over_in_silence() {
    let sandbox = loaded(&orders(), &[order("01:00", "ann", 1)]);
    let mut job = reindexing("copy", json!({"interval": "2024-05-06/PT2H"}));
    sandbox.run(&job).succeeds();
    sandbox.append("in/a", &order("02:00", "ann", 2));
    sandbox.run(&orders()).succeeds();
    sandbox.on_table("compact", &[]).succeeds();
    assert_eq!(sandbox.run(&job).json()["processed"], 0);

    sandbox.append("in/a", &order("01:00", "ann", 4));
    sandbox.run(&orders()).succeeds();
    sandbox
        .run(&job)
        .exits(2, &["has gained 1 record", "appendToExisting"]);
    job["ioConfig"]["appendToExisting"] = false.into();
    sandbox.run(&job).succeeds();
    assert_eq!(sandbox.rows_of("copy")[0]["n"], 5);
    job["ioConfig"]["appendToExisting"] = true.into();
    assert_eq!(sandbox.run(&job).json()["processed"], 0);
}
