//! Other engines touch the table. Their commits are written by hand here; tests/services has the real engines.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, numbered, spec, task, wait_until};

const TABLE: &str = "hydrant-data/t";
const FORCED_VACUUM: [&str; 5] = ["vacuum", TABLE, "--older-than", "PT0S", "--force"];
const DAY: i64 = 86_400_000;

fn inline(ids: impl IntoIterator<Item = i64>) -> Value {
    json!({"type": "inline", "data": numbered(ids)})
}

fn append(sandbox: &Sandbox, ids: impl IntoIterator<Item = i64>) -> Finished {
    sandbox.run(&spec(inline(ids)))
}

fn commit_file(sandbox: &Sandbox, version: usize) -> PathBuf {
    sandbox.path(&format!("{TABLE}/_delta_log/{version:020}.json"))
}

fn commits(sandbox: &Sandbox) -> Vec<Vec<Value>> {
    let texts =
        (0..).map_while(|version| std::fs::read_to_string(commit_file(sandbox, version)).ok());
    texts
        .map(|text| {
            text.lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect()
        })
        .collect()
}

/// The last action of a kind.
fn last(sandbox: &Sandbox, kind: &str) -> Value {
    commits(sandbox)
        .concat()
        .iter()
        .rev()
        .find_map(|action| action.get(kind))
        .unwrap()
        .clone()
}

fn write_commit(sandbox: &Sandbox, version: usize, actions: &[Value]) {
    let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
    // A running host must never see half of it.
    sandbox.write("commit", lines);
    std::fs::rename(sandbox.path("commit"), commit_file(sandbox, version)).unwrap();
}

fn commit(sandbox: &Sandbox, actions: &[Value]) {
    write_commit(sandbox, commits(sandbox).len(), actions);
}

fn set_property(sandbox: &Sandbox, name: &str, value: &str) {
    let mut metadata = last(sandbox, "metaData");
    metadata["configuration"][name] = value.into();
    commit(sandbox, &[json!({"metaData": metadata})]);
}

fn set_features(sandbox: &Sandbox, for_all: &[&str], for_writers: &[&str]) {
    let writers = [for_all, for_writers, &["domainMetadata"]].concat();
    let protocol = json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": for_all, "writerFeatures": writers});
    commit(sandbox, &[json!({"protocol": protocol})]);
}

fn change_columns(sandbox: &Sandbox, change: impl FnMut(&mut Value)) {
    let mut metadata = last(sandbox, "metaData");
    let mut schema: Value =
        serde_json::from_str(metadata["schemaString"].as_str().unwrap()).unwrap();
    schema["fields"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(change);
    metadata["schemaString"] = schema.to_string().into();
    commit(sandbox, &[json!({"metaData": metadata})]);
}

fn total(sandbox: &Sandbox) -> Value {
    sandbox
        .hydrant(&["query", TABLE, "--group-by=", "--json"])
        .json()["count"]
        .take()
}

fn every_command_refuses(sandbox: &Sandbox, texts: &[&str]) {
    for command in ["query", "status", "compact", "vacuum"] {
        sandbox.hydrant(&[command, TABLE]).exits(1, texts);
    }
    append(sandbox, [9]).exits(1, texts);
    sandbox.run(&task(inline(0..9))).exits(1, texts);
}

/// Hides the rows 1 and 3 of the newest file, with a deletion vector in a file of its own.
fn delete_two_rows(sandbox: &Sandbox) {
    // A magic number, one 32-bit bitmap under the key 0, and in it one array of two 16-bit values.
    let words: [u32; 9] = [1681511377, 1, 0, 0, 12346, 1, 1 << 16, 16, 1 | 3 << 16];
    let bitmap = words.map(u32::to_le_bytes).concat();
    let file = [
        &[1][..],
        &36_u32.to_be_bytes(),
        &bitmap,
        &crc32fast::hash(&bitmap).to_be_bytes(),
    ]
    .concat();
    sandbox.write(
        &format!("{TABLE}/deletion_vector_{}.bin", uuid::Uuid::nil()),
        file,
    );
    let mut add = last(sandbox, "add");
    let remove = json!({"path": add["path"], "deletionTimestamp": 1, "dataChange": true});
    add["deletionVector"] = json!({"storageType": "u", "pathOrInlineDv": "0".repeat(20), "offset": 1, "sizeInBytes": 36, "cardinality": 2});
    set_features(sandbox, &["deletionVectors"], &[]);
    commit(sandbox, &[json!({"remove": remove}), json!({"add": add})]);
}

#[test]
fn rows_that_a_deletion_vector_hides_stay_deleted() {
    let with_deletions = || {
        let sandbox = Sandbox::new();
        append(&sandbox, 0..5).succeeds();
        delete_two_rows(&sandbox);
        sandbox
    };
    let sandbox = with_deletions();
    assert_eq!((sandbox.ids(), total(&sandbox)), (vec![0, 2, 4], json!(3)));
    assert_eq!(
        sandbox.hydrant(&["status", TABLE, "--json"]).json()["rows"],
        3
    );
    append(&sandbox, [5]).succeeds();
    sandbox.hydrant(&FORCED_VACUUM).succeeds();
    assert_eq!(
        sandbox.hydrant(&["compact", TABLE, "--json"]).json()["files"],
        1
    );
    assert_eq!(sandbox.ids(), [0, 2, 4, 5]);

    let sandbox = with_deletions();
    assert_eq!(
        sandbox.run(&task(inline(7..9))).json()["replaced"]["recordsBefore"],
        3
    );
    assert_eq!(sandbox.ids(), [7, 8]);
}

#[test]
fn what_cannot_be_read_is_refused_until_it_is_undone() {
    let sandbox = Sandbox::new();
    append(&sandbox, 0..2).succeeds();
    set_features(&sandbox, &["fromTheFuture"], &[]);
    every_command_refuses(&sandbox, &["fromTheFuture", "DROP FEATURE"]);

    set_features(&sandbox, &["columnMapping"], &[]);
    let (unmapped, mut id) = (last(&sandbox, "metaData"), 0);
    change_columns(&sandbox, |field| {
        id += 1;
        field["metadata"]["delta.columnMapping.id"] = id.into();
        field["metadata"]["delta.columnMapping.physicalName"] = format!("col-{id}").into();
    });
    set_property(&sandbox, "delta.columnMapping.mode", "name");
    every_command_refuses(&sandbox, &["delta.columnMapping.mode to none"]);

    commit(&sandbox, &[json!({"metaData": unmapped})]);
    change_columns(&sandbox, |field| {
        if field["name"] == "n" {
            field["type"] = "hyperreal".into();
        }
    });
    every_command_refuses(&sandbox, &["hyperreal", "another program"]);

    commit(&sandbox, &[json!({"metaData": unmapped})]);
    append(&sandbox, [2]).succeeds();
    assert_eq!(sandbox.ids(), [0, 1, 2]);
}

#[test]
fn a_writer_feature_binds_only_while_it_is_active() {
    let sandbox = Sandbox::new();
    append(&sandbox, [0]).succeeds();
    set_features(
        &sandbox,
        &[],
        &[
            "appendOnly",
            "changeDataFeed",
            "checkConstraints",
            "invariants",
        ],
    );
    set_property(&sandbox, "delta.appendOnly", "TRUE");
    append(&sandbox, [1]).succeeds();
    sandbox
        .run(&task(inline(2..4)))
        .exits(1, &["delta.appendOnly to false"]);
    set_property(&sandbox, "delta.appendOnly", "false");
    sandbox.run(&task(inline(2..4))).succeeds();

    let unconstrained = last(&sandbox, "metaData");
    set_property(&sandbox, "delta.constraints.small", "id < 4");
    append(&sandbox, [4]).exits(1, &["drop the constraint \"small\""]);
    assert_eq!(total(&sandbox), 2);
    commit(&sandbox, &[json!({"metaData": unconstrained})]);
    append(&sandbox, [4]).succeeds();
    assert_eq!(sandbox.ids(), [2, 3, 4]);

    let blind = |operation: &str| {
        let infos = commits(&sandbox)
            .into_iter()
            .map(|mut commit| commit[0]["commitInfo"].take());
        infos
            .into_iter()
            .find(|info| info["operation"] == operation)
            .unwrap()["isBlindAppend"]
            .take()
    };
    assert_eq!(
        (blind("STREAMING UPDATE"), blind("WRITE")),
        (json!(true), json!(false))
    );
}

#[test]
fn a_schema_that_lost_its_metadata_gets_it_back_from_the_spec() {
    let sandbox = Sandbox::new();
    append(&sandbox, 0..2).succeeds();
    change_columns(&sandbox, |field| field["metadata"] = json!({}));
    sandbox
        .hydrant(&["query", TABLE])
        .exits(1, &["run the table's jobs again"]);
    let mut other = spec(inline([2]));
    other["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["id"]);
    sandbox.run(&other).exits(1, &["\"id\"", "\"long\""]);
    append(&sandbox, [2]).succeeds();
    assert_eq!((sandbox.ids(), total(&sandbox)), (vec![0, 1, 2], json!(3)));
}

#[test]
fn vacuum_keeps_to_a_retention_in_any_spelling_and_to_one_that_it_cannot_read() {
    let sandbox = Sandbox::new();
    append(&sandbox, [0]).succeeds();
    let now = last(&sandbox, "commitInfo")["timestamp"].as_i64().unwrap();
    let old = format!("part-{}-old.zstd.parquet", now - 40 * DAY);
    sandbox.write(&format!("{TABLE}/{old}"), "x");
    commit(
        &sandbox,
        &[
            json!({"remove": {"path": old, "deletionTimestamp": now - 10 * DAY, "dataChange": false}}),
        ],
    );
    sandbox.write(&format!("{TABLE}/own.parquet"), "x");
    let elsewhere = json!({"path": "file:///another/table/own.parquet", "deletionTimestamp": 1, "dataChange": true});
    commit(&sandbox, &[json!({"remove": elsewhere})]);
    set_property(&sandbox, "delta.deletedFileRetentionDuration", "30 days");
    assert_eq!(
        sandbox.hydrant(&["vacuum", TABLE, "--json"]).json()["filesDeleted"],
        0
    );
    let vacuum = |retention| {
        set_property(&sandbox, "delta.deletedFileRetentionDuration", retention);
        sandbox.hydrant(&["vacuum", TABLE, "--json"])
    };
    vacuum("1 month").exits(
        1,
        &["delta.deletedFileRetentionDuration", "nothing is deleted"],
    );
    assert_eq!(vacuum("INTERVAL 1 WEEK 23 DAYS").json()["filesDeleted"], 0);

    // The next log checkpoint must remember the removal for as long.
    (commits(&sandbox).len()..100)
        .for_each(|version| write_commit(&sandbox, version, &[json!({"commitInfo": {}})]));
    append(&sandbox, [1]).succeeds();
    assert!(
        commit_file(&sandbox, 100)
            .with_extension("checkpoint.parquet")
            .exists()
    );
    assert_eq!(vacuum("30 days").json()["filesDeleted"], 0);
    assert_eq!(vacuum("9 days").json()["filesDeleted"], 1);
}

#[test]
fn a_commit_that_another_engine_overwrote_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "spec.json",
        spec(json!({"type": "receiver", "listen": "127.0.0.1:0"})).to_string(),
    );
    let mut host = Host::listening(&sandbox);
    for id in 1..4 {
        host.request_with(
            "POST /v1/post/t",
            "Content-Type: text/plain\r\n",
            numbered([id]),
        );
        wait_until("it is committed", || sandbox.ids().contains(&id));
    }
    let commits = commits(&sandbox);
    let version = commits.len() - 2;
    let file = commits[version]
        .iter()
        .find_map(|action| action["add"]["path"].as_str())
        .unwrap();
    write_commit(
        &sandbox,
        version,
        &[json!({"commitInfo": {"operation": "OPTIMIZE"}})],
    );
    host.signal("TERM");
    host.exits(1);
    assert!(
        host.log().contains("overwritten") && host.log().contains(file),
        "{}",
        host.log()
    );

    let mut host = Host::listening(&sandbox);
    host.stop();
    assert!(
        host.log()
            .contains("overwritten a commit of the source \"receiver\""),
        "{}",
        host.log()
    );
}

#[test]
fn any_folder_can_hold_a_table_and_none_is_read_by_anothers_log() {
    let sandbox = Sandbox::new();
    let folders = ["a b", "a%20b", "a b/%2e%2e", "_delta_log", "q?#%"];
    let total = |folder| {
        sandbox
            .hydrant(&["query", &format!("{folder}/t"), "--group-by=", "--json"])
            .json()
    };
    for (count, folder) in (1..).zip(folders) {
        sandbox.write("spec.json", spec(inline(0..count)).to_string());
        sandbox
            .hydrant(&["run", "spec.json", "--data-dir", folder])
            .succeeds();
    }
    for (count, folder) in (1..).zip(folders) {
        sandbox
            .hydrant(&[
                "vacuum",
                &format!("{folder}/t"),
                "--older-than",
                "PT0S",
                "--force",
            ])
            .succeeds();
        assert_eq!(total(folder)["count"], count, "{folder}");
    }
    let mut job = spec(inline([1]));
    job["dataSchema"]["dataSource"] = "_delta_log".into();
    sandbox.run(&job).exits(2, &["dataSource", "another name"]);
}

#[test]
fn a_password_in_a_tables_url_is_not_shown() {
    for url in [
        "s3://me:hunter2@lake/t",
        "s3://me:hunter2/x@lake/t",
        "https://me:hunter2@lake/t",
    ] {
        let refused = Sandbox::new().hydrant(&["status", url]);
        refused.exits(2, &["://lake/t", "AWS_SECRET_ACCESS_KEY"]);
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
    }
}
