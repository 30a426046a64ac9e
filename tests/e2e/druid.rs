//! What specs give. The rows are Druid 37's, except where docs/spec.md lists a departure.

use serde_json::{Value, json};

use crate::support::{Sandbox, numbered, spec};

/// A spec over inline records, with some keys of its dataSchema replaced. A record without a time gets one.
fn inline(records: Value, schema: Value) -> Value {
    let lines: Vec<_> = records
        .as_array()
        .unwrap()
        .iter()
        .map(Value::to_string)
        .collect();
    let mut spec = spec(json!({"type": "inline", "data": lines.join("\n")}));
    spec["dataSchema"]["timestampSpec"]["missingValue"] = json!("2024-05-06");
    spec["dataSchema"]["metricsSpec"] = json!([]);
    spec["dataSchema"]
        .as_object_mut()
        .unwrap()
        .extend(schema.as_object().unwrap().clone());
    spec
}

fn rows_without_times(sandbox: &Sandbox) -> Value {
    let mut rows = sandbox.rows();
    rows.iter_mut()
        .for_each(|row| drop(row.as_object_mut().unwrap().remove("__time")));
    rows.into()
}

#[test]
fn filters_know_three_truths() {
    let values = json!(["a", "10", 9, 9.0, true, null, ["a", "b"]]);
    let not = |filter| json!({"type": "not", "field": filter});
    let filters = [
        (
            json!({"type": "selector", "dimension": "v", "value": "a"}),
            vec![0, 6],
        ),
        (
            not(json!({"type": "selector", "dimension": "v", "value": "a"})),
            vec![1, 2, 3, 4],
        ),
        (
            json!({"type": "in", "dimension": "v", "values": ["9", null]}),
            vec![2, 3, 5],
        ),
        (
            json!({"type": "bound", "dimension": "v", "lower": "9", "upper": "a", "upperStrict": true}),
            vec![2, 3],
        ),
        (
            json!({"type": "bound", "dimension": "v", "lower": "9.5", "ordering": "numeric"}),
            vec![1],
        ),
        (
            json!({"type": "range", "column": "v", "matchValueType": "LONG", "lower": 1, "upper": 9}),
            vec![2, 3, 4],
        ),
        (
            not(json!({"type": "null", "column": "v"})),
            vec![0, 1, 2, 3, 4, 6],
        ),
        (
            json!({"type": "like", "dimension": "v", "pattern": "%0"}),
            vec![1, 3],
        ),
        (
            json!({"type": "or", "fields": [{"type": "regex", "dimension": "v", "pattern": "b"}, {"type": "expression", "expression": "id == 5"}]}),
            vec![5, 6],
        ),
    ];
    let records = (0..)
        .zip(values.as_array().unwrap())
        .map(|(id, value): (u32, _)| json!({"id": id, "v": value}));
    let metrics = filters.iter().enumerate().map(|(index, (filter, _))| {
        json!({"type": "filtered", "filter": filter, "aggregator": {"type": "count", "name": format!("f{index}")}})
    });
    let sandbox = Sandbox::new();
    sandbox
        .run(&inline(
            records.collect(),
            json!({"metricsSpec": metrics.collect::<Value>()}),
        ))
        .succeeds();
    let rows = sandbox.rows();
    for (index, (filter, expected)) in filters.iter().enumerate() {
        let kept = rows
            .iter()
            .filter(|row| row[format!("f{index}")] == 1)
            .map(|row| row["id"].as_i64().unwrap());
        assert_eq!(&kept.collect::<Vec<_>>(), expected, "{filter}");
    }
}

#[test]
fn flattening_comes_before_transforms_and_a_failure_costs_one_cell() {
    let mut spec = inline(
        json!([{"id": 1, "cart": {"items": [{"price": 4}, {"price": 8}]}}, {"id": 0, "cart": {"items": [{"price": 3}]}}, {"id": 2}]),
        json!({
            "dimensionsSpec": {"dimensions": ["prices", {"name": "share", "type": "long"}]},
            "transformSpec": {
                "transforms": [{"type": "expression", "name": "share", "expression": "last / id"}],
                "filter": {"type": "not", "field": {"type": "null", "column": "last"}}}}),
    );
    spec["ioConfig"]["inputFormat"]["flattenSpec"] = json!({"fields": [
        {"type": "path", "name": "prices", "expr": "$.cart.items[*].price"},
        {"type": "jq", "name": "last", "expr": ".cart.items[-1].price"}]});
    let sandbox = Sandbox::new();
    let run = sandbox.run(&spec);
    run.exits(0, &["divides by zero"]);
    assert_eq!(
        ["processed", "processedWithError", "thrownAway"].map(|name| run.json()[name].clone()),
        [1, 1, 1]
    );
    let expected = json!([{"prices": "3"}, {"prices": r#"["4","8"]"#, "prices__values": ["4", "8"], "share": 8}]);
    assert_eq!(rows_without_times(&sandbox), expected);
}

#[test]
fn discovery_takes_types_from_the_first_record_and_keeps_what_does_not_fit() {
    let sandbox = Sandbox::new();
    let schema = || json!({"dimensionsSpec": {"useSchemaDiscovery": true, "dimensionExclusions": ["secret"]}});
    let first = inline(
        json!([{"v": 1, "secret": "x"}, {"v": 2.5, "o": {"k": [1]}}]),
        schema(),
    );
    sandbox.run(&first).exits(0, &["v__double"]);
    sandbox
        .run(&inline(json!([{"v": 3.5, "V": "new"}]), schema()))
        .succeeds();
    let expected = json!([{"v": 1}, {"v__double": 2.5, "o": r#"{"k":[1]}"#}, {"v__double": 3.5, "V_2": "new"}]);
    assert_eq!(rows_without_times(&sandbox), expected);
}

#[test]
fn in_the_segment_of_all_time_a_bucket_starts_no_earlier_than_its_interval() {
    let records =
        ["2024-03-05", "2024-04-05", "2024-06-05"].map(|time| json!({"time": time, "id": 1}));
    let intervals = [
        "2024-06-01/2024-07-01",
        "2024-04-01/2024-05-01",
        "2024-03-01/2024-04-01",
    ];
    let grain =
        json!({"segmentGranularity": "all", "queryGranularity": "all", "intervals": intervals});
    let sandbox = Sandbox::new();
    sandbox
        .run(&inline(json!(records), json!({"granularitySpec": grain})))
        .succeeds();
    let times: Vec<_> = sandbox
        .rows()
        .iter()
        .map(|row| row["__time"].clone())
        .collect();
    assert_eq!(times, ["2024-03-01T00:00:00Z", "2024-06-01T00:00:00Z"]);
}

#[test]
fn firsts_and_lasts_go_by_time_then_arrival_across_commits() {
    let sandbox = Sandbox::new();
    let metrics = json!([{"type": "stringFirst", "name": "first", "fieldName": "v"}, {"type": "longLast", "name": "last", "fieldName": "v"}]);
    for values in [[(20, 1), (10, 2), (30, 3)], [(10, 4), (30, 5), (20, 6)]] {
        let records =
            values.map(|(millis, value)| json!({"time": 1714953600000_i64 + millis, "v": value}));
        sandbox
            .run(&inline(json!(records), json!({"metricsSpec": metrics})))
            .succeeds();
    }
    assert_eq!(
        sandbox
            .hydrant(&["query", "hydrant-data/t", "--group-by=", "--json"])
            .json(),
        json!({"first": "2", "last": 5})
    );
}

#[test]
fn a_row_outside_the_window_or_the_intervals_is_kept_as_a_reject() {
    let records = json!([{"time": "2024-05-06T12:00Z", "id": 1}, {"time": "2024-05-06T11:00Z", "id": 2}, {"time": "2024-05-07", "id": 3}]);
    let mut spec = inline(
        records,
        json!({"granularitySpec": {"intervals": ["2024-05-06T13/PT1H"]}}),
    );
    spec["tuningConfig"] =
        json!({"windowPeriod": "PT10M", "rejectionPolicy": {"type": "messageTime"}});
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run(&spec).json()["rejects"],
        json!({"late": 1, "outside-intervals": 1})
    );
    assert_eq!(rows_without_times(&sandbox), json!([{"id": 1}]));
}

#[test]
fn one_file_runs_several_jobs_and_a_sample_stores_nothing() {
    let first = spec(json!({"type": "inline", "data": numbered(0..3)}));
    let mut second = first.clone();
    second["dataSchema"]["dataSource"] = json!("u");
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", json!([first, second]).to_string());
    let samples = sandbox
        .hydrant(&["sample", "spec.json", "--json", "--limit=2"])
        .json_lines();
    assert_eq!(
        samples
            .iter()
            .map(|sample| &sample["row"]["id"])
            .collect::<Vec<_>>(),
        [0, 1, 0, 1]
    );
    assert!(!sandbox.path("hydrant-data").exists());
    assert_eq!(
        sandbox
            .hydrant(&["run", "spec.json", "--json"])
            .json_lines()
            .len(),
        2
    );
    assert_eq!(
        (sandbox.ids(), sandbox.rows_of("u")),
        (vec![0, 1, 2], sandbox.rows())
    );
}

#[test]
fn an_extraction_function_changes_what_a_filter_sees() {
    let values = json!([
        "abc",
        "",
        null,
        17,
        "12.5",
        ["x", "abc"],
        "2024-05-06T20:00:00Z"
    ]);
    let inline_map = json!({"type": "map", "map": {"abc": "A", "17": "A"}});
    let weekday = json!({"type": "timeFormat", "format": "EEE", "timeZone": "Asia/Tokyo"});
    let cases = [
        (
            json!({"type": "regex", "expr": "(b)"}),
            json!("b"),
            vec![0, 5],
        ),
        (
            json!({"type": "regex", "expr": "(b)", "replaceMissingValue": true}),
            json!(null),
            vec![1, 2, 3, 4, 5, 6],
        ),
        (
            json!({"type": "partial", "expr": "7"}),
            json!("17"),
            vec![3],
        ),
        (
            json!({"type": "substring", "index": 2}),
            json!(null),
            vec![1, 2, 3, 5],
        ),
        (json!({"type": "strlen"}), json!("0"), vec![1]),
        (
            json!({"type": "stringFormat", "format": "[%s]", "nullHandling": "emptyString"}),
            json!("[]"),
            vec![1, 2],
        ),
        (
            json!({"type": "bucket", "size": 10, "offset": 2}),
            json!("12"),
            vec![3, 4],
        ),
        (
            json!({"type": "lookup", "lookup": inline_map}),
            json!("A"),
            vec![0, 3, 5],
        ),
        (
            json!({"type": "registeredLookup", "lookup": "l", "replaceMissingValueWith": "?"}),
            json!("?"),
            vec![1, 2, 4, 5, 6],
        ),
        (
            json!({"type": "cascade", "extractionFns": [{"type": "partial", "expr": "T"}, weekday, {"type": "upper"}]}),
            json!("TUE"),
            vec![6],
        ),
    ];
    let records = (0..)
        .zip(values.as_array().unwrap())
        .map(|(id, value)| json!({"id": id, "v": value}));
    let metrics = cases.iter().enumerate().map(|(index, (function, value, _))| {
        let filter = json!({"type": "selector", "dimension": "v", "value": value, "extractionFn": function});
        json!({"type": "filtered", "filter": filter, "aggregator": {"type": "count", "name": format!("m{index}")}})
    });
    let mut job = inline(
        records.collect(),
        json!({"metricsSpec": Vec::from_iter(metrics)}),
    );
    job["lookups"] = json!({"l": inline_map});
    let sandbox = Sandbox::new();
    sandbox.run(&job).succeeds();
    for (index, (function, _, expected)) in cases.iter().enumerate() {
        let passed = sandbox
            .rows()
            .into_iter()
            .filter(|row| row[format!("m{index}")] == 1);
        assert_eq!(
            &Vec::from_iter(passed.map(|row| row["id"].as_i64().unwrap())),
            expected,
            "{function}"
        );
    }
}

#[test]
fn a_jq_program_sees_what_a_feature_spec_allows_and_a_runaway_costs_only_its_cell() {
    let lines = [
        "// The first shift",
        "{time: '2024-05-06', id: 1, parts: [2, 3,], count: 2} /* checked */",
        "{time: '2024-05-06', id: 2, parts: [4], count: 1e15}",
        "{time: '2024-05-06', id: 3, parts: [04]}",
    ];
    let mut job = spec(json!({"type": "inline", "data": lines.join("\n")}));
    let features = [
        "ALLOW_COMMENTS",
        "ALLOW_SINGLE_QUOTES",
        "ALLOW_UNQUOTED_FIELD_NAMES",
        "ALLOW_TRAILING_COMMA",
    ];
    job["ioConfig"]["inputFormat"] = json!({
        "type": "json",
        "featureSpec": Value::from_iter(features.map(|name| (name, true))),
        "flattenSpec": {"fields": [{"type": "jq", "name": "n", "expr": "[range(.count), .parts[]] | add"}]},
    });
    let sandbox = Sandbox::new();
    sandbox.run(&job).succeeds();
    assert_eq!(
        rows_without_times(&sandbox),
        json!([{"id": 1, "count": 1, "n": 6}, {"id": 2, "count": 1}])
    );
    let rejects = sandbox.rejects();
    assert!(
        rejects[0]["reason"]
            .as_str()
            .unwrap()
            .contains("million steps")
    );
    assert_eq!((rejects.len(), &rejects[1]["raw"]), (2, &json!(lines[3])));
}

#[test]
fn the_old_kafka_firehose_is_refused_with_its_replacement() {
    let old = json!({"type": "kafka-0.8", "feed": "wiki", "consumerProps": {"auto.offset.reset": "smallest"}});
    Sandbox::new().run(&spec(old)).exits(
        2,
        &[
            "ioConfig.firehose: kafka-0.8 finds brokers in ZooKeeper",
            r#""topic":"wiki""#,
            r#""useEarliestOffset":true"#,
        ],
    );
}

#[test]
fn check_names_every_problem_at_once() {
    let schema = json!({"metricsSpec": [{"type": "tDigestSketch", "name": "m"}], "granularitySpec": {"queryGranularity": "hours", "rolup": true}});
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", inline(json!([]), schema).to_string());
    sandbox.hydrant(&["check", "spec.json"]).exits(
        2,
        &[
            "metricsSpec[0].type",
            "did you mean \"hour\"?",
            "did you mean \"rollup\"?",
        ],
    );
}
