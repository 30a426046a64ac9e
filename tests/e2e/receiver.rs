//! The built `receiver` plugin, called over HTTP.

use std::io::Write;
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Host, Sandbox, library, numbered, spec, wait_until};

const JSON: &str = "Content-Type: application/json\r\n";
const POST: &str = "POST /v1/post/t";

fn listening(mut config: Value, commit_period: &str) -> (Sandbox, Host) {
    (config["type"], config["listen"]) = ("receiver".into(), "127.0.0.1:0".into());
    let (sandbox, mut spec) = (Sandbox::new(), spec(config));
    spec["tuningConfig"]["commitPeriod"] = commit_period.into();
    sandbox.write("spec.json", spec.to_string());
    let host = Host::listening(&sandbox);
    (sandbox, host)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn it_passes_the_kit() {
    Sandbox::new().hydrant(&["plugins", "test", library("hydrant_receiver").to_str().unwrap()]).succeeds();
}

#[test]
fn a_tranquility_config_serves_all_its_data_sources_on_one_port() {
    let sandbox = Sandbox::new();
    let entry = |name: &str| {
        let mut schema = spec(Value::Null)["dataSchema"].take();
        schema["dataSource"] = name.into();
        json!({"spec": {"dataSchema": schema, "ioConfig": {"type": "realtime"}}, "properties": {"task.partitions": "1"}})
    };
    let config = json!({"dataSources": {"t": entry("t"), "u": entry("u")}, "properties": {"http.port": "0"}});
    sandbox.write("spec.json", config.to_string());
    let mut host = Host::listening(&sandbox);
    let event = |key: &str, name: &str, id| json!({key: name, "time": "2024-05-06", "id": id});
    let post = |events: Value| host.request_with("POST /v1/post", JSON, events.to_string());

    let both = post(json!([event("dataSource", "t", 1), event("feed", "u", 2), event("feed", "t", 3)]));
    assert_eq!(both, (200, json!({"result": {"received": 3, "sent": 3}})));
    for stray in [event("feed", "v", 5), event("other", "t", 5)] {
        assert_eq!(post(json!([event("feed", "t", 4), stray])).0, 400);
    }
    let lines = format!("\n{}", numbered([6, 7]).replace('\n', "\r\n"));
    let hurried =
        host.request_with("POST /v1/post/%74?async=true", "Content-Type: Text/Plain; charset=utf-8\r\n", lines);
    assert_eq!(hurried, (200, json!({"result": {"received": 2, "sent": 0}})));
    host.stop();
    assert_eq!((sandbox.ids(), sandbox.rows_of("u").len()), (vec![1, 3, 6, 7], 1));
}

#[test]
fn a_request_for_a_job_that_still_stands_by_is_to_be_sent_again() {
    let (sandbox, mut owner) = listening(json!({}), "PT1H");
    let late = spec(json!({"type": "receiver", "listen": "127.0.0.1:0"}));
    let mut early = late.clone();
    early["dataSchema"]["dataSource"] = "u".into();
    sandbox.write("spec.json", json!([early, late]).to_string());
    let mut host = Host::start_with(&sandbox, &["--standby"]);
    host.wait_for_log("for u");
    assert_eq!(host.request_with(POST, JSON, numbered([1])).0, 503);
    owner.stop();
    host.wait_for_log("for t");
    assert_eq!([POST, "POST /v1/post/v"].map(|route| host.request_with(route, JSON, numbered([1])).0), [200, 400]);
    host.stop();
    assert_eq!(sandbox.ids(), [1]);
}

#[test]
fn a_refused_request_stores_nothing_and_uses_up_no_sequence_number() {
    let (sandbox, mut host) = listening(json!({"maxRequestBytes": 2000, "token": "sesame"}), "PT1H");
    let (good, token) = (numbered([1]), "Authorization: Bearer sesame\r\n");
    let producer = |seq: &str| format!("{token}X-Firehose-Producer-Id: p\r\nX-Firehose-Producer-Seq: {seq}\r\n");
    let (plain, zipped) = (producer("5") + JSON, producer("5") + JSON + "Content-Encoding: gzip\r\n");
    for (headers, body, status, cause) in [
        (JSON.into(), good.clone().into_bytes(), 401, "token"),
        (plain.clone(), format!("{good}{{\"id\":").into(), 400, "line 2"),
        (plain.clone(), format!("[{good}, 7]").into(), 400, "must be an object"),
        (plain.clone(), [good.as_bytes(), b"{\"a\":\"\xff\"}"].concat(), 400, "utf-8"),
        (plain.clone(), good.repeat(99).into(), 413, "maxRequestBytes"),
        (zipped.clone(), gzip(good.repeat(99).as_bytes()), 413, "maxRequestBytes"),
        (zipped.clone(), gzip(good.as_bytes())[..30].into(), 400, "gzip"),
        (plain.clone() + "Content-Encoding: br\r\n", good.clone().into(), 400, "send gzip"),
        (producer("5"), good.clone().into(), 400, "send application/json"),
        (producer("soon") + JSON, good.clone().into(), 400, "whole number"),
    ] {
        let (given, reply) = host.request_with(POST, &headers, body);
        assert!(given == status && reply["message"].as_str().unwrap().contains(cause), "{cause}: {given} {reply}");
    }
    assert_eq!(host.request_with(POST, &zipped, gzip(format!("\u{feff}[{good}]").as_bytes())).0, 200);

    // The number is first only in the spool, and then only in the checkpoint.
    let push = "POST /druid/worker/v1/chat/t/push-events";
    for signal in ["KILL", "TERM"] {
        host.signal(signal);
        wait_until("it ends", || host.status().is_some());
        host = Host::listening(&sandbox);
        assert_eq!(host.request_with(push, &plain, numbered([2])), (200, json!({"eventCount": 0, "skipped": true})));
    }
    assert_eq!(host.request_with(push, &(producer("9") + JSON), numbered([3])), (200, json!({"eventCount": 1})));
    let shut = |time: &str| {
        host.request_with(&format!("POST /druid/worker/v1/chat/t/shutdown?shutoffTime={time}"), token, "").0
    };
    assert_eq!([shut("soon"), shut("2999-01-01T00:00:00Z"), shut("2001-01-01T00:00:00%2B02:00")], [400, 200, 200]);
    host.exits(0);
    assert_eq!(sandbox.ids(), [1, 3]);
}

#[test]
fn a_full_spool_turns_senders_away_until_it_is_committed_and_stalled_ones_hold_nobody_up() {
    let (sandbox, mut host) = listening(json!({"maxSpoolBytes": 1}), "PT1H");
    let stall = |_| {
        let mut stream = TcpStream::connect(host.address()).unwrap();
        write!(stream, "{POST} HTTP/1.1\r\n{JSON}Content-Length: 99\r\n\r\n{{").unwrap();
        stream
    };
    let stalled: Vec<_> = (0..200).map(stall).collect();
    let (mut accepted, mut refused) = (0, 0);
    wait_until("both have happened", || {
        match host.request_with(POST, JSON, numbered([accepted])) {
            (200, _) => accepted += 1,
            (503, reply) if reply["error"] == "full" => refused += 1,
            other => panic!("{other:?}"),
        }
        accepted >= 5 && refused > 0
    });
    drop(stalled);
    host.stop();
    assert_eq!(sandbox.ids(), Vec::from_iter(0..accepted));
}

#[test]
fn a_large_csv_body_keeps_the_cells_that_hold_line_breaks() {
    let (sandbox, mut spec) = (Sandbox::new(), spec(json!({"type": "receiver", "listen": "127.0.0.1:0"})));
    spec["ioConfig"]["inputFormat"] = json!({"type": "csv", "findColumnsFromHeader": true});
    sandbox.write("spec.json", spec.to_string());
    let mut host = Host::listening(&sandbox);
    let rows: String = (0..700).map(|id| format!("2024-05-06,\"{}\",{id}\n", "a line\n".repeat(200))).collect();
    assert_eq!(host.request_with(POST, "Content-Type: text/csv\r\n", format!("time,note,id\n{rows}")).0, 200);
    host.stop();
    assert_eq!((sandbox.ids(), sandbox.rejects()), (Vec::from_iter(0..700), Vec::new()));
}
