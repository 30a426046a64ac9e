//! `storm-local`, and the two example plugins of the topology library.

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, library, repository, spec};

fn fix(paths: &[&str]) -> Value {
    let bolts = json!([{"type": "fix", "tags": {"35": "type", "11": "id", "38": "n", "52": "time"}}, {"type": "filter", "field": "type", "equals": 8}]);
    spec(
        json!({"type": "storm-local", "spout": {"type": "files", "paths": paths, "batchSize": 2}, "bolts": bolts, "parallelism": 2}),
    )
}

fn fill(id: i64) -> String {
    format!("8=FIX.4.4|9=0|35=8|52=20240506-07:08:09|11={id}|38=1|10=000|")
}

fn with_example(name: &str, config: Value) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    sandbox.write(
        "registry.json",
        json!({"types": {config["type"].as_str().unwrap(): {"library": library(name)}}}).to_string(),
    );
    let mut spec = spec(config);
    spec["dataSchema"]["timestampSpec"]["column"] = json!("source.time");
    (sandbox, spec)
}

#[test]
fn the_trades_example_says_how_to_see_its_average_prices() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["run", "examples/trades/spec.json", "--data-dir"]);
    let run = Finished::of(command.arg(sandbox.path("hydrant-data")).current_dir(repository()));
    let next = format!("{} --json", run.succeeds().lines().last().unwrap());
    let averages = Finished::of(std::process::Command::new("sh").args(["-c", &next])).json_lines();

    let logs = ["east", "west"]
        .map(|name| std::fs::read_to_string(repository().join(format!("examples/trades/{name}.fix"))).unwrap())
        .concat();
    assert_eq!(averages.len(), 5);
    for row in averages {
        let symbol = format!("\x0155={}\x01", row["symbol"].as_str().unwrap());
        let fills = logs.lines().filter(|line| line.contains("\x0135=8\x01") && line.contains(&symbol));
        let prices: Vec<f64> = fills
            .map(|line| line.split('\x01').find_map(|field| field.strip_prefix("6=")).unwrap().parse().unwrap())
            .collect();
        assert_eq!(row["orders"], prices.len());
        assert!((row["avg_price"].as_f64().unwrap() - prices.iter().sum::<f64>() / prices.len() as f64).abs() < 1e-9);
    }
}

#[test]
fn fix_messages_are_found_however_a_log_holds_them() {
    let sandbox = Sandbox::new();
    let lines = [
        format!("\u{feff}{}", fill(0)),
        format!("07:08:09 <== {}   trailing words", fill(1).replace('|', "\x01")),
        String::new(),
        fill(2) + &fill(3),
        fill(4).replace("|10=000|", "").replace("|11=", "|58=a|b|11="),
        fill(5).replace("35=8", "35=D"),
        "8=FIX.".into(),
    ];
    sandbox.write("a.fix", lines.join("\r\n"));
    sandbox.run(&fix(&["a.fix", "./a.fix"])).succeeds();
    assert_eq!(sandbox.ids(), [0, 1, 2, 3, 4]);
    assert_eq!(
        sandbox.rejects().iter().map(|it| json!([it["position"], it["raw"]])).collect::<Vec<_>>(),
        [json!([7, "8=FIX."])]
    );
}

#[test]
fn a_file_may_grow_but_not_shrink_change_or_be_missing() {
    let sandbox = Sandbox::new();
    let spec = fix(&["a.fix"]);
    sandbox.run(&spec).exits(2, &["a.fix: No such file"]);
    assert!(!sandbox.path("hydrant-data").exists());
    sandbox.write("a.fix", fill(0));
    sandbox.run(&spec).succeeds();
    for (text, problem) in
        [("8=FIX".into(), "it has shrunk"), (fill(9), "has changed"), (fill(0) + "58=x|", "line 1 has grown")]
    {
        sandbox.write("a.fix", text);
        sandbox.run(&spec).exits(1, &["failed 8 times in the spout \"files\"", "a.fix", problem]);
    }
    sandbox.write("a.fix", [fill(0), fill(1)].join("\n"));
    sandbox.run(&spec).succeeds();
    assert_eq!(sandbox.ids(), [0, 1]);
}

#[test]
fn partition_counts_are_exact_through_failures_until_one_persists() {
    let (sandbox, mut spec) = with_example("partition_counts", json!({"type": "partition-counts", "failures": 8}));
    spec["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["partition"]);
    spec["dataSchema"]["metricsSpec"] = json!([{"type": "longSum", "name": "rows", "fieldName": "rows"}]);
    sandbox.run(&spec).exits(1, &["txid 5 failed 8 times in the bolt \"total\": an injected failure"]);
    spec["ioConfig"]["firehose"]["failures"] = json!(2);
    sandbox.run(&spec).exits(0, &["txid 15 will be replayed"]);
    let totals = sandbox.hydrant(&["query", "hydrant-data/t", "--group-by", "partition", "--json"]).json_lines();
    assert_eq!(json!(totals), json!([{"partition": "0", "rows": 100}, {"partition": "1", "rows": 100}]));
}

#[test]
fn what_a_bolt_buffers_is_flushed_by_a_stop_and_read_again_after_a_kill() {
    let (sandbox, spec) = with_example("flush_on_stop", json!({"type": "flush-on-stop"}));
    sandbox.write("spec.json", spec.to_string());
    Host::start(&sandbox).wait_for_log("buffering tick 15");
    assert!(sandbox.ids().is_empty());
    let mut host = Host::start(&sandbox);
    host.wait_for_log("buffering tick 9");
    host.stop();
    assert!(sandbox.ids().into_iter().eq(0..host.log().matches("buffering tick").count() as i64));
}
