//! The built-in sources, and what becomes of records and specs.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, numbered, repository, spec, task, wait_until};

fn local() -> Value {
    task(json!({"type": "local", "baseDir": "in", "filter": "*"}))
}

#[test]
fn the_pageviews_example_counts_every_line() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["run", "examples/pageviews/spec.json", "--data-dir"]);
    Finished::of(
        command
            .arg(sandbox.path("hydrant-data"))
            .current_dir(repository()),
    )
    .succeeds();
    let lines = std::fs::read_to_string(repository().join("examples/pageviews/views.jsonl"))
        .unwrap()
        .lines()
        .count();
    let rows = sandbox.rows_of("pageviews");
    assert!(rows.len() < lines / 2);
    assert_eq!(
        rows.iter()
            .map(|row| row["views"].as_u64().unwrap())
            .sum::<u64>(),
        lines as u64
    );
}

#[test]
fn a_bad_record_is_kept_with_its_place_and_harms_no_other() {
    let sandbox = Sandbox::new();
    let lines: [&[u8]; 6] = [
        br#"{"time": "2024-05-06T07:08:09Z", "id": 1, "n": "1,000"}"#,
        br#"{"time": "2024-05-06T07:08:09Z", "id": 1, "n": "#,
        b"{\"time\": 0, \"note\": \"caf\xe9\"}",
        br#"{"tme": "2024-05-06T07:08:09Z"}"#,
        br#"{"time": "yesterday"}"#,
        br#"{"time": 1714979289000, "id": "1", "n": "many\u001b"}"#,
    ];
    sandbox.write("in/a.json", lines.join(&b"\r\n"[..]));
    let run = sandbox.run(&local());
    run.exits(
        0,
        &[
            "a.json:2: it is not a JSON object",
            "did you mean \"tme\"?",
            "\"many\\u{1b}\" is not a number",
        ],
    );
    assert_eq!(
        ["processed", "processedWithError", "unparseable"].map(|name| run.json()[name].clone()),
        [1, 1, 4]
    );
    assert_eq!(
        sandbox.rows(),
        [json!({"__time": "2024-05-06T07:00:00Z", "id": 1, "count": 2, "n": 1000})]
    );

    let rejects = sandbox.rejects();
    let found: Vec<_> = rejects
        .iter()
        .map(|reject| json!([reject["position"], reject["kind"], reject["stored"]]))
        .collect();
    let expected = json!([
        [2, "malformed", "none"],
        [3, "encoding", "none"],
        [4, "no-time", "none"],
        [5, "bad-time", "none"],
        [6, "cell", "partial"]
    ]);
    assert_eq!(json!(found), expected);
    assert_eq!(rejects[0]["raw"].as_str().unwrap().as_bytes(), lines[1]);
    assert_eq!(
        rejects[1]["rawBase64"],
        "eyJ0aW1lIjogMCwgIm5vdGUiOiAiY2Fm6SJ9"
    );
}

#[test]
fn a_key_is_one_row_on_any_threads_and_a_small_memory_only_splits_it() {
    let sandbox = Sandbox::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(numbered(0..30_000).as_bytes()).unwrap();
    sandbox.write("in/a.gz", gzip.finish().unwrap());
    sandbox.write("in/b.json", numbered((0..30_000).rev()));
    let twice: Vec<_> = (0..30_000).flat_map(|id| [id, id]).collect();
    assert_eq!(sandbox.run(&local()).json()["rowsWritten"], 30_000);
    assert_eq!(sandbox.ids(), twice);

    let mut tight = local();
    tight["spec"]["tuningConfig"]["maxBytesInMemory"] = json!(1 << 20);
    let summary = sandbox.run(&tight).json();
    assert!(
        summary["filesWritten"].as_u64().unwrap() > 2
            && summary["commits"] == 1
            && summary["rowsReplaced"] == 30_000,
        "{summary}"
    );
    assert_eq!(sandbox.ids(), twice);
}

#[test]
fn a_first_run_that_rejects_everything_can_be_repeated_with_a_fixed_spec() {
    let sandbox = Sandbox::new();
    let good = spec(json!({"type": "inline", "data": numbered(0..3)}));
    let mut bad = good.clone();
    bad["dataSchema"]["timestampSpec"]["column"] = json!("Time");
    sandbox.run(&bad).exits(
        1,
        &[
            "every record was rejected (3 records)",
            "did you mean \"time\"?",
        ],
    );
    assert_eq!(
        [0, 1].map(|_| sandbox.run(&good).json()["processed"].clone()),
        [3, 0]
    );
    assert_eq!((sandbox.ids(), sandbox.rejects()), (vec![0, 1, 2], vec![]));
}

#[test]
fn a_spec_may_add_columns_but_change_none() {
    let sandbox = Sandbox::new();
    let with = |pointer: &str, value: Value| {
        let mut spec = spec(
            json!({"type": "inline", "data": r#"{"time": "2024-05-06", "id": 1, "ID": "x", "a b": 2.5}"#}),
        );
        *spec.pointer_mut(pointer).unwrap() = value;
        sandbox.run(&spec)
    };
    with("/dataSchema/metricsSpec/1/type", json!("tDigestSketch"))
        .exits(2, &["dataSchema.metricsSpec[1]", "tDigestSketch"]);
    assert!(!sandbox.path("hydrant-data").exists());
    with("/ioConfig/firehose/data", json!(numbered([7]))).succeeds();
    with("/dataSchema/metricsSpec/1/type", json!("longMax"))
        .exits(2, &["\"n\" is a longMax metric in the spec and a longSum"]);
    with(
        "/dataSchema/granularitySpec/segmentGranularity",
        json!("month"),
    )
    .exits(2, &["segmentGranularity", "\"day\""]);
    with(
        "/dataSchema/dimensionsSpec/dimensions",
        json!(["ID", {"name": "a b", "type": "double"}]),
    )
    .succeeds();
    let expected = json!([
        {"__time": "2024-05-06T00:00:00Z", "count": 1, "ID_2": "x", "a_b": 2.5},
        {"__time": "2024-05-06T07:00:00Z", "id": 7, "count": 1, "n": 1},
    ]);
    assert_eq!(json!(sandbox.rows()), expected);
}

#[test]
fn an_interrupted_replace_changes_no_row() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", numbered(0..2));
    sandbox.run(&local()).succeeds();
    // Far more than can be read before the signal arrives, in little space.
    sandbox.write(
        "in/a.json",
        zstd::encode_all(numbered(std::iter::repeat_n(7, 50_000)).as_bytes(), 1)
            .unwrap()
            .repeat(5000),
    );
    let mut host = Host::start(&sandbox);
    wait_until("it has claimed the source", || {
        sandbox
            .path("hydrant-data/t/_delta_log/00000000000000000003.json")
            .exists()
    });
    host.signal("INT");
    host.exits(1);
    assert_eq!(sandbox.ids(), [0, 1]);
}

#[test]
fn a_line_break_in_a_files_name_starts_no_log_line() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a\nwarning: forged", b"Rar!\x1a and so on");
    sandbox
        .run(&local())
        .exits(1, &["a\\nwarning: forged: it is a rar"]);
}
