//! What was released keeps working: the plugins, the tables and the command line of each release.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Reply, Sandbox, Site, numbered, repository, send, spec};

const TABLE: &str = "hydrant-data/t";

fn with_a_copy_of(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let table = repository().join(format!("tests/frozen/{folder}/."));
    Finished::of(
        Command::new("cp")
            .arg("-R")
            .arg(table)
            .arg(sandbox.path("")),
    )
    .succeeds();
    sandbox
}

#[test]
fn a_plugin_of_abi_1_loads_runs_and_resumes() {
    let sandbox = Sandbox::new();
    let registry =
        json!({"types": {"frozen": {"library": repository().join("tests/frozen/abi-1")}}});
    sandbox.write("registry.json", registry.to_string());
    let run = |count| sandbox.run(&spec(json!({"type": "frozen", "count": count})));
    run(3).exits(0, &["built on ABI 1"]);
    assert_eq!(
        run(5).json()["metrics"],
        json!({"reached{of=\"abi\"}": 5.0})
    );
    assert_eq!(
        (sandbox.ids(), &sandbox.rows()[0]["n"]),
        (vec![0, 1, 3, 4], &json!(7))
    );
    assert!(
        sandbox.rejects()[0]["reason"]
            .as_str()
            .unwrap()
            .contains("it is two")
    );

    // Under another name the type has another default id, and would start again.
    let entry = json!({"library": repository().join("tests/frozen/abi-1"), "type": "frozen"});
    sandbox.write(
        "registry.json",
        json!({"types": {"thawed": entry}}).to_string(),
    );
    let mut renamed = spec(json!({"type": "thawed", "count": 6}));
    sandbox
        .run(&renamed)
        .exits(2, &["set ioConfig.id to \"frozen\""]);
    renamed["ioConfig"]["id"] = "frozen".into();
    sandbox.run(&renamed).succeeds();
    assert_eq!(sandbox.ids(), [0, 1, 3, 4, 5]);
}

#[test]
fn a_format_of_release_0_2_loads_splits_and_decodes() {
    let sandbox = Sandbox::new();
    let library = repository().join("tests/frozen/abi-0.2");
    let registry = json!({"types": {"frozen": {"library": library}}});
    sandbox.write("registry.json", registry.to_string());
    sandbox.write("in", "abc");
    let mut job = spec(json!({"type": "local", "files": ["in"]}));
    job["ioConfig"]["inputFormat"] = json!({"type": "frozen"});
    sandbox.run(&job).exits(1, &["it is ab", "(2 records)"]);
}

/// It holds the values 0 to 2,999 in two rows, and `more.json` has 2,000 to 3,999.
#[test]
fn a_table_with_sketches_opens_and_takes_more() {
    let sandbox = with_a_copy_of("sketches-1");
    let record = |value| format!("{{\"time\":\"2024-05-06\",\"v\":{value}}}\n");
    sandbox.write("in/more.json", String::from_iter((2000..4000).map(record)));
    sandbox.hydrant(&["run", "spec.json"]).succeeds();
    sandbox.hydrant(&["compact", TABLE]).succeeds();
    let totals = sandbox
        .hydrant(&[
            "query",
            TABLE,
            "--group-by=",
            "--quantile",
            "p50=kll:0.5",
            "--json",
        ])
        .json();
    assert_eq!([&totals["theta"], &totals["kll"]], [4000, 5000]);
    for (name, expected) in [("hll", 4000.0), ("hyper", 4000.0), ("p50", 2250.0)] {
        assert!(
            (totals[name].as_f64().unwrap() / expected - 1.0).abs() < 0.06,
            "{totals}"
        );
    }
}

/// Ids 0 to 99 are stored. 100 waits in the receiver's spool, 101 is in limbo as txid 1, and 102 is current as txid 2.
#[test]
fn a_table_of_format_1_opens_resumes_and_compacts() {
    let sandbox = with_a_copy_of("table-1");
    assert_eq!(
        (sandbox.ids(), sandbox.rejects().len()),
        (Vec::from_iter(0..100), 1)
    );

    std::fs::copy(sandbox.path("receiver.json"), sandbox.path("spec.json")).unwrap();
    let mut host = Host::listening(&sandbox);
    let producer = format!(
        "Content-Type: text/plain\r\nX-Firehose-Producer-Id: {:0200}\r\nX-Firehose-Producer-Seq: 1\r\n",
        0
    );
    assert_eq!(
        host.request_with("POST /v1/post/t", &producer, numbered([0]))
            .1["skipped"],
        true
    );
    host.stop();

    std::fs::copy(sandbox.path("storm.json"), sandbox.path("spec.json")).unwrap();
    let mut host = Host::listening(&sandbox);
    let session = std::fs::read_to_string(sandbox.path("session")).unwrap();
    assert_eq!(
        host.request(&format!("POST {session}/seal"), r#"{"txid": 2}"#)
            .0,
        200
    );
    host.stop();

    assert_eq!(
        sandbox.hydrant(&["compact", TABLE, "--json"]).json()["files"],
        1
    );
    sandbox
        .hydrant(&["vacuum", TABLE, "--older-than", "PT0S", "--force"])
        .succeeds();
    assert_eq!(
        (sandbox.ids(), sandbox.rejects().len()),
        (Vec::from_iter(0..103), 1)
    );
    let merged = sandbox
        .hydrant(&["query", TABLE, "--group-by", "tags", "--json"])
        .json();
    assert_eq!(
        merged,
        json!({"tags": r#"["a","b"]"#, "count": 103, "last": "w102"})
    );
}

#[test]
fn a_table_of_format_1_is_served_and_gains_descriptions_with_its_next_run() {
    let sandbox = with_a_copy_of("table-1");
    let mut server = Host::serving(&sandbox, &mut sandbox.command(&["serve", "--listen", "0"]));
    let last = json!({
        "queryType": "timeseries", "dataSource": "t", "intervals": "1970/2100",
        "aggregations": [{"type": "stringLast", "name": "last", "fieldName": "last"}],
    });
    let (address, body) = (server.console_address(), last.to_string());
    let reply = Reply::read(send(&address, "POST /druid/v2", "", body.as_bytes()));
    assert_eq!(reply.json(200)[0]["result"]["last"], "w99");
    server.stop();

    let descriptions = || {
        let log = std::fs::read_dir(sandbox.path(TABLE).join("_delta_log")).unwrap();
        log.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok())
            .filter(|commit| commit.contains("not count(*)"))
            .count()
    };
    assert_eq!(descriptions(), 0);
    std::fs::copy(sandbox.path("storm.json"), sandbox.path("spec.json")).unwrap();
    for _ in 0..2 {
        Host::listening(&sandbox).stop();
        assert_eq!(descriptions(), 1);
    }
}

#[test]
fn a_table_of_format_1_can_be_repaired() {
    let sandbox = with_a_copy_of("table-1");
    let on_table =
        |command, options: &[&str]| sandbox.hydrant(&[&[command, TABLE], options].concat());
    let history = on_table("history", &["--json"]).json_lines();
    let records = history.iter().filter_map(|it| it["records"].as_u64());
    assert_eq!(Vec::from_iter(records), [13, 1]);
    let (version, rejects) = (history[0]["version"].to_string(), sandbox.rejects());

    on_table("delete", &["--where=id=0", "--yes"]).succeeds();
    on_table("rewrite", &["--set=id=id - 1", "--yes"]).succeeds();
    assert_eq!(sandbox.ids(), Vec::from_iter(0..99));
    let replay = |options: &[&str]| {
        sandbox
            .hydrant(&[&["replay", "receiver.json", "--json"], options].concat())
            .json()
    };
    assert_eq!(
        [
            &replay(&[])["unnamed"],
            &replay(&["--unnamed"])["stillRejected"]
        ],
        [1, 1]
    );
    on_table("rollback", &["--to", &version, "--yes"]).succeeds();
    assert_eq!(
        (sandbox.ids(), sandbox.rejects()),
        (Vec::from_iter(0..100), rejects)
    );
}

#[test]
fn a_replace_asks_before_it_removes_rows_of_format_1() {
    let sandbox = with_a_copy_of("table-1");
    let mut job: Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("receiver.json")).unwrap()).unwrap();
    job["ioConfig"] = json!({"firehose": {"type": "inline", "data": numbered(0..100)}, "appendToExisting": false});
    sandbox.run(&job).exits(
        2,
        &["100 records before, 100 after; removes rows of receiver"],
    );
}

/// Ids 0 to 69 are stored, from files in another place: 20 by a replay, and all rewritten. 70 to 79 wait in a spool.
#[test]
fn a_table_of_release_0_2_resumes_each_source_and_can_be_rolled_back() {
    let sandbox = with_a_copy_of("table-0.2");
    assert_eq!(
        (sandbox.ids(), sandbox.rejects().len()),
        (Vec::from_iter(0..70), 1)
    );
    assert!(sandbox.rows().iter().all(|row| row["n"] == 2));
    let stored_spec = sandbox.hydrant(&["history", TABLE, "--spec", "2"]);
    assert!(stored_spec.succeeds().contains("baseDir"));
    sandbox
        .hydrant(&["rollback", TABLE, "--to", "8", "--yes"])
        .succeeds();
    assert!(sandbox.rows().iter().all(|row| row["n"] == 1));

    sandbox.append("in/a.log", &numbered([80]));
    sandbox.append("fix/a.log", &numbered([81]));
    sandbox.append("web/a.log", &numbered([82]));
    let site = Site::start(true);
    let url = site.put("/a.log", std::fs::read(sandbox.path("web/a.log")).unwrap());
    let of_web = std::fs::read_to_string(sandbox.path("http.json")).unwrap();
    sandbox.write(
        "http.json",
        of_web.replace("http://127.0.0.1:18123/a.log", &url),
    );
    for spec in ["local.json", "storm-local.json", "http.json"] {
        sandbox.hydrant(&["run", spec]).succeeds();
    }
    std::fs::copy(sandbox.path("receiver.json"), sandbox.path("spec.json")).unwrap();
    Host::listening(&sandbox).stop();
    assert_eq!(
        (sandbox.ids(), sandbox.rejects().len()),
        (Vec::from_iter(0..83), 1)
    );
}

/// Each command's help, and then the paths of each JSON output's keys.
fn interface() -> String {
    let sandbox = with_a_copy_of("table-1");
    let mut text = String::new();
    let commands = "run,init,check,sample,query,serve,view,status,rejects,history,rollback,replay,delete,rewrite,migrate,\
        reset,compact,vacuum,completions,manual,plugins";
    let of_plugins =
        ["list", "describe", "add", "remove", "new", "test"].map(|name| format!("plugins {name}"));
    for command in [""]
        .into_iter()
        .chain(commands.split(','))
        .chain(of_plugins.iter().map(String::as_str))
    {
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        text += &format!(
            "$ {}\n{}",
            words.join(" "),
            sandbox.hydrant(&words).succeeds()
        );
    }
    let mut job = spec(json!({"type": "inline", "data": numbered([1]) + "bad"}));
    job["dataSchema"]["dataSource"] = "u".into();
    sandbox.write("spec.json", job.to_string());
    let on_tables = ["status", "rejects", "history", "view", "compact", "vacuum"]
        .map(|command| format!("{command} {TABLE}"));
    let others = [
        "check spec.json",
        "sample spec.json",
        "run spec.json",
        "replay spec.json",
        "migrate spec.json",
        "rewrite hydrant-data/u --set=id=2 --yes",
        "delete hydrant-data/u --where=id=2 --yes",
        "rollback hydrant-data/u --to=2 --yes",
        "reset hydrant-data/u --yes",
        "plugins describe receiver",
        "plugins list",
        "plugins new feed",
    ];
    for command in on_tables.iter().map(String::as_str).chain(others) {
        let words: Vec<_> = command.split(' ').chain(["--json"]).collect();
        let mut keys = BTreeSet::new();
        sandbox
            .hydrant(&words)
            .json_lines()
            .iter()
            .for_each(|line| key_paths(line, "", &mut keys));
        text += &format!("$ {}\n{}", words.join(" "), String::from_iter(keys));
    }
    text
}

fn key_paths(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    // What lies below these is a plugin's own.
    if [".checkpoint", ".schema", ".types"]
        .iter()
        .any(|own| path.ends_with(own))
        && value.is_object()
    {
        return;
    }
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| key_paths(item, &format!("{path}[]"), keys));
    for (key, inner) in value.as_object().into_iter().flatten() {
        keys.insert(format!("{path}.{key}\n"));
        key_paths(inner, &format!("{path}.{key}"), keys);
    }
}

/// Each flag and key, under its command.
fn promises(interface: &str) -> BTreeSet<(&str, &str)> {
    let sections = interface
        .split("$ ")
        .filter_map(|section| section.split_once('\n'));
    let firsts = sections
        .flat_map(|(command, body)| body.lines().map(move |line| (command, line.trim_start())));
    let flags = firsts.flat_map(|(command, line)| {
        line.split(' ')
            .take(2)
            .take_while(|word| word.starts_with(['-', '.']))
            .map(move |word| (command, word))
    });
    flags.collect()
}

#[test]
fn every_released_flag_and_json_key_is_still_there() {
    let now = interface();
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/interface.txt"), &now).unwrap();
    for released in [
        include_str!("../frozen/interface.txt"),
        include_str!("../frozen/interface-0.2.txt"),
    ] {
        let (promised, kept) = (promises(released), promises(&now));
        assert!(
            promised.len() > 200 && promised.is_subset(&kept),
            "{:?}",
            promised.difference(&kept)
        );
    }
}

#[test]
fn a_host_without_one_of_its_own_plugins_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox.copy_program();
    sandbox.write(
        "spec.json",
        spec(json!({"type": "storm-local"})).to_string(),
    );
    let check = || {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", "./hydrant check spec.json"])
            .current_dir(sandbox.path(""))
            .env("XDG_DATA_HOME", sandbox.path(""));
        Finished::of(shell.env_remove("HYDRANT_PLUGIN_DIR"))
            .exits(2, &["plugins add --git URL hydrant-storm"]);
    };
    check();
    std::fs::copy(
        repository().join("registry.json"),
        sandbox.path("registry.json"),
    )
    .unwrap();
    check();
}
