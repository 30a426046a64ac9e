//! Compaction, vacuum, retention, standby hosts and metrics.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Host, Sandbox, numbered, spec, wait_until};

const TABLE: &str = "hydrant-data/t";
const LINES: &str = "Content-Type: text/plain\r\n";

fn status(sandbox: &Sandbox) -> Value {
    sandbox.hydrant(&["status", TABLE, "--json"]).json()
}

fn receiving(sandbox: &Sandbox) {
    sandbox.write(
        "spec.json",
        spec(json!({"type": "receiver", "listen": "127.0.0.1:0"})).to_string(),
    );
}

fn append(sandbox: &Sandbox, mut spec: Value, lines: &str) -> Value {
    let name = format!(
        "{}.jsonl",
        std::fs::read_dir(sandbox.path("")).unwrap().count()
    );
    sandbox.write(&name, lines);
    spec["ioConfig"]["firehose"] = json!({"type": "local", "files": [name]});
    sandbox.run(&spec).json()
}

#[test]
fn compaction_merges_every_kind_of_column_and_vacuum_keeps_what_is_needed() {
    let (sandbox, mut spec) = (Sandbox::new(), spec(Value::Null));
    spec["dataSchema"]["dimensionsSpec"] =
        json!({"dimensions": ["tags"], "includeAllDimensions": true});
    spec["dataSchema"]["metricsSpec"] = json!([
        {"type": "longSum", "name": "n", "fieldName": "n"},
        {"type": "floatMax", "name": "top", "fieldName": "n"},
        {"type": "stringLast", "name": "last", "fieldName": "word"}]);
    let line = |minute: u8, n: i64, word: &str| json!({"time": format!("2024-05-06T07:0{minute}Z"), "tags": ["a", "b"], "n": n, "word": word});
    append(
        &sandbox,
        spec.clone(),
        &format!("{}\nbad\n", line(5, 1, "latest")),
    );
    append(
        &sandbox,
        spec.clone(),
        &format!(
            "{}\n{{\"time\":\"2024-05-06\",\"new\":\"x\"}}\n",
            line(1, 2, "earlier")
        ),
    );
    let answer = || sandbox.hydrant(&["query", TABLE, "--json"]).json_lines();
    let before = answer();

    let compacted = sandbox.hydrant(&["compact", TABLE, "--json"]).json();
    assert_eq!(
        compacted,
        json!({"filesBefore": 2, "rowsBefore": 3, "files": 1, "rows": 2})
    );
    assert_eq!(
        (answer(), &before[1]["last"], &before[1]["n"]),
        (before.clone(), &json!("latest"), &json!(3))
    );

    let vacuum =
        |options: &[&str]| sandbox.hydrant(&[&["vacuum", TABLE, "--json"], options].concat());
    sandbox.write("hydrant-data/t/part-1000000000000-orphan.zstd.parquet", "x");
    sandbox.write("hydrant-data/t/part-00000-of-another-engine.parquet", "x");
    assert_eq!(
        vacuum(&[]).json(),
        json!({"filesDeleted": 1, "bytesDeleted": 1})
    );
    vacuum(&["--older-than", "P7D"]).exits(2, &["only 48 hours"]);
    vacuum(&["--older-than", "PT1H"]).exits(2, &["48 hours", "--force"]);
    assert_eq!(
        vacuum(&["--older-than", "PT0S", "--force"]).json()["filesDeleted"],
        2
    );
    assert_eq!((answer(), sandbox.rejects().len()), (before, 1));
    vacuum(&["--rejects-older-than", "PT0S"]).succeeds();
    assert!(sandbox.rejects().is_empty());
}

#[test]
fn files_are_capped_and_old_segments_dropped_only_where_the_spec_says_so() {
    let (sandbox, mut spec) = (Sandbox::new(), spec(Value::Null));
    spec["tuningConfig"] = json!({"maxRowsPerSegment": 4});
    assert_eq!(
        append(&sandbox, spec.clone(), &numbered(0..10))["filesWritten"],
        3
    );
    append(
        &sandbox,
        spec.clone(),
        "{\"time\":\"2999-01-01\",\"id\":10}\n",
    );
    assert_eq!(sandbox.ids(), Vec::from_iter(0..11));
    spec["tuningConfig"]["retention"] = "P30D".into();
    append(&sandbox, spec, "");
    assert_eq!(sandbox.ids(), [10]);
}

#[test]
fn a_running_job_compacts_by_itself_and_shows_its_metrics() {
    let sandbox = Sandbox::new();
    receiving(&sandbox);
    let mut host = Host::start_with(&sandbox, &["--metrics", "0", "--log-format", "json"]);
    host.wait_for_log("listening on");
    let log = host.log();
    let serving = log.lines().find(|line| line.contains("serving http://"));
    let first: Value = serde_json::from_str(serving.unwrap()).unwrap();
    let address = first["message"]
        .as_str()
        .unwrap()
        .split('/')
        .nth(2)
        .unwrap();
    let get = |path: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).map(|_| reply).unwrap()
    };
    let shows = |name: &str, rest: &str| {
        get("/metrics").contains(&format!(
            "\nhydrant_{name}{{table=\"t\",source=\"receiver\"{rest}\n"
        ))
    };
    for sent in 1..=8 {
        host.request_with("POST /v1/post/t", LINES, numbered([0]) + "bad");
        wait_until("it is committed", || {
            shows("records_total", &format!(",outcome=\"processed\"}} {sent}"))
        });
    }
    wait_until("the tier is merged", || {
        status(&sandbox)["segments"][0]["files"] == 1
    });
    assert!(
        shows("rejects_total", ",kind=\"malformed\"} 8")
            && shows("newest_event_timestamp_seconds", "} 1714978800")
    );
    assert!(get("/healthz").starts_with("HTTP/1.1 200") && get("/").starts_with("HTTP/1.1 404"));
    host.stop();
    assert_eq!((sandbox.ids(), sandbox.rows().len()), (vec![0; 8], 1));
}

#[test]
fn a_standby_follows_a_dead_owner_and_a_take_over_deposes_a_live_one() {
    let sandbox = Sandbox::new();
    receiving(&sandbox);
    let owner = || status(&sandbox)["sources"]["receiver"]["owner"].take();
    let post = |host: &mut Host, id| {
        host.wait_for_log("listening on");
        assert_eq!(
            host.request_with("POST /v1/post/t", LINES, numbered([id]))
                .0,
            200
        );
    };
    let mut first = Host::start(&sandbox);
    post(&mut first, 1);
    let first_owner = owner();
    sandbox
        .hydrant(&["run", "spec.json"])
        .exits(3, &["ioConfig.id", "--standby"]);
    let [mut standby, mut spare] = [0, 1].map(|_| Host::start_with(&sandbox, &["--standby"]));
    standby.wait_for_log(first_owner.as_str().unwrap());
    spare.wait_for_log("standing by");
    spare.stop();
    first.signal("KILL");
    post(&mut standby, 2);
    let mut usurper = Host::start_with(&sandbox, &["--take-over"]);
    post(&mut usurper, 3);
    standby.exits(3);
    assert!(owner().is_string() && owner() != first_owner);
    usurper.stop();
    assert_eq!((owner(), sandbox.ids()), (Value::Null, vec![1, 2, 3]));
}

#[test]
fn a_damaged_file_keeps_only_its_own_segment_from_being_merged() {
    let sandbox = Sandbox::new();
    append(&sandbox, spec(Value::Null), &numbered([1]));
    let files = std::fs::read_dir(sandbox.path(TABLE))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let damaged = files.into_iter().find(|file| file.is_file()).unwrap();
    std::fs::write(&damaged, "rot").unwrap();
    for id in 3..5 {
        append(
            &sandbox,
            spec(Value::Null),
            &(numbered([id]) + "{\"time\":\"2025-01-01\",\"id\":2}\n"),
        );
    }
    sandbox
        .hydrant(&["compact", TABLE])
        .exits(1, &[damaged.file_name().unwrap().to_str().unwrap()]);
    assert_eq!(
        [0, 1].map(|segment| status(&sandbox)["segments"][segment]["files"].take()),
        [3, 1]
    );
}

#[test]
fn vacuum_deletes_the_newest_rejects_and_the_source_goes_on() {
    let sandbox = Sandbox::new();
    append(&sandbox, spec(Value::Null), &(numbered([1]) + "bad\n"));
    sandbox
        .hydrant(&["vacuum", TABLE, "--rejects-older-than", "PT0S"])
        .succeeds();
    assert!(sandbox.rejects().is_empty());
    append(&sandbox, spec(Value::Null), &(numbered([2]) + "worse\n"));
    assert_eq!((sandbox.ids(), sandbox.rejects().len()), (vec![1, 2], 1));
}

#[test]
fn a_job_that_is_refused_its_source_adds_no_column() {
    let sandbox = Sandbox::new();
    append(&sandbox, spec(Value::Null), &numbered([1]));
    let (columns, mut other) = (
        status(&sandbox)["columns"].take(),
        spec(json!({"type": "stdin"})),
    );
    other["ioConfig"]["id"] = "local".into();
    other["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["extra"]);
    sandbox.run(&other).exits(2, &["another ioConfig.id"]);
    assert_eq!(status(&sandbox)["columns"], columns);
}
